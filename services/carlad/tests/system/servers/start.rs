use std::{collections::HashSet, fs, net::TcpListener, os::unix::fs::symlink};

use carlad_api::v1::{self, ErrorReason, diagnosis::Cause, install::Shape, server::State};
use carlad_standin::{Event, Stage};
use futures::future::join_all;

use crate::support::install::{Install, cause, host, script, spare_port};
use crate::support::{
    DIALECTS, Daemon, External, group_members, is_unreleased, refused, standin, until,
};

#[tokio::test]
async fn a_package_is_ready_only_with_the_wanted_map() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "CARLA 0.9.16", "");
    let spec = v1::LaunchSpec { map: "Town03".into(), ..install.spec() };
    let (server, simulator) = install.start_with(&daemon, "sim", spec).await;

    assert_eq!(simulator.client().await.map_info().await.unwrap().name, "Carla/Maps/Town03");
    assert_eq!(
        (server.state(), server.map.as_str(), server.generation),
        (State::Ready, "Town03", 1)
    );
    assert_eq!(server.install.unwrap().shape(), Shape::Package);
    assert!(!server.capabilities.unwrap().cameras);
    assert!(server.usage.unwrap().memory_bytes > 1 << 20);
    assert_eq!(group_members(server.pid).len(), 2, "the launcher and the simulator");
    assert!(!simulator.events().contains(&Event::SecondaryConnect));
}

#[tokio::test]
async fn every_shape_starts() {
    let daemon = host("").await;
    for (name, program, shape, engine) in [
        ("dist", "Dist/CARLA_Shipping_1/LinuxNoEditor/CarlaUE4.sh", Shape::Dist, "UE4"),
        ("ue5", "CarlaUnreal.sh", Shape::Package, "UE5"),
        ("editor", "Engine/Binaries/Linux/UE4Editor", Shape::Editor, "UE4"),
    ] {
        let install = Install::with_program(&daemon, name, program, "");
        if shape == Shape::Editor {
            script(&install.root.join("Unreal/CarlaUE4/CarlaUE4.uproject"), "");
            script(&install.root.join("Unreal/CarlaUE4/Content/Carla/Maps/Town01.umap"), "");
        }
        let engine_root = install.root.display().to_string();
        let spec = v1::LaunchSpec { engine_root, map: "Town01".into(), ..install.spec() };
        let (server, _) = install.start_with(&daemon, name, spec).await;
        let found = server.install.unwrap();
        assert_eq!(
            (found.shape(), found.engine.as_str(), server.map.as_str()),
            (shape, engine, "Town01")
        );
    }
}

#[tokio::test]
async fn each_dialect_is_recognised() {
    let daemon = Daemon::start().await;
    for asked in DIALECTS {
        let shown = if asked == "dev" { "development" } else { asked };
        let server = daemon.start_server(&asked.replace('.', "-"), standin(asked)).await.unwrap();
        let can = server.capabilities.unwrap();
        assert_eq!(can.dialect, shown);
        assert_eq!([can.replay_weather, can.experimental], [is_unreleased(asked); 2]);
    }
}

#[tokio::test]
async fn an_unknown_dialect_starts_is_watched_and_stops() {
    let daemon = host("probe_interval_seconds = 0.02\nunresponsive_after_seconds = 0.2").await;
    let install = Install::package(&daemon, "future", "--standin-dialect=unknown");
    let (server, simulator) = install.start(&daemon, "sim").await;
    assert_eq!(server.capabilities.unwrap().dialect, "unknown");

    simulator.hold(Stage::Game).unwrap();
    daemon.server_in("sim", State::Unresponsive).await;
    simulator.release(Stage::Game).unwrap();
    daemon.server_in("sim", State::Ready).await;
    assert_eq!(daemon.stop_server("sim").await.state(), State::Stopped);
    assert_eq!(group_members(server.pid), [0; 0]);
}

