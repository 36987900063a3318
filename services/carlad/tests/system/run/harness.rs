//! A command that starts its own simulator from `$CARLA_ROOT/CarlaUE4.sh`.

use std::{fs, net::Ipv4Addr};

use carlad_wire::Client;

use super::{POOL, Running, servers, simulator};
use crate::support::{
    Daemon, eventually,
    install::{Install, can_bind, host, script, spare_port},
    until,
};

/// Starts a launcher with each line of flags that it reads, and kills it at the next line.
const HARNESS: &str = r#"echo "$CARLAD_SERVER"
    while read -r flags && [ -n "$flags" ]; do
        setsid "$CARLA_ROOT/CarlaUE4.sh" -RenderOffScreen -nosound $flags &
        read -r _; kill -KILL $!; wait
    done"#;

async fn answers(port: u16) {
    eventually("the port answers", async || {
        Client::connect((Ipv4Addr::LOCALHOST, port).into()).await.ok()?.episode_info().await.ok()
    })
    .await;
}

#[tokio::test]
async fn its_launcher_gets_the_runs_simulator_on_the_port_that_it_asks_for() {
    for (config, source) in [("", "--standin"), (POOL, "--pool=warm")] {
        let (daemon, port) = (Daemon::with_config(config).await, spare_port());
        let mut run = Running::script(&daemon, &[source], HARNESS);
        let server = run.line().await;
        run.send(&format!("-carla-rpc-port={port} -graphicsadapter=0 -fps=20\n")).await;
        answers(port).await;
        let running = servers(&daemon).await;
        assert_eq!(Vec::from_iter(running.iter().map(|it| &it.name)), [&server]);

        run.send("\n\n").await;
        let run = run.finish().await;
        assert!(run.err.contains("-fps=20 is not passed on"), "{run:?}");
        run.ok();
        assert!(can_bind(port));
        assert_eq!(daemon.cli(&["history", "--failed"]).await.ok(), "");
    }
}

#[tokio::test]
async fn other_options_and_a_second_start_get_a_new_simulator_in_place_of_the_last() {
    let (daemon, port) = (Daemon::start().await, spare_port());
    let mut run = Running::script(&daemon, &["--standin"], HARNESS);
    let mut last = run.line().await;
    for gpu in [1, 2] {
        run.send(&format!("-carla-rpc-port={port} -graphicsadapter={gpu}\n")).await;
        let server = eventually("only the new simulator runs", async || {
            let [server] = servers(&daemon).await.try_into().ok()?;
            (server.name != last && server.ready_time.is_some()).then_some(server)
        });
        let server = server.await;
        assert_eq!(server.gpu.unwrap().requested_index, Some(gpu));
        assert_eq!(server.endpoint.unwrap().rpc_port, u32::from(port));
        last = server.name;
        run.send("\n").await;
    }
    until("its simulator goes with its launcher", async || servers(&daemon).await.is_empty()).await;
    run.send("\n").await;
    run.finish().await.ok();
}

#[tokio::test]
async fn a_launcher_that_is_killed_during_the_boot_leaves_its_port_to_the_next() {
    let (daemon, port) = (host("stop_grace_seconds = 1").await, spare_port());
    let install = Install::with_program(&daemon, "carla", "boots.sh", "");
    // At Low quality it never boots and is slow to stop.
    let body = r#"case "$*" in *=Low*) trap '' TERM; echo stuck; exec sleep 600; esac
        exec "$(dirname "$0")/boots.sh" "$@""#;
    script(&install.root.join("CarlaUE4.sh"), body);
    let options = ["--nullrhi", "--install", "installs/carla"];
    let mut run = Running::script(&daemon, &options, HARNESS);
    let first = run.line().await;
    run.send(&format!("-carla-rpc-port={port} -quality-level=Low\n")).await;
    until("its simulator is stuck", async || {
        let Some(server) = servers(&daemon).await.pop() else { return false };
        server.name != first
            && daemon.cli(&["server", "logs", &server.name]).await.out.contains("stuck")
    })
    .await;

    run.send(&format!("\n-carla-rpc-port={port}\n")).await;
    answers(port).await;
    run.send("\n\n").await;
    run.finish().await.ok();
}

#[tokio::test]
async fn a_crash_of_its_simulator_is_diagnosed_and_retried() {
    let (daemon, port) = (Daemon::start().await, spare_port());
    let mut run = Running::script(&daemon, &["--standin", "--retries", "1"], HARNESS);
    for flag in ["-graphicsadapter=0", "-graphicsadapter=1"] {
        run.line().await;
        run.send(&format!("-carla-rpc-port={port} {flag}\n")).await;
        answers(port).await;
        let is_leased = async || daemon.cli(&["lease", "list"]).await.ok().contains("ACTIVE");
        until("it is leased", is_leased).await;
        simulator(&port.to_string()).crash("VK_ERROR_DEVICE_LOST", 139).unwrap();
    }
    let run = run.finish().await;
    assert!(run.err.matches("The GPU was reset").count() >= 2, "{run:?}");
    run.fails(1, "retry 1 of 1");
    assert!(can_bind(port));
}

#[tokio::test]
async fn the_rest_of_the_install_is_there_and_what_the_command_adds_is_kept() {
    let daemon = host("").await;
    let install = Install::package(&daemon, "my carla", "");
    fs::create_dir(install.root.join("PythonAPI")).unwrap();
    fs::write(install.root.join("PythonAPI/agents"), "real\n").unwrap();
    let script =
        r#"cat "$CARLA_ROOT/PythonAPI/agents"; echo 7 > "$CARLA_ROOT/score"; echo "$CARLA_ROOT""#;
    let run = async |options: &[&str]| {
        let args = [&["run", "--nullrhi", "--install", "installs/my carla"], options].concat();
        let mut command = daemon.command(&[&args[..], &["sh", "-c", script]].concat());
        command.env("CARLA_ROOT", &install.root).env("TMPDIR", "/dev/shm");
        crate::support::ran(&mut command).await.ok()
    };

    let out = run(&[]).await;
    let root = out.strip_prefix("real\n").unwrap().trim_end();
    assert!(!fs::exists(root).unwrap());
    assert_eq!(fs::read_to_string(install.root.join("score")).unwrap(), "7\n");
    assert_eq!(run(&["--keep-carla-root"]).await, format!("real\n{}\n", install.root.display()));
}

#[tokio::test]
async fn a_process_outside_the_run_gets_no_simulator() {
    let daemon = Daemon::start().await;
    let mut run = Running::script(&daemon, &["--standin"], r#"echo "$CARLA_ROOT"; read _"#);
    let mut outsider = tokio::process::Command::new("sh");
    outsider.arg(format!("{}/CarlaUE4.sh", run.line().await)).arg("-graphicsadapter=1");
    assert_eq!(crate::support::ran(&mut outsider).await.code, Some(1));
    run.send("\n").await;
    assert_eq!(run.finish().await.err.matches("starting a simulator").count(), 1);
}
