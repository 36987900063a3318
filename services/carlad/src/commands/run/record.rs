//! What happened in a run, for the history and the result file.
//!
//! The reaper gets a copy after each change, so that a run that is killed is recorded too.

use std::{
    cell::RefCell,
    ffi::OsString,
    path::{Path, PathBuf},
    process,
    time::SystemTime,
};

use carlad_api::{
    ConnectOptions,
    v1::{self, history_entry},
};

use super::{
    cleanup::{Cleanup, Held, ask},
    harness::RootFolder,
    outcome::Outcome,
    reaper::{Order, Sender},
};
use crate::{
    commands::{
        history::entry_id,
        leasing::{HeldLease, say},
    },
    common::Common,
    failure,
    secrets::Secrets,
};

const MAX_COMMAND_BYTES: usize = 4096;

pub struct Record<'a> {
    common: &'a Common,
    reaper: Sender<Order>,
    state: RefCell<Cleanup>,
    /// The one that has the history entry of the last attempt.
    entry_daemon: RefCell<Option<ConnectOptions>>,
}

impl<'a> Record<'a> {
    pub fn new(command: &[OsString], common: &'a Common, reaper: Sender<Order>) -> Self {
        let mut room = MAX_COMMAND_BYTES;
        let words =
            Secrets::of_environment().hide_arguments(command).into_iter().map_while(|word| {
                let kept = &word[..word.floor_char_boundary(room.checked_sub(1)?)];
                room -= kept.len() + 1;
                Some(format!("{kept}{}", if kept.len() < word.len() { "…" } else { "" }))
            });
        let program = Path::new(&command[0]).file_name().unwrap_or_default().to_string_lossy();
        let run = v1::HistoryEntry {
            start_time: Some(SystemTime::now().into()),
            holder: format!("carlad run {program:.50} (pid {})", process::id()),
            command: words.collect(),
            ..Default::default()
        };
        let state = Cleanup { run, ..Default::default() }.into();
        let record = Self { common, reaper, state, entry_daemon: RefCell::default() };
        record.update(|_| {});
        record
    }

    pub fn holder(&self) -> String {
        self.state.borrow().run.holder.clone()
    }

    fn update(&self, change: impl FnOnce(&mut Cleanup)) {
        let mut state = self.state.borrow_mut();
        change(&mut state);
        self.reaper.send(&Order::Cleanup(state.clone().into()));
    }

    fn update_attempt(&self, change: impl FnOnce(&mut v1::Attempt)) {
        self.update(|state| state.run.attempts.last_mut().map(change).unwrap_or_default());
    }

    pub fn set_private_state(&self, folder: PathBuf) {
        self.update(|state| state.private_state = Some(folder));
    }

    pub fn set_carla_root(&self, folder: Option<RootFolder>) {
        self.update(|state| state.carla_root = folder);
    }

    pub fn begin_attempt(&self, number: u32) {
        let start_time = Some(SystemTime::now().into());
        self.update(|state| {
            state.leases.clear();
            state.run.attempts.push(v1::Attempt { number, start_time, ..Default::default() });
        });
    }

    pub fn command_started(&self) {
        self.update_attempt(|attempt| attempt.command_start_time = Some(SystemTime::now().into()));
    }

    pub fn lease_began(&self, HeldLease { lease, .. }: &HeldLease) {
        self.update(|state| {
            state.leases.push(Held(lease.clone()));
            state.run.pool.clone_from(&lease.pool);
        });
        self.update_attempt(|attempt| {
            (attempt.server, attempt.generation) = (lease.server.clone(), lease.generation);
            attempt.lease.clone_from(&lease.name);
        });
    }

    /// Looks up the entry of a lease that is over.
    pub async fn lease_ended(&self, lease: &str, daemon: &ConnectOptions) {
        let (lease, kind) = (lease.into(), history_entry::Kind::Lease.into());
        let request = v1::ListHistoryRequest { lease, kind, page_size: 1, ..Default::default() };
        let page = ask(daemon, async |client| client.history().list_history(request).await).await;
        page.ok()
            .and_then(|mut page| page.entries.pop())
            .inspect(|entry| self.refer_to(entry, daemon));
    }

    /// Looks up the entry of a start that failed, and returns its diagnosis.
    pub async fn start_failed(
        &self,
        name: String,
        daemon: &ConnectOptions,
    ) -> Option<v1::Diagnosis> {
        let request = v1::GetHistoryEntryRequest { name };
        let entry = ask(daemon, async |it| it.history().get_history_entry(request).await).await;
        entry.ok().inspect(|entry| self.refer_to(entry, daemon))?.diagnosis
    }

    /// Of an attempt's several simulators, the one that failed counts, or else the last.
    fn refer_to(&self, entry: &v1::HistoryEntry, daemon: &ConnectOptions) {
        self.update_attempt(|attempt| {
            if attempt.diagnosis.is_none() {
                let entry = entry.clone();
                self.entry_daemon.replace(Some(daemon.clone()));
                (attempt.server, attempt.generation) = (entry.server, entry.generation);
                (attempt.lease, attempt.map) = (entry.lease, entry.map);
                (attempt.history_entry, attempt.log_path) = (entry.name, entry.log_path);
                attempt.diagnosis = entry.diagnosis;
            }
        });
    }

    pub fn end_attempt(&self, outcome: &Outcome) {
        self.update_attempt(|attempt| {
            attempt.set_outcome(outcome.state());
            attempt.detail = outcome.detail(self.common);
            attempt.end_time = Some(SystemTime::now().into());
            attempt.exit_status = outcome.command_status().map(Into::into);
            attempt.diagnosis = outcome.loss().and_then(|loss| loss.diagnosis.clone());
        });
    }

    pub fn set_holder(&self, holder: String) {
        self.update(|state| state.run.holder = holder);
    }

    /// The last attempt, and the daemon that has its entry.
    pub fn last_attempt(&self) -> (v1::Attempt, Option<ConnectOptions>) {
        let attempt = self.state.borrow().run.attempts.last().cloned();
        (attempt.unwrap_or_default(), self.entry_daemon.borrow().clone())
    }

    /// Adds the run to the history, and returns it with all of its attempts.
    pub async fn finish(&self, outcome: &Outcome) -> v1::HistoryEntry {
        let mut state = self.state.take();
        state.run.exit_status = Some(outcome.exit_status().into());
        state.close(outcome.state(), outcome.detail(self.common));
        match state.store(None, self.common).await {
            Ok((stored, address)) => {
                if stored.failed {
                    let id = entry_id(&stored.name);
                    say(&format!(
                        "to look at this run again: carlad history{address} --entry {id}"
                    ));
                }
                v1::HistoryEntry { attempts: state.run.attempts, ..stored }
            }
            Err(error) => {
                say(&format!("warning: {}", failure::describe(&error, self.common)));
                state.run
            }
        }
    }
}
