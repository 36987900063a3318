//! `carlad history`.

mod describe;
mod source;

use anyhow::Result;
use carlad_api::v1::{self, history_entry::Kind};
use clap::{Args, ValueEnum};

use self::describe::in_full;
pub use self::{
    describe::{entry_id, time_between},
    source::{Source, lines_of},
};
use crate::{
    common::Common,
    output::{Output, notify},
};

#[derive(Debug, Args)]
pub struct HistoryArgs {
    /// Only what used this server, or a server of this pool
    server: Option<String>,
    /// Only failures, each with its diagnosis
    #[arg(long)]
    failed: bool,
    /// Only this kind of entry
    #[arg(long)]
    kind: Option<KindArg>,
    /// Only the latest N entries, or with --log the last N lines
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tail: Option<u32>,
    /// Show one entry in full, with the end of its log
    #[arg(long, value_name = "ID", conflicts_with_all = ["server", "failed", "kind", "tail"])]
    entry: Option<String>,
    /// Print the simulator's output that is kept with an entry
    #[arg(long, value_name = "ID", conflicts_with_all = ["server", "failed", "kind", "entry"])]
    log: Option<String>,
    /// Read your own history folder, where runs without a daemon are, even if a daemon runs
    #[arg(long)]
    local: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum KindArg {
    Generation,
    Lease,
    Run,
}

/// How much of its log an entry is shown with.
const LOG_LINES: u32 = 20;

impl HistoryArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let source = if self.local { Source::local()? } else { Source::choose(common).await? };
        let output = common.output();
        if let Some(name) = self.log {
            let lines = source.log(&name, self.tail.unwrap_or(0)).await?;
            let log = v1::StreamServerLogsResponse { skipped_bytes: 0, lines };
            return output.show(&log, |log| log.lines.join("\n"));
        }
        let named = self.server.unwrap_or_default();
        if let Some(name) = self.entry.or_else(|| is_entry(&named).then(|| named.clone())) {
            let entry = source.get(&name).await?;
            let lines = source.log(&name, LOG_LINES).await.unwrap_or_default();
            let log: String = lines.iter().map(|line| format!("\n  | {line}")).collect();
            return output.show(&entry, |entry| in_full(entry) + &log);
        }

        let kind = self.kind.map_or(Kind::Unspecified, |kind| match kind {
            KindArg::Generation => Kind::Generation,
            KindArg::Lease => Kind::Lease,
            KindArg::Run => Kind::Run,
        });
        let failed = self.failed;
        let request = v1::ListHistoryRequest { failed, kind: kind.into(), ..about(&named) };
        let mut entries = source.list(request, self.tail.unwrap_or(u32::MAX)).await?;
        // The latest stays on the screen.
        entries.reverse();
        match (output.json, entries.is_empty(), failed) {
            (false, true, _) => notify(why_empty(&source, &named).await?),
            (false, false, true) => Output::line(describe::failures(&entries))?,
            _ => output.table(&entries, describe::HEADING, describe::row)?,
        }
        Ok(())
    }
}

fn is_entry(name: &str) -> bool {
    let id = entry_id(name);
    id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Asks for what used a server, a pool or a lease.
fn about(name: &str) -> v1::ListHistoryRequest {
    match name.starts_with("leases/") {
        true => v1::ListHistoryRequest { lease: name.into(), ..Default::default() },
        false => v1::ListHistoryRequest {
            server: name.trim_start_matches("pools/").into(),
            ..Default::default()
        },
    }
}

/// A misspelt name or the wrong folder must not look like a night without failures.
async fn why_empty(source: &Source, named: &str) -> Result<String> {
    let has = async |name| anyhow::Ok(!source.list(about(name), 1).await?.is_empty());
    Ok(if has(named).await? {
        format!("{source} has entries, but none of those that you asked for")
    } else if has("").await? {
        format!("nothing in {source} used {named:?}; check the name")
    } else if matches!(source, Source::Folder(..)) {
        format!("{source} is empty; for another folder, set CARLAD_CONFIG or CARLAD_STATE_DIR")
    } else {
        format!("{source} is empty; --local shows the runs that had no daemon")
    })
}