#[tokio::test]
async fn open_ports_are_not_ready_and_a_retry_joins_the_start() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "slow", "--standin-hold=boot");
    let (begun, simulator) = install.begin(&daemon, "sim", install.spec()).await;
    until("it is asked again and again", async || simulator.calls().len() > 3).await;
    assert_eq!(daemon.server("sim").await.state(), State::Starting);

    let other = v1::LaunchSpec { map: "Town01".into(), ..install.spec() };
    refused(daemon.start_server("sim", other).await, ErrorReason::ServerExists);
    simulator.release(Stage::Boot).unwrap();
    let joined = daemon.start_server("sim", install.spec()).await.unwrap();
    assert_eq!((joined.state(), joined.pid, joined.generation), (State::Ready, begun.pid, 1));
}

#[tokio::test]
async fn an_exit_fails_the_start_at_once_with_its_cause() {
    let daemon = host("start_timeout_seconds = 100000").await;
    let install = Install::package(&daemon, "broken", "");
    let fatal = "CarlaUE4: error while loading shared libraries: libomp.so.5: cannot open";
    let output = format!(
        "echo 'sh: 1: xdg-user-dir: not found'; echo '{fatal}'; echo 'Signal 11 caught.'; exit 127"
    );
    script(&install.root.join("CarlaUE4.sh"), &output);

    let status = daemon.start_server("sim", install.spec()).await.unwrap_err();
    assert_eq!(carlad_api::error_metadata(&status, "cause").unwrap(), "MISSING_LIBRARY");
    assert!(status.message().contains("libomp5"), "{status}");
    let diagnosis = daemon.server("sim").await.diagnosis.unwrap();
    assert_eq!((diagnosis.retryable, diagnosis.exit_status), (false, Some(127)));
    assert_eq!(diagnosis.evidence, [fatal]);
}

#[tokio::test]
async fn a_start_that_times_out_or_lacks_its_map_leaves_no_process() {
    let daemon = host("").await;
    let stuck = Install::package(&daemon, "stuck", "--standin-hold=boot");
    let sound = Install::package(&daemon, "sound", "");
    for (spec, expected) in [
        (v1::LaunchSpec { start_timeout_seconds: 0.3, ..stuck.spec() }, Cause::NotAnswering),
        (v1::LaunchSpec { map: "Town3".into(), ..sound.spec() }, Cause::MapNotFound),
    ] {
        refused(daemon.start_server("sim", spec).await, ErrorReason::ServerFailed);
        assert_eq!(cause(&daemon.server("sim").await), expected);
        assert_eq!(daemon.leftover_processes(), [0; 0]);
    }
}

#[tokio::test]
async fn a_failed_check_stops_the_start_before_the_spawn() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let spec = v1::LaunchSpec { window: true, nullrhi: false, ..install.spec() };

    let request = v1::RunPreflightRequest { spec: Some(spec.clone()) };
    let checks = daemon.servers().run_preflight(request).await.unwrap().into_inner().checks;
    let display = checks.iter().find(|check| check.subject == "display").unwrap();
    assert_eq!(display.verdict(), v1::check::Verdict::Fail);
    let message = refused(daemon.start_server("sim", spec).await, ErrorReason::PreflightFailed);
    assert!(message.contains(&display.remedy), "{message}");
    daemon.cli(&["server", "logs", "sim"]).await.fails(1, "it has no log");
}

#[tokio::test]
async fn simulators_never_run_as_root() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "carla", "");
    let (server, _) = install.start(&daemon, "sim").await;
    for pid in group_members(server.pid) {
        assert_ne!(procfs::process::Process::new(pid).unwrap().status().unwrap().euid, 0);
    }

    // Without --run-as, a start works exactly when the daemon is not root.
    let plain = Daemon::with_config("installs = ['{dir}/installs']").await;
    let started = plain.start_server("sim", Install::package(&plain, "carla", "").spec()).await;
    let told = started.is_err_and(|status| status.message().contains("--run-as"));
    assert_eq!(told, nix::unistd::geteuid().is_root());
}

