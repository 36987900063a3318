//! The stand-in's maps and switches, and who may ask for which.

use std::{fs, os::unix::fs::symlink};

use carlad_api::v1::{self, ErrorReason, server::State};

use crate::support::{Daemon, carlad, ran, refused, standin, write_town};

fn with_switch(switch: &str) -> v1::LaunchSpec {
    v1::LaunchSpec { standin_switches: vec![switch.into()], ..standin("") }
}

async fn plan(daemon: &Daemon, spec: v1::LaunchSpec) -> Result<Vec<String>, tonic::Status> {
    let request = v1::DetectInstallRequest { spec: Some(spec) };
    Ok(daemon.servers().detect_install(request).await?.into_inner().arguments)
}

#[tokio::test]
async fn a_server_has_the_towns_of_an_allowed_folder_also_under_the_next_daemon() {
    let mut daemon = Daemon::with_config("standin_maps = ['maps']").await;
    write_town(&daemon.path("maps/mine"), "MyTown");
    let start =
        "server start sim --standin-maps maps/mine --standin-switch fps=20 --dialect 0.9.15";
    let start = |more: &'static str| Vec::from_iter(start.split(' ').chain(more.split(' ')));
    assert!(daemon.cli(&start("--map MyTown")).await.ok().contains("on MyTown (stand-in"));
    let shown = daemon.cli(&["server", "get", "sim"]).await.ok();
    assert!(shown.contains("/maps/mine\n") && shown.contains("switches    fps=20\n"), "{shown}");
    daemon.cli(&start("--map MyTown")).await.ok();
    daemon.cli(&start("--map MyTown --standin-switch scenery")).await.fails(1, "sim");

    daemon.kill_and_restart().await;
    assert_eq!(daemon.server_in("sim", State::Ready).await.generation, 1);
    assert!(daemon.cli(&["server", "restart", "sim"]).await.ok().contains("on MyTown"));
}

#[tokio::test]
async fn no_spelling_or_link_leads_out_of_the_allowed_folders() {
    let daemon = Daemon::with_config("standin_maps = ['maps']").await;
    for folder in ["maps/good", "maps/linked", "secret"] {
        write_town(&daemon.path(folder), "MyTown");
    }
    symlink(daemon.path("secret"), daemon.path("maps/folder")).unwrap();
    symlink(daemon.path("secret/MyTown.xodr"), daemon.path("maps/linked/Other.xodr")).unwrap();
    let spec = |folder| v1::LaunchSpec {
        standin_maps: daemon.path(folder).display().to_string(),
        ..standin("")
    };

    let flag = format!("--standin-maps={}", daemon.path("maps/good").display());
    assert!(plan(&daemon, spec("maps/good")).await.unwrap().contains(&flag));
    for folder in ["secret", "maps/../secret", "maps/folder", "maps/linked", "missing"] {
        let message =
            refused(daemon.start_server("a", spec(folder)).await, ErrorReason::NotAllowed);
        assert!(message.contains("under 'standin_maps'"), "{message}");
    }
    let real = v1::LaunchSpec { source: None, ..spec("maps/good") };
    assert!(
        refused(plan(&daemon, real).await, ErrorReason::InvalidRequest).contains("set standin")
    );
}

/// A new switch fails this until it is listed here or in the daemon's `OPEN_SWITCHES`.
#[tokio::test]
async fn a_request_may_use_every_switch_but_those_that_reach_beyond_the_simulator() {
    let daemon = Daemon::start().await;
    let help = ran(carlad().args(["standin", "--help"])).await.ok();
    let options = help.lines().filter_map(|line| line.trim().strip_prefix("--standin-"));
    let mut closed = Vec::new();
    for name in options.filter_map(|rest| rest.split(['=', ' ', '[']).next()) {
        match plan(&daemon, with_switch(&format!("{name}=1"))).await {
            Ok(arguments) => assert!(arguments.contains(&format!("--standin-{name}=1"))),
            refusal => {
                refused(refusal, ErrorReason::NotAllowed);
                closed.push(name);
            }
        }
    }
    closed.sort_unstable();
    let expected = "bind call-log crash-output log-flood maps ros-map-size saved";
    assert_eq!(closed.join(" "), expected);

    let misspelt = refused(plan(&daemon, with_switch("sceneri")).await, ErrorReason::NotAllowed);
    assert!(misspelt.contains("did you mean \"scenery\"?"), "{misspelt}");
    for bad in ["", "--standin-fps=2", "standin-fps=2", "fps 2", "fps=\0", &"a".repeat(10_000)] {
        refused(plan(&daemon, with_switch(bad)).await, ErrorReason::InvalidRequest);
    }
}

#[tokio::test]
async fn a_pool_needs_no_allowance_and_gives_callers_none() {
    let pool = "[[pools]]\nstandin_maps = 'maps'\nstandin_switches = ['call-log=calls.jsonl']\n\
                map = 'MyTown'";
    let folder = tempfile::tempdir().unwrap();
    write_town(folder.path(), "MyTown");
    let daemon =
        Daemon::after_shell(&format!("ln -s {} maps", folder.path().display()), pool).await;
    daemon.cli(&["run", "--", "true"]).await.ok();

    let server = daemon.server_in("default-0", State::Ready).await;
    assert_eq!(server.map, "MyTown");
    assert!(fs::read_to_string(daemon.path("calls.jsonl")).unwrap().contains("MyTown"));
    refused(daemon.start_server("copy", server.spec.unwrap()).await, ErrorReason::NotAllowed);
}

#[tokio::test]
async fn only_a_daemon_on_loopback_can_be_private() {
    let state = tempfile::tempdir().unwrap();
    let mut serve = carlad();
    serve.args(["serve", "--private", "--listen", "0.0.0.0:0", "--state-dir"]).arg(state.path());
    ran(&mut serve).await.fails(2, "private daemon");
}
