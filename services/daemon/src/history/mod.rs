//! The generations, leases and runs that have ended, each with its simulator's log.
//!
//! An entry is a file or two that are written once. So a daemon, any number of private daemons and
//! the command line can share one folder with no lock, also over NFS.

mod bounds;
mod excerpt;
mod files;

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason, history_entry::Outcome};
use parking_lot::Mutex;
use prost::Message;
use tokio::task::spawn_blocking;

use self::{
    bounds::Usage,
    files::{Folder, Stored},
};
use crate::{
    Config, Error, HistoryConfig, Result,
    names::{check_id, id_in, page_size},
};

/// Keeps a page under gRPC's default limit.
const PAGE_BYTES: usize = 1 << 20;
const LOG_BYTES_OF_FAILURE: u64 = 1 << 20;
const LOG_BYTES_OTHERWISE: u64 = 64 << 10;

/// A history folder. Clones share it. Its plain methods block.
#[derive(Clone, Debug)]
pub struct History(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    folder: Folder,
    limits: HistoryConfig,
    usage: Mutex<Usage>,
}

impl History {
    /// The most that one run's entry may take.
    pub const MAX_RUN_BYTES: usize = 256 << 10;

    /// The folder is made when the first entry is added.
    pub fn new(limits: &HistoryConfig, folder: PathBuf) -> Self {
        let (folder, limits) = (Folder::new(folder), limits.clone());
        Self(Arc::new(Shared { folder, limits, usage: Mutex::default() }))
    }

    pub fn of(config: &Config) -> Self {
        Self::new(&config.history, config.history_dir())
    }

    /// Adds a run. Without a `log`, it gets that of its last attempt.
    pub fn add_run(
        &self,
        mut run: v1::HistoryEntry,
        log: Option<File>,
    ) -> Result<v1::HistoryEntry> {
        use Outcome::{CommandFailed, Done, Killed, SimulatorFailed, TimedOut};
        if run.encoded_len() > Self::MAX_RUN_BYTES {
            return Err(Error::invalid(
                "a run takes up to 256 KiB; leave out its earlier attempts",
            ));
        }
        if ![Done, CommandFailed, SimulatorFailed, TimedOut, Killed].contains(&run.outcome()) {
            return Err(Error::invalid(
                "a run's outcome is DONE, COMMAND_FAILED, SIMULATOR_FAILED, TIMED_OUT or KILLED",
            ));
        }
        run.set_kind(v1::history_entry::Kind::Run);
        run.failed = run.outcome() != Done;
        let log = log.or_else(|| self.open_log(&run.attempts.last()?.history_entry).ok());
        self.add(run, log)
    }

    /// Adds an entry of the daemon's own. A full disk is no reason to fail the work that ended.
    pub(crate) async fn note(
        &self,
        entry: v1::HistoryEntry,
        log: Option<File>,
    ) -> Option<v1::HistoryEntry> {
        let added = self.blocking(move |history| history.add(entry, log)).await;
        added.inspect_err(|error| tracing::warn!(%error, "the history lacks an entry")).ok()
    }

