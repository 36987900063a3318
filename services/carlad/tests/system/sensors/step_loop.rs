//! The closed loop, through the Rust client and as a stock client sees it.

use carlad_api::v1::{
    ErrorReason::*, StepLoopRequest, StepLoopResponse, step_loop_response::Event as Reply,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UnixStream},
    sync::mpsc,
};
use tokio_stream::wrappers::ReceiverStream;

use super::*;
use crate::support::{DIALECTS, refused, until};

const MEDIUM: [(&str, &str); 2] = [("image_size_x", "128"), ("image_size_y", "64")];

/// A call as generated stubs make it, past its first reply.
struct Call {
    requests: mpsc::Sender<StepLoopRequest>,
    replies: Streaming<StepLoopResponse>,
    offer: Option<v1::Channel>,
}

impl Call {
    async fn open(daemon: &Daemon, lease: &str, offer_channel: bool) -> Result<Self, Status> {
        let (requests, queue) = mpsc::channel(1);
        let first = StepLoopRequest { lease: lease.into(), offer_channel, ..Default::default() };
        requests.send(first).await.unwrap();
        let replies = daemon.loops().step_loop(ReceiverStream::new(queue)).await?.into_inner();
        let mut call = Self { requests, replies, offer: None };
        let Some(Reply::Opened(opened)) = call.next().await? else { panic!("it did not open") };
        Ok(Self { offer: opened.channel, ..call })
    }

    async fn next(&mut self) -> Result<Option<Reply>, Status> {
        Ok(soon(self.replies.message()).await?.map(|reply| reply.event.unwrap()))
    }

    async fn step(&mut self, step: v1::StepRequest) -> Result<v1::Bundle, Status> {
        self.requests
            .send(StepLoopRequest { step: Some(step), ..Default::default() })
            .await
            .unwrap();
        let Some(Reply::Bundle(bundle)) = self.next().await? else { panic!("no bundle came") };
        Ok(bundle)
    }
}

fn driving(car: u32) -> v1::StepRequest {
    let controls = [(car, v1::VehicleControl { throttle: 1.0, ..Default::default() })].into();
    v1::StepRequest { controls, ..Default::default() }
}

fn shared_mappings(daemon: &Daemon) -> usize {
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", daemon.pid())).unwrap();
    maps.matches("carlad-frames").count()
}

/// Shows the ticket, and returns whether the daemon took it.
async fn accepts(socket: &mut (impl AsyncReadExt + AsyncWriteExt + Unpin), ticket: &[u8]) -> bool {
    socket.write_all(ticket).await.unwrap();
    soon(socket.read_u8()).await.is_ok()
}

#[tokio::test]
async fn each_step_brings_its_own_frame_in_every_dialect() {
    for dialect in DIALECTS {
        let (daemon, _simulator) = Daemon::with_standin(dialect, &[]).await;
        let lease = daemon.lease("sim").await;
        let car = daemon.spawn_car(&lease, "hero").await.id;
        attach(&daemon, &lease, on_hero([spec(RGB, &MEDIUM), spec(IMU, &[])])).await.unwrap();
        let mut sim = daemon.step_loop(&lease).await.unwrap();
        assert!(sim.shares_memory());
        let mut all = Vec::new();
        for _ in 0..5 {
            let stepped = soon(sim.step(driving(car))).await.unwrap();
            assert!(stepped.frames.iter().all(|frame| frame.number == stepped.bundle.number));
            assert_eq!((stepped.frames[0].data.len(), stepped.bundle.missed_frames), (32768, 0));
            all.push((stepped.bundle, stepped.frames));
        }
        stepping::assert_consecutive(&all);
        assert_ne!(all[0].1[0].pose, all[4].1[0].pose, "{dialect}");
    }
}

