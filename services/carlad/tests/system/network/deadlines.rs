//! A deadline that passes is `DEADLINE_EXCEEDED`, whichever side sees it first.

use std::{fmt::Debug, time::Duration};

use carlad_api::v1::{
    lease_service_client::LeaseServiceClient, server::State,
    server_service_client::ServerServiceClient,
};
use carlad_standin::Stage;
use http::Uri;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use nix::sys::signal::{Signal, kill};
use tonic::{Code, Request, Response, body::Body};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::*;
use crate::support::{eventually, standin};

/// A connection that has no timer of its own, so that every status is the daemon's.
fn without_timer() -> legacy::Client<HttpConnector, Body> {
    legacy::Client::builder(TokioExecutor::new()).http2_only(true).build_http()
}

fn origin(address: &str) -> Uri {
    format!("http://{address}").parse().unwrap()
}

fn within<T>(millis: u64, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(Duration::from_millis(millis));
    request
}

#[track_caller]
fn exceeded<T: Debug>(outcome: Result<T, Status>) {
    let status = outcome.unwrap_err();
    assert_eq!(status.code(), Code::DeadlineExceeded, "{status:?}");
}

async fn to_its_end<T>(reply: Result<Response<Streaming<T>>, Status>) -> Result<(), Status> {
    let mut stream = reply?.into_inner();
    while soon(stream.message()).await?.is_some() {}
    Ok(())
}

#[tokio::test]
async fn a_call_that_waits_ends_at_its_deadline() {
    let daemon = Daemon::with_config("[simulator]\narguments = ['--standin-hold=boot']").await;
    let spec = Some(standin(""));
    let start = v1::StartServerRequest { server_id: "sim".into(), spec, no_wait: false };
    let address = origin(&daemon.options.address);
    let mut bare = ServerServiceClient::with_origin(without_timer(), address);
    for millis in 0..20 {
        exceeded(soon(bare.start_server(within(millis, start.clone()))).await);
        exceeded(soon(daemon.servers().start_server(within(millis, start.clone()))).await);
    }
}

#[tokio::test]
async fn a_stream_ends_at_its_deadline_on_both_ports() {
    let daemon = Daemon::with_config("health_listen = '127.0.0.1:0'").await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let api = origin(&daemon.options.address);
    let watch = within(200, v1::WatchServerRequest { name: "sim".into() });
    let mut servers = ServerServiceClient::with_origin(without_timer(), api.clone());
    exceeded(to_its_end(servers.watch_server(watch).await).await);
    for address in [api, origin(&side_address(&daemon, "health-listen"))] {
        let mut health = HealthClient::with_origin(without_timer(), address);
        exceeded(to_its_end(health.watch(within(200, HealthCheckRequest::default())).await).await);
    }
}

#[tokio::test]
async fn the_client_does_not_need_the_daemon_to_see_a_deadline() {
    let (daemon, _simulator) = Daemon::with_standin("", &[]).await;
    let watch = eventually("a watch begins in time", async || {
        let request = within(1000, v1::WatchServerRequest { name: "sim".into() });
        daemon.servers().watch_server(request).await.ok()
    })
    .await;
    kill(daemon.pid(), Signal::SIGSTOP).unwrap();
    exceeded(to_its_end(Ok(watch)).await);
    let start = v1::StartServerRequest { spec: Some(standin("")), ..Default::default() };
    exceeded(soon(daemon.servers().start_server(within(0, start))).await);
}

#[tokio::test]
async fn a_teardown_goes_on_after_its_callers_deadline() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.lease("sim").await;
    daemon.spawn_car(&lease, "hero").await;
    simulator.hold(Stage::Game).unwrap();
    let mut bare =
        LeaseServiceClient::with_origin(without_timer(), origin(&daemon.options.address));
    eventually("the teardown begins", async || {
        let release = within(100, v1::ReleaseLeaseRequest { name: lease.clone() });
        exceeded(soon(bare.release_lease(release)).await);
        let seen = bare.get_lease(v1::GetLeaseRequest { name: lease.clone() }).await.unwrap();
        (seen.get_ref().state() == v1::lease::State::Ending).then_some(())
    })
    .await;
    simulator.release(Stage::Game).unwrap();
    daemon.lease_ended(&lease).await;
    assert!(simulator.live("vehicle.").is_empty());
}

#[tokio::test]
async fn a_stop_goes_on_after_its_callers_deadline() {
    let config = "[simulator]\narguments = ['--standin-ignore-sigterm']\nstop_grace_seconds = 1000";
    let daemon = Daemon::with_config(config).await;
    let pid = daemon.start_server("sim", standin("")).await.unwrap().pid;
    eventually("the stop begins", async || {
        let stop = within(100, v1::StopServerRequest { name: "sim".into(), generation: 0 });
        exceeded(soon(daemon.servers().stop_server(stop)).await);
        (daemon.server("sim").await.state() == State::Stopping).then_some(())
    })
    .await;
    kill(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
    assert_eq!(daemon.server_in("sim", State::Stopped).await.diagnosis, None);
}
