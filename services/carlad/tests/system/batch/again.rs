//! The same folder again: after a signal, a kill or a change of the file.

use std::fs;

use nix::sys::signal::Signal;

use super::Project;
use crate::support::{Running, gone, is_gone, ran, until};

/// Item 2 stays in its first attempt, and notes the pids of its processes.
const STAYS: &str = r#"if [ "$1$CARLAD_ATTEMPT" = 21 ]; then
    setsid sleep 1000 & note "$$ $! $(simulator)"; trap 'exit 0' TERM; wait
else note "$1"; fi"#;

async fn stuck(project: &Project) -> (Running, String) {
    let running = Running::start(project.runner("--standin"));
    (running, project.noted(2).await.remove(1))
}

#[tokio::test]
async fn a_signal_leaves_nothing_running_and_costs_no_try() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let project = Project::new(STAYS, "retries = 0", "[1, 2, 3]");
        let (running, pids) = stuck(&project).await;
        running.signal(signal);
        let run = running.finish().await;
        assert!(
            run.code == Some(1) && run.out.contains("1 of 3 items done; 2 unfinished"),
            "{run:?}"
        );
        assert!(pids.split(' ').all(is_gone) && project.temporary_files() == 0);
        project.run("").await.ok();
        assert_eq!(project.states("v-2"), "done: interrupted done");
    }
}

#[tokio::test]
async fn after_a_kill_only_what_is_unfinished_runs_and_a_second_driver_is_refused_before() {
    let project = Project::new(STAYS, "retries = 0", "[1, 2, 3]");
    let (running, pids) = stuck(&project).await;
    project.run("").await.fails(1, "another 'carlad batch' is working on");
    ran(&mut project.command("cancel out")).await.fails(1, "another 'carlad batch' is working on");
    assert!(
        ran(&mut project.command("status out"))
            .await
            .out
            .contains("1 done, 0 failed, 1 running, 1 waiting")
    );
    running.signal(Signal::SIGKILL);
    for pid in pids.split(' ') {
        gone(pid).await;
    }
    project.run("").await.ok();
    assert_eq!(project.notes(), ["1", &pids, "3", "2"]);
    assert_eq!(project.states("v-2"), "done: interrupted done");
    assert_eq!(project.temporary_files(), 0);
}