#[tokio::test]
async fn kept_frames_stay_as_they_were_when_the_memory_is_full_and_after_the_loop() {
    let daemon = Daemon::with_config("limits.shared_memory_bytes = 200000").await;
    daemon.start_server("sim", crate::support::standin("")).await.unwrap();
    let lease = daemon.lease("sim").await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    let location = Some(v1::Vector3 { z: 3.0, ..Default::default() });
    let pose = Some(v1::Pose { location, rotation: None });
    attach(&daemon, &lease, on_hero([v1::SensorSpec { pose, ..spec(RGB, &MEDIUM) }]))
        .await
        .unwrap();
    let mut sim = daemon.step_loop(&lease).await.unwrap();
    let mut picture = async || soon(sim.step(driving(car))).await.unwrap().frames.remove(0).data;

    let mut slots = std::collections::HashSet::new();
    for index in 0..30 {
        // The warm-up's frames take slots too.
        slots.extend(Some(picture().await.as_ptr().addr()).filter(|_| index >= 5));
    }
    assert!(slots.len() <= 3, "{} slots for frames that were dropped at once", slots.len());

    let mut kept = Vec::new();
    for _ in 0..20 {
        let data = picture().await;
        kept.push((data.to_vec(), data));
    }
    assert_eq!(shared_mappings(&daemon), 1);
    drop(sim);
    until("the daemon has let go of the memory", async || shared_mappings(&daemon) == 0).await;
    step(&daemon, steps(&lease, 5)).await.unwrap();
    assert!(kept.windows(2).all(|pair| pair[0].0 != pair[1].0), "the picture stood still");
    assert!(kept.iter().all(|(copy, data)| copy == data));
}

#[tokio::test]
async fn without_shared_memory_the_client_uses_its_call() {
    let daemon = Daemon::with_config("limits.shared_memory_bytes = 0").await;
    daemon.start_server("sim", crate::support::standin("")).await.unwrap();
    let lease = daemon.lease("sim").await;
    attach(&daemon, &lease, fixed([spec(RGB, &FULL_HD)])).await.unwrap();
    let mut sim = daemon.step_loop(&lease).await.unwrap();
    let stepped = soon(sim.step(Default::default())).await.unwrap();
    assert_eq!((sim.shares_memory(), stepped.frames[0].data.len()), (false, 1920 * 1080 * 4));
}

#[tokio::test]
async fn an_open_loop_blocks_no_other_call_and_ends_with_its_lease() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let mut call = Call::open(&daemon, &lease, false).await.unwrap();
    let first = call.step(Default::default()).await.unwrap().number;
    assert_eq!(step(&daemon, steps(&lease, 2)).await.unwrap()[1].0.number, first + 2);
    assert_eq!(call.step(steps(&lease, 1)).await.unwrap().number, first + 3);

    soon(daemon.sensors().tear_down(v1::TearDownRequest { lease: lease.clone() })).await.unwrap();
    assert_clean(&simulator).await;
    assert_eq!(call.step(Default::default()).await.unwrap().missed_frames, 0);
    daemon.release(&lease).await;
    assert_eq!(call.next().await.unwrap(), None);
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn a_release_that_cuts_a_bundle_short_is_an_error() {
    let (daemon, _simulator, lease) = leased(&["--standin-ready-made-frames"]).await;
    let sensors = vec![spec(RGB, &FULL_HD); 8];
    attach(&daemon, &lease, v1::Rig { sensors, parent: None }).await.unwrap();
    let mut call = Call::open(&daemon, &lease, false).await.unwrap();
    call.step(Default::default()).await.unwrap();
    daemon.release(&lease).await;
    let mut bytes = 0;
    let outcome = loop {
        match call.next().await {
            Ok(Some(Reply::Frame(frame))) => bytes += frame.data.len(),
            Ok(Some(Reply::DataPiece(piece))) => bytes += piece.len(),
            other => break other,
        }
    };
    assert!(bytes < 8 * 1920 * 1080 * 4, "the connection's buffers took the whole bundle");
    refused(outcome, LeaseEnded);
}

#[tokio::test]
async fn a_bad_request_ends_the_loop_with_its_cause() {
    let (daemon, _simulator, lease) = leased(&[]).await;
    refused(Call::open(&daemon, "", false).await.map(drop), InvalidRequest);
    refused(Call::open(&daemon, "leases/none", false).await.map(drop), LeaseNotFound);
    let mut call = Call::open(&daemon, &lease, false).await.unwrap();
    refused(call.step(steps(&daemon.lease("sim").await, 1)).await, InvalidRequest);

    let mut sim = daemon.step_loop(&lease).await.unwrap();
    let no_time = v1::StepRequest { fixed_delta_seconds: -1.0, ..Default::default() };
    assert!(refused(soon(sim.step(no_time)).await, InvalidRequest).contains("fixed_delta"));
    assert!(sim.step(Default::default()).await.unwrap_err().message().contains("new loop"));

    let not_lent = StepLoopRequest { released_offsets: vec![7], ..Default::default() };
    let not_lent = [&[3, 0, 0, 0], &prost::Message::encode_to_vec(&not_lent)[..]].concat();
    for (bytes, reason) in [
        (not_lent, InvalidRequest),
        (vec![1, 0, 0, 0, 0xFF], InvalidRequest),
        (vec![0xFF; 4], LimitReached),
    ] {
        let mut call = Call::open(&daemon, &lease, true).await.unwrap();
        let mut socket = TcpStream::connect(&daemon.options.address).await.unwrap();
        assert!(accepts(&mut socket, &call.offer.as_ref().unwrap().ticket).await);
        socket.write_all(&bytes).await.unwrap();
        refused(call.next().await, reason);
    }
}

