//! Nothing leads out of the store, and a simulator's user gets no more of it than it needs.

use std::os::unix::fs::{MetadataExt, symlink};

use carlad_api::v1::ErrorReason::*;
use nix::unistd::{User, geteuid};

use super::{recorder::*, *};
use crate::support::install::Install;

#[tokio::test]
async fn a_name_is_never_a_path() {
    let daemon = Daemon::start().await;
    let long = "x".repeat(129);
    let names =
        ["", "..", ".", "../FORMAT", "recordings/../..", "/etc/passwd", "a/b", "a\0", &long];
    for name in names {
        refused(upload(&daemon, name, &drive(1)).await, InvalidRequest);
        refused(download(&daemon, name).await, InvalidRequest);
        refused(info(&daemon, name).await, InvalidRequest);
        refused(delete(&daemon, name).await, InvalidRequest);
    }
}

#[tokio::test]
async fn a_planted_link_is_never_followed() {
    let daemon = Daemon::start().await;
    let (files, outside) = (store_of(&daemon).join("files"), daemon.path("outside"));
    for id in ["folder", "file"] {
        upload(&daemon, id, &drive(2)).await.unwrap();
    }
    fs::rename(files.join("folder"), &outside).unwrap();
    symlink(&outside, files.join("folder")).unwrap();
    fs::remove_file(files.join("file/recording.log")).unwrap();
    symlink(outside.join("recording.log"), files.join("file/recording.log")).unwrap();

    assert!(listed(&daemon).await.is_empty());
    for id in ["folder", "file"] {
        refused(download(&daemon, id).await, NotAllowed);
        refused(info(&daemon, id).await, NotAllowed);
        refused(upload(&daemon, id, &drive(3)).await, NotAllowed);
        delete(&daemon, id).await.unwrap();
    }

    // Nor is one that takes the place of the store's own folder.
    fs::rename(&files, daemon.path("moved")).unwrap();
    symlink(&outside, &files).unwrap();
    upload(&daemon, "new", &drive(3)).await.unwrap();
    assert_eq!(entries(outside.clone()).len(), 2);
    assert!(fs::read(outside.join("recording.log")).unwrap() == drive(2));
}

#[tokio::test]
async fn a_link_in_place_of_the_recorders_file_is_not_saved() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    start(&daemon, "", "a").await.unwrap();
    let (take, secret) = (recorder_file(&daemon), daemon.path("secret.log"));
    fs::write(&secret, drive(2)).unwrap();
    fs::remove_file(&take).unwrap();
    symlink(&secret, &take).unwrap();
    assert!(refused(stop(&daemon, "").await, RecorderFailed).contains("was replaced"));
    assert!(listed(&daemon).await.is_empty() && secret.exists());
}

/// Only root can run a simulator as someone else; any other user names itself.
#[tokio::test]
async fn a_run_as_simulator_records_but_owns_nothing() {
    let me = geteuid();
    let user =
        if me.is_root() { "nobody".into() } else { User::from_uid(me).unwrap().unwrap().name };
    let daemon = Daemon::with_config(&format!("run_as = '{user}'\ninstalls = ['{{dir}}']")).await;
    let (server, simulator) = Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    let process = procfs::process::Process::new(server.pid as i32).unwrap();
    assert_eq!(process.uid().unwrap(), User::from_name(&user).unwrap().unwrap().uid.as_raw());

    start(&daemon, "", "a").await.unwrap();
    frames_written(&daemon).await;
    stop(&daemon, "").await.unwrap();
    let store = store_of(&daemon);
    let stored = store.join("files/a/recording.log");
    let simulator = simulator.client().await;
    let read = simulator.recording_info(stored.to_str().unwrap(), false).await;
    assert_eq!(read.is_err(), me.is_root(), "it reads only what it is given to play");

    for part in ["", "FORMAT", "files", "files/a", "files/a/recording.log", "takes", "work"] {
        let found = store.join(part).metadata().unwrap();
        assert_eq!((found.uid(), found.mode() & 0o022), (me.as_raw(), 0), "{part}");
    }

    // A store that the simulator's user cannot reach is named as the cause.
    let state = daemon.path("state");
    fs::set_permissions(&state, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let told = start(&daemon, "", "b").await.is_err_and(|no| no.message().contains("cannot reach"));
    assert_eq!(told, me.is_root());
}
