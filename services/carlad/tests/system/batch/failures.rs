//! Whose failure it was, and what it costs.

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};

use super::Project;
use crate::support::{Running, install::script, ran};

#[tokio::test]
async fn the_simulator_and_the_command_have_separate_budgets() {
    let script = r#"note "$1"; echo "try $CARLAD_ATTEMPT"
        case $1$CARLAD_ATTEMPT in always*|both1) crash;; both2|wrong*) exit 3;; esac"#;
    let values = "['always', 'both', 'wrong', 'fine']";
    let project = Project::new(script, "retries = 1\ncommand_retries = 1", values);
    let run = project.run("").await;
    assert!(run.code == Some(1) && run.out.contains("2 of 4 items done; 2 failed"), "{run:?}");
    assert_eq!(project.states("always"), "simulator_failed: simulator_failed simulator_failed");
    assert_eq!(project.states("both"), "done: simulator_failed command_failed done");
    assert_eq!(project.states("wrong"), "command_failed: command_failed command_failed");
    // Each retry waited behind the other items.
    assert_eq!(project.notes()[..5], ["always", "both", "wrong", "fine", "always"]);

    let result = project.result("always");
    assert_eq!(
        (&result["cause"], &result["attempts"][0]["diagnosis"]["exit_status"]),
        (&"KILLED".into(), &137.into())
    );
    let file = |name| project.read(&format!("{}/attempts/2/{name}", project.item("always")));
    assert!(file("output.log").contains("try 2") && file("simulator.log").contains("stand-in"));
    assert_eq!(project.result("wrong")["exit_status"], 3);
}

#[tokio::test]
async fn the_time_limit_ends_an_item_and_its_processes() {
    let project =
        Project::new("setsid sleep 1000 & note $!; wait", "time_limit_seconds = 0.5", "[1]");
    project.run("").await.fails(1, "time limit");
    assert_eq!(project.states("v-1"), "timed_out: timed_out");
    assert!(project.notes().iter().all(|pid| crate::support::is_gone(pid)));
}

#[tokio::test]
async fn a_failure_that_no_retry_helps_stops_the_batch_and_costs_no_try() {
    let project = Project::new("note $1", "retries = 0", "{ from = 1, to = 9 }");
    let says = "echo 'CarlaUE4: error while loading shared libraries: libomp.so.5: cannot open shared object file'";
    script(&project.path("carla/CarlaUE4.sh"), &format!("{says}; exit 127"));
    let user = if geteuid().is_root() { "--run-as nobody" } else { "" };
    std::fs::set_permissions(&project.folder, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let options = format!("--install carla --nullrhi {user}");
    ran(&mut project.runner(&options)).await.fails(1, "libomp.so.5");
    let status = ran(&mut project.command("status out")).await.out;
    assert!(
        status.contains("0 failed, 0 running, 9 waiting")
            && status.contains("1 waiting: MISSING_LIBRARY"),
        "{status}"
    );
    assert!(
        project
            .read(&format!("{}/attempts/1/simulator.log", project.item("v-1")))
            .contains("libomp")
    );

    project.run("").await.ok();
    assert_eq!(project.states("v-1"), "done: blocked done");
}

#[tokio::test]
async fn a_map_that_one_item_names_fails_only_that_item() {
    let project = Project::new("", "map = '{v}'", "['Atlantis', 'Town01']");
    project.run("").await.fails(1, "there is no map \"Atlantis\"");
    assert_eq!(project.states("Atlantis"), "simulator_failed: simulator_failed");
    assert_eq!(project.states("Town01"), "done: done");

    let project = Project::new("", "map = 'Atlantis'", "[1, 2]");
    project.run("").await.fails(1, "the batch cannot go on");
}

#[tokio::test]
async fn a_program_that_cannot_run_stops_the_batch() {
    let project = Project::with_file("command = ['./agent']\n[matrix]\nv = [1, 2]");
    project.run("").await.fails(2, "command: cannot run \"./agent\"");
    assert!(!project.path("out").exists());
    project.write("agent", "not executable");
    let run = project.run("").await;
    assert!(run.out.contains("0 of 2 items done; 2 unfinished"), "{run:?}");
    run.fails(1, "Permission denied");
}

#[tokio::test]
async fn a_command_that_meets_a_full_disk_stops_the_batch_and_costs_no_try() {
    let project = Project::new("[ -e room ] || cat item.sh > /dev/full", "", "[1, 2]");
    project.run("").await.fails(1, "a disk is full");
    project.write("room", "");
    project.run("").await.ok();
    assert_eq!(
        (project.states("v-1"), project.states("v-2")),
        ("done: blocked done".into(), "done: done".into())
    );
}

#[tokio::test]
async fn words_about_a_full_disk_stop_the_batch_only_once_for_an_item() {
    let project = Project::new("echo 'inotify: No space left on device'; exit 1", "", "[1]");
    project.run("").await.fails(1, "a disk is full");
    project.run("").await.fails(1, "after: inotify: No space left on device");
    assert_eq!(project.states("v-1"), "command_failed: blocked command_failed");
}

#[tokio::test]
async fn a_command_shares_no_process_group_or_terminal_with_carlad() {
    let script = r#"trap '' TERM; kill 0; set -- $(cat /proc/$$/stat); note "$1 $5 $6 $7""#;
    let project = Project::new(script, "retries = 0", "[1]");
    project.run("").await.ok();
    let note = project.notes().remove(0);
    let [pid, group, session, terminal] = Vec::from_iter(note.split(' '))[..] else { panic!() };
    assert_eq!((group, terminal), (pid, "0"));
    assert_ne!(session, nix::unistd::getsid(None).unwrap().to_string());
}

#[tokio::test]
async fn a_signal_to_an_attempt_alone_uses_one_of_the_retries() {
    // The script's parent is the reaper, whose parent is the attempt.
    let script = r#"set -- $(cat /proc/$PPID/stat); note "$4"; exec sleep 1000"#;
    let project = Project::new(script, "retries = 1", "[1]");
    let running = Running::start(project.runner("--standin"));
    for (index, signal) in [Signal::SIGTERM, Signal::SIGKILL].into_iter().enumerate() {
        kill(Pid::from_raw(project.noted(index + 1).await[index].parse().unwrap()), signal)
            .unwrap();
    }
    running.finish().await.fails(1, "a signal ended carlad's process for the attempt");
    assert_eq!(project.states("v-1"), "simulator_failed: simulator_failed simulator_failed");
}
