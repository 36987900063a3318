//! The recorder, and everything that can end it.

use carlad_api::v1::{ErrorReason::*, recorder::State, start_recorder_request::Target};
use carlad_recording::Reader;
use carlad_wire::Settings;

use super::*;

in_every_dialect![
    a_recorder_saves_into_the_store,
    a_duration_counts_simulated_seconds,
    a_recorder_that_wrote_no_frame_fails,
    a_map_load_saves_the_recording,
    a_replay_and_a_recorder_end_each_other,
    a_crash_saves_the_whole_frames,
    stopping_the_server_saves_the_recording,
    an_exclusive_lease_owns_the_recorder_and_its_end_saves,
    a_recorder_outlives_a_killed_daemon,
    the_next_daemon_saves_what_a_dead_server_wrote,
    a_name_taken_meanwhile_loses_neither_file,
    only_an_attached_server_keeps_a_file_of_its_own,
    a_simulator_that_cannot_see_the_store_is_found_out_at_the_start,
];

fn request(lease: &str, target: Target) -> v1::StartRecorderRequest {
    let (server, lease) = ("sim".into(), lease.into());
    v1::StartRecorderRequest { server, lease, target: Some(target), ..Default::default() }
}

async fn begin(daemon: &Daemon, request: v1::StartRecorderRequest) -> Result<v1::Recorder, Status> {
    soon(daemon.recordings().start_recorder(request)).await.map(Response::into_inner)
}

pub async fn start(daemon: &Daemon, lease: &str, id: &str) -> Result<v1::Recorder, Status> {
    begin(daemon, request(lease, Target::RecordingId(id.into()))).await
}

pub async fn stop(daemon: &Daemon, lease: &str) -> Result<v1::Recorder, Status> {
    let request = v1::StopRecorderRequest { name: "sim".into(), lease: lease.into() };
    soon(daemon.recordings().stop_recorder(request)).await.map(Response::into_inner)
}

/// The recorder, once it has ended by itself with a file that can be played.
async fn saved(daemon: &Daemon) -> v1::Recorder {
    let recorder = eventually("the recorder ends", async || {
        let request = v1::GetRecorderRequest { name: "servers/sim/recorder".into() };
        let recorder = daemon.recordings().get_recorder(request).await.unwrap().into_inner();
        (recorder.state() != State::Recording).then_some(recorder)
    })
    .await;
    assert_eq!(recorder.state(), State::Saved, "{recorder:?}");
    let info = info(daemon, &recorder.recording).await.unwrap();
    assert_eq!((info.frame_count, info.warning.as_str()), (recorder.frame_count, ""));
    recorder
}

pub fn recorder_file(daemon: &Daemon) -> PathBuf {
    let [take] = entries(store_of(daemon).join("takes")).try_into().unwrap();
    take
}

fn frames_in(path: &std::path::Path) -> u64 {
    Reader::open(path).and_then(carlad_recording::info).map_or(0, |info| info.frames)
}

pub async fn frames_written(daemon: &Daemon) {
    let take = recorder_file(daemon);
    let before = frames_in(&take);
    until("frames are written", async || frames_in(&take) >= before + 3).await;
}

async fn recording(dialect: &str) -> (Daemon, Simulator) {
    let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
    start(&daemon, "", "a").await.unwrap();
    frames_written(&daemon).await;
    (daemon, simulator)
}

