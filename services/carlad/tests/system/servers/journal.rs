//! A journal that is damaged, stale or large.

use std::{
    fs::{self, File},
    path::PathBuf,
};

use carlad_api::v1::{self, acquire_lease_request::Target, diagnosis::Cause, server::State};
use nix::sys::signal::Signal;

use crate::{
    operations::acquire,
    support::{
        Daemon, Simulator, eventually, group_members, install::cause, refused, soon, standin, until,
    },
};

fn has_row(daemon: &Daemon, kind: &str) -> bool {
    let query = "SELECT count(*) > 0 FROM entries WHERE kind = ?1";
    daemon.journal().query_row(query, [kind], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn unreadable_rows_are_set_aside_and_the_rest_is_recovered() {
    let (mut daemon, simulator) = Daemon::with_standin("", &[]).await;
    daemon.spawn_car(&daemon.lease("sim").await, "hero").await;
    daemon.end(Signal::SIGKILL).await;
    for kind in ["server", "lease", "actor", "dedicated", "replay", "recorder"] {
        let insert = "INSERT INTO entries VALUES (?1, 'bad', '{\"view\":')";
        daemon.journal().execute(insert, [kind]).unwrap();
    }
    daemon.journal().execute("INSERT INTO entries VALUES ('lease', 'blob', x'ff')", []).unwrap();

    daemon.start_again().await;
    daemon.server_in("sim", State::Ready).await;
    until("the lease is torn down", async || simulator.live("vehicle.").is_empty()).await;
    until("it is logged", async || daemon.log().contains("cannot be read")).await;
    let kept = "SELECT count(*) FROM entries WHERE kind LIKE 'unreadable %'";
    assert_eq!(daemon.journal().query_row(kept, [], |row| row.get(0)), Ok(7));
}

#[tokio::test]
async fn the_actors_of_an_unreadable_row_are_found_by_their_attribute() {
    for kind in ["lease", "actor"] {
        let (mut daemon, simulator) = Daemon::with_standin("", &[]).await;
        daemon.spawn_car(&daemon.lease("sim").await, "hero").await;
        until("the spawn is journalled", async || has_row(&daemon, "actor")).await;
        daemon.end(Signal::SIGKILL).await;
        let damage = "UPDATE entries SET body = '' WHERE kind = ?1";
        assert_eq!(daemon.journal().execute(damage, [kind]), Ok(1));
        daemon.start_again().await;
        until("the car is gone", async || simulator.live("vehicle.").is_empty()).await;
    }
}

#[tokio::test]
async fn a_pool_does_not_hand_on_the_world_of_an_unreadable_lease() {
    let mut daemon = Daemon::with_config("[[pools]]\nname = 'p'\nstandin = true").await;
    assert_eq!(acquire(&daemon).await.generation, 1);
    daemon.end(Signal::SIGKILL).await;
    daemon.journal().execute("UPDATE entries SET body = '' WHERE kind = 'lease'", []).unwrap();
    daemon.start_again().await;
    assert_eq!(acquire(&daemon).await.generation, 2);
}

#[tokio::test]
async fn commits_that_were_lost_with_the_write_ahead_log_are_noticed() {
    let mut daemon = Daemon::with_config("[[pools]]\nname = 'p'\nstandin = true").await;
    daemon.release(&acquire(&daemon).await.name).await;
    let server = daemon.start_server("sim", standin("")).await.unwrap();
    let simulator = Simulator::of(&server, PathBuf::new());
    let log = daemon.path("state/journal.sqlite-wal");
    let length = fs::metadata(&log).unwrap().len();
    assert_eq!(acquire(&daemon).await.generation, 1);
    daemon.spawn_car(&daemon.lease("sim").await, "hero").await;
    daemon.end(Signal::SIGKILL).await;
    File::options().write(true).open(log).unwrap().set_len(length).unwrap();

    daemon.start_again().await;
    assert_eq!(acquire(&daemon).await.generation, 2);
    until("the car is gone", async || simulator.live("vehicle.").is_empty()).await;
    until("it is logged", async || daemon.log().contains("has lost its latest")).await;
}

#[tokio::test]
async fn a_stale_lease_that_claims_the_clock_too_is_torn_down() {
    let (mut daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    let settings = Some(v1::WorldSettings { synchronous: Some(true), ..Default::default() });
    let update = v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings };
    daemon.world().update_world_settings(update).await.unwrap();
    daemon.end(Signal::SIGKILL).await;
    let copy = "INSERT INTO entries SELECT kind, 'stale', body FROM entries WHERE kind = 'lease'";
    assert_eq!(daemon.journal().execute(copy, []), Ok(1));

    daemon.start_again().await;
    daemon.lease_ended(&lease).await;
    daemon.lease_ended("stale").await;
    assert!(!simulator.is_synchronous().await);
}

#[tokio::test]
async fn simulators_that_the_journal_lost_are_stopped_and_listed_as_failed() {
    for damage in ["emptied", "cut", "overwritten", "row"] {
        let mut daemon = Daemon::start().await;
        let server = daemon.start_server("sim", standin("")).await.unwrap();
        daemon.end(Signal::SIGKILL).await;
        let path = daemon.path("state/journal.sqlite");
        // Closing the last connection moves everything into the one file.
        daemon.journal().execute("DELETE FROM entries WHERE kind = 'none'", []).unwrap();
        let cut = |length| File::options().write(true).open(&path).unwrap().set_len(length);
        match damage {
            "emptied" => cut(0).unwrap(),
            "cut" => cut(5000).unwrap(),
            "overwritten" => fs::write(&path, [b'x'; 8192]).unwrap(),
            _ => drop(daemon.journal().execute("UPDATE entries SET body = '[]'", []).unwrap()),
        }

        daemon.start_again().await;
        let failed = daemon.server_in("sim", State::Failed).await;
        assert_eq!((cause(&failed), group_members(server.pid)), (Cause::Vanished, vec![]));
        assert!(failed.state_detail.contains("journal"), "{damage}: {failed:?}");
        let is_report = |line: &str| line.contains("ERROR") && line.contains("journal");
        until("it is logged", async || daemon.log().lines().any(is_report)).await;
        daemon.start_server("sim", standin("")).await.unwrap();
    }
}

#[tokio::test]
async fn a_dedicated_server_goes_if_its_lease_cannot_be_journalled() {
    let daemon = Daemon::start().await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON entries WHEN NEW.kind = 'lease'
                  BEGIN SELECT RAISE(ABORT, 'refused'); END";
    daemon.journal().execute_batch(refuse).unwrap();
    let target = Some(Target::Launch(standin("")));
    let request = v1::AcquireLeaseRequest { target, ..Default::default() };
    refused(soon(daemon.leases().acquire_lease(request)).await, v1::ErrorReason::StorageFailed);
    until("the server is deleted", async || !has_row(&daemon, "server")).await;
}

#[tokio::test]
async fn a_spawn_writes_no_more_to_the_journal_as_the_lease_grows() {
    let (daemon, _) = Daemon::with_standin("", &["--standin-fps=2000"]).await;
    let lease = daemon.lease("sim").await;
    let largest_row = || -> u32 {
        let query = "SELECT max(length(body)) FROM entries WHERE kind != 'server'";
        daemon.journal().query_row(query, [], |row| row.get(0)).unwrap()
    };
    let mut sizes = Vec::new();
    for number in 0..40 {
        let location = Some(v1::Vector3 { x: f64::from(number) * 10.0, y: 500.0, z: 1.0 });
        let request = v1::SpawnActorRequest {
            lease: lease.clone(),
            blueprint: "vehicle.tesla.model3".into(),
            pose: Some(v1::Pose { location, rotation: None }),
            ..Default::default()
        };
        daemon.world().spawn_actor(request).await.unwrap();
        sizes.push(largest_row());
    }
    assert!(sizes[39] < 2 * sizes[0], "{sizes:?}");
}

#[tokio::test]
async fn only_the_latest_failed_servers_stay_listed() {
    let config =
        "[limits]\nfailed_servers = 2\n[simulator]\narguments = ['--standin-crash-after=0']";
    let daemon = Daemon::with_config(config).await;
    for name in ["d", "c", "b", "a"] {
        daemon.start_server(name, standin("")).await.unwrap_err();
    }
    let names = eventually("two are left", async || {
        let listed = daemon.servers().list_servers(v1::ListServersRequest::default()).await;
        let names = listed.unwrap().into_inner().servers.into_iter().map(|server| server.name);
        Some(names.collect::<Vec<_>>()).filter(|names| names.len() <= 2)
    });
    assert_eq!(names.await, ["servers/a", "servers/b"]);
    assert_eq!(fs::read_dir(daemon.path("state/servers")).unwrap().count(), 2);
}
