//! `carlad batch`. The suites `slurm` and `kubernetes` run it on real engines.

mod again;
mod captures;
mod failures;
mod running;
mod status;
mod submit;

use std::{fs, path::PathBuf};

use serde_json::Value;
use tokio::process::Command;

use crate::support::{CARLAD, NoDaemon, Ran, ran, until};

/// Functions for an item's script.
const PRELUDE: &str = r#"
simulator() { "$CARLAD" --json server get "$CARLAD_SERVER" | sed 's/.*"pid":\([0-9]*\).*/\1/'; }
crash() { kill -KILL "$(simulator)"; exec sleep 1000; }
note() { echo "$*" >> notes; }
"#;

/// A folder with a batch file, in which the batch's folder is `out`.
struct Project {
    host: NoDaemon,
    folder: tempfile::TempDir,
}

impl Project {
    /// Each value of `v` is an item, whose script has it as `$1`. `keys` go to the top of the file.
    fn new(script: &str, keys: &str, values: &str) -> Self {
        let project = Self::with_file("");
        project.write("item.sh", &format!("{PRELUDE}{script}"));
        project.set(keys, values);
        project
    }

    fn with_file(text: &str) -> Self {
        let project = Self { host: NoDaemon::new(), folder: tempfile::tempdir().unwrap() };
        project.write("batch.toml", text);
        project
    }

    fn set(&self, keys: &str, values: &str) {
        let text = format!("command = ['sh', 'item.sh', '{{v}}']\n{keys}\n[matrix]\nv = {values}");
        self.write("batch.toml", &text);
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The lines that the scripts have noted.
    fn notes(&self) -> Vec<String> {
        self.read("notes").lines().map(Into::into).collect()
    }

    async fn noted(&self, count: usize) -> Vec<String> {
        until("the items have made their notes", async || self.notes().len() >= count).await;
        self.notes()
    }

    /// Takes what follows `carlad batch`.
    fn command(&self, line: &str) -> Command {
        let mut command = self.host.command(&["batch"]);
        command.args(line.split_whitespace()).current_dir(&self.folder).env("CARLAD", CARLAD);
        command
    }

    fn runner(&self, options: &str) -> Command {
        self.command(&format!("run batch.toml --out out {options}"))
    }

    async fn run(&self, options: &str) -> Ran {
        ran(&mut self.runner(&format!("--standin {options}"))).await
    }

    /// The folder of the item whose name starts so.
    fn item(&self, start: &str) -> String {
        let names = fs::read_dir(self.path("out/items")).unwrap().map(|it| it.unwrap().file_name());
        let mut names = names.map(|name| name.into_string().unwrap());
        format!("out/items/{}", names.find(|name| name.starts_with(start)).unwrap())
    }

    /// Null if there is none.
    fn result(&self, start: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{}/result.json", self.item(start))))
            .unwrap_or_default()
    }

    /// An item's state, and then those of its attempts.
    fn states(&self, start: &str) -> String {
        let result = self.result(start);
        let attempts = result["attempts"].as_array().unwrap().iter();
        let states = Vec::from_iter(attempts.map(|it| it["state"].as_str().unwrap()));
        format!("{}: {}", result["state"].as_str().unwrap(), states.join(" "))
    }

    fn temporary_files(&self) -> usize {
        fs::read_dir(self.host.folder.path()).unwrap().count()
    }
}