async fn a_recorder_saves_into_the_store(dialect: &'static str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    let car = daemon.spawn_car(&daemon.lease("sim").await, "hero").await;
    let asked = request("", Target::RecordingId("a".into()));
    let asked = v1::StartRecorderRequest { additional_data: true, ..asked };
    let started = begin(&daemon, asked.clone()).await.unwrap();
    assert_eq!(begin(&daemon, asked).await.unwrap(), started);
    assert!(refused(start(&daemon, "", "b").await, RecorderFailed).contains("stop that"));
    frames_written(&daemon).await;
    assert!(listed(&daemon).await.is_empty());

    let stopped = stop(&daemon, "").await.unwrap();
    assert_eq!((&stopped, stopped.state_detail.as_str()), (&saved(&daemon).await, ""));
    assert_eq!(stop(&daemon, "").await.unwrap(), stopped);
    let bits = if vector_width(dialect) == carlad_recording::Width::F64 { 64 } else { 32 };
    assert_eq!(info(&daemon, "a").await.unwrap().vector_bits, bits);
    let lives = lives(&daemon, v1::QueryActorsRequest { name: "a".into() }).await.unwrap();
    assert!(lives.iter().any(|life| id_of(&life.actor) == car.id && life.bounding_box.is_some()));
    refused(start(&daemon, "", "a").await, RecordingExists);
    assert!(temporary_files(store_of(&daemon)).is_empty());
}

async fn a_duration_counts_simulated_seconds(dialect: &'static str) {
    let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
    let settings = Settings { fixed_delta_seconds: Some(0.1), ..Default::default() };
    simulator.client().await.set_settings(&settings).await.unwrap();
    let asked = request("", Target::RecordingId("a".into()));
    begin(&daemon, v1::StartRecorderRequest { duration_seconds: 3.0, ..asked }).await.unwrap();
    let recorder = saved(&daemon).await;
    assert!(recorder.duration_seconds > 2.99 && recorder.state_detail.is_empty(), "{recorder:?}");
}

async fn a_recorder_that_wrote_no_frame_fails(dialect: &'static str) {
    let (daemon, simulator) = Daemon::with_standin(dialect, &[]).await;
    assert!(refused(stop(&daemon, "").await, RecorderNotFound).contains("recorded nothing"));
    let settings = Settings { synchronous_mode: true, ..Default::default() };
    let client = simulator.client().await;
    client.set_settings(&settings).await.unwrap();
    // The frame that was under way is over once another call is answered.
    client.settings().await.unwrap();
    start(&daemon, "", "a").await.unwrap();
    assert!(refused(stop(&daemon, "").await, RecorderFailed).contains("when it is ticked"));
    assert_eq!((listed(&daemon).await, temporary_files(store_of(&daemon))), (vec![], vec![]));
}

async fn a_map_load_saves_the_recording(dialect: &'static str) {
    let (daemon, simulator) = recording(dialect).await;
    simulator.client().await.load_episode("Town03_Opt", true, u16::MAX).await.unwrap();
    assert!(saved(&daemon).await.state_detail.contains("a map was loaded"));
    assert_eq!(info(&daemon, "a").await.unwrap().map, "Town10HD_Opt");
    start(&daemon, "", "b").await.unwrap();
}

async fn a_replay_and_a_recorder_end_each_other(dialect: &'static str) {
    let (daemon, simulator) = recording(dialect).await;
    let width = vector_width(dialect);
    fs::write(daemon.path("drive.log"), drive_in(3000, width, PacketOrder::default())).unwrap();
    daemon.cli(&["replay", "play", "sim", "drive.log"]).await.ok();
    assert!(saved(&daemon).await.state_detail.contains("replay"));

    start(&daemon, "", "b").await.unwrap();
    let replay = daemon.replays().get_replay(v1::GetReplayRequest { name: "sim".into() }).await;
    assert_eq!(replay.unwrap().get_ref().state(), v1::replay::State::Stopped);
    assert_eq!(simulator.live("vehicle.").len(), 2);
}

async fn a_crash_saves_the_whole_frames(dialect: &'static str) {
    let (daemon, simulator) = recording(dialect).await;
    let client = simulator.client().await;
    client.stop_recorder().await.unwrap();
    let take = recorder_file(&daemon);
    let frames = frames_in(&take);
    fs::write(&take, cut_off(fs::read(&take).unwrap())).unwrap();
    simulator.crash("Signal 11 caught.", 139).unwrap();

    let recorder = saved(&daemon).await;
    assert!(recorder.state_detail.contains("its server ended"));
    assert!(recorder.state_detail.contains("cut off"));
    assert_eq!(recorder.frame_count, frames - 1);
    assert_eq!(stop(&daemon, "").await.unwrap(), recorder);
}

