//! Rigs, live streams, stepping and their teardown.

mod actors;
mod command;
mod large_maps;
mod live;
mod map_loads;
mod measurements;
mod muting;
mod rigs;
mod ros_topics;
mod stamps;
mod step_loop;
mod stepping;
mod teardown;
mod ticked;
mod ticks;
mod variants;
mod watching;

use carlad_api::v1::{
    self, actor_selector::By, step_request, step_response, stream_sensors_request,
    stream_sensors_response::Event,
};
use carlad_wire::Settings;
use tonic::{Status, Streaming};

use crate::support::{Daemon, Simulator, soon};

pub const RGB: &str = "sensor.camera.rgb";
pub const IMU: &str = "sensor.other.imu";
const GNSS: &str = "sensor.other.gnss";
const COLLISION: &str = "sensor.other.collision";
pub const SMALL: [(&str, &str); 2] = [("image_size_x", "32"), ("image_size_y", "24")];
pub const FULL_HD: [(&str, &str); 2] = [("image_size_x", "1920"), ("image_size_y", "1080")];
pub const READY_MADE: &str = "--standin-ready-made-frames";

pub fn spec(blueprint: &str, attributes: &[(&str, &str)]) -> v1::SensorSpec {
    let attributes = attributes.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    v1::SensorSpec { blueprint: blueprint.into(), attributes, ..Default::default() }
}

pub fn fixed(sensors: impl IntoIterator<Item = v1::SensorSpec>) -> v1::Rig {
    v1::Rig { sensors: sensors.into_iter().collect(), parent: None }
}

pub fn on_hero(sensors: impl IntoIterator<Item = v1::SensorSpec>) -> v1::Rig {
    let parent = v1::ActorSelector { by: Some(By::Role("hero".into())) };
    v1::Rig { parent: Some(parent), ..fixed(sensors) }
}

/// A daemon, its stand-in, and a lease on that.
pub async fn leased(switches: &[&str]) -> (Daemon, Simulator, String) {
    let (daemon, simulator) = Daemon::with_standin("", switches).await;
    let lease = daemon.lease("sim").await;
    (daemon, simulator, lease)
}

pub async fn attach(daemon: &Daemon, lease: &str, rig: v1::Rig) -> Result<Vec<v1::Sensor>, Status> {
    let request = v1::AttachRigRequest { lease: lease.into(), rig: Some(rig) };
    Ok(soon(daemon.sensors().attach_rig(request)).await?.into_inner().sensors)
}

async fn stop(daemon: &Daemon, sensor: &v1::Sensor) -> v1::Sensor {
    let request = v1::StopSensorRequest { name: sensor.name.clone() };
    soon(daemon.sensors().stop_sensor(request)).await.unwrap().into_inner()
}

async fn assert_clean(simulator: &Simulator) {
    assert_eq!(simulator.live("sensor."), []);
    assert_eq!(simulator.client().await.settings().await.unwrap(), Settings::default());
}

pub fn steps(lease: &str, count: u64) -> v1::StepRequest {
    let source = Some(step_request::Source::Lease(lease.into()));
    v1::StepRequest { source, count, ..Default::default() }
}

/// A call that carries its own lease on `sim`.
fn carried_steps(rig: v1::Rig, count: u64) -> v1::StepRequest {
    let source = Some(step_request::Source::Server("sim".into()));
    v1::StepRequest { source, rig: Some(rig), count, ..Default::default() }
}

/// A bundle with its frames, whose pieces are joined.
pub type Stepped = (v1::Bundle, Vec<v1::Frame>);

struct Steps(Streaming<v1::StepResponse>);

impl Steps {
    async fn open(daemon: &Daemon, request: v1::StepRequest) -> Result<Self, Status> {
        Ok(Self(soon(daemon.sensors().step(request)).await?.into_inner()))
    }

    async fn event(&mut self) -> Result<Option<step_response::Event>, Status> {
        Ok(soon(self.0.message()).await?.map(|message| message.event.unwrap()))
    }

    async fn next(&mut self) -> Result<Option<Stepped>, Status> {
        use step_response::Event::{Bundle, DataPiece, Frame};
        let Some(first) = self.event().await? else { return Ok(None) };
        let Bundle(bundle) = first else { panic!("data outside a bundle") };
        let mut frames = Vec::new();
        for _ in 0..bundle.frame_count {
            let Some(Frame(frame)) = self.event().await? else { panic!("a frame is missing") };
            let mut data = frame.data.to_vec();
            while (data.len() as u64) < frame.data_size {
                let Some(DataPiece(piece)) = self.event().await? else { panic!("a frame is cut") };
                data.extend_from_slice(&piece);
            }
            frames.push(v1::Frame { data: data.into(), ..frame });
        }
        Ok(Some((bundle, frames)))
    }

    async fn rest(&mut self) -> Result<Vec<Stepped>, Status> {
        let mut all = Vec::new();
        while let Some(stepped) = self.next().await? {
            all.push(stepped);
        }
        Ok(all)
    }
}

pub async fn step(daemon: &Daemon, request: v1::StepRequest) -> Result<Vec<Stepped>, Status> {
    Steps::open(daemon, request).await?.rest().await
}

fn frames_of(lease: &str, frame_limit: u64) -> v1::StreamSensorsRequest {
    let source = Some(stream_sensors_request::Source::Lease(lease.into()));
    v1::StreamSensorsRequest { source, frame_limit, ..Default::default() }
}

/// A live stream, past its first message.
struct Live(Streaming<v1::StreamSensorsResponse>);

/// What a live stream sent.
#[derive(Debug, Default)]
struct Received {
    /// Without their data.
    frames: Vec<v1::Frame>,
    ends: Vec<v1::stream_sensors_response::Ended>,
}

impl Live {
    async fn open(daemon: &Daemon, request: v1::StreamSensorsRequest) -> Self {
        let call = soon(daemon.sensors().stream_sensors(request)).await;
        let mut live = Self(call.unwrap().into_inner());
        assert!(matches!(live.event().await, Ok(Some(Event::Started(_)))));
        live
    }

    async fn event(&mut self) -> Result<Option<Event>, Status> {
        Ok(soon(self.0.message()).await?.map(|message| message.event.unwrap()))
    }

    /// Reads to the end, and checks that each frame came whole.
    async fn rest(&mut self) -> (Received, Result<(), Status>) {
        let (mut received, mut missing) = (Received::default(), 0);
        loop {
            let event = self.event().await;
            assert_eq!(missing > 0, matches!(event, Ok(Some(Event::DataPiece(_)))));
            match event {
                Ok(Some(Event::Frame(frame))) => {
                    missing = frame.data_size - frame.data.len() as u64;
                    received.frames.push(v1::Frame { data: Default::default(), ..frame });
                }
                Ok(Some(Event::DataPiece(piece))) => missing -= piece.len() as u64,
                Ok(Some(Event::Ended(end))) => received.ends.push(end),
                Ok(Some(Event::Started(_))) => panic!("it started twice"),
                end => return (received, end.map(drop)),
            }
        }
    }
}