#[tokio::test]
async fn an_item_is_done_before_its_world_is_reset() {
    let project = Project::new("note $1", "", "[1]");
    let running = Running::start(project.runner("--standin-switch map-load-time=1000"));
    project.noted(1).await;
    let attempt = format!("{}/attempts/1/attempt.json", project.item("v-1"));
    until("the attempt is done", async || project.read(&attempt).contains(r#""done""#)).await;
    running.signal(Signal::SIGKILL);
    assert!(project.result("v-1").is_null());
    running.finish().await;
    assert!(ran(&mut project.command("status out")).await.out.contains("1 running"));
    fs::File::open(project.path(&attempt)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    ran(&mut project.command("status out")).await.ok();
    project.set("map = 'Town01'", "[1]");
    project.run("").await.fails(2, "its map was not given");
    project.run("--changed keep").await.ok();
    assert!(project.result("v-1")["recipe"]["map"].is_null());
    assert_eq!((project.notes().len(), project.states("v-1")), (1, "done: done".into()));
}

#[tokio::test]
async fn files_that_a_power_cut_has_emptied_mean_an_interrupted_attempt() {
    let project = Project::new("note $1", "retries = 0", "[1]");
    project.run("").await.ok();
    let item = project.item("v-1");
    fs::rename(
        project.path(&format!("{item}/result.json")),
        project.path(&format!("{item}/result.partial")),
    )
    .unwrap();
    project.write(&format!("{item}/attempts/1/attempt.json"), "");
    project.run("").await.ok();
    assert_eq!(project.states("v-1"), "done: interrupted done");
}

#[tokio::test]
async fn a_running_attempt_of_another_host_keeps_a_driver_out_until_it_falls_silent() {
    let project = Project::new("", "", "[1]");
    project.run("").await.ok();
    let item = project.item("v-1");
    fs::remove_file(project.path(&format!("{item}/result.json"))).unwrap();
    let attempt = format!("{item}/attempts/1/attempt.json");
    project.write(&attempt, r#"{"state": "running", "host": "node7"}"#);
    project.run("").await.fails(1, "node7 is running v-1-");
    let file = fs::File::options().write(true).open(project.path(&attempt)).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    project.run("").await.ok();
}

#[tokio::test]
async fn only_new_items_run_and_the_failed_only_when_asked() {
    let project = Project::new(
        "note $1; [ $1 != bad ] || [ -e mended ]",
        "command_retries = 1",
        "['a', 'bad']",
    );
    assert_eq!(project.run("").await.code, Some(1));
    project.set("command_retries = 1", "['new', 'bad', 'a']");
    assert_eq!(project.run("").await.code, Some(1));
    assert_eq!(project.notes(), ["a", "bad", "bad", "new"]);
    // The budget starts over.
    assert_eq!(project.run("--retry-failed").await.code, Some(1));
    assert_eq!(project.notes()[4..], ["bad", "bad"]);
    project.write("mended", "");
    project.run("--retry-failed").await.ok();
    project.set("", "['a']");
    let again = project.run("--retry-failed").await;
    assert!(again.err.contains("keeps 2 folders") && again.code == Some(0), "{again:?}");
    assert_eq!(project.notes().len(), 7);
}

#[tokio::test]
async fn a_changed_command_is_noticed_and_nothing_is_lost() {
    let file = |word| format!("command = ['sh', '-c', 'echo {word} > {{out}}/word; {word}']");
    let project = Project::with_file(&file("false"));
    assert_eq!(project.run("").await.code, Some(1));
    // Nothing is done yet, so there is nothing to decide.
    project.write("batch.toml", &file("true"));
    project.run("").await.ok();

    project.write("batch.toml", &file(":"));
    project.run("").await.fails(2, r#"it ran ["sh", "-c", "echo true"#);
    let word = || project.read(&format!("{}/out/word", project.item("item")));
    project.run("--changed keep").await.ok();
    assert_eq!(word(), "true\n");
    project.run("--changed rerun").await.ok();
    let earlier = |number| {
        project.read(&format!(
            "{}/{number}/out/word",
            project.item("item").replace("items", "replaced")
        ))
    };
    assert_eq!([earlier(1), earlier(2), word()], ["false\n", "true\n", ":\n"]);
}

#[tokio::test]
async fn results_of_the_stand_in_or_of_another_map_pass_for_nothing_else() {
    let project = Project::new("", "", "[1]");
    project.run("").await.ok();
    let status = ran(&mut project.command("status out")).await.out;
    assert!(status.contains("1 done item ran on the stand-in"), "{status}");
    ran(&mut project.runner("--install carla")).await.fails(2, "it ran on the stand-in");
    project.run("--map Town01").await.fails(2, "its map was not given");
}

#[tokio::test]
async fn an_unfinished_item_starts_anew_after_a_change_even_if_results_are_kept() {
    let project = Project::new(&format!("echo x >> $CARLAD_OUT/tries; {STAYS}"), "", "[1, 2]");
    let (running, _) = stuck(&project).await;
    running.signal(Signal::SIGTERM);
    running.finish().await;
    project.write("item.sh", "echo y >> $CARLAD_OUT/tries");
    project.set("map = 'Town01'", "[1, 2]");
    project.run("--changed keep").await.ok();
    let tries = |start| project.read(&format!("{}/out/tries", project.item(start)));
    assert_eq!([tries("v-1"), tries("v-2")], ["x\n", "y\n"]);
}

#[tokio::test]
async fn a_new_key_runs_everything_again_only_when_asked() {
    let project = Project::new("note $1", "", "[1]");
    project.run("").await.ok();
    project.set("", "[1]\nseed = [7]");
    project.run("").await.fails(2, "so all are new");
    let preview = project.run("--changed rerun --dry-run").await;
    assert!(preview.out.ends_with(": [\"sh\", \"item.sh\", \"1\"]\n"), "{preview:?}");
    assert!(preview.err.contains("no placeholder names seed") && project.notes().len() == 1);
    project.run("--changed rerun").await.ok();
    let outputs = ran(&mut project.command("status out --outputs")).await.out;
    assert_eq!(outputs, format!("{}/out\n", project.item("seed-7")));
}