async fn stopping_the_server_saves_the_recording(dialect: &'static str) {
    let (daemon, _) = recording(dialect).await;
    daemon.stop_server("sim").await;
    assert!(saved(&daemon).await.state_detail.contains("its server ended"));
}

async fn an_exclusive_lease_owns_the_recorder_and_its_end_saves(dialect: &'static str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    refused(start(&daemon, "", "a").await, ServerLeased);
    start(&daemon, &lease, "a").await.unwrap();
    frames_written(&daemon).await;
    refused(stop(&daemon, "").await, ServerLeased);

    daemon.release(&lease).await;
    let recorder = saved(&daemon).await;
    assert!(recorder.state_detail.contains("its lease ended"));
    assert_eq!(stop(&daemon, &lease).await.unwrap(), recorder);
}

async fn a_recorder_outlives_a_killed_daemon(dialect: &'static str) {
    let (mut daemon, _) = recording(dialect).await;
    daemon.kill_and_restart().await;
    daemon.server_in("sim", v1::server::State::Ready).await;
    frames_written(&daemon).await;
    let recorder = stop(&daemon, "").await.unwrap();
    assert!(recorder.frame_count >= 6 && recorder.state_detail.is_empty(), "{recorder:?}");
}

async fn the_next_daemon_saves_what_a_dead_server_wrote(dialect: &'static str) {
    let (mut daemon, simulator) = recording(dialect).await;
    daemon.end(nix::sys::signal::Signal::SIGKILL).await;
    simulator.crash("", 1).unwrap();
    daemon.start_again().await;
    until("it is saved", async || listed(&daemon).await == ["recordings/a"]).await;
}

async fn a_name_taken_meanwhile_loses_neither_file(dialect: &'static str) {
    let (daemon, _) = recording(dialect).await;
    upload(&daemon, "a", &drive(2)).await.unwrap();
    let recorder = stop(&daemon, "").await.unwrap();
    assert!(recorder.recording.starts_with("recordings/a-"));
    assert_eq!(listed(&daemon).await, ["recordings/a", &recorder.recording]);
}

async fn only_an_attached_server_keeps_a_file_of_its_own(dialect: &'static str) {
    let on_server = |name: &str| request("", Target::ServerFile(name.into()));
    let (launched, _) = Daemon::with_standin(dialect, &[]).await;
    refused(begin(&launched, on_server("a.log")).await, NotAllowed);

    let (daemon, outside) = (Daemon::start().await, External::speaking(dialect).await);
    daemon.attach("sim", outside.port).await.unwrap();
    refused(begin(&daemon, on_server("../a.log")).await, InvalidRequest);
    let path = outside.folder.path().join("a.log");
    assert_eq!(
        begin(&daemon, on_server("a.log")).await.unwrap().server_path,
        path.to_str().unwrap()
    );
    until("frames are written", async || frames_in(&path) > 0).await;
    let recorder = stop(&daemon, "").await.unwrap();
    assert_eq!((recorder.frame_count, recorder.skipped_checks.len()), (frames_in(&path), 1));
    assert!(listed(&daemon).await.is_empty());
}

async fn a_simulator_that_cannot_see_the_store_is_found_out_at_the_start(dialect: &'static str) {
    let (daemon, _) = Daemon::with_standin(dialect, &[]).await;
    // The daemon keeps its folders open, so only the simulator loses sight of them.
    fs::rename(store_of(&daemon), daemon.path("elsewhere")).unwrap();
    assert!(refused(start(&daemon, "", "a").await, StoreNotShared).contains("no file appeared"));
    assert!(temporary_files(daemon.path("elsewhere")).is_empty());
}
