//! A server's output on disk: the current generation's, and the one's before.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::{Entry, OutputLog, Start};
use futures::{FutureExt, Stream, StreamExt, stream};

use super::{Context, Servers, supervisor::Supervisor};
use crate::{Error, Result};

/// Keeps a message under gRPC's default limit, although a line that is not UTF-8 can triple.
const BATCH_LINES: usize = 128;

impl Context {
    pub(super) fn log_path(&self, id: &str, previous: bool) -> PathBuf {
        let current = self.config.log_path(id);
        if previous { current.with_file_name("previous.log") } else { current }
    }

    fn open_log(&self, id: &str, previous: bool) -> Result<OutputLog> {
        let path = self.log_path(id, previous);
        OutputLog::open(&path, self.config.simulator.log_limit_bytes)
            .map_err(|error| Error::storage(format_args!("open {}", path.display()), &error))
    }
}

impl Supervisor {
    pub(super) fn folder(&self) -> PathBuf {
        self.log_path().with_file_name("")
    }

    pub(super) fn log_path(&self) -> PathBuf {
        self.context.log_path(&self.id, false)
    }

    pub(super) fn open_log(&self) -> Result<OutputLog> {
        self.context.open_log(&self.id, false)
    }

    /// Renames the log to that of the previous generation. One that was refused has none.
    pub(super) fn rotate_log(&self) -> Result<()> {
        let previous = self.context.log_path(&self.id, true);
        let rotated = match self.log_path() {
            log if log.exists() => fs::rename(log, previous),
            _ if previous.exists() => fs::remove_file(previous),
            _ => fs::create_dir_all(self.folder()),
        };
        rotated.map_err(|error| Error::storage("make the server's log", &error))
    }
}

impl Servers {
    /// The output of a generation, if it is the server's latest.
    pub(crate) fn open_log(&self, id: &str, generation: u64) -> Option<File> {
        let view = self.get(id).ok()?.status().view;
        File::open(self.0.log_path(id, false))
            .ok()
            .filter(|_| view.generation == generation && !view.attached)
    }

    pub(crate) async fn logs(
        &self,
        request: &v1::StreamServerLogsRequest,
    ) -> Result<impl Stream<Item = Result<v1::StreamServerLogsResponse>> + use<>> {
        let server = self.get(&request.name)?;
        // A start makes its log a moment after it is listed.
        let mut status = server.watch();
        let opening = |status: &super::Status| {
            let starting = status.view.state() == v1::server::State::Starting;
            starting && status.simulator.is_none()
        };
        let live =
            status.wait_for(|status| !opening(status)).await.ok().and_then(|s| s.log.clone());
        let live = live.filter(|_| !request.previous);
        let follow = request.follow && live.is_some();
        let log = match live {
            Some(log) => log,
            None if self.0.log_path(&server.id, request.previous).exists() => {
                self.0.open_log(&server.id, request.previous)?
            }
            None => {
                let message = format!(
                    "carlad has started no such generation of {}, so it has no log",
                    server.id
                );
                return Err(Error::new(ErrorReason::LogNotFound, message));
            }
        };

        let start = match request.tail_lines {
            0 => Start::Beginning,
            lines => Start::Last(lines as usize),
        };
        let entries = if follow {
            stream::unfold(log.follow(start), |mut follower| {
                async move { Some((follower.next().await.transpose()?, follower)) }.boxed()
            })
            .left_stream()
        } else {
            stream::iter(log.entries(start)).right_stream()
        };
        Ok(entries.ready_chunks(BATCH_LINES).flat_map(|entries| stream::iter(batches(entries))))
    }
}

/// A gap starts a new batch, since `skipped_bytes` comes before a batch's lines.
fn batches(entries: Vec<io::Result<Entry>>) -> Vec<Result<v1::StreamServerLogsResponse>> {
    let mut batches: Vec<Result<v1::StreamServerLogsResponse>> = Vec::new();
    for entry in entries {
        let (skipped_bytes, lines) = match (entry, batches.last_mut()) {
            (Ok(Entry::Line(line)), Some(Ok(batch))) => {
                batch.lines.push(line);
                continue;
            }
            (Ok(Entry::Line(line)), _) => (0, vec![line]),
            (Ok(Entry::Skipped(bytes)), _) => (bytes, Vec::new()),
            (Err(error), _) => {
                batches.push(Err(Error::storage("read the log", &error)));
                break;
            }
        };
        batches.push(Ok(v1::StreamServerLogsResponse { skipped_bytes, lines }));
    }
    batches
}
