use bytes::Bytes;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::actor_detail::DETAIL_LEN;
use super::records::{record, take};
use super::{ActorDetail, Layout, Sequenced};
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

/// What takes the place of [`Pose`] in a wide record.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct WidePose {
    id: ActorId,
    state: u8,
    centimetres: [f64; 3],
    rotation: Rotation,
}

type Quaternion = [f32; 4];
type Motion = [Vec3; 3];

pub(super) const WIDE_RECORD_LEN: usize = size_of::<WidePose>() + size_of::<Motion>() + DETAIL_LEN;
/// The only layout whose records may be wide.
const WIDE_LAYOUT: Layout = Layout::V0_9_16;

/// The form of a world state's records.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Usual(Layout),
    /// With a 64-bit location, as in late builds of the UE 5.8 line.
    Wide,
}

impl Form {
    fn record_len(self) -> usize {
        let usual = size_of::<Pose>() + size_of::<Motion>() + DETAIL_LEN;
        match self {
            Self::Usual(Layout::Development) => usual + size_of::<Quaternion>(),
            Self::Usual(_) => usual,
            Self::Wide => WIDE_RECORD_LEN,
        }
    }

    /// Nothing announces wide records, so their length tells. 119 of them are as long as 131 usual
    /// ones; then they are wide if each has a live actor's state in its place.
    fn of(layout: Layout, records: &[u8]) -> Option<Self> {
        let fits = |form: Self| records.len().is_multiple_of(form.record_len());
        let usual = Some(Self::Usual(layout)).filter(|&form| fits(form));
        let is_live = |record: &[u8]| (1..=3).contains(&record[size_of::<ActorId>()]);
        let is_wide = layout == WIDE_LAYOUT
            && !records.is_empty()
            && fits(Self::Wide)
            && (usual.is_none() || records.chunks(WIDE_RECORD_LEN).all(is_live));
        if is_wide { Some(Self::Wide) } else { usual }
    }
}

impl ActorState {
    pub const ACTIVE: u8 = 1;

    fn read(form: Form, record: &[u8]) -> Option<Self> {
        let (layout, Pose { id, state, transform }) = match form {
            Form::Usual(layout) => (layout, Pose::read_from_prefix(record).ok()?.0),
            Form::Wide => {
                let WidePose { id, state, centimetres, rotation } =
                    WidePose::read_from_prefix(record).ok()?.0;
                let location = centimetres.map(|length| (length / 100.0) as f32).into();
                (WIDE_LAYOUT, Pose { id, state, transform: Transform { location, rotation } })
            }
        };
        let (rest, detail) = record.split_last_chunk()?;
        let (_, [velocity, angular_velocity, acceleration]) =
            Motion::read_from_suffix(rest).ok()?;
        let detail = ActorDetail { layout, bytes: *detail };
        Some(Self { id, state, transform, velocity, angular_velocity, acceleration, detail })
    }

    fn write(&self, form: Form, out: &mut Vec<u8>) {
        let Self { id, state, transform, .. } = *self;
        let Transform { location: Vec3 { x, y, z }, rotation } = transform;
        if form == Form::Wide {
            let centimetres = [x, y, z].map(|metres| f64::from(metres) * 100.0);
            out.extend_from_slice(WidePose { id, state, centimetres, rotation }.as_bytes());
        } else {
            out.extend_from_slice(Pose { id, state, transform }.as_bytes());
        }
        if form == Form::Usual(Layout::Development) {
            out.extend_from_slice(quaternion(rotation).as_bytes());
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
    form: Form,
    records: Bytes,
}

impl WorldState {
    pub fn new(
        layout: Layout,
        header: WorldHeader,
        actors: impl IntoIterator<Item = ActorState>,
    ) -> Self {
        Self::in_form(Form::Usual(layout), header, actors)
    }

    /// With the 131-byte records of CARLA 1.0, under [`Layout::V0_9_16`]. Experimental.
    pub fn new_wide(header: WorldHeader, actors: impl IntoIterator<Item = ActorState>) -> Self {
        Self::in_form(Form::Wide, header, actors)
    }

    fn in_form(
        form: Form,
        header: WorldHeader,
        actors: impl IntoIterator<Item = ActorState>,
    ) -> Self {
        let mut records = Vec::new();
        for actor in actors {
            actor.write(form, &mut records);
        }
        Self { header, form, records: records.into() }
    }

    pub(super) fn from_wide_records(header: WorldHeader, records: Bytes) -> Self {
        Self { header, form: Form::Wide, records }
    }

    /// Also reads CARLA 1.0's records and key frames. Its deltas need the message before, so only
    /// [`crate::WorldStates`] reads those.
    pub fn parse(layout: Layout, mut payload: Bytes) -> Result<Self, DecodeError> {
        if layout == WIDE_LAYOUT && Sequenced::is_in(&payload) {
            return Ok(Sequenced::parse(payload, None)?.state);
        }
        let (what, len) = ("a world state", payload.len());
        let header = take(&mut payload, what)?;
        let form = Form::of(layout, &payload).ok_or(DecodeError::Length { what, len })?;
        Ok(Self { header, form, records: payload })
    }

    pub(super) fn records(&self) -> &[u8] {
        &self.records
    }

    /// The header and the records. A key frame's own fields are not kept.
    pub fn encode(&self) -> Vec<u8> {
        [self.header.as_bytes(), &self.records].concat()
    }

    pub fn episode_id(&self) -> u64 {
        self.header.episode_id
    }

    pub fn actors(&self) -> impl Iterator<Item = ActorState> + '_ {
        let records = self.records.chunks_exact(self.form.record_len());
        records.filter_map(|record| ActorState::read(self.form, record))
    }

    pub fn actor(&self, id: ActorId) -> Option<ActorState> {
        self.actors().find(|actor| actor.id == id)
    }
}
