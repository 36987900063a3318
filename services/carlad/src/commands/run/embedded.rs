//! One attempt on a pool's server, for a caller that keeps its own record.

use std::{ffi::OsString, time::Duration};

use anyhow::Result;
use carlad_api::{Client, v1};
use tokio::time::timeout;

use super::{
    attempt::Attempt, command::Job, outcome::Outcome, provider::Provider, reaper::Reaper,
    record::Record, signal_listener::SignalListener,
};
use crate::{commands::history::Source, common::Common};

/// A scheduler signals the processes of a job one by one, so the command or the simulator may end
/// just before our own signal comes.
const SIGNAL_DELAY: Duration = Duration::from_millis(300);
const LOG_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Ended {
    pub outcome: Outcome,
    pub attempt: v1::Attempt,
    /// A request to end came before the outcome was known, or just after a failure.
    pub was_interrupted: bool,
    pub simulator_log: Option<Vec<String>>,
}

/// `names` are the pool, the map or nothing, and the lease's holder. `shown` is what the history
/// gets as the command if this process is killed.
pub async fn run_once(
    job: &impl Job,
    number: u32,
    [pool, map, holder]: [&str; 3],
    shown: &[OsString],
    common: &Common,
) -> Result<Ended> {
    let mut signals = SignalListener::install()?;
    let mut reaper = Reaper::spawn(common)?;
    let record = Record::new(shown, common, reaper.orders());
    record.set_holder(holder.into());
    let provider = Provider::of_pool(pool, map, common, &record);
    let (provider, record) = (&provider, &record);
    let outcome = Attempt { job, provider, record, reaper: &mut reaper, signals: &mut signals }
        .run(number)
        .await;
    reaper.dismiss().await?;

    let (attempt, daemon) = record.last_attempt();
    let has_failed = attempt.outcome() != v1::history_entry::Outcome::Done;
    let was_interrupted = has_failed
        && (signals.is_terminating() || timeout(SIGNAL_DELAY, signals.termination()).await.is_ok());
    let log = async {
        Source::Daemon(Client::new(&daemon?).ok()?).log(&attempt.history_entry, 0).await.ok()
    };
    let simulator_log = timeout(LOG_TIMEOUT, log).await.ok().flatten();
    Ok(Ended { outcome, attempt, was_interrupted, simulator_log })
}
