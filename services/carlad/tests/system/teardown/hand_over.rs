//! Nothing of one holder reaches the next.

use std::{path::PathBuf, process::Stdio};

use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::{replay::fixture::*, support::*};

async fn acquire(daemon: &Daemon, target: Target) -> v1::Lease {
    let request =
        v1::AcquireLeaseRequest { target: Some(target), ttl_seconds: 3600.0, ..Default::default() };
    soon(daemon.leases().acquire_lease(request)).await.unwrap().into_inner()
}

fn play_under(lease: &v1::Lease) -> v1::PlayReplayRequest {
    let play = request("drive", paused());
    v1::PlayReplayRequest { lease: lease.name.clone(), server: String::new(), ..play }
}

async fn fixture_of(daemon: Daemon, lease: &v1::Lease) -> Fixture {
    let sim = Simulator::of(&daemon.server(&lease.server).await, PathBuf::new());
    Fixture::of(daemon, sim, "0.9.16").await
}

#[tokio::test]
async fn a_play_that_waits_for_a_holder_script_ends_with_its_lease() {
    let config = "[replay]\nholder_grace_seconds = 80\n[[pools]]\nname = 'p'\nstandin = true";
    let daemon = Daemon::with_config(config).await;
    let first = acquire(&daemon, Target::Pool("p".into())).await;
    let fixture = fixture_of(daemon, &first).await;

    // On SIGINT it says so, and exits once it is given a line.
    let text = format!(
        "trap 'echo interrupted; read; exit' INT\nexec 3<>/dev/tcp/127.0.0.1/{}; echo up; read -u 3",
        fixture.sim.port
    );
    std::fs::write(fixture.daemon.path("vehicles.py"), text).unwrap();
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", "bash", "-c"]);
    command
        .arg("exec -a python3 bash vehicles.py spawn --hold")
        .current_dir(&fixture.daemon.folder);
    let mut script =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut said = BufReader::new(script.stdout.take().unwrap()).lines();
    soon(said.next_line()).await.unwrap();

    let next_holder = async {
        soon(said.next_line()).await.unwrap();
        fixture.daemon.release(&first.name).await;
        let second = acquire(&fixture.daemon, Target::Pool("p".into())).await;
        let car = fixture.daemon.spawn_car(&second.name, "hero").await;
        fixture.step(&second.name, 1).await;
        script.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
        car.id
    };
    let (played, car) = tokio::join!(fixture.send(play_under(&first)), next_holder);
    refused(played, ErrorReason::LeaseEnded);
    assert_eq!((fixture.spawned(), fixture.sim.is_synchronous().await), (vec![car], true));
}

#[tokio::test]
async fn a_dedicated_lease_leaves_no_row_in_the_journal() {
    let daemon = Daemon::start().await;
    let lease = acquire(&daemon, Target::Launch(standin(""))).await;
    let fixture = fixture_of(daemon, &lease).await;
    fixture.send(play_under(&lease)).await.unwrap();
    fixture.daemon.spawn_car(&lease.name, "more").await;
    fixture.daemon.release(&lease.name).await;
    assert_eq!(journal_kinds(&fixture.daemon), [""; 0]);
}

#[tokio::test]
async fn a_replay_without_a_lease_leaves_no_row_once_its_server_is_deleted() {
    let fixture = Fixture::new().await;
    fixture.play("drive", paused()).await;
    fixture.daemon.cli(&["server", "delete", "sim"]).await.ok();
    assert_eq!(journal_kinds(&fixture.daemon), [""; 0]);
}

fn journal_kinds(daemon: &Daemon) -> Vec<String> {
    let journal = daemon.journal();
    let mut query = journal.prepare("SELECT kind FROM entries").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
