//! The port that each lease gets for its Traffic Manager.

use std::{collections::HashSet, net::TcpListener};

use carlad_api::v1;

use crate::support::{Daemon, External};

fn port(endpoint: &Option<v1::Endpoint>) -> u16 {
    endpoint.as_ref().unwrap().traffic_manager_port as u16
}

#[tokio::test]
async fn no_two_leases_get_the_same_port_even_after_a_restart() {
    let (mut daemon, _) = Daemon::with_standin("", &[]).await;
    let outside = External::start(&[]).await;
    daemon.attach("outside", outside.port).await.unwrap();
    let mut given = HashSet::new();
    let mut note = |lease: &v1::Lease| {
        let port = port(&lease.endpoint);
        assert!(port != 0 && port != 8000 && given.insert(port), "{port} among {given:?}");
    };
    for exclusive in [true, true, false] {
        let lease = daemon.try_lease("sim", exclusive).await.unwrap();
        note(&lease);
        daemon.release(&lease.name).await;
    }
    for _shared in 0..2 {
        note(&daemon.try_lease("outside", false).await.unwrap());
    }

    let kept = daemon.try_lease("sim", true).await.unwrap();
    note(&kept);
    daemon.kill_and_restart().await;
    let request = v1::GetLeaseRequest { name: kept.name.clone() };
    assert_eq!(daemon.leases().get_lease(request).await.unwrap().get_ref().endpoint, kept.endpoint);
    daemon.release(&kept.name).await;
    // The new daemon has forgotten the other ports, but a holder that still runs binds its own.
    let bind = |port: &u16| TcpListener::bind(("127.0.0.1", *port));
    let of_server = port(&daemon.server("sim").await.endpoint);
    let _bound: Vec<_> = given.iter().filter(|port| **port != of_server).flat_map(bind).collect();
    let next = daemon.try_lease("sim", true).await.unwrap();
    assert!(given.insert(port(&next.endpoint)));
}

#[tokio::test]
async fn the_servers_own_port_is_passed_over_if_it_is_taken() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let of_server = port(&daemon.server("sim").await.endpoint);
    let _taken = TcpListener::bind(("127.0.0.1", of_server)).unwrap();
    assert_ne!(port(&daemon.try_lease("sim", false).await.unwrap().endpoint), of_server);
}
