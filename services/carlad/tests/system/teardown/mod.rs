//! Leases that end at a bad moment, and teardowns that cannot finish.

mod hand_over;
mod leftovers;
mod lost_connections;
mod map_loads;

use carlad_api::v1::{self, lease::State};
use carlad_wire::Settings;

use crate::support::{Daemon, Simulator, until};

async fn lease_view(daemon: &Daemon, name: &str) -> v1::Lease {
    let request = v1::GetLeaseRequest { name: name.into() };
    daemon.leases().get_lease(request).await.unwrap().into_inner()
}

async fn until_ending(daemon: &Daemon, lease: &str) {
    until("the lease ends", async || lease_view(daemon, lease).await.state() != State::Active)
        .await;
}

async fn assert_clean(simulator: &Simulator) {
    assert_eq!([simulator.live("vehicle."), simulator.live("sensor.")].concat(), []);
    assert_eq!(simulator.client().await.settings().await.unwrap(), Settings::default());
}
