//! Reads a batch file, and checks it whole.

mod axis;
mod capture;
mod check;
pub(crate) mod keys;
mod rows;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::Table;

use self::keys::Keys;
use crate::plan::{Plan, Work};
use crate::submit::{Kubernetes, Slurm};
use crate::{Error, Folder, Result};

/// For a batch file, a CSV and a rig.
const MAX_BYTES: u64 = 64 << 20;
const DEFAULT_RETRIES: u32 = 2;
const MAX_RETRIES: u32 = 1000;
const TOP_KEYS: [&str; 5] = ["command", "map", "retries", "command_retries", "time_limit_seconds"];

#[derive(Debug)]
#[non_exhaustive]
pub struct BatchFile {
    pub plan: Plan,
    pub slurm: Slurm,
    pub kubernetes: Option<Kubernetes>,
}

impl BatchFile {
    /// The keys and columns that no placeholder names.
    pub fn unused_keys(&self) -> Vec<&str> {
        let used = check::used_keys(&self.plan);
        Vec::from_iter(self.plan.keys().into_iter().filter(|key| !used.contains(*key)))
    }

    /// `out` is the batch's folder, whose files no pattern matches.
    pub fn open(path: &Path, out: &Folder) -> Result<Self> {
        let read = || {
            let text = read_text(path).map_err(Error::Invalid)?;
            let absolute = std::path::absolute(path).unwrap_or_default();
            let directory = absolute.parent().and_then(|folder| folder.canonicalize().ok());
            let directory = directory.filter(|folder| folder.to_str().is_some());
            let unnamed = || Error::Invalid("its folder's path is not UTF-8".into());
            Self::parse(&text, &directory.ok_or_else(unnamed)?, out)
        };
        read().map_err(|error| Error::Invalid(format!("cannot use {}: {error}", path.display())))
    }

    fn parse(text: &str, directory: &Path, out: &Folder) -> Result<Self> {
        let table: Table = text.parse().map_err(|error| Error::Invalid(format!("{error}")))?;
        refuse_misplaced(&table)?;
        if table.contains_key("parallel") {
            let advice = "give 'batch run' --parallel, or move it under [slurm] or [kubernetes]";
            return Err(Error::in_key("parallel", advice));
        }
        let mut keys = Keys::new("", table);
        let (command, map) = (keys.command("command")?, keys.text("map")?);
        let retries = budget(&mut keys, "retries")?.unwrap_or(DEFAULT_RETRIES);
        let command_retries = budget(&mut keys, "command_retries")?.unwrap_or(0);
        let time_limit_seconds = keys.take::<f64>("time_limit_seconds", "a number of seconds")?;
        if time_limit_seconds.is_some_and(|seconds| !(seconds > 0.0 && seconds <= 1e8)) {
            return Err(keys.invalid("time_limit_seconds", "give a number above 0, such as 3600"));
        }
        let mut table = |name| keys.take::<Table>(name, &format!("a table, under [{name}]"));
        let (capture, matrix) = (table("capture")?, table("matrix")?.unwrap_or_default());
        let (slurm, kubernetes) = (table("slurm")?.unwrap_or_default(), table("kubernetes")?);
        keys.finish()?;

        let work = match (command, capture) {
            (Some(words), None) => Work::Command(words),
            (None, Some(table)) => capture::read(table)?,
            _ => return Err(keys.invalid("command", "give either a command or a [capture] table")),
        };
        let mut plan = Plan {
            directory: directory.into(),
            work,
            map,
            retries,
            command_retries,
            time_limit_seconds,
            matrix: Vec::new(),
            rigs: Default::default(),
        };
        plan.matrix = axis::read_all(matrix, directory, out.path(), &check::used_keys(&plan))?;
        check::check(&plan)?;
        plan.rigs = capture::rig_hashes(&plan)?;
        let slurm = Slurm::read(Keys::new("slurm", slurm))?;
        let kubernetes = kubernetes.map(|it| Kubernetes::read(Keys::new("kubernetes", it)));
        Ok(Self { plan, slurm, kubernetes: kubernetes.transpose()? })
    }
}

fn budget(keys: &mut Keys, key: &'static str) -> Result<Option<u32>> {
    let wanted = format!("a whole number from 0 to {MAX_RETRIES}");
    match keys.take(key, &wanted)? {
        Some(count) if count > MAX_RETRIES => Err(keys.invalid(key, format!("give {wanted}"))),
        count => Ok(count),
    }
}

/// In TOML, a key below a heading belongs to that table. A matrix may well have a list `map`.
fn refuse_misplaced(file: &Table) -> Result<()> {
    for (name, table) in file.iter().filter_map(|(name, it)| Some((name, it.as_table()?))) {
        let is_misplaced =
            |key: &&str| table.contains_key(*key) && (*key != "map" || name != "matrix");
        if let Some(key) = TOP_KEYS.into_iter().find(is_misplaced) {
            let advice = format!("move {key} to the top of the file, above every [table]");
            return Err(Error::in_key(&format!("{name}.{key}"), advice));
        }
    }
    Ok(())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_BYTES => {
            Err(format!("it is over {} MiB", MAX_BYTES >> 20))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(error.to_string()),
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(&read_bytes(path)?) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err("it is not UTF-8 text; save it as UTF-8".into()),
    }
}
