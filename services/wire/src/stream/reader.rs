//! Reads length-prefixed messages straight into buffers that are used again and again.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};

use bytes::{BufMut, Bytes};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::buffers::{Buffers, Filling};
use crate::{DecodeError, Error, Result};

/// The largest stream message. An 8K optical flow image, at 8 bytes a pixel, just fits.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// A buffer starts at no more than this and then doubles as it fills, so a false length costs little.
const FIRST_RESERVATION: usize = 1 << 20;

/// Bytes before each message in its buffer. A large allocation starts 16 bytes into a page, and a
/// socket's data at the start of one. AMD's Zen copies three times slower across so small a gap.
const PADDING: usize = 48;

/// How many buffers are kept for reuse: enough for a few frames. More would pin memory after a
/// burst.
const SPARE_BUFFERS: usize = 3;

#[derive(Debug)]
pub(crate) struct Reader {
    socket: TcpStream,
    prefix: Vec<u8>,
    body: Vec<u8>,
    /// In place of `body`, if the caller had a buffer for this message.
    callers: Option<Filling>,
    /// The mutex only makes the reader `Sync`.
    spares: Mutex<Receiver<Vec<u8>>>,
    pool: SyncSender<Vec<u8>>,
}

impl Reader {
    pub fn new(socket: TcpStream) -> Self {
        let (pool, spares) = sync_channel(SPARE_BUFFERS);
        let (prefix, body) = Default::default();
        Self { socket, prefix, body, callers: None, spares: spares.into(), pool }
    }

    /// The next message without its prefix, or `None` if the peer closed between messages.
    /// All progress is kept in `self`, so the future may be dropped at any point.
    pub async fn next(&mut self, buffers: &dyn Buffers) -> Result<Option<Bytes>> {
        match fill(&mut self.socket, &mut self.prefix, size_of::<u32>()).await {
            Err(error)
                if error.kind() == io::ErrorKind::UnexpectedEof && self.prefix.is_empty() =>
            {
                return Ok(None);
            }
            outcome => outcome.map_err(Error::closed)?,
        }
        let len = bytes::Buf::get_u32_le(&mut &self.prefix[..]) as usize;
        if len > MAX_MESSAGE_BYTES {
            let source = DecodeError::TooLarge { limit: MAX_MESSAGE_BYTES, unit: "bytes" };
            return Err(Error::Undecodable { what: "a stream", source });
        }
        if self.callers.is_none() && self.body.is_empty() {
            self.callers = buffers.take(len).map(|buffer| Filling { buffer, filled: 0 });
        }
        if let Some(Filling { buffer, filled }) = &mut self.callers {
            while *filled < len {
                let read = self.socket.read(&mut (**buffer).as_mut()[*filled..len]).await;
                *filled += read.and_then(not_cut_off).map_err(Error::closed)?;
            }
            self.prefix.clear();
            return Ok(self.callers.take().map(Bytes::from_owner));
        }
        if self.body.capacity() == 0 {
            let spares = self.spares.get_mut().unwrap_or_else(PoisonError::into_inner);
            self.body = spares.try_recv().unwrap_or_default();
        }
        self.body.resize(self.body.len().max(PADDING), 0);
        fill(&mut self.socket, &mut self.body, PADDING + len).await.map_err(Error::closed)?;
        self.prefix.clear();
        let buffer = std::mem::take(&mut self.body);
        Ok(Some(Bytes::from_owner(PooledBuffer { buffer, pool: self.pool.clone() })))
    }
}

/// Reads into spare capacity, which is never zeroed, until `buffer` holds `len` bytes.
async fn fill(socket: &mut TcpStream, buffer: &mut Vec<u8>, len: usize) -> io::Result<()> {
    while buffer.len() < len {
        let missing = len - buffer.len();
        if buffer.len() == buffer.capacity() {
            let capacity = len.min(FIRST_RESERVATION.max(2 * buffer.len()));
            buffer.reserve_exact(capacity - buffer.len());
        }
        not_cut_off(socket.read_buf(&mut buffer.limit(missing)).await?)?;
    }
    Ok(())
}

fn not_cut_off(read: usize) -> io::Result<usize> {
    let cut_off = || io::Error::new(io::ErrorKind::UnexpectedEof, "a message was cut off");
    Some(read).filter(|read| *read > 0).ok_or_else(cut_off)
}

/// Returns its buffer, with the pages already mapped, when the last view of it is dropped.
struct PooledBuffer {
    buffer: Vec<u8>,
    pool: SyncSender<Vec<u8>>,
}

impl AsRef<[u8]> for PooledBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[PADDING..]
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        self.buffer.clear();
        // With enough spares, or no reader any more, the buffer is simply freed.
        let _ = self.pool.try_send(std::mem::take(&mut self.buffer));
    }
}
