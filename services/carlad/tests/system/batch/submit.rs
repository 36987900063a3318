//! What `submit` and its tasks do at moments that a real engine cannot be held at.

use std::fs::File;

use nix::sys::signal::Signal;
use tokio::process::Command;

use super::Project;
use crate::support::{Running, install::script, ran, until};

/// Its `sbatch` queues one task once the file `hold` is gone, and runs nothing.
fn project() -> Project {
    let project = Project::new("note $1", "", "[1]");
    let sbatch = r#"name=$(sed -n 's/^#SBATCH --job-name=//p'); echo sbatch >> notes
        while [ -e hold ]; do sleep 0.02; done; echo "$name 0 PENDING" >> queue; echo 7"#;
    script(&project.path("bin/sbatch"), sbatch);
    script(&project.path("bin/squeue"), "cat queue");
    project.write("queue", "");
    project
}

fn submit(project: &Project, options: &str) -> Command {
    let mut command = project.command(&format!("submit batch.toml --out out --to slurm {options}"));
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    command.env("PATH", path);
    command
}

#[tokio::test]
async fn an_sbatch_that_outlives_a_killed_submit_leads_to_no_second_task() {
    let project = project();
    project.write("hold", "");
    let running = Running::start(submit(&project, "--standin"));
    project.noted(1).await;
    running.signal(Signal::SIGKILL);
    running.finish().await;
    assert!(File::open(project.path("out/driver.lock")).unwrap().try_lock().is_err());
    std::fs::remove_file(project.path("hold")).unwrap();
    until("the task is queued", async || !project.read("queue").is_empty()).await;
    assert_eq!(ran(&mut submit(&project, "--standin")).await.out, "nothing to submit\n");
}

#[tokio::test]
async fn a_change_while_tasks_wait_is_refused() {
    let project = project();
    ran(&mut submit(&project, "--standin")).await.ok();
    project.set("map = 'Town01'", "[1]");
    ran(&mut submit(&project, "--standin --changed rerun")).await.fails(1, "batch cancel");
    assert_eq!(
        ran(&mut submit(&project, "--standin --changed keep")).await.out,
        "nothing to submit\n"
    );
}

#[tokio::test]
async fn a_task_that_cannot_start_says_why_in_the_status() {
    let project = project();
    project.write("batch.toml", "command = ['pyhton']");
    let submitted = ran(&mut submit(&project, "--standin")).await;
    assert!(submitted.err.contains("a task would fail: command: cannot run"), "{submitted:?}");
    ran(&mut project.command("task out/submissions/1 --index 0 --standin"))
        .await
        .fails(1, "pyhton");
    let status = ran(&mut project.command("status out")).await.out;
    assert!(status.contains("1 waiting: cannot start") && status.contains("pyhton"), "{status}");
}

#[tokio::test]
async fn a_requeued_task_waits_while_its_first_node_is_at_work() {
    let project = project();
    ran(&mut submit(&project, "--standin")).await.ok();
    let preview = project.run("--dry-run").await.out;
    let attempt = format!("out/items/{}/attempts/1", preview.split(':').next().unwrap());
    std::fs::create_dir_all(project.path(&attempt)).unwrap();
    let record = format!("{attempt}/attempt.json");
    project.write(&record, r#"{"state": "running", "host": "node7"}"#);
    let mut command = project.command("task out/submissions/1 --index 0 --standin");
    let _task = command.stderr(File::create(project.path("log")).unwrap()).spawn().unwrap();
    until("it waits", async || project.read("log").contains("waiting for node7")).await;
    let done = format!("{attempt}/new");
    project.write(&done, r#"{"state": "done"}"#);
    File::open(project.path(&done)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    std::fs::rename(project.path(&done), project.path(&record)).unwrap();
    until("the item has ended", async || !project.result("v-1").is_null()).await;
    assert_eq!(
        (project.states("v-1"), project.notes()),
        ("done: done".into(), vec!["sbatch".into()])
    );
}
