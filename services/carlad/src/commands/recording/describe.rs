//! The answers to queries, for people.

use carlad_api::v1::{self, recorded_actor::Kind};
use carlad_recording::SCENERY;

use crate::output::fields;

pub const ACTOR_HEADING: [&str; 7] =
    ["ID", "KIND", "BLUEPRINT", "ROLE", "PARENT", "CREATED", "DESTROYED"];
pub const COLLISION_HEADING: [&str; 5] = ["TIME", "FRAME", "ACTOR", "HIT", "AT"];
pub const BLOCKED_HEADING: [&str; 4] = ["START", "DURATION", "ACTOR", "AT"];

pub fn info(info: &v1::RecordingInfo) -> String {
    let counts = info.actor_counts.iter().map(|(kind, count)| format!("{kind} {count}"));
    let written_by = match info.vector_bits {
        32 => "32-bit (CARLA 0.9.x)",
        64 => "64-bit (CARLA 0.10.0 and later)",
        _ => "",
    };
    fields([
        ("map", info.map.clone()),
        ("recorded", info.record_time.map(|time| time.to_string()).unwrap_or_default()),
        ("duration", seconds(info.duration_seconds)),
        ("frames", info.frame_count.to_string()),
        ("step", step(info)),
        ("actors", counts.collect::<Vec<_>>().join(", ")),
        ("collisions", info.collision_count.to_string()),
        ("vectors", written_by.into()),
    ])
}

fn step(info: &v1::RecordingInfo) -> String {
    let (mean, hertz) = (info.step_seconds, info.step_seconds.recip());
    match (info.shortest_step_seconds, info.longest_step_seconds) {
        _ if mean == 0.0 => String::new(),
        (_, 0.0) => format!("{mean:.4} s ({hertz:.1} Hz), fixed"),
        (least, most) => {
            format!("{mean:.4} s ({hertz:.1} Hz), varies from {least:.4} to {most:.4} s")
        }
    }
}

pub fn actor_row(life: &v1::RecordedLife) -> [String; 7] {
    let actor = life.actor.clone().unwrap_or_default();
    let cells = [
        actor.id.to_string(),
        actor.kind().as_str_name().to_lowercase(),
        actor.blueprint,
        actor.role,
        if life.parent_id == 0 { String::new() } else { life.parent_id.to_string() },
        seconds(life.created_seconds),
        life.destroyed_seconds.map(seconds).unwrap_or_default(),
    ];
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
}

pub fn collision_row(hit: &v1::RecordedCollision) -> [String; 5] {
    let [actor, other] = [&hit.actor, &hit.other].map(|side| actor_label(side.as_ref()));
    [seconds(hit.time_seconds), hit.frame.to_string(), actor, other, position(hit.location)]
}

pub fn blocked_row(spell: &v1::BlockedSpell) -> [String; 4] {
    let [start, duration] = [spell.start_seconds, spell.duration_seconds].map(seconds);
    [start, duration, actor_label(spell.actor.as_ref()), position(spell.location)]
}

pub fn repair(result: &v1::RepairResult) -> String {
    let v1::RepairResult { path, frame_count, duration_seconds, fault } = result;
    let rest = match fault.as_str() {
        "" => "the file was whole".into(),
        fault => format!("the next frame is lost, as {fault}"),
    };
    format!("wrote {path}: {frame_count} frames, {}; {rest}", seconds(*duration_seconds))
}

fn actor_label(actor: Option<&v1::RecordedActor>) -> String {
    let actor = actor.cloned().unwrap_or_default();
    let v1::RecordedActor { id, blueprint, role, .. } = &actor;
    match actor.kind() {
        Kind::Unspecified if *id == SCENERY => "scenery".into(),
        _ if role.is_empty() => format!("{id} {blueprint}"),
        _ => format!("{id} {blueprint} ({role})"),
    }
}

fn seconds(seconds: f64) -> String {
    format!("{seconds:.2} s")
}

fn position(location: Option<v1::Vector3>) -> String {
    location.map_or("-".into(), |v1::Vector3 { x, y, z }| format!("{x:.1}, {y:.1}, {z:.1} m"))
}
