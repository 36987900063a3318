//! The thread that makes the journal's writes, in order and many to a transaction.

use std::{
    collections::BTreeMap,
    iter,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use futures::FutureExt;
use tokio::sync::oneshot;

use super::{
    Commit,
    database::{Database, Key},
};
use crate::{Error, Result};

/// How soon notes that failed, as on a full disk, are tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum Job {
    /// A row's new body, or `None` to remove it. It is retried until it is written.
    Note(Key, Option<String>),
    /// Reports the outcome of the transaction, which includes this row. It is not retried.
    Commit(Option<(Key, String)>, oneshot::Sender<Result<()>>),
    Stop,
}

/// Dropping it waits for the queued writes.
#[derive(Debug)]
pub(super) struct Writer {
    jobs: Sender<Job>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub(super) fn start(database: Database) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = thread::Builder::new().name("journal".into());
        let thread = thread
            .spawn(move || run(database, &queue))
            .map_err(|error| Error::storage("start the journal's thread", &error))?;
        Ok(Self { jobs, thread: Some(thread) })
    }

    pub(super) fn queue(&self, job: Job) {
        // The thread ends only when this is dropped.
        let _ = self.jobs.send(job);
    }

    pub(super) fn commit(&self, row: Option<(Key, String)>) -> Commit {
        let (reply, outcome) = oneshot::channel();
        self.queue(Job::Commit(row, reply));
        outcome.map(|outcome| outcome.unwrap_or_else(|_| Err(Error::shutting_down()))).boxed()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue(Job::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn run(mut database: Database, queue: &Receiver<Job>) {
    // The notes that are not written yet. Only the latest for each row counts.
    let mut notes = BTreeMap::new();
    let (mut stopping, mut behind) = (false, false);
    while !stopping {
        let first = match queue.recv_timeout(if behind { RETRY_INTERVAL } else { Duration::MAX }) {
            Ok(job) => Some(job),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Job::Stop),
        };
        let (mut puts, mut replies) = (BTreeMap::new(), Vec::new());
        for job in first.into_iter().chain(iter::from_fn(|| queue.try_recv().ok())) {
            match job {
                Job::Note(key, body) => {
                    puts.remove(&key);
                    notes.insert(key, body);
                }
                Job::Commit(row, reply) => {
                    puts.extend(row.map(|(key, body)| (key, Some(body))));
                    replies.push(reply);
                }
                Job::Stop => stopping = true,
            }
        }
        let outcome = database.write(notes.iter().chain(&puts), !puts.is_empty());
        match &outcome {
            Ok(()) => notes.clear(),
            Err(error) if !behind => tracing::warn!(%error, "the journal is behind"),
            Err(_) => {}
        }
        behind = !notes.is_empty();
        for reply in replies {
            let _ = reply.send(outcome.clone());
        }
    }
}
