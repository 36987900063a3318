//! The daemon keeps enough file descriptors to stop its simulators.

use carlad_api::{error_reason, v1::ErrorReason};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use procfs::process::{LimitValue, Process};
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::*;
use crate::support::{group_members, refused, standin, until};

/// The soft and the hard limit on open files.
fn file_limits(pid: i32) -> (u64, u64) {
    let limit = Process::new(pid).unwrap().limits().unwrap().max_open_files;
    match (limit.soft_limit, limit.hard_limit) {
        (LimitValue::Value(soft), LimitValue::Value(hard)) => (soft, hard),
        _ => unreachable!("Linux always limits open files"),
    }
}

fn set_soft_limit(daemon: &Daemon, soft: u64) {
    let limit = Rlimit { current: Some(soft), ..getrlimit(Resource::Nofile) };
    let pid = rustix::process::Pid::from_raw(daemon.pid().as_raw());
    prlimit(pid, Resource::Nofile, limit).unwrap();
}

/// Repeats a request until it is refused, which must be for lack of descriptors.
async fn until_refused<T>(mut request: impl AsyncFnMut(usize) -> Result<T, Status>) -> Vec<T> {
    let mut granted = Vec::new();
    loop {
        match request(granted.len()).await {
            Ok(reply) => granted.push(reply),
            Err(status) => {
                assert_eq!(error_reason(&status), Some(ErrorReason::LimitReached), "{status:?}");
                assert!(status.message().contains("ulimit -n"), "{status:?}");
                return granted;
            }
        }
    }
}

#[tokio::test]
async fn the_daemon_raises_its_soft_limit_and_a_simulator_keeps_the_original() {
    let daemon = Daemon::after_shell("ulimit -Sn 200; ulimit -Hn 900", "").await;
    let server = daemon.start_server("sim", standin("")).await.unwrap();
    assert_eq!(file_limits(daemon.pid().as_raw()), (900, 900));
    assert_eq!(file_limits(server.pid as i32), (200, 900));
}

#[tokio::test]
async fn under_a_low_hard_limit_new_work_is_refused_and_the_shutdown_is_clean() {
    let mut daemon = Daemon::after_shell("ulimit -n 128", "").await;
    let start = async |index| daemon.start_server(&format!("sim-{index}"), standin("")).await;
    let mut servers = until_refused(start).await;
    daemon.stop_server(&servers.pop().unwrap().name).await;

    let lease = daemon.lease("sim-0").await;
    let sensors = until_refused(async |index| {
        let (id, blueprint) = (format!("imu-{index}"), "sensor.other.imu".into());
        let sensors = vec![v1::SensorSpec { id, blueprint, ..Default::default() }];
        let rig = Some(v1::Rig { sensors, parent: None });
        daemon.sensors().attach_rig(v1::AttachRigRequest { lease: lease.clone(), rig }).await
    })
    .await;
    assert!(!sensors.is_empty());

    let upload = futures::stream::iter([v1::UploadRecordingRequest::default()]);
    refused(daemon.recordings().upload_recording(upload).await, ErrorReason::LimitReached);
    let logs = v1::StreamServerLogsRequest { name: "sim-0".into(), ..Default::default() };
    refused(daemon.servers().stream_server_logs(logs).await, ErrorReason::LimitReached);

    daemon.release(&lease).await;
    servers.push(daemon.start_server("again", standin("")).await.unwrap());
    assert!(daemon.status_after(Signal::SIGTERM).await.success());
    assert!(servers.iter().all(|server| group_members(server.pid).is_empty()));
}

#[tokio::test]
async fn a_shutdown_that_leaves_a_simulator_running_fails_and_names_it() {
    let mut daemon = Daemon::start().await;
    let server = daemon.start_server("sim", standin("")).await.unwrap();
    set_soft_limit(&daemon, 3);
    let status = daemon.status_after(Signal::SIGTERM).await;
    killpg(Pid::from_raw(server.pid as i32), Signal::SIGKILL).unwrap();
    assert_eq!(status.code(), Some(1));
    assert!(daemon.log().contains(&format!("servers/sim (pid {})", server.pid)));
}

#[tokio::test]
async fn a_failure_to_accept_is_logged_and_the_caller_is_served_later() {
    let daemon = Daemon::start().await;
    set_soft_limit(&daemon, 3);
    let (served, ()) = tokio::join!(list_pools(&daemon), async {
        until("it is logged", async || daemon.log().contains("cannot accept")).await;
        set_soft_limit(&daemon, 256);
    });
    served.unwrap();
}