#[tokio::test]
async fn thirty_two_concurrent_starts_get_disjoint_ports() {
    let daemon = Daemon::with_config("[simulator]\narguments = ['--standin-fps=10']").await;
    let ids: Vec<_> = (0..32).map(|number| format!("sim-{number}")).collect();
    let servers = join_all(ids.iter().map(|id| daemon.start_server(id, standin("")))).await;
    let ports = servers.into_iter().flat_map(|server| {
        let at = server.unwrap().endpoint.unwrap();
        [at.rpc_port, at.streaming_port, at.secondary_port, at.traffic_manager_port]
    });
    assert_eq!(ports.collect::<HashSet<_>>().len(), 32 * 4);
}

#[tokio::test]
async fn a_port_of_another_server_or_program_is_refused() {
    let daemon = Daemon::start().await;
    let port = u32::from(spare_port());
    let on = |port| v1::LaunchSpec { port, ..standin("") };
    daemon.start_server("first", on(port)).await.unwrap();
    let message =
        refused(daemon.start_server("second", on(port + 2)).await, ErrorReason::PortUnavailable);
    assert!(message.contains("first"), "{message}");

    let _stranger = TcpListener::bind(("127.0.0.1", port as u16 + 4)).unwrap();
    refused(daemon.start_server("second", on(port + 3)).await, ErrorReason::PortUnavailable);
}

#[tokio::test]
async fn another_program_that_takes_the_port_during_the_boot_is_not_our_server() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "late", "--standin-port-delay=100000");
    let port = spare_port();
    let spec = Some(v1::LaunchSpec { port: port.into(), ..install.spec() });
    let request = v1::StartServerRequest { server_id: "sim".into(), spec, no_wait: true };
    daemon.servers().start_server(request).await.unwrap();
    daemon.server_once("sim", |server| server.pid != 0).await;

    let other_program = External::start(&[&format!("-world-port={port}")]).await;
    assert_eq!(cause(&daemon.server_in("sim", State::Failed).await), Cause::PortInUse);
    assert_eq!(other_program.calls(), [""; 0]);
}

#[tokio::test]
async fn only_installs_under_the_configured_roots_start() {
    let daemon = host("").await;
    let outside = Install::package(&daemon, "../outside", "");
    fs::create_dir_all(daemon.path("installs/linked-launcher")).unwrap();
    symlink(daemon.path("outside"), daemon.path("installs/link")).unwrap();
    symlink(
        daemon.path("outside/CarlaUE4.sh"),
        daemon.path("installs/linked-launcher/CarlaUE4.sh"),
    )
    .unwrap();

    for path in ["outside", "installs/../outside", "installs/link", "installs/linked-launcher"] {
        let source =
            Some(v1::launch_spec::Source::Install(daemon.path(path).display().to_string()));
        let spec = v1::LaunchSpec { source, ..outside.spec() };
        refused(daemon.start_server("sim", spec).await, ErrorReason::NotAllowed);
    }
    let listed = daemon.servers().list_servers(v1::ListServersRequest::default()).await.unwrap();
    assert_eq!(listed.into_inner().servers, []);
}

#[tokio::test]
async fn bad_values_are_refused_before_the_server_is_listed() {
    let daemon = Daemon::start().await;
    let domain = Some(v1::ros_spec::Domain::DomainId(233));
    for spec in [
        v1::LaunchSpec { map: "-ExecCmds=quit".into(), ..standin("") },
        v1::LaunchSpec { quality: "Best".into(), ..standin("") },
        v1::LaunchSpec { port: 70_000, ..standin("") },
        v1::LaunchSpec { start_timeout_seconds: f64::NAN, ..standin("") },
        v1::LaunchSpec { display: "elsewhere:0".into(), ..standin("") },
        v1::LaunchSpec { ros: Some(v1::RosSpec { domain, ..Default::default() }), ..standin("") },
        standin("0.8"),
    ] {
        refused(daemon.start_server("sim", spec).await, ErrorReason::InvalidRequest);
    }
    refused(daemon.start_server("../sim", standin("")).await, ErrorReason::InvalidRequest);
    let request = v1::GetServerRequest { name: "sim".into() };
    refused(daemon.servers().get_server(request).await, ErrorReason::ServerNotFound);
}
