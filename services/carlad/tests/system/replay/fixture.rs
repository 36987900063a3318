//! A daemon, a stand-in named `sim` and a stored recording named `drive`.

use carlad_api::v1::{
    self, actor_selector::By, play_replay_request::Source, replay::State, replay_actor::Match,
    step_response::Event as Stepped,
};
use carlad_standin::Event;
use carlad_wire::Transform;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tonic::{Status, Streaming};

use super::recording::TestRecording;
use crate::support::*;

pub struct Fixture {
    pub daemon: Daemon,
    pub sim: Simulator,
    dialect: &'static str,
}

/// The calls that change a world.
const CHANGES: [&str; 6] = [
    "stop_replayer",
    "load_new_episode",
    "set_episode_settings",
    "apply_batch",
    "set_replayer_time_factor",
    "replay_file",
];

pub fn at_speed(factor: f64) -> v1::ReplayOptions {
    v1::ReplayOptions { time_factor: Some(factor), ..Default::default() }
}

pub fn paused() -> v1::ReplayOptions {
    at_speed(0.0)
}

pub fn keeping_the_scene() -> v1::ReplayOptions {
    v1::ReplayOptions { keep_scene: true, ..paused() }
}

pub fn by_role(role: &str) -> Option<v1::ActorSelector> {
    Some(v1::ActorSelector { by: Some(By::Role(role.into())) })
}

pub fn by_id(id: u32) -> Option<v1::ActorSelector> {
    Some(v1::ActorSelector { by: Some(By::Id(id)) })
}

pub fn request(recording: &str, options: v1::ReplayOptions) -> v1::PlayReplayRequest {
    v1::PlayReplayRequest {
        server: "sim".into(),
        source: Some(Source::Recording(recording.into())),
        options: Some(options),
        ..Default::default()
    }
}

