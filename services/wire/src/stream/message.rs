use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::records::take;
use super::{
    Collision, DvsEvents, Flow, Gnss, Image, Imu, Obstacle, RadarDetection, Records, Scan,
    SemanticPoint, SensorKind, WorldState,
};
use crate::{DecodeError, Transform, rpc};

/// How a build lays out its stream messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// Also that of 0.10.0 and ue5-dev.
    V0_9_15,
    /// As 0.9.15, but the world state has the next index. Also that of CARLA 1.0.
    #[default]
    V0_9_16,
    /// Experimental. Headers and actor records are longer.
    Development,
}

/// No rotation, as the x, y, z and w that the development branch sends.
const IDENTITY_QUATERNION: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

/// The development header's tail: the pose relative to the parent, and its quaternion.
type RelativePose = [f32; 10];

impl Layout {
    pub fn world_state_index(self) -> u64 {
        if self == Self::V0_9_15 { 16 } else { 17 }
    }

    pub fn header_len(self) -> usize {
        let tail = if self == Self::Development { size_of::<RelativePose>() } else { 0 };
        size_of::<Header>() + tail
    }

    /// The layout under which `message` is a world state of the given episode.
    pub fn detect(message: &Bytes, episode_id: u64) -> Option<Self> {
        [Self::V0_9_15, Self::V0_9_16, Self::Development].into_iter().find(|layout| {
            layout.index_of_world_state(message, episode_id) == Some(layout.world_state_index())
        })
    }

    /// The index in the header of `message`, if its payload is a world state of the given episode.
    pub(crate) fn index_of_world_state(self, message: &Bytes, episode_id: u64) -> Option<u64> {
        let Message { header, payload, .. } = Message::parse(self, message.clone()).ok()?;
        let state = WorldState::parse(self, payload).ok()?;
        (state.episode_id() == episode_id).then_some(header.sensor_index)
    }
}

/// The start of every stream message.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, FromBytes, IntoBytes, Immutable,
)]
#[repr(C)]
pub struct Header {
    /// [`SensorKind::index`] or [`Layout::world_state_index`].
    pub sensor_index: u64,
    pub frame: u64,
    /// Simulation time.
    pub timestamp: f64,
    /// The sensor's pose in the world.
    pub transform: Transform,
}

impl Header {
    /// Everything that precedes a payload of `payload_len` bytes on the socket, length included.
    /// The development layout's relative pose is written as the identity.
    pub fn encode(&self, layout: Layout, payload_len: usize) -> Vec<u8> {
        let len = (layout.header_len() + payload_len) as u32;
        let mut bytes = [len.as_bytes(), self.as_bytes()].concat();
        if layout == Layout::Development {
            bytes.extend_from_slice(Transform::default().as_bytes());
            bytes.extend_from_slice(IDENTITY_QUATERNION.as_bytes());
        }
        bytes
    }
}

/// One message of a stream. Cloning it shares the payload.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub layout: Layout,
    pub header: Header,
    pub payload: Bytes,
}

impl Message {
    /// Splits the bytes that follow a length prefix.
    pub fn parse(layout: Layout, mut bytes: Bytes) -> Result<Self, DecodeError> {
        let header = take(&mut bytes, "a stream header")?;
        if layout == Layout::Development {
            take::<RelativePose>(&mut bytes, "a stream header")?;
        }
        Ok(Self { layout, header, payload: bytes })
    }

    /// What the header's index stands for in 0.9.16; `None` for a world state or an unknown sensor.
    /// Other builds number some sensors differently.
    pub fn kind(&self) -> Option<SensorKind> {
        SensorKind::from_index(self.header.sensor_index).filter(|_| !self.is_world_state())
    }

    fn is_world_state(&self) -> bool {
        self.header.sensor_index == self.layout.world_state_index()
    }

    /// Views the payload as the type that its header names. Where the sensor's blueprint is known,
    /// prefer [`Self::decode_as`].
    pub fn decode(&self) -> Result<Payload, DecodeError> {
        if self.is_world_state() {
            return WorldState::parse(self.layout, self.payload.clone()).map(Payload::WorldState);
        }
        self.decode_as(self.kind().ok_or(DecodeError::UnknownSensor(self.header.sensor_index))?)
    }

    /// Views the payload as that of a sensor of this kind, whatever index the build gives it.
    /// Pixels and points are not copied.
    pub fn decode_as(&self, kind: SensorKind) -> Result<Payload, DecodeError> {
        use SensorKind as Kind;
        let bytes = self.payload.clone();
        Ok(match kind {
            Kind::Rgb
            | Kind::Depth
            | Kind::Normals
            | Kind::SemanticSegmentation
            | Kind::InstanceSegmentation
            | Kind::CosmosVisualization => Payload::Image(Image::parse(bytes)?),
            Kind::OpticalFlow => Payload::OpticalFlow(Image::parse(bytes)?),
            Kind::Dvs => Payload::Dvs(DvsEvents::parse(bytes)?),
            Kind::Lidar => Payload::Lidar(Scan::parse(bytes)?),
            Kind::SemanticLidar => Payload::SemanticLidar(Scan::parse(bytes)?),
            Kind::Radar => Payload::Radar(Records::parse(bytes)?),
            Kind::Imu => Payload::Imu(rpc::decode(&bytes)?),
            Kind::Gnss => Payload::Gnss(rpc::decode(&bytes)?),
            Kind::Collision => Payload::Collision(rpc::decode(&bytes)?),
            Kind::Obstacle => Payload::Obstacle(rpc::decode(&bytes)?),
            Kind::LaneInvasion | Kind::Rss => return Err(DecodeError::UnknownSensor(kind.index())),
        })
    }
}

/// The content of a message.
#[derive(Clone, Debug, PartialEq)]
pub enum Payload {
    /// From any camera but the next two.
    Image(Image),
    OpticalFlow(Image<Flow>),
    Dvs(DvsEvents),
    Lidar(Scan),
    SemanticLidar(Scan<SemanticPoint>),
    Radar(Records<RadarDetection>),
    Imu(Imu),
    Gnss(Gnss),
    Collision(Box<Collision>),
    Obstacle(Box<Obstacle>),
    WorldState(WorldState),
}

impl Payload {
    /// The bytes that follow the header.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Image(image) => image.encode(),
            Self::OpticalFlow(image) => image.encode(),
            Self::Dvs(events) => events.encode(),
            Self::Lidar(scan) => scan.encode(),
            Self::SemanticLidar(scan) => scan.encode(),
            Self::Radar(detections) => detections.bytes().to_vec(),
            Self::Imu(imu) => rpc::encode(imu),
            Self::Gnss(gnss) => rpc::encode(gnss),
            Self::Collision(collision) => rpc::encode(collision),
            Self::Obstacle(obstacle) => rpc::encode(obstacle),
            Self::WorldState(state) => state.encode(),
        }
    }
}