    /// Calls a plain method off the runtime's threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let history = self.clone();
        spawn_blocking(move || work(&history)).await?
    }

    fn add(&self, mut entry: v1::HistoryEntry, log: Option<File>) -> Result<v1::HistoryEntry> {
        let Shared { folder, limits, usage } = &*self.0;
        let wanted = if entry.failed { LOG_BYTES_OF_FAILURE } else { LOG_BYTES_OTHERWISE };
        let log = log.and_then(|log| excerpt::read(&log, wanted.min(limits.bytes / 4)).ok());
        let id = files::fresh_id();
        entry.name = format!("history/{id}");
        entry.log_path = log.as_ref().map(|_| self.log_path(&id)).unwrap_or_default();
        if let Some(diagnosis) = entry.diagnosis.as_mut().filter(|it| it.history_entry.is_empty()) {
            diagnosis.history_entry.clone_from(&entry.name);
        }
        let written = folder.write(id, entry.failed, &entry.encode_to_vec(), log.as_deref());
        let trimmed = written.and_then(|stored| usage.lock().add(&stored, folder, limits));
        trimmed.map(|()| entry).map_err(|error| self.cannot("write", &error))
    }

    pub fn list(&self, request: &v1::ListHistoryRequest) -> Result<v1::ListHistoryResponse> {
        let all = self.0.folder.list().map_err(|error| self.cannot("read", &error))?;
        let token = &request.page_token;
        let rest = all.iter().rev().filter(|it| token.is_empty() || it.id <= *token);
        let rest = rest.filter(|it| it.failed || !request.failed).filter_map(|it| self.read(it));
        let (mut page, mut bytes) = (v1::ListHistoryResponse::default(), 0);
        for entry in rest.filter(|entry| matches(entry, request)) {
            if page.entries.len() == page_size(request.page_size) || bytes > PAGE_BYTES {
                page.next_page_token = id_in("history", &entry.name).into();
                break;
            }
            bytes += entry.encoded_len();
            page.entries.push(entry);
        }
        Ok(page)
    }

    pub fn get(&self, name: &str) -> Result<v1::HistoryEntry> {
        let id = id_of(name)?;
        let all = self.0.folder.list().map_err(|error| self.cannot("read", &error))?;
        all.iter().find(|it| it.id == id).and_then(|it| self.read(it)).ok_or_else(|| {
            let message = format!(
                "the history has no entry {id}; 'carlad history' lists those that it still has"
            );
            Error::new(ErrorReason::HistoryEntryNotFound, message)
        })
    }

    /// The last `tail_lines` of an entry's log, or with 0 all of them.
    pub fn log(&self, name: &str, tail_lines: u32) -> Result<Vec<String>> {
        let mut text = Vec::new();
        io::copy(&mut self.open_log(name)?, &mut text).map_err(|it| self.cannot("read", &it))?;
        let mut lines: Vec<_> = String::from_utf8_lossy(&text).lines().map(Into::into).collect();
        let wanted = if tail_lines == 0 { usize::MAX } else { tail_lines as usize };
        Ok(lines.split_off(lines.len().saturating_sub(wanted)))
    }

    fn open_log(&self, name: &str) -> Result<File> {
        match File::open(self.0.folder.log_path(id_of(name)?)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let name = self.get(name)?.name;
                let message = format!(
                    "{name} has no log; one is kept only of a simulator that carlad started"
                );
                Err(Error::new(ErrorReason::LogNotFound, message))
            }
            opened => opened.map_err(|error| self.cannot("read", &error)),
        }
    }

    /// `None` if it has just been dropped, or a power cut has damaged it.
    fn read(&self, stored: &Stored) -> Option<v1::HistoryEntry> {
        let bytes = fs::read(self.0.folder.entry_path(stored)).ok()?;
        let mut entry = v1::HistoryEntry::decode(bytes.as_slice()).ok()?;
        if !entry.log_path.is_empty() {
            // The folder may have moved.
            entry.log_path = self.log_path(&stored.id);
        }
        (id_in("history", &entry.name) == stored.id).then_some(entry)
    }

    fn log_path(&self, id: &str) -> String {
        self.0.folder.log_path(id).display().to_string()
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> Error {
        Error::storage(format_args!("{verb} the history in {}", self.0.folder), error)
    }
}

fn id_of(name: &str) -> Result<&str> {
    let id = id_in("history", name);
    check_id("history entry", id).map(|()| id)
}

fn matches(entry: &v1::HistoryEntry, request: &v1::ListHistoryRequest) -> bool {
    let attempts = entry.attempts.iter().map(|attempt| (&attempt.server, &attempt.lease));
    let used = [(&entry.server, &entry.lease)].into_iter().chain(attempts);
    let is = |collection, wanted: &str, name: &str| {
        wanted.is_empty() || id_in(collection, wanted) == id_in(collection, name)
    };
    (request.kind == 0 || request.kind == entry.kind)
        && used.clone().any(|(_, lease)| is("leases", &request.lease, lease))
        && (request.server == entry.pool
            || used.clone().any(|(server, _)| is("servers", &request.server, server)))
}

#[cfg(test)]
mod tests;
