//! A slow client keeps its connection, and a silent one loses it.

use std::{process::Stdio, time::Duration};

use carlad_api::v1::{step_request::Source, step_response::Event};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncWriteExt, copy},
    net::{TcpListener, TcpSocket},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::support::{eventually, ran, standin, until};

const TIMEOUT: &str = "[limits]\nclient_timeout_seconds = 3";
const STREAM: [&str; 5] = ["sensor", "stream", "sim", "--blueprint", "sensor.other.imu"];

/// Relays one connection, and the daemon's side of it at no more than 512 KiB a second.
/// Returns its address. Dropping the handle breaks the connection.
async fn slow_proxy(daemon: &Daemon) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let target = daemon.options.address.parse().unwrap();
    let relay = tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(128 << 10).unwrap();
        let mut daemon = socket.connect(target).await.unwrap();
        let ((mut requests, mut to_client), (mut replies, mut to_daemon)) =
            (client.split(), daemon.split());
        let throttled = async {
            let mut buffer = vec![0; 64 << 10];
            while let count @ 1.. = replies.read(&mut buffer).await? {
                to_client.write_all(&buffer[..count]).await?;
                sleep(Duration::from_secs_f64(count as f64 / f64::from(512 << 10))).await;
            }
            std::io::Result::Ok(())
        };
        tokio::select! {
            _ = copy(&mut requests, &mut to_daemon) => {}
            _ = throttled => {}
        }
    });
    (address, AbortOnDropHandle::new(relay))
}

async fn leased(config: &str) -> (Daemon, String) {
    let daemon = Daemon::with_config(config).await;
    daemon.start_server("sim", standin("")).await.unwrap();
    let lease = daemon.lease("sim").await;
    (daemon, lease)
}

#[tokio::test]
async fn a_frame_that_takes_longer_than_the_timeout_arrives() {
    let (daemon, lease) = leased(TIMEOUT).await;
    let (address, _proxy) = slow_proxy(&daemon).await;
    let client = without_credentials(&address);
    let _hold = hold(&client, &lease).await.unwrap();

    let size = [("image_size_x", "1024"), ("image_size_y", "640")];
    let camera = v1::SensorSpec {
        blueprint: "sensor.camera.rgb".into(),
        attributes: size.map(|(key, value)| (key.into(), value.into())).into(),
        ..Default::default()
    };
    let rig = Some(v1::Rig { sensors: vec![camera], parent: None });
    daemon.sensors().attach_rig(v1::AttachRigRequest { lease: lease.clone(), rig }).await.unwrap();
    let source = Some(Source::Lease(lease.clone()));
    let request = v1::StepRequest { source, count: 1, ..Default::default() };
    let mut replies = client.sensors().step(request).await.unwrap().into_inner();
    let mut bytes = 0;
    while let Some(reply) = soon(replies.message()).await.unwrap() {
        bytes += match reply.event.unwrap() {
            Event::Bundle(_) => 0,
            Event::Frame(frame) => frame.data.len(),
            Event::DataPiece(piece) => piece.len(),
        };
    }
    assert_eq!(bytes, 1024 * 640 * 4);
    renew(&client, &lease).await;
}

#[tokio::test]
async fn a_paused_client_loses_its_lease_and_an_idle_one_does_not() {
    let (daemon, idle) = leased(TIMEOUT).await;
    let _hold = hold(&daemon, &idle).await.unwrap();
    // Its host goes on acknowledging these small frames while it is paused.
    let mut child = daemon.command(&STREAM).stdout(Stdio::piped()).spawn().unwrap();
    soon(child.stdout.as_mut().unwrap().read_u8()).await.unwrap();
    let paused = eventually("it has a lease", async || {
        let reply = daemon.leases().list_leases(v1::ListLeasesRequest::default()).await;
        reply.unwrap().into_inner().leases.into_iter().find(|lease| lease.name != idle)
    })
    .await;
    kill(Pid::from_raw(child.id().unwrap() as i32), Signal::SIGSTOP).unwrap();
    daemon.lease_ended(&paused.name).await;
    renew(&daemon, &idle).await;
    until("it is logged", async || daemon.log().contains("client_timeout_seconds")).await;
}

#[tokio::test]
async fn a_connection_that_breaks_before_the_reply_gives_no_advice_about_tls() {
    let daemon = Daemon::with_config("[simulator]\narguments = ['--standin-hold=boot']").await;
    let (address, proxy) = slow_proxy(&daemon).await;
    let mut command = daemon.command(&["server", "start", "sim", "--standin"]);
    let (ran, ()) = tokio::join!(ran(command.env("CARLAD_ADDR", address)), async {
        until("it starts", async || daemon.log().contains("STARTING")).await;
        drop(proxy);
    });
    assert!(!ran.err.contains("TLS"), "{ran:?}");
    ran.fails(1, "broke");
}

#[tokio::test]
async fn a_connection_that_breaks_in_a_stream_gives_no_advice_about_tls() {
    let (daemon, _) = leased("").await;
    let (address, proxy) = slow_proxy(&daemon).await;
    let mut command = daemon.command(&STREAM);
    command.env("CARLAD_ADDR", address).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    soon(child.stdout.as_mut().unwrap().read_u8()).await.unwrap();
    drop(proxy);
    let said = String::from_utf8(soon(child.wait_with_output()).await.unwrap().stderr).unwrap();
    assert!(said.contains("broke") && !said.contains("TLS"), "{said}");
}
