//! Keeps two daemons on one host from leasing one simulator exclusively at the same time.
//!
//! The lock is an abstract Unix socket named after the simulator's address, so it goes when its
//! daemon does.

use std::{
    io::{self, ErrorKind},
    net::Shutdown,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
};

use carlad_api::v1::ErrorReason;
use sha2::{Digest, Sha256};

use crate::{Error, Result, simulator::Simulator};

#[derive(Debug)]
pub(super) struct HostLock(UnixDatagram);

impl HostLock {
    /// `None` if no other daemon holds the lock, but it cannot be taken now either.
    pub(super) fn take(simulator: &Simulator) -> Result<Option<Self>> {
        // A host name can be longer than a socket's name.
        let name = format!("carlad/lease/{}", hex::encode(Sha256::digest(simulator.address())));
        let Ok(name) = SocketAddr::from_abstract_name(name) else { return Ok(None) };
        match UnixDatagram::bind_addr(&name) {
            Ok(socket) => Ok(Some(Self(socket))),
            Err(error) if error.kind() == ErrorKind::AddrInUse && is_held(&name) => {
                let message = format!(
                    "another carlad on this host has leased the simulator of {} exclusively; \
                     wait for that lease to end, or use another server",
                    simulator.name
                );
                Err(Error::new(ErrorReason::ServerLeased, message))
            }
            Err(_) => Ok(None),
        }
    }
}

/// A child between fork and exec keeps a released lock's name, but that socket is shut down.
fn is_held(name: &SocketAddr) -> bool {
    let send = || -> io::Result<usize> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(&[], name)
    };
    send().map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |_| true)
}

impl Drop for HostLock {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Read);
    }
}
