use std::net::TcpListener;
use std::time::Duration;

use carlad_launch::*;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

/// Like CARLA's launcher, it runs its program as a child.
const LAUNCHER: &str = "sh -c 'echo up; exec sleep 600'; exit $?";

fn is_gone(identity: &Identity) -> bool {
    ProcessGroup::adopt(identity).unwrap().is_none()
}

/// Runs this test binary again as a child that plays `role`.
fn child(tree: &Tree, role: &str) -> Command {
    let args = ["--exact", "process::child_main", "--ignored", "--nocapture"];
    Command::new(std::env::current_exe().unwrap(), args, &tree.env()).with_var("ROLE", role)
}

#[test]
#[ignore = "a child process of other tests"]
fn child_main() {
    let Ok(role) = std::env::var("ROLE") else { return };
    let hold = |number: i32| {
        println!("<{number}>");
        std::thread::sleep(TIMEOUT);
    };
    if role == "listener" {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        return hold(listener.local_addr().unwrap().port().into());
    }
    let command = Command::new(
        "/bin/sh",
        ["-c", &format!("touch ran; {LAUNCHER}")],
        &Environment::current().unwrap(),
    );
    let options =
        SpawnOptions { output: "log".into(), run_as: None, die_with_parent: role == "tied" };
    let group = ProcessGroup::spawn(&command, &options, |identity| {
        if role == "recording" {
            hold(identity.pid);
        }
        unrecorded(identity)
    });
    hold(group.as_ref().unwrap().identity().pid);
}

async fn printed_number(tree: &Tree) -> i32 {
    tree.printed(">").await;
    tree.output().split(['<', '>']).nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_killed_supervisor_leaves_no_unrecorded_or_tied_process() {
    for (role, runs) in [("recording", false), ("tied", true)] {
        let tree = Tree::with(&[]);
        let supervisor = tree.spawn(&child(&tree, role));
        let pgid = printed_number(&tree).await;
        if runs {
            tree.printed("up\n").await;
        }
        let alive = || {
            let mut stats = procfs::process::all_processes()
                .unwrap()
                .flatten()
                .flat_map(|process| process.stat());
            stats.any(|stat| (stat.pid == pgid || stat.pgrp == pgid) && stat.state != 'Z')
        };
        assert!(alive());
        kill(Pid::from_raw(supervisor.identity().pid), Signal::SIGKILL).unwrap();
        until(|| !alive()).await;
        assert_eq!(tree.root.join("ran").exists(), runs);
    }
}

#[tokio::test]
async fn a_child_starts_clean_and_its_exit_is_reported() {
    let tree = Tree::with(&[]);
    let group = tree
        .spawn(&tree.shell("readlink /proc/self/fd/0; grep SigBlk /proc/self/status >&2; exit 3"));
    assert_eq!(group.wait().await, Exit::Code(3));
    assert_eq!(tree.output(), "/dev/null\nSigBlk:\t0000000000000000\n");
    assert_eq!(group.stop(TIMEOUT).await.unwrap(), Stopped::AlreadyGone);
    assert_eq!(group.wait().await, Exit::Code(3));
    // Rust ignores SIGPIPE, and a child must not inherit that.
    assert_eq!(tree.spawn(&tree.shell("kill -PIPE $$")).wait().await, Exit::Signal(libc::SIGPIPE));
}

#[test]
fn failures_before_the_exec_are_errors() {
    let tree = Tree::with(&[]);
    let error =
        ProcessGroup::spawn(&tree.shell("touch ran"), &tree.options(), |_| Err("disk full"))
            .unwrap_err();
    assert!(matches!(error, SpawnError::Record(_)) && !tree.root.join("ran").exists());
    let error = ProcessGroup::spawn(
        &Command::new("/absent", ["x"], &tree.env()),
        &tree.options(),
        unrecorded,
    )
    .unwrap_err();
    assert!(error.to_string().starts_with("cannot run /absent: No such file"), "{error}");
}

#[tokio::test]
async fn only_root_runs_a_child_as_another_user() {
    let (tree, user) = (Tree::with(&[]), User::lookup("daemon").unwrap());
    let options = SpawnOptions { run_as: Some(user.clone()), ..tree.options() };
    let spawned =
        ProcessGroup::spawn(&tree.shell("echo $(id -u) $(id -g) $HOME"), &options, unrecorded);
    if nix::unistd::geteuid().is_root() {
        spawned.unwrap().wait().await;
        assert_eq!(tree.output(), format!("{} {} {}\n", user.uid, user.gid, user.home.display()));
    } else {
        assert!(spawned.unwrap_err().to_string().starts_with("cannot change user"));
    }
}

#[tokio::test]
async fn stop_ends_only_its_own_group_even_if_it_ignores_sigterm() {
    let (tree, other) = (Tree::with(&[]), Tree::with(&[]));
    let ignores_sigterm =
        tree.spawn(&tree.shell("sh -c 'trap \"\" TERM; echo up; exec sleep 600'; exit $?"));
    let neighbour = other.spawn(&other.shell(LAUNCHER));
    tree.printed("up").await;
    assert!(ignores_sigterm.usage().memory_bytes > 0);
    assert_eq!(ignores_sigterm.stop(Duration::from_millis(20)).await.unwrap(), Stopped::Killed);
    assert!(is_gone(ignores_sigterm.identity()) && !is_gone(neighbour.identity()));
    assert_eq!(ignores_sigterm.stop(TIMEOUT).await.unwrap(), Stopped::AlreadyGone);
    other.printed("up").await;
    assert_eq!(neighbour.stop(TIMEOUT).await.unwrap(), Stopped::Terminated);
}

#[tokio::test]
async fn adoption_survives_the_leader_and_rejects_a_reused_pid() {
    let tree = Tree::with(&[]);
    let group = tree.spawn(&tree.shell(LAUNCHER));
    let identity = group.identity().clone();
    tree.printed("up").await;
    assert!(is_gone(&Identity { start_time: identity.start_time - 1, ..identity.clone() }));
    assert!(is_gone(&Identity { boot_id: "earlier".into(), ..identity.clone() }));

    let leader = Pid::from_raw(identity.pid);
    kill(leader, Signal::SIGKILL).unwrap();
    assert_eq!(group.wait().await, Exit::Signal(libc::SIGKILL));
    assert!(!is_gone(&identity), "under a zombie leader");
    nix::sys::wait::waitpid(leader, None).unwrap();
    assert!(is_gone(&Identity { mark: "another".into(), ..identity.clone() }));
    let adopted = ProcessGroup::adopt(&identity).unwrap().unwrap();
    let (_, stopped) = tokio::join!(adopted.wait(), adopted.stop(TIMEOUT));
    assert_eq!(stopped.unwrap(), Stopped::Terminated);
    assert!(is_gone(&identity));
}

#[tokio::test]
async fn another_process_on_a_port_is_not_the_group() {
    let tree = Tree::with(&[]);
    let group = tree.spawn(&child(&tree, "listener"));
    let port = printed_number(&tree).await as u16;
    let other_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(group.port_owner(port).unwrap(), PortOwner::Group);
    assert_eq!(
        group.port_owner(other_listener.local_addr().unwrap().port()).unwrap(),
        PortOwner::Stranger
    );
    assert_eq!(group.port_owner(0).unwrap(), PortOwner::Nobody);
}
