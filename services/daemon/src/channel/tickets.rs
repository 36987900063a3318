//! Finds the channels among the connections to the API's port.
//!
//! A channel uses that port since it is the one that firewalls and forwarders let through. It starts
//! with a ticket, whose first byte is one that neither HTTP/2 nor TLS starts with.

use std::{collections::HashMap, convert::Infallible, future::ready, io, sync::Arc};

use carlad_api::watchdog::WatchedStream;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::{io::AsyncReadExt, net::TcpStream, sync::oneshot};

const FIRST_BYTE: u8 = 0;

pub(super) type Ticket = [u8; 32];

/// The tickets that are good now.
#[derive(Debug, Default)]
pub(crate) struct Tickets(Mutex<HashMap<Ticket, oneshot::Sender<TcpStream>>>);

pub(super) fn new_ticket() -> io::Result<Ticket> {
    let mut ticket = [FIRST_BYTE; _];
    getrandom::fill(&mut ticket[1..]).map_err(io::Error::other)?;
    Ok(ticket)
}

impl Tickets {
    /// The ticket is good for as long as the receiver lives.
    pub(super) fn expect(&self, ticket: Ticket) -> oneshot::Receiver<TcpStream> {
        let (mut good, (sender, receiver)) = (self.0.lock(), oneshot::channel());
        good.retain(|_, sender| !sender.is_closed());
        good.insert(ticket, sender);
        receiver
    }

    /// Hands each channel to its loop, and passes the other connections on.
    pub(crate) fn divert<S: Stream<Item = Result<WatchedStream, Infallible>>>(
        self: Arc<Self>,
        connections: S,
    ) -> impl Stream<Item = S::Item> {
        let sorted = connections.map(move |Ok(connection)| self.clone().unless_channel(connection));
        // The listener bounds their number, and closes those that stay silent.
        sorted.buffer_unordered(usize::MAX).filter_map(|connection| ready(connection.map(Ok)))
    }

    async fn unless_channel(
        self: Arc<Self>,
        mut connection: WatchedStream,
    ) -> Option<WatchedStream> {
        if connection.peek().await.ok()?? != FIRST_BYTE {
            return Some(connection);
        }
        let mut ticket = Ticket::default();
        connection.read_exact(&mut ticket).await.ok()?;
        let owner = self.0.lock().remove(&ticket)?;
        let _ = owner.send(connection.into_inner());
        None
    }
}
