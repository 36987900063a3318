//! Runs a query on a thread of its own, for as long as its caller listens.

use std::{
    fs::File,
    io::{self, Read},
    mem,
};

use futures::Stream;
use prost::Message;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;

use super::Store;
use crate::{Error, Result};

/// Well under the 4 MiB that a stock client accepts.
const BATCH_BYTES: usize = 512 << 10;

/// Some rows of an answer. Only the last batch has a warning.
#[derive(Debug)]
pub(crate) struct Batch<Row> {
    pub rows: Vec<Row>,
    pub warning: String,
}

type Outbox<Row> = mpsc::Sender<Result<Batch<Row>>>;
type Emit<'a, Row> = &'a mut dyn FnMut(Row) -> Result<()>;

impl Store {
    /// `query` is one of [`super::query`]. The stream has at least one item.
    pub(crate) async fn answer<Row, Query>(
        &self,
        name: &str,
        query: Query,
    ) -> Result<impl Stream<Item = Result<Batch<Row>>> + use<Row, Query>>
    where
        Row: Message + 'static,
        Query: FnOnce(&mut dyn Read, Emit<Row>) -> Result<String> + Send + 'static,
    {
        let (_, file) = self.read(name).await?;
        let (outbox, batches) = mpsc::channel(1);
        let failures = outbox.clone();
        let work = spawn_blocking(move || run(file, query, &outbox));
        tokio::spawn(async move {
            if let Err(error) = work.await.unwrap_or_else(|panic| Err(panic.into())) {
                let _ = failures.send(Err(error)).await;
            }
        });
        Ok(ReceiverStream::new(batches))
    }
}

fn run<Row: Message>(
    file: File,
    query: impl FnOnce(&mut dyn Read, Emit<Row>) -> Result<String>,
    outbox: &Outbox<Row>,
) -> Result<()> {
    let send = |rows, warning| {
        let sent = outbox.blocking_send(Ok(Batch { rows, warning }));
        sent.map_err(|_| Error::storage("answer", &io::ErrorKind::BrokenPipe.into()))
    };
    let (mut rows, mut bytes) = (Vec::new(), 0);
    let warning = query(&mut WhileWanted { file, outbox }, &mut |row| {
        let size = row.encoded_len();
        if bytes > 0 && bytes + size > BATCH_BYTES {
            send(mem::take(&mut rows), String::new())?;
            bytes = 0;
        }
        bytes += size;
        rows.push(row);
        Ok(())
    })?;
    send(rows, warning)
}

/// Stops a long read whose answer nobody waits for.
struct WhileWanted<'a, Row> {
    file: File,
    outbox: &'a Outbox<Row>,
}

impl<Row> Read for WhileWanted<'_, Row> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.outbox.is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.file.read(buffer)
    }
}