/// Each recorded id with its live one.
pub fn matches(replay: &v1::Replay) -> Vec<(u32, u32, Match)> {
    replay.actors.iter().map(|actor| (actor.recorded_id, actor.live_id, actor.r#match())).collect()
}

/// Reads to the end of a watch.
pub async fn last_of(mut watch: Streaming<v1::Replay>) -> v1::Replay {
    let mut last = None;
    while let Some(replay) = soon(watch.message()).await.unwrap() {
        last = Some(replay);
    }
    last.unwrap()
}

impl Fixture {
    pub async fn new() -> Self {
        Self::speaking("0.9.16").await
    }

    pub async fn speaking(dialect: &'static str) -> Self {
        let (daemon, sim) = Daemon::with_standin(dialect, &[]).await;
        Self::of(daemon, sim, dialect).await
    }

    /// With a stand-in that the daemon did not start.
    pub async fn attached(daemon: Daemon, dialect: &'static str) -> (Self, External) {
        let outside = External::speaking(dialect).await;
        let server = daemon.attach("sim", outside.port).await.unwrap();
        let sim = Simulator::of(&server, outside.folder.path().join("calls.jsonl"));
        (Self::of(daemon, sim, dialect).await, outside)
    }

    pub async fn of(daemon: Daemon, sim: Simulator, dialect: &'static str) -> Self {
        let fixture = Self { daemon, sim, dialect };
        fixture.store("drive", &TestRecording::drive()).await;
        fixture
    }

    pub async fn store(&self, name: &str, script: &TestRecording) {
        self.store_bytes(name, script.bytes(self.dialect)).await;
    }

    pub async fn store_bytes(&self, name: &str, bytes: Vec<u8>) {
        let upload = v1::UploadRecordingRequest {
            recording_id: name.into(),
            size_bytes: bytes.len() as u64,
            sha256: hex::encode(Sha256::digest(&bytes)),
            data: bytes.into(),
        };
        self.daemon.recordings().upload_recording(tokio_stream::once(upload)).await.unwrap();
    }

    pub async fn send(&self, request: v1::PlayReplayRequest) -> Result<v1::Replay, Status> {
        Ok(soon(self.daemon.replays().play_replay(request)).await?.into_inner())
    }

    pub async fn play(&self, recording: &str, options: v1::ReplayOptions) -> v1::Replay {
        self.play_under("", recording, options).await
    }

    pub async fn play_under(
        &self,
        lease: &str,
        recording: &str,
        options: v1::ReplayOptions,
    ) -> v1::Replay {
        let request = v1::PlayReplayRequest { lease: lease.into(), ..request(recording, options) };
        self.send(request).await.unwrap()
    }

    pub async fn get(&self) -> v1::Replay {
        let request = v1::GetReplayRequest { name: "servers/sim/replay".into() };
        self.daemon.replays().get_replay(request).await.unwrap().into_inner()
    }

    pub async fn watch(&self) -> Streaming<v1::Replay> {
        let request = v1::WatchReplayRequest { name: "sim".into() };
        self.daemon.replays().watch_replay(request).await.unwrap().into_inner()
    }

    pub async fn once(&self, wanted: impl Fn(&v1::Replay) -> bool) -> v1::Replay {
        eventually("the replay is as wanted", async || Some(self.get().await).filter(&wanted)).await
    }

    pub async fn completed(&self) -> v1::Replay {
        let last = last_of(self.watch().await).await;
        assert_eq!(last.state(), State::Completed, "{last:?}");
        last
    }

    pub async fn speed(&self, time_factor: f64) -> Result<v1::Replay, Status> {
        let request =
            v1::SetReplaySpeedRequest { name: "sim".into(), lease: String::new(), time_factor };
        Ok(self.daemon.replays().set_replay_speed(request).await?.into_inner())
    }

    pub async fn stop(&self, keep_actors: bool) -> Result<v1::Replay, Status> {
        let request =
            v1::StopReplayRequest { name: "sim".into(), lease: String::new(), keep_actors };
        Ok(soon(self.daemon.replays().stop_replay(request)).await?.into_inner())
    }

    /// A lease that holds the world still, in frames of 0.05 s.
    pub async fn clock_lease(&self) -> String {
        let lease = self.daemon.lease("sim").await;
        let settings = v1::WorldSettings {
            synchronous: Some(true),
            fixed_delta_seconds: Some(0.05),
            no_rendering: None,
        };
        let request =
            v1::UpdateWorldSettingsRequest { lease: lease.clone(), settings: Some(settings) };
        self.daemon.world().update_world_settings(request).await.unwrap();
        lease
    }

    /// The last bundle, and every sensor frame.
    pub async fn step(&self, lease: &str, count: u64) -> (v1::Bundle, Vec<v1::Frame>) {
        let source = Some(v1::step_request::Source::Lease(lease.into()));
        let request = v1::StepRequest { source, count, include_actors: true, ..Default::default() };
        let mut replies = self.daemon.sensors().step(request).await.unwrap().into_inner();
        let (mut last, mut frames) = (None, Vec::new());
        while let Some(reply) = soon(replies.message()).await.unwrap() {
            match reply.event.unwrap() {
                Stepped::Bundle(bundle) => last = Some(bundle),
                Stepped::Frame(frame) => frames.push(frame),
                Stepped::DataPiece(_) => {}
            }
        }
        (last.unwrap(), frames)
    }

    pub async fn attach_imu(&self, lease: &str, parent: Option<v1::ActorSelector>) {
        let imu = v1::SensorSpec {
            id: "imu".into(),
            blueprint: "sensor.other.imu".into(),
            ..Default::default()
        };
        let rig = Some(v1::Rig { sensors: vec![imu], parent });
        let request = v1::AttachRigRequest { lease: lease.into(), rig };
        self.daemon.sensors().attach_rig(request).await.unwrap();
    }

    /// Spawns as a user's own client would, far from the recorded tracks.
    pub async fn spawn_outside(&self, blueprint: &str) -> u32 {
        let client = self.sim.client().await;
        let definitions = client.definitions().await.unwrap();
        let definition = definitions.iter().find(|known| known.id == blueprint).unwrap();
        let mut at = Transform::default();
        at.location.y = -20.0 * self.sim.live("").len() as f32;
        client.spawn(&definition.into(), at).await.unwrap().id
    }

    /// The ids of all but the map's own actors.
    pub fn spawned(&self) -> Vec<u32> {
        let mut actors = self.sim.live("");
        actors.retain(|actor| {
            actor.blueprint != "spectator" && !actor.blueprint.starts_with("traffic.")
        });
        actors.iter().map(|actor| actor.id).collect()
    }

    /// The calls so far that change the world.
    pub fn changes(&self) -> Vec<String> {
        self.calls().map(|(method, _)| method).filter(|call| CHANGES.contains(&&**call)).collect()
    }

    /// The arguments of each call of a method.
    pub fn arguments(&self, wanted: &str) -> Vec<Vec<Value>> {
        self.calls().filter(|(method, _)| method == wanted).map(|(_, args)| args).collect()
    }

    /// A call without arguments only asks how many it takes, to learn the dialect.
    fn calls(&self) -> impl Iterator<Item = (String, Vec<Value>)> {
        self.sim.events().into_iter().filter_map(|event| match event {
            Event::Call { method, args, .. } if !args.is_empty() => Some((method, args)),
            _ => None,
        })
    }
}
