//! Streams the answer to a query in bounded memory and threads, however slowly it is read.
//!
//! A batch is made only when the transport asks for one, so a stalled caller holds no thread.
//! Between batches the cursor waits in a cache. If it is evicted there, the query starts again and
//! skips the rows that were sent, which is safe as a recording never changes.

#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    sync::Arc,
};

use carlad_api::v1;
use futures::{Stream, stream};
use prost::Message;
use tokio_util::sync::CancellationToken;

use super::{
    MESSAGE_BYTES, Store, catalog,
    cursor_cache::{Cached, CursorCache},
    query::{self, cursor, cursor::Cursor},
    workers::Workers,
};
use crate::Result;

const THREADS: usize = 8;
/// Holds a few hundred cursors of ordinary recordings.
pub(super) const CACHE_BYTES: usize = 64 << 20;

/// Some rows of an answer. There is at least one batch, and only the last has a warning.
#[derive(Debug)]
pub(crate) struct Batch<Row> {
    pub rows: Vec<Row>,
    pub warning: String,
}

/// What all queries share.
#[derive(Debug)]
pub(super) struct Queries {
    workers: Workers,
    /// One thread, so that queries which start again cannot crowd out those that go on.
    restarts: Workers,
    cursors: Arc<CursorCache>,
}

struct Query<Open, C> {
    queries: Arc<Queries>,
    file: CancellableFile,
    open: Open,
    rows_sent: usize,
    /// `None` before the first batch and after the last.
    cursor: Option<Cached<C>>,
}

impl Store {
    pub(crate) async fn info(&self, name: &str) -> Result<v1::RecordingInfo> {
        let (id, files) = (catalog::id_of(name)?, self.files.clone());
        let cancel = CancellationToken::new();
        let _caller = cancel.clone().drop_guard();
        let read = move || query::info(CancellableFile::new(files.catalog.open(&id)?.1, cancel));
        self.queries.workers.acquire().await.run(read).await
    }

    pub(crate) async fn actors(
        &self,
        request: v1::QueryActorsRequest,
    ) -> Result<impl Stream<Item = Result<Batch<v1::RecordedLife>>> + use<>> {
        let (_, file) = self.read(&request.name).await?;
        Ok(batches(self.queries.clone(), file, cursor::actors))
    }

    pub(crate) async fn selected_actors(
        &self,
        request: v1::QuerySelectedActorsRequest,
    ) -> Result<impl Stream<Item = Result<Batch<v1::RecordedLife>>> + use<>> {
        let (_, file) = self.read(&request.name).await?;
        Ok(batches(self.queries.clone(), file, move |file| cursor::selected_actors(file, &request)))
    }

    pub(crate) async fn collisions(
        &self,
        request: v1::QueryCollisionsRequest,
    ) -> Result<impl Stream<Item = Result<Batch<v1::RecordedCollision>>> + use<>> {
        let (_, file) = self.read(&request.name).await?;
        Ok(batches(self.queries.clone(), file, move |file| cursor::collisions(file, &request)))
    }

    pub(crate) async fn blocked(
        &self,
        request: v1::QueryBlockedRequest,
    ) -> Result<impl Stream<Item = Result<Batch<v1::BlockedSpell>>> + use<>> {
        let (_, file) = self.read(&request.name).await?;
        Ok(batches(self.queries.clone(), file, move |file| cursor::blocked(file, &request)))
    }

    pub(crate) async fn trajectories(
        &self,
        request: v1::QueryTrajectoriesRequest,
    ) -> Result<impl Stream<Item = Result<Batch<v1::TrajectorySample>>> + use<>> {
        let (_, file) = self.read(&request.name).await?;
        Ok(batches(self.queries.clone(), file, move |file| query::samples(file, &request)))
    }
}

impl Queries {
    pub(super) fn new(cache_bytes: usize) -> Arc<Self> {
        let cursors = CursorCache::new(cache_bytes);
        Arc::new(Self { workers: Workers::new(THREADS), restarts: Workers::new(1), cursors })
    }
}

fn batches<Open, C>(
    queries: Arc<Queries>,
    file: File,
    open: Open,
) -> impl Stream<Item = Result<Batch<C::Row>>>
where
    Open: Fn(CancellableFile) -> Result<C> + Send + 'static,
    C: Cursor<Row: Message + 'static> + Send + 'static,
{
    let cancel = CancellationToken::new();
    let file = CancellableFile::new(file, cancel.clone());
    let query = Query { queries, file, open, rows_sent: 0, cursor: None };
    stream::try_unfold((Some(query), cancel.drop_guard()), |(query, caller)| async move {
        let Some(query) = query else { return Ok(None) };
        let (batch, query) = query.next_batch().await?;
        Ok(Some((batch, (query.cursor.is_some().then_some(query), caller))))
    })
}

impl<Open, C> Query<Open, C>
where
    Open: Fn(CancellableFile) -> Result<C> + Send + 'static,
    C: Cursor<Row: Message + 'static> + Send + 'static,
{
    async fn next_batch(mut self) -> Result<(Batch<C::Row>, Self)> {
        // The cursor stays in the cache during the wait, where it counts against the budget.
        let mut worker = self.queries.workers.acquire().await;
        let cursor = self.cursor.take().and_then(Cached::take);
        if cursor.is_none() && self.rows_sent > 0 {
            drop(worker);
            worker = self.queries.restarts.acquire().await;
        }
        worker.run(move || Ok((self.read_batch(cursor)?, self))).await
    }

    fn read_batch(&mut self, cursor: Option<C>) -> Result<Batch<C::Row>> {
        let mut cursor = cursor.map_or_else(|| self.open_cursor(), Ok)?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while bytes < MESSAGE_BYTES {
            let Some(row) = cursor.next_row()? else {
                return Ok(Batch { rows, warning: cursor.warning() });
            };
            bytes += row.encoded_len();
            rows.push(row);
        }
        self.rows_sent += rows.len();
        let memory = cursor.memory_bytes();
        self.cursor = Some(self.queries.cursors.insert(cursor, memory));
        Ok(Batch { rows, warning: String::new() })
    }

    fn open_cursor(&self) -> Result<C> {
        let mut cursor = (self.open)(self.file.clone())?;
        cursor.skip_rows(self.rows_sent)?;
        Ok(cursor)
    }
}

/// Stops a long read whose caller has left. Each clone has its own position.
#[derive(Clone)]
struct CancellableFile {
    file: Arc<File>,
    position: u64,
    cancel: CancellationToken,
}

impl CancellableFile {
    fn new(file: File, cancel: CancellationToken) -> Self {
        Self { file: Arc::new(file), position: 0, cancel }
    }
}

impl Read for CancellableFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
