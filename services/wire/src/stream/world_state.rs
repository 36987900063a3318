use bytes::Bytes;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::actor_detail::DETAIL_LEN;
use super::records::{record, take};
use super::{ActorDetail, Layout};
use crate::{ActorId, DecodeError, Rotation, Transform, Vec3};

record! {
    pub struct WorldHeader {
        pub episode_id: u64,
        /// The simulator's wall clock, in seconds.
        pub platform_time: f64,
        /// The simulation time since the frame before.
        pub delta_seconds: f32,
        pub map_origin: [i32; 3],
        pub flags: u32,
    }
}

impl WorldHeader {
    /// A bit of `flags`.
    pub const MAP_CHANGED: u32 = 1;
}

/// Where one actor is and how it moves.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ActorState {
    pub id: ActorId,
    /// 0 invalid, 1 ([`Self::ACTIVE`]), 2 dormant, 3 about to be destroyed.
    pub state: u8,
    pub transform: Transform,
    pub velocity: Vec3,
    /// Degrees per second.
    pub angular_velocity: Vec3,
    pub acceleration: Vec3,
    pub detail: ActorDetail,
}

/// An actor's record is this, a quaternion on the development branch, [`Motion`] and a detail.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Pose {
    id: ActorId,
    state: u8,
    transform: Transform,
}

type Quaternion = [f32; 4];
type Motion = [Vec3; 3];

impl ActorState {
    pub const ACTIVE: u8 = 1;

    fn record_len(layout: Layout) -> usize {
        let quaternion = if layout == Layout::Development { size_of::<Quaternion>() } else { 0 };
        size_of::<Pose>() + quaternion + size_of::<Motion>() + DETAIL_LEN
    }

    fn read(layout: Layout, record: &[u8]) -> Option<Self> {
        let (Pose { id, state, transform }, _) = Pose::read_from_prefix(record).ok()?;
        let (rest, detail) = record.split_last_chunk()?;
        let (_, [velocity, angular_velocity, acceleration]) =
            Motion::read_from_suffix(rest).ok()?;
        let detail = ActorDetail { layout, bytes: *detail };
        Some(Self { id, state, transform, velocity, angular_velocity, acceleration, detail })
    }

    fn write(&self, layout: Layout, out: &mut Vec<u8>) {
        let pose = Pose { id: self.id, state: self.state, transform: self.transform };
        out.extend_from_slice(pose.as_bytes());
        if layout == Layout::Development {
            out.extend_from_slice(quaternion(self.transform.rotation).as_bytes());
        }
        out.extend_from_slice([self.velocity, self.angular_velocity, self.acceleration].as_bytes());
        out.extend_from_slice(&self.detail.bytes);
    }
}

/// Unreal's x, y, z and w.
fn quaternion(rotation: Rotation) -> Quaternion {
    let [(sp, cp), (sy, cy), (sr, cr)] = [rotation.pitch, rotation.yaw, rotation.roll]
        .map(|angle| (angle.to_radians() / 2.0).sin_cos());
    [
        cr * sp * sy - sr * cp * cy,
        -cr * sp * cy - sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    ]
}

/// Every actor in the world at one frame. It is the only list of actors that CARLA gives.
#[derive(Clone, Debug, PartialEq)]
pub struct WorldState {
    pub header: WorldHeader,
    layout: Layout,
    records: Bytes,
}

impl WorldState {
    pub fn new(
        layout: Layout,
        header: WorldHeader,
        actors: impl IntoIterator<Item = ActorState>,
    ) -> Self {
        let mut records = Vec::new();
        for actor in actors {
            actor.write(layout, &mut records);
        }
        Self { header, layout, records: records.into() }
    }

    pub fn parse(layout: Layout, mut payload: Bytes) -> Result<Self, DecodeError> {
        let (what, len) = ("a world state", payload.len());
        let header = take(&mut payload, what)?;
        if !payload.len().is_multiple_of(ActorState::record_len(layout)) {
            return Err(DecodeError::Length { what, len });
        }
        Ok(Self { header, layout, records: payload })
    }

    pub fn encode(&self) -> Vec<u8> {
        [self.header.as_bytes(), &self.records].concat()
    }

    pub fn episode_id(&self) -> u64 {
        self.header.episode_id
    }

    pub fn actors(&self) -> impl Iterator<Item = ActorState> + '_ {
        let records = self.records.chunks_exact(ActorState::record_len(self.layout));
        records.filter_map(|record| ActorState::read(self.layout, record))
    }

    pub fn actor(&self, id: ActorId) -> Option<ActorState> {
        self.actors().find(|actor| actor.id == id)
    }
}
