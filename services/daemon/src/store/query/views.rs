//! The rows of each query, as messages.

use std::ops::RangeInclusive;

use carlad_api::v1::{self, recorded_actor::Kind};
use carlad_recording::{
    Actor, ActorKind, Collision, Info, Participant, Pose, Rotation, Sample, Spawn, Spell, Vector,
    Width,
};

use crate::convert;

/// The years 1 to 9999, in Unix seconds: all that a `Timestamp` may hold.
const DATES: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

pub(super) fn info(info: &Info) -> v1::RecordingInfo {
    let counts = ActorKind::ALL.into_iter().map(|kind| (kind.name().into(), info.actors_of(kind)));
    let counts = counts.filter(|(_, count)| *count > 0);
    let seconds = info.header.date;
    let variable = info.step.filter(|step| step.varies());
    v1::RecordingInfo {
        map: info.header.map.clone(),
        record_time: DATES
            .contains(&seconds)
            .then_some(prost_types::Timestamp { seconds, nanos: 0 }),
        format_version: info.header.version.into(),
        frame_count: info.frames,
        duration_seconds: info.duration,
        vector_bits: match info.width {
            None => 0,
            Some(Width::F32) => 32,
            Some(Width::F64) => 64,
        },
        actor_counts: counts.map(|(kind, n)| (kind, n.try_into().unwrap_or(u32::MAX))).collect(),
        collision_count: info.collisions,
        warning: super::warning(info.ending),
        step_seconds: info.step.map_or(0.0, |step| step.mean),
        shortest_step_seconds: variable.map_or(0.0, |step| step.shortest),
        longest_step_seconds: variable.map_or(0.0, |step| step.longest),
    }
}

pub(super) fn life(life: &Actor) -> v1::RecordedLife {
    let attributes = life.spawn.attributes.iter();
    v1::RecordedLife {
        actor: Some(actor(&life.spawn)),
        attributes: attributes.map(|set| (set.key.clone(), set.value.clone())).collect(),
        parent_id: life.parent.unwrap_or_default(),
        created_seconds: life.created,
        destroyed_seconds: life.destroyed,
        first_pose: life.first_pose.map(pose),
        last_pose: Some(pose(life.pose)),
        bounding_box: life.bounding_box.map(|shape| v1::BoundingBox {
            center: Some(vector(shape.center)),
            extent: Some(vector(shape.extent)),
            rotation: None,
        }),
    }
}

pub(super) fn collision(collision: &Collision) -> v1::RecordedCollision {
    let side = |side: &Participant| match &side.spawn {
        Some(spawn) => actor(spawn),
        None => v1::RecordedActor { id: side.id, ..Default::default() },
    };
    v1::RecordedCollision {
        frame: collision.frame,
        time_seconds: collision.time,
        actor: Some(side(&collision.actor)),
        other: Some(side(&collision.other)),
        location: collision.location.map(vector),
    }
}

pub(super) fn spell(spell: &Spell) -> v1::BlockedSpell {
    v1::BlockedSpell {
        actor: Some(actor(&spell.spawn)),
        start_seconds: spell.start,
        duration_seconds: spell.duration,
        location: Some(vector(spell.location)),
    }
}

pub(super) fn sample(sample: &Sample) -> v1::TrajectorySample {
    v1::TrajectorySample {
        frame: sample.frame,
        time_seconds: sample.time,
        actor: Some(actor(&sample.spawn)),
        pose: Some(pose(sample.pose)),
        velocity: sample.motion.map(|it| vector(it.velocity)),
        acceleration: sample.motion.map(|it| vector(it.acceleration)),
        speed: sample.motion.map(|it| it.velocity.length()),
        control: sample.control.map(convert::recorded_control),
        light_state: sample.traffic_light.map(convert::recorded_light).unwrap_or_default().into(),
    }
}

pub(super) fn kind(kind: ActorKind) -> Kind {
    match kind {
        ActorKind::Other => Kind::Other,
        ActorKind::Vehicle => Kind::Vehicle,
        ActorKind::Walker => Kind::Walker,
        ActorKind::TrafficLight => Kind::TrafficLight,
        ActorKind::TrafficSign => Kind::TrafficSign,
        ActorKind::Sensor => Kind::Sensor,
    }
}

fn actor(spawn: &Spawn) -> v1::RecordedActor {
    v1::RecordedActor {
        id: spawn.id,
        kind: kind(spawn.kind).into(),
        blueprint: spawn.blueprint.clone(),
        role: spawn.role().unwrap_or_default().into(),
    }
}

fn pose(Pose { location, rotation: Rotation { pitch, yaw, roll } }: Pose) -> v1::Pose {
    v1::Pose { location: Some(vector(location)), rotation: Some(v1::Rotation { pitch, yaw, roll }) }
}

fn vector(Vector { x, y, z }: Vector) -> v1::Vector3 {
    v1::Vector3 { x, y, z }
}
