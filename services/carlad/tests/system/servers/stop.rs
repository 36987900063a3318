use std::process::Stdio;

use carlad_api::v1::{self, ErrorReason, server::State};
use carlad_standin::Stage;
use carlad_wire::Settings;
use nix::sys::signal::Signal;

use crate::support::install::{Install, can_bind, host, spare_port};
use crate::support::{Daemon, External, group_members, refused, soon, standin};

#[tokio::test]
async fn a_stop_ends_the_whole_group_however_the_simulator_takes_it() {
    let daemon = host("stop_grace_seconds = 0.2").await;
    for (id, switch) in [
        ("willing", ""),
        ("deaf", "--standin-ignore-sigterm"),
        ("crashing", "--standin-segfault-on-sigterm"),
    ] {
        let (install, port) = (Install::package(&daemon, id, switch), spare_port());
        let spec = v1::LaunchSpec { port: port.into(), ..install.spec() };
        let (server, _) = install.start_with(&daemon, id, spec).await;
        for _repeat in 0..2 {
            let stopped = daemon.stop_server(id).await;
            assert_eq!(
                (stopped.state(), stopped.diagnosis, stopped.pid),
                (State::Stopped, None, 0),
                "{id}"
            );
            assert_eq!(group_members(server.pid), [0; 0], "{id}");
            assert!(can_bind(port), "{id}");
        }
    }
}

#[tokio::test]
async fn a_synchronous_world_is_let_go_so_that_one_sigterm_is_enough() {
    let daemon = host("stop_grace_seconds = 100000").await;
    let (_, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let settings = Settings { synchronous_mode: true, ..Settings::default() };
    simulator.client().await.set_settings(&settings).await.unwrap();
    assert_eq!(daemon.stop_server("sim").await.state(), State::Stopped);
}

#[tokio::test]
async fn stopping_one_of_two_servers_leaves_the_other_answering() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    install.start(&daemon, "one").await;
    let (_, other) = install.start(&daemon, "other").await;
    daemon.stop_server("one").await;
    other.client().await.episode_info().await.unwrap();
    assert_eq!(daemon.server("other").await.state(), State::Ready);
}

#[tokio::test]
async fn a_stop_during_the_boot_fails_the_waiting_start() {
    let daemon = host("stop_grace_seconds = 0.2").await;
    let install = Install::package(&daemon, "carla", "--standin-hold=boot");
    let stop = async {
        crate::support::until("it is spawned", async || !daemon.leftover_processes().is_empty())
            .await;
        daemon.stop_server("sim").await
    };
    let (start, _) = tokio::join!(daemon.start_server("sim", install.spec()), stop);
    refused(start, ErrorReason::ServerNotReady);
    assert_eq!(daemon.leftover_processes(), [0; 0]);
}

#[tokio::test]
async fn a_caller_that_goes_away_does_not_cancel_the_stop() {
    let daemon = host("stop_grace_seconds = 0.5").await;
    let (server, simulator) =
        Install::package(&daemon, "carla", "--standin-ignore-sigterm").start(&daemon, "sim").await;
    simulator.hold(Stage::Game).unwrap();
    let mut caller =
        daemon.command(&["server", "stop", "sim"]).stdout(Stdio::null()).spawn().unwrap();
    daemon
        .server_once("sim", |server| matches!(server.state(), State::Stopping | State::Stopped))
        .await;
    caller.kill().await.unwrap();
    daemon.server_in("sim", State::Stopped).await;
    assert_eq!(group_members(server.pid), [0; 0]);
}

#[tokio::test]
async fn a_delete_forgets_the_server_and_ends_its_watches() {
    let (daemon, _) = Daemon::with_standin("", &[]).await;
    let name = || "servers/sim".to_owned();
    let mut changes = daemon
        .servers()
        .watch_server(v1::WatchServerRequest { name: name() })
        .await
        .unwrap()
        .into_inner();
    daemon.servers().delete_server(v1::DeleteServerRequest { name: name() }).await.unwrap();
    while soon(changes.message()).await.unwrap().is_some() {}
    refused(
        daemon.servers().get_server(v1::GetServerRequest { name: name() }).await,
        ErrorReason::ServerNotFound,
    );
    assert!(!daemon.path("state/servers/sim").exists());
    assert_eq!(daemon.leftover_processes(), [0; 0]);
}

#[tokio::test]
async fn an_attached_simulator_is_never_signalled() {
    let (mut daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    daemon.attach("sim", outside.port).await.unwrap();
    let restart = v1::RestartServerRequest { name: "sim".into(), ..Default::default() };
    refused(daemon.servers().restart_server(restart).await, ErrorReason::ServerNotManaged);
    assert_eq!(daemon.stop_server("sim").await.state(), State::Stopped);
    daemon.attach("sim", outside.port).await.unwrap();
    daemon.end(Signal::SIGTERM).await;
    outside.client().await.episode_info().await.unwrap();
}

#[tokio::test]
async fn an_orderly_shutdown_stops_the_servers() {
    let mut daemon = host("").await;
    let (server, _) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    daemon.end(Signal::SIGTERM).await;
    assert_eq!(group_members(server.pid), [0; 0]);
    daemon.start_again().await;
    assert_eq!(daemon.server("sim").await.state(), State::Stopped);
}

#[tokio::test]
async fn a_restart_counts_against_the_limit_on_servers() {
    let daemon = Daemon::with_config("[limits]\nservers = 1").await;
    daemon.start_server("old", standin("")).await.unwrap();
    daemon.stop_server("old").await;
    daemon.start_server("new", standin("")).await.unwrap();
    let restart = v1::RestartServerRequest { name: "old".into(), ..Default::default() };
    refused(daemon.servers().restart_server(restart).await, ErrorReason::LimitReached);
}

#[tokio::test]
async fn a_port_of_the_daemons_own_server_cannot_be_attached() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    for port in simulator.port..simulator.port + 3 {
        let said = refused(daemon.attach("twin", port).await, ErrorReason::PortUnavailable);
        assert!(said.contains("\"sim\""), "{said}");
    }
    assert!(!simulator.is_synchronous().await);
}
