//! A server that is started for one lease.

use carlad_api::v1::{ErrorReason, diagnosis::Cause};

use super::*;
use crate::support::{group_members, refused, standin, until};

fn launch() -> v1::AcquireLeaseRequest {
    v1::AcquireLeaseRequest { target: Some(Target::Launch(standin(""))), ..from_pool() }
}

async fn running_pid(daemon: &Daemon) -> u32 {
    let pid = async || Some(servers(daemon).await.first()?.pid).filter(|pid| *pid != 0);
    eventually("the simulator runs", pid).await
}

#[tokio::test]
async fn it_is_the_leases_alone_and_goes_with_it_across_a_kill() {
    let mut daemon = Daemon::start().await;
    let request = v1::AcquireLeaseRequest { request_id: "job".into(), ..launch() };
    let (lease, retry) = tokio::join!(ask(&daemon, request.clone()), ask(&daemon, request));
    let lease = lease.unwrap();
    assert_eq!((retry.unwrap().name, servers(&daemon).await.len()), (lease.name.clone(), 1));
    let pid = running_pid(&daemon).await;

    daemon.kill_and_restart().await;
    refused(daemon.try_lease(&lease.server, false).await, ErrorReason::ServerNotManaged);
    renew(&daemon, &lease).await.unwrap();
    assert_eq!(daemon.release(&lease.name).await.diagnosis, None);
    assert_eq!((servers(&daemon).await, group_members(pid)), (vec![], vec![]));
}

#[tokio::test]
async fn a_start_that_loses_its_caller_or_its_daemon_leaves_nothing() {
    let mut daemon = Daemon::with_config("[simulator]\narguments = ['--standin-hold=boot']").await;
    for kill_daemon in [false, true] {
        let call = ask_aside(&daemon, launch());
        let pid = running_pid(&daemon).await;
        if kill_daemon {
            daemon.kill_and_restart().await;
        }
        call.abort();
        until("the server is deleted", async || servers(&daemon).await.is_empty()).await;
        assert_eq!(group_members(pid), [0; 0]);
    }
}

#[tokio::test]
async fn a_failed_start_gives_its_evidence_and_leaves_nothing() {
    let crash = "['--standin-crash-after=0', '--standin-crash-output=Signal 11 caught.']";
    let daemon = Daemon::with_config(&format!("[simulator]\narguments = {crash}")).await;
    let said = refused(ask(&daemon, launch()).await, ErrorReason::ServerFailed);
    assert!(said.contains("Signal 11 caught."), "{said}");
    assert_eq!(servers(&daemon).await, []);
}

#[tokio::test]
async fn a_crash_is_on_the_lease_after_its_server_has_gone() {
    let daemon = Daemon::start().await;
    let lease = ask(&daemon, launch()).await.unwrap();
    let request = v1::HoldLeaseRequest { name: lease.name.clone() };
    let mut held = daemon.leases().hold_lease(request).await.unwrap().into_inner();
    held.message().await.unwrap();
    simulator(&daemon, &lease.server).await.crash("Signal 11 caught.", 139).unwrap();
    let ended = soon(held.message()).await.unwrap().unwrap();
    let diagnosis = ended.diagnosis.unwrap();
    assert_eq!(diagnosis.cause(), Cause::Crash);
    assert!(ended.end_detail.contains(&diagnosis.summary), "{}", ended.end_detail);
    assert_eq!(servers(&daemon).await, []);
}
