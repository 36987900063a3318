//! Ports that clash with nobody's.
//!
//! A simulator binds its ports long after they are chosen. Until then an abstract Unix socket
//! per port holds the claim: like the port it is unique in the network namespace, and it goes
//! when its process does. The simulator inherits a second such socket, as it may outlive its daemon.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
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
const LAST_RPC: u16 = 7997;
/// The official client takes it unasked, so it is never handed out.
const DEFAULT_TRAFFIC_MANAGER: u16 = 8000;
const FIRST_TRAFFIC_MANAGER: u16 = 10000;
const LAST_TRAFFIC_MANAGER: u16 = 29999;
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
        Self { rpc: FIRST_RPC, traffic_manager: DEFAULT_TRAFFIC_MANAGER }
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

    /// The claims that a simulator inherits. One is missing if a process that an earlier simulator
    /// left behind still has it, which serves as well.
    pub(crate) fn claims_for_simulator(self) -> [Option<UnixDatagram>; 3] {
        [self.rpc, self.streaming(), self.secondary()].map(|port| simulator_claim(port).ok())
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
    /// Locked after `held`.
    rotation: Arc<Mutex<Rotation>>,
}

/// Traffic Manager ports are given in turn, from a random start. A client on another host may still
/// bind an earlier one, from this daemon or any other, and no test here would show that.
#[derive(Debug)]
struct Rotation {
    next: u16,
    /// The servers' ports that no lease has had yet, by server.
    unused: HashMap<String, u16>,
}

impl Default for Rotation {
    fn default() -> Self {
        let count = u64::from(LAST_TRAFFIC_MANAGER - FIRST_TRAFFIC_MANAGER);
        let next = FIRST_TRAFFIC_MANAGER + (RandomState::new().hash_one(()) % count) as u16;
        Self { next, unused: HashMap::new() }
    }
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

/// A port for one user's Traffic Manager, until this is dropped.
#[derive(Debug)]
pub struct TrafficManagerPort {
    port: u16,
    /// `None` if the port is part of a server's reservation.
    allocator: Option<PortAllocator>,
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
            None => first_free(&held, &self.set_aside, FIRST_RPC..=LAST_RPC, 3)?,
        };
        let (traffic_manager, claim) = self.next_traffic_manager(&held)?;
        claims.extend(claim);
        hold(&mut held, holder, claims);
        self.rotation().unused.insert(holder.into(), traffic_manager);
        Ok(PortReservation { ports: Ports { rpc, traffic_manager }, allocator: self.clone() })
    }

    /// Reserves the ports of an adopted server, whoever else has claimed one meanwhile.
    pub fn readopt(&self, holder: &str, ports: Ports) -> PortReservation {
        let mut held = self.lock();
        for port in all_four(ports) {
            hold_anyway(&mut held, holder, port);
        }
        PortReservation { ports, allocator: self.clone() }
    }

    /// A free port that no earlier call gave, until all have had their turn. The first call for a
    /// server that [`Self::reserve`] knows as `holder` gives that server's own.
    pub fn lend_traffic_manager_port(&self, holder: &str) -> Result<TrafficManagerPort, PortError> {
        let mut held = self.lock();
        let own = self.rotation().unused.remove(holder);
        if let Some(port) = own.filter(|port| try_bind(*port).is_ok()) {
            return Ok(TrafficManagerPort { port, allocator: None });
        }
        let (port, claims) = self.next_traffic_manager(&held)?;
        hold(&mut held, holder, claims);
        Ok(TrafficManagerPort { port, allocator: Some(self.clone()) })
    }

    /// Reserves a port that an earlier allocator lent. Readopt its server first.
    pub fn readopt_traffic_manager_port(&self, holder: &str, port: u16) -> TrafficManagerPort {
        let mut held = self.lock();
        let allocator = (!held.contains_key(&port)).then(|| {
            hold_anyway(&mut held, holder, port);
            self.clone()
        });
        TrafficManagerPort { port, allocator }
    }

    fn next_traffic_manager(&self, held: &Held) -> Result<(u16, Claims), PortError> {
        let mut rotation = self.rotation();
        let turns =
            (rotation.next..=LAST_TRAFFIC_MANAGER).chain(FIRST_TRAFFIC_MANAGER..rotation.next);
        let (port, claims) = first_free(held, &self.set_aside, turns, 1)?;
        rotation.next = port + 1;
        Ok((port, claims))
    }

    fn rotation(&self) -> MutexGuard<'_, Rotation> {
        self.rotation.lock().unwrap_or_else(PoisonError::into_inner)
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
        self.allocator.rotation().unused.retain(|_, port| *port != self.ports.traffic_manager);
    }
}

impl TrafficManagerPort {
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether something on this host listens on a port. It connects to nothing.
    pub fn is_taken(port: u16) -> bool {
        matches!(try_bind(port), Err(PortError::InUse(_)))
    }
}

impl Drop for TrafficManagerPort {
    fn drop(&mut self) {
        if let Some(allocator) = &self.allocator {
            allocator.lock().remove(&self.port);
        }
    }
}

fn hold(held: &mut Held, holder: &str, claims: Claims) {
    held.extend(claims.into_iter().map(|(port, claim)| (port, (holder.into(), Some(claim)))));
}

/// Holds a port even if another carlad has claimed it.
fn hold_anyway(held: &mut Held, holder: &str, port: u16) {
    let claim = claim_named(held, &[port]).ok().and_then(|mut claims| claims.pop());
    held.insert(port, (holder.into(), claim.map(|(_, claim)| claim)));
}

fn all_four(ports: Ports) -> [u16; 4] {
    [ports.rpc, ports.streaming(), ports.secondary(), ports.traffic_manager]
}

fn first_free(
    held: &Held,
    set_aside: &HashSet<u16>,
    starts: impl Iterator<Item = u16> + Clone,
    count: u16,
) -> Result<(u16, Claims), PortError> {
    // An outgoing connection could take an ephemeral port during the boot, so those come last.
    let ephemeral = ephemeral_range();
    let starts = starts
        .step_by(count.into())
        .filter(|&start| !(start..start + count).any(|port| set_aside.contains(&port)));
    let is_risky = |&start: &u16| (start..start + count).any(|port| ephemeral.contains(&port));
    for start in starts.clone().filter(|start| !is_risky(start)).chain(starts.filter(is_risky)) {
        let block = (start..start + count).map(|port| {
            // In this order, since a daemon passes the second claim on while it holds the first.
            let claim = claim(held, port)?;
            simulator_claim(port)?;
            try_bind(port).map(|()| claim)
        });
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
    Ok((port, bind_name(format!("carlad/port/{port}"), port)?))
}

fn simulator_claim(port: u16) -> Result<UnixDatagram, PortError> {
    bind_name(format!("carlad/port/{port}/simulator"), port)
}

fn bind_name(name: String, port: u16) -> Result<UnixDatagram, PortError> {
    let bound = SocketAddr::from_abstract_name(name).and_then(|it| UnixDatagram::bind_addr(&it));
    bound.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => PortError::HeldElsewhere(port),
        _ => PortError::Io { port, error },
    })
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
