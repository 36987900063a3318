//! A loop's channel: a plain socket that carries its messages in place of the gRPC call.
//!
//! gRPC's client libraries copy each frame several times, and pass each message between threads.
//! That costs more than the step itself. `loop.proto` describes the protocol.

mod offer;
mod tickets;

use std::{collections::HashMap, io, os::fd::OwnedFd, sync::Arc};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use carlad_api::v1::{StepLoopRequest, StepLoopResponse, step_loop_response::Event};
use prost::Message;
use rustix::fs::sendfile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader, Interest},
    net::{TcpStream, UnixStream},
};
use tokio_util::either::Either;

pub(crate) use self::{offer::Offer, tickets::Tickets};
use crate::{Error, Result, descriptors::Reservation, sensor::SharedMemory};

/// Data of up to this size stays in its message.
const SMALL_BYTES: usize = 16 << 10;

pub(crate) struct Channel {
    socket: BufReader<Either<UnixStream, TcpStream>>,
    unsent: BytesMut,
    /// On a Unix socket the client maps it. On TCP the kernel sends from its file, without a copy.
    memory: Option<(Arc<SharedMemory>, OwnedFd)>,
    /// The data that the client may still read, by its offset. Holding it keeps its slot.
    lent: HashMap<u64, Bytes>,
    message_limit: usize,
    _descriptors: Reservation,
}

impl Channel {
    pub(crate) fn memory(&self) -> Option<&Arc<SharedMemory>> {
        self.memory.as_ref().map(|(memory, _)| memory)
    }

    /// `None` once the client has gone.
    pub(crate) async fn receive(&mut self) -> Result<Option<StepLoopRequest>> {
        let Ok(len) = self.socket.read_u32_le().await else { return Ok(None) };
        if len as usize > self.message_limit {
            return Err(Error::message_too_large(self.message_limit));
        }
        let mut bytes = vec![0; len as usize];
        if self.socket.read_exact(&mut bytes).await.is_err() {
            return Ok(None);
        }
        let request = StepLoopRequest::decode(&bytes[..])
            .map_err(|error| Error::invalid(format!("the channel carried no request: {error}")))?;
        if !self.is_local() && request.step.is_some() {
            // The client has read the last step, so no socket refers to its pages any more.
            self.lent.clear();
        }
        for offset in &request.released_offsets {
            self.lent.remove(offset).ok_or_else(|| {
                Error::invalid(format!("no frame is at offset {offset}; release each one once"))
            })?;
        }
        Ok(Some(request))
    }

    /// Sends whole frames, in as few writes as it can.
    pub(crate) async fn send(&mut self, events: impl Iterator<Item = Event>) -> io::Result<()> {
        for mut event in events {
            let (offset, data) = self.take_large_data(&mut event);
            let shared_offset = offset.filter(|_| self.is_local());
            let response = StepLoopResponse { event: Some(event), shared_offset };
            self.unsent.put_u32_le(response.encoded_len() as u32);
            response.encode_raw(&mut self.unsent);
            if let Some(offset) = offset {
                self.lent.insert(offset, data.clone());
                self.send_from_file(offset, data.len()).await?;
            } else if !data.is_empty() {
                self.socket.write_all_buf(&mut (&mut self.unsent).chain(data)).await?;
            }
        }
        self.socket.write_all_buf(&mut self.unsent).await
    }

    fn is_local(&self) -> bool {
        matches!(self.socket.get_ref(), Either::Left(_))
    }

    /// The data that does not stay in its message, and where it lies in the memory if it does.
    fn take_large_data(&self, event: &mut Event) -> (Option<u64>, Bytes) {
        let Event::Frame(frame) = event else { return Default::default() };
        let offset = self.memory().and_then(|memory| memory.offset_of(&frame.data));
        let is_large = offset.is_some() || frame.data.len() > SMALL_BYTES;
        (offset, if is_large { std::mem::take(&mut frame.data) } else { Bytes::new() })
    }

    /// Does nothing on a Unix socket, whose client reads the memory itself.
    async fn send_from_file(&mut self, mut offset: u64, len: usize) -> io::Result<()> {
        let (Either::Right(socket), Some((_, file))) = (self.socket.get_mut(), &self.memory) else {
            return Ok(());
        };
        socket.write_all_buf(&mut self.unsent).await?;
        let end = offset + len as u64;
        while offset < end {
            let rest = (end - offset) as usize;
            let send = || Ok(sendfile(&*socket, file, Some(&mut offset), rest)?);
            socket.async_io(Interest::WRITABLE, send).await?;
        }
        Ok(())
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // A frame that is still on its way keeps the memory alive, and `lent` is about to go.
        self.memory().inspect(|memory| memory.close());
    }
}
