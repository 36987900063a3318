//! One simulator has one name, and only its RPC port is ever dialled.

use std::{net::TcpStream, process::Stdio};

use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target};
use carlad_standin::Event;
use nix::sys::signal::Signal;

use crate::support::{
    Daemon, External, Relay, Simulator, carlad, install::spare_port, refused, until,
};

async fn attach_at(daemon: &Daemon, host: &str, port: u16) -> Result<(), tonic::Status> {
    let request = v1::AttachServerRequest {
        server_id: "twin".into(),
        host: host.into(),
        port: port.into(),
        timeout_seconds: 5.0,
        ..Default::default()
    };
    daemon.servers().attach_server(request).await.map(drop)
}

async fn assert_untouched(simulator: &Simulator) {
    assert!(!simulator.events().iter().any(|event| matches!(event, Event::SecondaryConnect)));
    assert!(!simulator.is_synchronous().await);
}

#[tokio::test]
async fn a_simulator_cannot_be_attached_under_a_second_name() {
    let (daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    daemon.attach("sim", outside.port).await.unwrap();
    let tunnel = Relay::to(outside.port).await;
    for (host, port) in [("", outside.port), ("localhost", outside.port), ("", tunnel.port)] {
        let message = refused(attach_at(&daemon, host, port).await, ErrorReason::PortUnavailable);
        assert!(message.contains("\"sim\""), "{message}");
    }
    daemon.stop_server("sim").await;
    attach_at(&daemon, "", tunnel.port).await.unwrap();
}

#[tokio::test]
async fn a_launched_simulator_cannot_be_attached_through_a_tunnel() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let tunnel = Relay::to(simulator.port).await;
    refused(attach_at(&daemon, "", tunnel.port).await, ErrorReason::PortUnavailable);
}

#[tokio::test]
async fn of_two_attaches_at_once_one_wins() {
    let (daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    let tunnel = Relay::to(outside.port).await;
    let (one, two) =
        tokio::join!(daemon.attach("one", outside.port), daemon.attach("two", tunnel.port));
    assert!(one.is_ok() != two.is_ok(), "{one:?} {two:?}");
}

#[tokio::test]
async fn the_other_ports_of_another_daemons_simulator_are_refused_without_a_connection() {
    let (daemon, (_other, simulator)) =
        (Daemon::start().await, Daemon::with_standin("", &[]).await);
    for port in [simulator.port + 1, simulator.port + 2] {
        let message = refused(attach_at(&daemon, "", port).await, ErrorReason::PortUnavailable);
        assert!(message.contains(&format!("attach to port {}", simulator.port)), "{message}");
    }
    assert_untouched(&simulator).await;
}

#[tokio::test]
async fn two_daemons_on_one_host_do_not_both_lease_a_simulator_exclusively() {
    let (daemon, (other, simulator)) = (Daemon::start().await, Daemon::with_standin("", &[]).await);
    daemon.attach("twin", simulator.port).await.unwrap();
    let lease = other.try_lease("sim", true).await.unwrap().name;
    let message = refused(daemon.try_lease("twin", true).await, ErrorReason::ServerLeased);
    assert!(message.contains("another carlad"), "{message}");
    other.release(&lease).await;

    let target = Some(Target::Server("twin".into()));
    let request = v1::AcquireLeaseRequest { target, exclusive: true, ..Default::default() };
    daemon.leases().acquire_lease(request).await.unwrap();
    refused(other.try_lease("sim", true).await, ErrorReason::ServerLeased);
}

#[tokio::test]
async fn a_restarted_daemon_yields_to_an_exclusive_lease_that_another_has_granted_meanwhile() {
    let (mut first, second) = (Daemon::start().await, Daemon::start().await);
    let external = External::start(&[]).await;
    for daemon in [&first, &second] {
        daemon.attach("sim", external.port).await.unwrap();
    }
    let old = first.try_lease("sim", true).await.unwrap().name;
    first.end(Signal::SIGKILL).await;
    second.spawn_car(&second.try_lease("sim", true).await.unwrap().name, "hero").await;
    first.start_again().await;
    first.lease_ended(&old).await;
    assert_eq!(external.live("vehicle.").len(), 1);
}

#[tokio::test]
async fn simulators_with_two_ports_each_can_be_attached_side_by_side() {
    let (daemon, first) = (Daemon::start().await, spare_port());
    let mut simulators = Vec::new();
    for (name, port) in [("one", first), ("two", first + 2)] {
        let mut command = carlad();
        command.args(["standin", "-carla-secondary-port=0", &format!("-carla-rpc-port={port}")]);
        simulators.push(command.stdout(Stdio::null()).spawn().unwrap());
        until("it listens", async || TcpStream::connect(("127.0.0.1", port + 1)).is_ok()).await;
        daemon.attach(name, port).await.unwrap();
    }
}
