//! Ports that clash with nobody's.
//!
//! A simulator binds its ports long after they are chosen. Until then an abstract Unix socket
//! per port holds the claim: like the port it is unique in the network namespace, and it goes
//! when its process does.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::RangeInclusive;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use serde::{Deserialize, Serialize};

const FIRST_RPC: u16 = 2000;
const FIRST_TRAFFIC_MANAGER: u16 = 8000;
const LAST_TRAFFIC_MANAGER: u16 = 9999;
const ALLOWED_RPC: RangeInclusive<u16> = 1024..=u16::MAX - 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    /// The first of the simulator's three.
    pub rpc: u16,
    /// For clients to bind. The simulator never does.
    pub traffic_manager: u16,
}

impl Default for Ports {
    fn default() -> Self {
        Self { rpc: FIRST_RPC, traffic_manager: FIRST_TRAFFIC_MANAGER }
    }
}

impl Ports {
    /// Refuses a first port from which no simulator could take its three.
    pub fn check_range(rpc: u16) -> Result<u16, PortError> {
        if ALLOWED_RPC.contains(&rpc) { Ok(rpc) } else { Err(PortError::OutOfRange(rpc)) }
    }

    pub fn streaming(self) -> u16 {
        self.rpc.saturating_add(1)
    }

    /// Never connect to it: the server would take that for a second GPU node and stop ticking.
    pub fn secondary(self) -> u16 {
        self.rpc.saturating_add(2)
    }

    /// Whether a simulator could bind its three ports now.
    pub fn can_bind(self) -> bool {
        (self.rpc..=self.secondary()).all(|port| try_bind(port).is_ok())
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PortError {
    #[error("port {0} is out of range: a server takes three in a row, starting from 1024 to 65533")]
    OutOfRange(u16),
    #[error(
        "port {port} belongs to server {holder:?}; a server takes three in a row, so choose another port or let carlad pick"
    )]
    Held { port: u16, holder: String },
    #[error(
        "port {0} is reserved by another carlad on this host; a server takes three in a row, so choose another port or let carlad pick"
    )]
    HeldElsewhere(u16),
    #[error(
        "port {0} is in use by another program; a server takes three in a row, so stop that program, choose another port or let carlad pick"
    )]
    InUse(u16),
    #[error(
        "no ports are free from {FIRST_RPC} to {LAST_TRAFFIC_MANAGER}: stop a server, or name a port"
    )]
    Exhausted,
    #[error("cannot test port {port}: {error}")]
    Io { port: u16, error: io::Error },
}

/// Hands out ports. Clones share their reservations.
#[derive(Clone, Debug, Default)]
pub struct PortAllocator {
    held: Arc<Mutex<Held>>,
    /// Given only to those who name them.
    set_aside: Arc<HashSet<u16>>,
}

/// Each reserved port's holder and claim. An adopted port may be claimed by another carlad.
type Held = HashMap<u16, (String, Option<UnixDatagram>)>;
type Claims = Vec<(u16, UnixDatagram)>;

/// A server's four ports, until this is dropped.
#[derive(Debug)]
pub struct PortReservation {
    ports: Ports,
    allocator: PortAllocator,
}

impl PortAllocator {
    /// An allocator that never picks the three ports from each of `rpcs` by itself.
    pub fn sparing(rpcs: impl IntoIterator<Item = u16>) -> Self {
        let ports = rpcs.into_iter().flat_map(|rpc| rpc..=rpc.saturating_add(2));
        Self { set_aside: Arc::new(ports.collect()), ..Self::default() }
    }

    /// The server that has this port reserved.
    pub fn holder(&self, port: u16) -> Option<String> {
        self.lock().get(&port).map(|(holder, _)| holder.clone())
    }

    /// Reserves the three ports from `rpc`, or else the lowest free ones, and a Traffic Manager port.
    pub fn reserve(&self, holder: &str, rpc: Option<u16>) -> Result<PortReservation, PortError> {
        let mut held = self.lock();
        let (rpc, mut claims) = match rpc {
            Some(rpc) => {
                Ports::check_range(rpc)?;
                let claims = claim_named(&held, &[rpc, rpc + 1, rpc + 2])?;
                (rpc..=rpc + 2).try_for_each(try_bind)?;
                (rpc, claims)
            }
            None => first_free(&held, &self.set_aside, FIRST_RPC..=FIRST_TRAFFIC_MANAGER - 3, 3)?,
        };
        let (traffic_manager, claim) =
            first_free(&held, &self.set_aside, FIRST_TRAFFIC_MANAGER..=LAST_TRAFFIC_MANAGER, 1)?;
        claims.extend(claim);
        held.extend(claims.into_iter().map(|(port, claim)| (port, (holder.into(), Some(claim)))));
        Ok(PortReservation { ports: Ports { rpc, traffic_manager }, allocator: self.clone() })
    }

