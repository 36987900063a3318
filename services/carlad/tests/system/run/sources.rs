//! Where the simulator comes from, and what the command is told.

use std::fs;

use carlad_api::v1;
use futures::TryFutureExt;
use nix::sys::signal::Signal;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

use super::{NoDaemon, POOL, Running, servers};
use crate::support::{CARLAD, Daemon, group_members, ran, until};

#[tokio::test]
async fn with_no_daemon_it_brings_its_own_and_leaves_nothing() {
    let no_daemon = NoDaemon::new();
    let script = r#"echo "$CARLA_PORT"; "$0" --json server get "$CARLAD_SERVER"; exit 7"#;
    let args = ["run", "--standin", "--map", "Town03", "--", "sh", "-c", script, CARLAD];
    let run = ran(&mut no_daemon.command(&args)).await;

    assert_eq!(run.code, Some(7), "{run:?}");
    assert!(run.err.contains("not CARLA"), "{run:?}");
    let (port, server) = run.out.split_once('\n').unwrap();
    let server: serde_json::Value = serde_json::from_str(server).unwrap();
    assert_eq!((&server["state"], &server["map"]), (&"READY".into(), &"Town03".into()));
    assert_eq!(server["endpoint"]["rpcPort"].to_string(), port);
    assert!(group_members(server["pid"].as_u64().unwrap() as u32).is_empty());
    assert_eq!(fs::read_dir(&no_daemon.folder).unwrap().count(), 0);
}

#[tokio::test]
async fn the_command_gets_the_address_in_variables_and_arguments() {
    let daemon = Daemon::start().await;
    let script = r#"echo "$CARLAD_SERVER"; echo "$CARLA_HOST:$CARLA_PORT $CARLA_TM_PORT"
        printf '%s\n' "$@"; read -r typed; echo "$typed""#;
    let mut run = Running::start(daemon.command(&[
        "run",
        "--standin",
        "sh",
        "-c",
        script,
        "sh",
        "--at={host}:{port} {tm_port}",
        "{other} $HOME",
        "--json",
    ]));
    let server = daemon.server(&run.line().await).await;
    let v1::Endpoint { host, rpc_port, traffic_manager_port, .. } = server.endpoint.unwrap();
    run.send("typed\n").await;

    let at = format!("{host}:{rpc_port} {traffic_manager_port}");
    assert_eq!(
        run.finish().await.ok(),
        format!("{at}\n--at={at}\n{{other}} $HOME\n--json\ntyped\n")
    );
    assert_eq!(servers(&daemon).await, []);
    assert!(group_members(server.pid).is_empty());
}

#[tokio::test]
async fn a_pool_serves_unless_options_describe_another_server() {
    let daemon = Daemon::with_config(POOL).await;
    let mut pooled = Running::script(&daemon, &["--map", "Town05"], "echo $CARLAD_SERVER; read _");
    let server = daemon.server(&pooled.line().await).await;
    assert_eq!((server.pool.as_str(), server.map.as_str()), ("warm", "Town05"));

    let own = Running::script(&daemon, &["--standin"], "echo $CARLAD_SERVER").finish().await.ok();
    assert_ne!(own.trim(), server.name);
    let timed_out = Running::script(&daemon, &["--pool", "warm", "--timeout", "1"], "echo ran");
    let timed_out = timed_out.finish().await;
    assert_eq!(timed_out.out, "");
    timed_out.fails(1, "waiting for a free server");

    let next = Running::script(&daemon, &[], "echo $CARLAD_SERVER");
    pooled.send("\n").await;
    pooled.finish().await.ok();
    assert_eq!(next.finish().await.ok().trim(), server.name);
}

