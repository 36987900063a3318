//! Other local users can neither list nor read the state folder and the store.
//!
//! Only root can act as a second user. For anyone else these tests go by the mode bits, and the
//! simulators run as the same user.

use std::{
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::Path,
    process::Stdio,
};

use carlad_api::{ConnectOptions, v1::play_replay_request::Source};
use carlad_launch::PortAllocator;
use nix::{sys::signal::Signal, unistd::geteuid};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{recorder::*, *};
use crate::support::install::{Install, host};

/// Users and groups that own nothing on this host.
const OTHER_USER: u32 = 54_321;
const SERVICE_USER: u32 = 54_322;
const NOTHING: [PathBuf; 0] = [];

fn command_as(user: u32, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    if geteuid().is_root() {
        command.uid(user).gid(user);
    }
    command
}

/// A `carlad` that every user can run.
fn public_binary(daemon: &Daemon) -> PathBuf {
    Install::package(daemon, "unused", "");
    daemon.path("carlad")
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// The path and all that is under it, without links.
fn tree(path: PathBuf) -> Vec<PathBuf> {
    if path.is_symlink() {
        return Vec::new();
    }
    let children = if path.is_dir() { entries(path.clone()) } else { Vec::new() };
    children.into_iter().flat_map(tree).chain([path]).collect()
}

/// What another user could list or read under `root`, if they knew every name.
async fn exposed(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in tree(root.into()) {
        let is_open = if geteuid().is_root() {
            let mut read = command_as(OTHER_USER, if path.is_dir() { "ls" } else { "cat" });
            soon(read.arg(&path).output()).await.unwrap().status.success()
        } else {
            let mut above = path.ancestors().skip(1).take_while(|path| path.starts_with(root));
            mode(&path) & 0o004 != 0 && above.all(|folder| mode(folder) & 0o001 != 0)
        };
        found.extend(is_open.then_some(path));
    }
    found
}

fn has_secret_name(path: &Path) -> bool {
    hex::decode(path.file_stem().unwrap().as_encoded_bytes()).is_ok_and(|bits| bits.len() >= 16)
}

/// Records on `sim` and plays the result, and looks at the state folder during both.
async fn records_and_plays_in_private(daemon: &Daemon) {
    let state = daemon.path("state");
    upload(daemon, "uploaded", &drive(3)).await.unwrap();
    start(daemon, "", "a").await.unwrap();
    frames_written(daemon).await;
    assert_eq!(exposed(&state).await, NOTHING);
    assert!(has_secret_name(&recorder_file(daemon)));
    stop(daemon, "").await.unwrap();

    // The second needs a copy, for the map and the blueprints of this simulator.
    for name in ["a", "uploaded"] {
        let request = v1::PlayReplayRequest {
            server: "sim".into(),
            source: Some(Source::Recording(name.into())),
            options: Some(v1::ReplayOptions { time_factor: Some(0.0), ..Default::default() }),
            ..Default::default()
        };
        soon(daemon.replays().play_replay(request)).await.unwrap();
        until("only this replay has a file", async || temporary_files(store_of(daemon)).len() == 1)
            .await;
        let played = temporary_files(store_of(daemon));
        assert_eq!(exposed(&state).await, played);
        assert!(has_secret_name(&played[0]));
    }
}

#[tokio::test]
async fn a_run_as_simulator_works_in_a_private_store() {
    let daemon = host("").await;
    Install::package(&daemon, "carla", "").start(&daemon, "sim").await;
    records_and_plays_in_private(&daemon).await;
}

#[tokio::test]
async fn an_attached_simulator_of_another_user_works_in_a_private_store() {
    let daemon = Daemon::start().await;
    let reservation = PortAllocator::default().reserve("test", None).unwrap();
    let port = reservation.ports().rpc;
    let mut standin = command_as(SERVICE_USER, public_binary(&daemon));
    standin.args(["standin", &format!("-carla-rpc-port={port}")]).stdout(Stdio::null());
    let _standin = standin.spawn().unwrap();
    eventually("it is attached", async || daemon.attach("sim", port).await.ok()).await;
    records_and_plays_in_private(&daemon).await;
}

#[tokio::test]
async fn what_exists_is_tightened_without_following_a_link() {
    let (mut daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    upload(&daemon, "a", &drive(3)).await.unwrap();
    let (state, store) = (daemon.path("state"), store_of(&daemon));
    let sharing = Daemon::with_config(&format!("recordings_dir = {store:?}")).await;
    daemon.end(Signal::SIGTERM).await;

    let (outside_folder, outside_file) = (daemon.path("outside"), daemon.path("outside/file"));
    fs::create_dir(&outside_folder).unwrap();
    for file in [&outside_file, &store.join("takes/left.log"), &state.join("zenoh-router.log")] {
        fs::write(file, "text").unwrap();
    }
    symlink(&outside_folder, store.join("files/link")).unwrap();
    symlink(&outside_folder, store.join("work/link")).unwrap();
    symlink(&outside_file, store.join("takes/link.log")).unwrap();
    for path in [tree(state.clone()), tree(outside_folder.clone())].concat() {
        set_mode(&path, if path.is_dir() { 0o775 } else { 0o664 });
    }
    assert_eq!(exposed(&state).await, tree(state.clone()));

    daemon.start_again().await;
    assert_eq!(exposed(&state).await, NOTHING);
    assert_eq!(mode(&store.join("files")), 0o700, "the group is shut out too");
    assert_eq!((mode(&outside_folder), mode(&outside_file)), (0o775, 0o664));
    assert_eq!(fs::read_to_string(store.join("FORMAT")).unwrap(), "1\n");
    assert!(!daemon.log().contains("WARN"), "{}", daemon.log());
    upload(&sharing, "b", &drive(4)).await.unwrap();
    assert!(download(&daemon, "a").await.unwrap() == drive(3));
    assert!(download(&daemon, "b").await.unwrap() == drive(4));
}

#[tokio::test]
async fn a_store_that_is_no_longer_used_is_tightened_too() {
    let mut daemon = Daemon::start().await;
    upload(&daemon, "a", &drive(3)).await.unwrap();
    daemon.end(Signal::SIGTERM).await;
    for path in tree(store_of(&daemon)) {
        set_mode(&path, 0o755);
    }
    let config = format!("recordings_dir = {:?}", daemon.path("new"));
    fs::write(daemon.path("carlad.toml"), config).unwrap();
    daemon.start_again().await;
    assert_eq!(exposed(&daemon.path("state")).await, NOTHING);
    assert_eq!(exposed(&daemon.path("new")).await, NOTHING);
}

#[tokio::test]
async fn a_folder_that_holds_other_things_keeps_its_mode() {
    let daemon = Daemon::with_config("recordings_dir = '{dir}'").await;
    upload(&daemon, "a", &drive(3)).await.unwrap();
    assert_eq!(mode(daemon.folder.path()), 0o777);
    for part in ["files", "work", "takes"] {
        assert_eq!(exposed(&daemon.path(part)).await, NOTHING);
    }
    until("it warns", async || daemon.log().contains("a folder of its own")).await;
}

/// As with a Kubernetes volume, which belongs to root and to the pod's `fsGroup`.
#[tokio::test]
async fn a_volume_that_refuses_a_change_of_mode_is_used_with_a_warning() {
    let helper = Daemon::start().await;
    let (volume, log) = (helper.path("volume"), helper.path("volume.log"));
    fs::create_dir(&volume).unwrap();
    set_mode(&volume, 0o2777);
    fs::write(helper.path("volume.toml"), format!("recordings_dir = {volume:?}")).unwrap();
    let mut serve = command_as(SERVICE_USER, public_binary(&helper));
    serve.args(["serve", "--listen=127.0.0.1:0", "--state-dir=own", "--config=volume.toml"]);
    serve.current_dir(&helper.folder).env_clear().stdout(Stdio::piped());
    let mut serve = serve.stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
    let mut lines = BufReader::new(serve.stdout.take().unwrap()).lines();
    let greeting = soon(lines.next_line()).await.unwrap().unwrap();
    let client = Client::new(&ConnectOptions::new(greeting.rsplit(' ').next().unwrap())).unwrap();

    upload(&client, "a", &drive(3)).await.unwrap();
    assert!(download(&client, "a").await.unwrap() == drive(3));
    if geteuid().is_root() {
        assert_eq!(exposed(&volume).await, std::slice::from_ref(&volume));
        let warned = async || fs::read_to_string(&log).unwrap().contains("cannot change the mode");
        until("it warns", warned).await;
    } else {
        assert_eq!(exposed(&volume).await, NOTHING);
    }
}