    /// Reserves the ports of an adopted server, whoever else has claimed one meanwhile.
    pub fn readopt(&self, holder: &str, ports: Ports) -> PortReservation {
        let mut held = self.lock();
        for port in all_four(ports) {
            let claim = claim_named(&held, &[port]).ok().and_then(|mut claims| claims.pop());
            held.insert(port, (holder.into(), claim.map(|(_, claim)| claim)));
        }
        PortReservation { ports, allocator: self.clone() }
    }

    fn lock(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PortReservation {
    pub fn ports(&self) -> Ports {
        self.ports
    }
}

impl Drop for PortReservation {
    fn drop(&mut self) {
        self.allocator.lock().retain(|port, _| !all_four(self.ports).contains(port));
    }
}

fn all_four(ports: Ports) -> [u16; 4] {
    [ports.rpc, ports.streaming(), ports.secondary(), ports.traffic_manager]
}

fn first_free(
    held: &Held,
    set_aside: &HashSet<u16>,
    starts: RangeInclusive<u16>,
    count: u16,
) -> Result<(u16, Claims), PortError> {
    // An outgoing connection could take an ephemeral port during the boot, so those come last.
    let ephemeral = ephemeral_range();
    let (risky, safe): (Vec<_>, Vec<_>) = starts
        .step_by(count.into())
        .filter(|&start| !(start..start + count).any(|port| set_aside.contains(&port)))
        .partition(|&start| (start..start + count).any(|port| ephemeral.contains(&port)));
    for start in safe.into_iter().chain(risky) {
        let block = (start..start + count)
            .map(|port| claim(held, port).and_then(|claim| try_bind(port).map(|()| claim)));
        match block.collect() {
            Ok(claims) => return Ok((start, claims)),
            Err(error @ PortError::Io { .. }) => return Err(error),
            Err(_) => {}
        }
    }
    Err(PortError::Exhausted)
}

/// Claims given ports, outwaiting the moment for which another carlad's search, or a child
/// between fork and exec, holds a claim that it does not keep.
fn claim_named(held: &Held, ports: &[u16]) -> Result<Claims, PortError> {
    let attempt = || ports.iter().map(|&port| claim(held, port)).collect();
    for _ in 0..10 {
        match attempt() {
            Err(PortError::HeldElsewhere(_)) => thread::sleep(Duration::from_millis(10)),
            settled => return settled,
        }
    }
    attempt()
}

fn claim(held: &Held, port: u16) -> Result<(u16, UnixDatagram), PortError> {
    if let Some((holder, _)) = held.get(&port) {
        return Err(PortError::Held { port, holder: holder.clone() });
    }
    match SocketAddr::from_abstract_name(format!("carlad/port/{port}"))
        .and_then(|name| UnixDatagram::bind_addr(&name))
    {
        Ok(socket) => Ok((port, socket)),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
            Err(PortError::HeldElsewhere(port))
        }
        Err(error) => Err(PortError::Io { port, error }),
    }
}

/// Binds as CARLA does. It does not listen, so a server that also sets `SO_REUSEADDR` can bind
/// at the same moment.
pub(crate) fn try_bind(port: u16) -> Result<(), PortError> {
    let bound = rustix::net::socket_with(
        AddressFamily::INET,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )
    .and_then(|socket| {
        sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port))
    });
    bound.map_err(|errno| match errno {
        rustix::io::Errno::ADDRINUSE => PortError::InUse(port),
        _ => PortError::Io { port, error: errno.into() },
    })
}

fn ephemeral_range() -> RangeInclusive<u16> {
    let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    match text.split_whitespace().flat_map(str::parse).collect::<Vec<u16>>()[..] {
        [low, high] => low..=high,
        _ => 32768..=60999,
    }
}
