//! The offer of a channel, until its client has connected.

use std::{
    future::pending,
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use carlad_api::v1;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpStream, UnixListener, UnixStream},
    sync::oneshot,
    time::timeout,
};
use tokio_util::either::Either;

use super::{
    Channel, Tickets,
    tickets::{Ticket, new_ticket},
};
use crate::{
    Config,
    descriptors::{self, Holder, Reservation},
    sensor::SharedMemory,
};

const ACCEPTED: &[u8] = &[1];
/// Any user of the host can connect to the Unix socket, so one without the ticket gets this long.
const TICKET_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Offer {
    config: Arc<Config>,
    ticket: Ticket,
    unix: Option<(String, UnixListener)>,
    tcp: Option<oneshot::Receiver<TcpStream>>,
    descriptors: Reservation,
}

impl Offer {
    /// `None` if there is nothing to offer, or no room for it. The loop then stays on its call.
    pub(crate) fn new(config: &Arc<Config>, tickets: &Tickets) -> Option<Self> {
        let descriptors = descriptors::reserve(Holder::Channel).ok()?;
        let ticket = new_ticket().ok()?;
        let unix = (config.limits.shared_memory_bytes > 0).then(listen).and_then(Result::ok);
        let tcp = config.tls.is_none().then(|| tickets.expect(ticket));
        let is_any = unix.is_some() || tcp.is_some();
        is_any.then(|| Self { config: config.clone(), ticket, unix, tcp, descriptors })
    }

    pub(crate) fn view(&self) -> v1::Channel {
        v1::Channel {
            ticket: self.ticket.to_vec().into(),
            unix_socket: self.unix.as_ref().map(|(name, _)| name.clone()).unwrap_or_default(),
            tcp: self.tcp.is_some(),
        }
    }

    /// Waits for the client. If one way fails, the other stays open.
    pub(crate) async fn accept(self) -> Channel {
        let Self { config, ticket, unix, tcp, descriptors } = self;
        let by_unix = async {
            let socket = accept_holder(unix?.1, ticket).await?;
            let memory = share(&socket, config.limits.shared_memory_bytes)
                .inspect_err(|error| tracing::warn!(%error, "cannot share memory with a client"));
            Some((Either::Left(socket), Some(memory.ok()?)))
        };
        let by_tcp = async {
            let mut socket = tcp?.await.ok()?;
            socket.write_all(ACCEPTED).await.ok()?;
            let bytes = Some(config.limits.shared_memory_bytes).filter(|bytes| *bytes > 0);
            Some((Either::Right(socket), bytes.and_then(|bytes| SharedMemory::new(bytes).ok())))
        };
        let (socket, memory) = tokio::select! {
            Some(connected) = by_unix => connected,
            Some(connected) = by_tcp => connected,
            else => pending().await,
        };
        Channel {
            socket: BufReader::new(socket),
            unsent: Default::default(),
            memory,
            lent: Default::default(),
            message_limit: config.limits.message_bytes,
            _descriptors: descriptors,
        }
    }
}

/// The name is random, so that on a client's other host nobody can listen under it.
fn listen() -> io::Result<(String, UnixListener)> {
    let name = format!("carlad-{}", hex::encode(&new_ticket()?[16..]));
    UnixListener::bind(format!("\0{name}")).map(|listener| (name, listener))
}

/// The first connection that shows the ticket.
async fn accept_holder(listener: UnixListener, ticket: Ticket) -> Option<UnixStream> {
    loop {
        let (mut socket, mut shown) = (listener.accept().await.ok()?.0, Ticket::default());
        let read = timeout(TICKET_TIMEOUT, socket.read_exact(&mut shown)).await;
        if matches!(read, Ok(Ok(_))) && bool::from(shown.ct_eq(&ticket)) {
            return Some(socket);
        }
    }
}

/// Nothing has been sent on the socket yet, so this does not block.
fn share(socket: &UnixStream, bytes: u64) -> io::Result<(Arc<SharedMemory>, OwnedFd)> {
    let (memory, descriptor) = SharedMemory::new(bytes)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let descriptors = [descriptor.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(socket, &[IoSlice::new(ACCEPTED)], &mut control, SendFlags::NOSIGNAL)?;
    Ok((memory, descriptor))
}
