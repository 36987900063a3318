//! `carlad batch status`.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use carlad_batch::{Failures, Folder, ItemStatus, Plan, State, Status};
use clap::Args;

use crate::{
    common::Common,
    output::Output,
    text::{counted, one_line},
};

const COLUMNS: [&str; 6] = ["name", "state", "cause", "detail", "seconds", "attempts"];

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// The batch's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// List each item in place of the summary
    #[arg(long)]
    items: bool,
    /// List each item and its values as CSV
    #[arg(long, conflicts_with_all = ["json", "items"])]
    csv: bool,
    /// List the output folder of each done item
    #[arg(long, conflicts_with_all = ["json", "items", "csv"])]
    outputs: bool,
}

pub fn plan_in(folder: &Folder) -> Result<Plan> {
    let path = folder.path().display();
    folder
        .plan()?
        .with_context(|| format!("no batch has run in {path}; give the folder that --out named"))
}

impl StatusArgs {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let folder = Folder::at(&self.folder)?;
        let (plan, mut status) = (plan_in(&folder)?, Status::default());
        let items = plan.items().map(|item| ItemStatus::read(&folder, item));
        let mut items = items.inspect(|item| item.iter().for_each(|item| status.add(item)));
        let shown = |path: PathBuf| as_typed(&path, &folder, &self.folder);
        if self.csv {
            write_csv(&plan, items)?;
        } else if self.outputs {
            for item in items.filter(|item| !item.as_ref().is_ok_and(|it| it.state != State::Done))
            {
                Output::line(shown(folder.item(&item?.name).out()))?;
            }
        } else if self.items && common.json {
            items.try_for_each(|item| Output::json_line(&item?))?;
        } else if self.items {
            let rows: Vec<_> = items.map(|item| item.map(row)).collect::<Result<_, _>>()?;
            Output::rows(["NAME", "STATE", "ATTEMPTS", "SECONDS", "CAUSE"], rows.into_iter())?;
        } else {
            items.try_for_each(|item| item.map(drop))?;
            if common.json {
                Output::json_line(&status)?
            } else {
                Output::line(summary(&status, &folder, shown))?
            }
        }
        Ok(if status.done == status.items { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// A path in the batch's folder, starting with that folder as the user named it.
fn as_typed(path: &Path, folder: &Folder, typed: &Path) -> String {
    one_line(&typed.join(path.strip_prefix(folder.path()).unwrap_or(path)).to_string_lossy())
}

fn row(ItemStatus { name, state, attempts, seconds, cause, .. }: ItemStatus) -> [String; 5] {
    [name, state.name().into(), attempts.to_string(), format!("{seconds:.1}"), cause]
}

fn summary(status: &Status, folder: &Folder, shown: impl Fn(PathBuf) -> String) -> String {
    let Status { items, done, failed, running, waiting, failed_attempts, .. } = status;
    let items = counted(*items, "item");
    let mut text =
        format!("{items}: {done} done, {failed} failed, {running} running, {waiting} waiting");
    if status.done_on_standin > 0 {
        text += &format!(
            "\n{} ran on the stand-in, which is not CARLA",
            counted(status.done_on_standin, "done item")
        );
    }
    if *failed_attempts > 0 {
        text += &format!("\n{} failed in all", counted(*failed_attempts, "attempt"));
    }
    for Failures { state, cause, count, detail, examples, attempt, .. } in &status.failures {
        let (state, log) =
            (state.name(), shown(folder.item(&examples[0]).attempt(*attempt as u32).output()));
        let more = if *count > examples.len() { ", ..." } else { "" };
        let [cause, detail, examples] =
            [cause, detail, &examples.join(", ")].map(|it| one_line(it));
        text +=
            &format!("\n\n{count} {state}: {cause}\n  {detail}\n  {examples}{more}\n  see {log}");
    }
    if !status.slowest.is_empty() {
        text += "\n\nslowest:";
        text.extend(
            status.slowest.iter().map(|it| format!("\n  {:>8.1} s  {}", it.seconds, it.name)),
        );
    }
    text
}

fn write_csv(
    plan: &Plan,
    items: impl Iterator<Item = carlad_batch::Result<ItemStatus>>,
) -> Result<()> {
    // As `io::Error`, by which a reader that has gone is known.
    let mut writer = csv::Writer::from_writer(io::stdout().lock());
    let mut write =
        |cells: Vec<String>| match writer.write_record(cells).map_err(csv::Error::into_kind) {
            Err(csv::ErrorKind::Io(error)) => Err(error),
            written => written.map_err(|kind| io::Error::other(format!("{kind:?}"))),
        };
    let key = |key: &str| if COLUMNS.contains(&key) { format!("matrix.{key}") } else { key.into() };
    write(COLUMNS.into_iter().map(String::from).chain(plan.keys().into_iter().map(key)).collect())?;
    for item in items {
        let ItemStatus { name, state, cause, detail, seconds, attempts, values, .. } = item?;
        let own =
            [name, state.name().into(), cause, detail, seconds.to_string(), attempts.to_string()];
        write(own.into_iter().chain(values.into_values()).map(|text| cell(&text)).collect())?;
    }
    Ok(writer.flush()?)
}

/// A negative number stays one.
fn cell(text: &str) -> String {
    let is_formula = carlad_recording::starts_like_formula(text) && text.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, one_line(text))
}
