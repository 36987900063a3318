//! The port for a lease's Traffic Manager.
//!
//! The official client keeps a Traffic Manager, and its port, for as long as its process lives. So
//! no lease gets a port that an earlier one had.

use std::collections::BTreeSet;

use carlad_launch::TrafficManagerPort;

use super::{Grant, Lease, Leases};
use crate::{
    Result,
    descriptors::{self, Holder, Reservation},
    server::Server,
};

/// Keeps other leases and daemons off the port.
#[derive(Debug)]
pub(super) struct TrafficPort {
    claim: TrafficManagerPort,
    _descriptors: Reservation,
}

impl TrafficPort {
    pub(super) fn number(&self) -> u16 {
        self.claim.port()
    }
}

impl Leases {
    pub(super) fn new_traffic_port(&self, server: &Server) -> Result<TrafficPort> {
        let _descriptors = descriptors::reserve(Holder::Lease)?;
        let claim = self.servers.launcher().lend_traffic_manager_port(&server.id)?;
        Ok(TrafficPort { claim, _descriptors })
    }

    pub(super) fn recovered_traffic_port(&self, grant: &Grant) -> Option<TrafficPort> {
        let (launcher, port) = (self.servers.launcher(), grant.traffic_manager_port?);
        let claim = launcher.ports().readopt_traffic_manager_port(&grant.server_id, port);
        Some(TrafficPort { claim, _descriptors: descriptors::reserve_anyway(Holder::Lease) })
    }
}

impl Lease {
    /// `None` for a lease that a call carries on an attached server.
    pub(crate) fn traffic_manager_port(&self) -> Option<u16> {
        port_of(self.granted.endpoint.as_ref())
    }

    /// The ports that a client of this lease could have taken for its own.
    pub(crate) fn nearby_traffic_manager_ports(&self) -> BTreeSet<u16> {
        let mut ports = self.world.traffic_ports.lock().clone();
        // After an exclusive lease, the one on the server's port is an earlier holder's.
        if !self.grant().exclusive {
            ports.extend(port_of(self.server.status().view.endpoint.as_ref()));
        }
        ports
    }

    pub(super) fn give_back_traffic_port(&self) {
        if let Some(port) = self.traffic_port.lock().take() {
            self.world.traffic_ports.lock().remove(&port.number());
        }
    }
}

fn port_of(endpoint: Option<&carlad_api::v1::Endpoint>) -> Option<u16> {
    endpoint.map(|at| at.traffic_manager_port as u16).filter(|port| *port != 0)
}
