//! The port for a lease's Traffic Manager.
//!
//! The official client keeps a Traffic Manager, and its port, for as long as its process lives. So
//! no lease gets a port that an earlier one had.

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

    /// The port that its server shows, which need not be this lease's.
    pub(crate) fn traffic_manager_port_of_server(&self) -> Option<u16> {
        port_of(self.server.status().view.endpoint.as_ref())
    }
}

fn port_of(endpoint: Option<&carlad_api::v1::Endpoint>) -> Option<u16> {
    endpoint.map(|at| at.traffic_manager_port as u16).filter(|port| *port != 0)
}