#[tokio::test]
async fn a_peers_lease_is_held_and_released_there() {
    let owner = Daemon::with_config(&format!("advertise_host = '127.0.0.1'\n{POOL}")).await;
    let front = format!("[peers]\naddresses = [{:?}]\n{POOL}size = 0", owner.options.address);
    let front = Daemon::with_config(&front).await;

    let out = Running::script(&front, &[], "echo $CARLAD_ADDR $CARLAD_LEASE").finish().await.ok();
    let (address, lease) = out.trim().split_once(' ').unwrap();
    assert_eq!(address, owner.options.address);
    assert_eq!(owner.lease_ended(lease).await.end_reason(), v1::lease::EndReason::Released);
}

#[tokio::test]
async fn a_place_in_the_queue_outlasts_the_daemon_that_a_balancer_chose() {
    let (mut full, next) =
        (Daemon::with_config(&format!("{POOL}size = 0")).await, Daemon::with_config(POOL).await);
    let balancer = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = balancer.local_addr().unwrap().to_string();
    let backends = [full.options.address.clone(), next.options.address.clone()];
    tokio::spawn(async move {
        while let Ok((mut caller, _)) = balancer.accept().await {
            let first =
                TcpStream::connect(&backends[0]).or_else(|_| TcpStream::connect(&backends[1]));
            let mut backend = first.await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut caller, &mut backend).await });
        }
    });

    let run = Running::script(&full, &["--addr", &address], "echo ran");
    until("it waits in the queue", async || {
        let pools = full.leases().list_pools(v1::ListPoolsRequest {}).await.unwrap();
        pools.get_ref().pools[0].waiting_count == 1
    })
    .await;
    full.end(Signal::SIGKILL).await;
    assert_eq!(run.finish().await.ok(), "ran\n");
}

#[tokio::test]
async fn carlads_own_commands_use_the_lease_of_the_run() {
    let daemon = Daemon::with_config(POOL).await;
    let script = r#""$0" sensor stream "$CARLAD_SERVER" --blueprint sensor.other.imu --frames 2 &&
        "$0" recording record clip "$CARLAD_SERVER" take --duration 0.2 &&
        "$0" replay play "$CARLAD_SERVER" take --wait"#;
    let out = daemon.cli(&["run", "--", "sh", "-c", script, CARLAD]).await.ok();
    assert_eq!(out.matches("m/s²").count(), 2, "{out}");
}

#[tokio::test]
async fn mistakes_are_refused_before_a_simulator_starts() {
    let no_daemon = NoDaemon::new();
    for (args, code, saying) in [
        (&["run", "--standin"][..], 2, "<COMMAND>"),
        (&["run", "--standin", "--", "no-such-program"], 127, "no such program"),
        (&["run", "--pool", "warm", "--nullrhi", "--", "true"], 2, "only --map"),
        (&["run", "--pool", "warm", "--", "true"], 1, "carlad serve"),
    ] {
        let run = ran(&mut no_daemon.command(args)).await;
        assert!(!run.err.contains("starting"), "{run:?}");
        run.fails(code, saying);
    }
    ran(&mut no_daemon.command(&["run", "--", "true"])).await.fails(1, "CarlaUE4.sh");
}

#[tokio::test]
async fn detect_shows_the_plan_and_runs_nothing() {
    let no_daemon = NoDaemon::new();
    let mut command = no_daemon.command(&["run", "--standin", "--", "touch", "ran"]);
    assert!(ran(command.env("DETECT", "1")).await.ok().contains("-carla-rpc-port"));
    assert!(!no_daemon.folder.path().join("ran").exists());
}

#[tokio::test]
async fn a_private_daemon_raises_its_file_limit_and_the_command_keeps_the_original() {
    let (no_daemon, limits) = (NoDaemon::new(), "ulimit -Sn 200; ulimit -Hn 900");
    let script = "ulimit -Sn; grep 'open files' /proc/$PPID/limits";
    let mut command = crate::support::carlad_after(limits);
    no_daemon.point(command.args(["run", "--standin", "--", "sh", "-c", script]));
    let printed = crate::support::ran(&mut command).await.ok();
    let numbers: Vec<u32> = printed.split_whitespace().flat_map(str::parse).collect();
    assert_eq!(numbers, [200, 900, 900]);
}