#[tokio::test]
async fn a_channel_takes_only_its_ticket_and_only_once() {
    let (daemon, _simulator, lease) = leased(&[]).await;
    let mut call = Call::open(&daemon, &lease, true).await.unwrap();
    let v1::Channel { ticket, unix_socket, .. } = call.offer.clone().unwrap();
    let tcp = async || TcpStream::connect(&daemon.options.address).await.unwrap();
    let unix = async || UnixStream::connect(format!("\0{unix_socket}")).await;

    assert!(!accepts(&mut tcp().await, &[0; 32]).await);
    assert!(!accepts(&mut unix().await.unwrap(), &[0; 32]).await);
    assert_eq!(shared_mappings(&daemon), 0);
    let mut channel = unix().await.unwrap();
    assert!(accepts(&mut channel, &ticket).await);
    until("the offer is over", async || unix().await.is_err()).await;
    assert!(!accepts(&mut tcp().await, &ticket).await);

    drop(channel);
    assert_eq!(call.next().await.unwrap(), None);
}

#[tokio::test]
async fn a_strangers_ticks_between_two_steps_are_reported() {
    for rig in [fixed([]), fixed([spec(IMU, &[])])] {
        let (daemon, simulator, lease) = leased(&[]).await;
        if !rig.sensors.is_empty() {
            attach(&daemon, &lease, rig).await.unwrap();
        }
        let next = async || step(&daemon, steps(&lease, 1)).await.unwrap().remove(0).0;
        let (first, stranger) = (next().await, simulator.client().await);
        for number in first.number + 1..=first.number + 2 {
            stranger.tick_cue().await.unwrap();
            let settings = stranger.settings().await.unwrap();
            until("it has run", async || stranger.set_settings(&settings).await.unwrap() == number)
                .await;
        }
        let second = next().await;
        assert_eq!((second.number - first.number, second.missed_frames), (3, 2));
        assert!(second.warnings[0].contains("2 frames"), "{:?}", second.warnings);
        let third = next().await;
        assert_eq!((third.missed_frames, third.warnings.len()), (0, 0));
    }
}

#[tokio::test]
async fn a_step_takes_back_settings_that_a_stranger_changed() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let car = daemon.spawn_car(&lease, "hero").await.id;
    let mut sim = daemon.step_loop(&lease).await.unwrap();
    let request = v1::StepRequest { fixed_delta_seconds: 0.125, ..driving(car) };
    soon(sim.step(request.clone())).await.unwrap();
    let stranger = simulator.client().await;
    let other = Settings { fixed_delta_seconds: Some(0.25), ..stranger.settings().await.unwrap() };
    stranger.set_settings(&other).await.unwrap();
    assert_eq!(soon(sim.step(request)).await.unwrap().bundle.delta_seconds, 0.125);
}

#[tokio::test]
async fn a_crash_comes_with_its_diagnosis_in_a_step_and_after_it() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let mut idle = Call::open(&daemon, &lease, false).await.unwrap();
    let mut call = Steps::open(&daemon, steps(&lease, u64::MAX)).await.unwrap();
    call.next().await.unwrap();
    simulator.crash("Signal 11 caught.", 139).unwrap();
    let failures = [
        call.rest().await.unwrap_err(),
        idle.next().await.unwrap_err(),
        step(&daemon, steps(&lease, 1)).await.unwrap_err(),
    ];
    let diagnosis = daemon.lease_ended(&lease).await.diagnosis.unwrap();
    for status in failures {
        let cause = carlad_api::error_metadata(&status, "cause");
        assert_eq!(cause.as_deref(), Some(diagnosis.cause().as_str_name()), "{status:?}");
        assert_eq!(status.message().matches(&diagnosis.summary).count(), 1, "{status:?}");
    }
}
