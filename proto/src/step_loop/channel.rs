//! The client's end of a channel on the daemon's host, as `loop.proto` describes it.

use std::{
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    os::fd::OwnedFd,
    slice,
    sync::{Arc, mpsc},
    time::Duration,
};

use bytes::{BufMut, Bytes, BytesMut};
use memmap2::{MmapOptions, MmapRaw};
use prost::Message;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader, Interest},
    net::UnixStream,
    time::timeout,
};

use crate::v1::{self, StepLoopRequest, StepLoopResponse, step_loop_response::Event};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Channel {
    socket: BufReader<UnixStream>,
    memory: Arc<MmapRaw>,
    release: mpsc::Sender<u64>,
    /// The offsets of the slots that were dropped since the last request.
    released: mpsc::Receiver<u64>,
}

/// One frame's data in the shared memory.
struct Slot {
    memory: Arc<MmapRaw>,
    offset: usize,
    len: usize,
    release: mpsc::Sender<u64>,
}

impl Channel {
    pub(super) async fn connect(offer: &v1::Channel) -> io::Result<Self> {
        if offer.unix_socket.is_empty() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut socket = UnixStream::connect(format!("\0{}", offer.unix_socket)).await?;
        socket.write_all(&offer.ticket).await?;
        let answer = socket.async_io(Interest::READABLE, || receive_descriptor(&socket));
        let descriptor = timeout(ANSWER_TIMEOUT, answer).await??;
        let memory = Arc::new(MmapOptions::new().map_raw_read_only(&descriptor)?);
        let (release, released) = mpsc::channel();
        Ok(Self { socket: BufReader::new(socket), memory, release, released })
    }

    pub(super) async fn send(&mut self, mut request: StepLoopRequest) -> io::Result<()> {
        request.released_offsets.extend(self.released.try_iter());
        let mut bytes = BytesMut::new();
        bytes.put_u32_le(request.encoded_len() as u32);
        request.encode_raw(&mut bytes);
        self.socket.write_all(&bytes).await
    }

    pub(super) async fn receive(&mut self) -> io::Result<Option<Event>> {
        let len = self.socket.read_u32_le().await?;
        let StepLoopResponse { mut event, shared_offset } =
            StepLoopResponse::decode(self.read(len as usize).await?)?;
        if let Some(Event::Frame(frame)) = &mut event
            && frame.data.is_empty()
        {
            let len = frame.data_size as usize;
            frame.data = match shared_offset {
                Some(offset) => self.slot(offset as usize, len)?,
                None => self.read(len).await?,
            };
        }
        Ok(event)
    }

    async fn read(&mut self, len: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; len];
        self.socket.read_exact(&mut bytes).await?;
        Ok(bytes.into())
    }

    fn slot(&self, offset: usize, len: usize) -> io::Result<Bytes> {
        if offset.checked_add(len).is_none_or(|end| end > self.memory.len()) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let (memory, release) = (self.memory.clone(), self.release.clone());
        Ok(Bytes::from_owner(Slot { memory, offset, len, release }))
    }
}

fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let descriptor = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    descriptor.ok_or(io::ErrorKind::ConnectionRefused.into())
}

#[allow(unsafe_code)]
impl AsRef<[u8]> for Slot {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: The range lies in the mapping, which the slot keeps alive. The daemon writes to
        // it again only after the slot's drop has released it.
        unsafe { slice::from_raw_parts(self.memory.as_ptr().add(self.offset), self.len) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Once the loop is closed, nothing needs releasing.
        let _ = self.release.send(self.offset as u64);
    }
}
