//! The recorder, the replayer and the three text queries.

mod playback;
pub(crate) mod queries;
mod replayer;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use carlad_recording::{self as log, ActorKind, Frame, Pose, Vector, Writer};
use carlad_wire::{ActorId, Rotation, SensorKind, Transform, Vec3};

pub(crate) use self::replayer::Replayer;
use crate::world::{Actor, World};

#[derive(Debug)]
pub(crate) struct Recorder {
    writer: Writer<File>,
    additional_data: bool,
    /// The actors alive in the last frame written.
    known: BTreeSet<ActorId>,
    contacts: u32,
    /// The time of the last frame written: the sum of the frames' deltas, which the time stamps may outrun.
    time: Option<f64>,
}

impl Recorder {
    pub fn start(world: &World, path: &Path, additional_data: bool) -> log::Result<Self> {
        // An install comes with its Saved folder. No other folder is made.
        let saved = world.server.recording_path("");
        if path.parent() == Some(&saved) {
            std::fs::create_dir_all(saved)?;
        }
        let date =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let (width, order) = world.server.switches.build.recording_format();
        let mut header = log::Header::new(&world.map.name, date);
        header.version += u16::from(world.server.switches.build.is_development());
        let writer = Writer::new(File::create(path)?, &header, width, order)?;
        Ok(Self { writer, additional_data, known: BTreeSet::new(), contacts: 0, time: None })
    }

    pub fn write_frame(&mut self, world: &World, delta: f32) -> log::Result<()> {
        let time = self.time.map_or(0.0, |last| last + f64::from(delta));
        self.time = Some(time);
        let mut frame = Frame::at(time);
        frame.destroyed.extend(self.known.extract_if(.., |id| !world.actors.contains_key(id)));
        for actor in world.actors.values() {
            if self.known.insert(actor.id) {
                self.add_arrival(&mut frame, actor);
            }
            self.add_state(&mut frame, actor);
        }
        // Only an actor that carries a collision sensor reports its hits.
        let is_hero = |id| world.actors.get(&id).is_some_and(Actor::is_hero);
        for contact in &world.contacts {
            let (actor, other) = (contact.actor, contact.other);
            let mut sensors = world
                .actors
                .values()
                .filter(|child| child.parent() == actor)
                .flat_map(|child| &child.sensor);
            if sensors.any(|sensor| sensor.kind == SensorKind::Collision) {
                let (actor_is_hero, other_is_hero) = (is_hero(actor), is_hero(other));
                frame.contacts.push(log::Contact {
                    serial: self.contacts,
                    actor,
                    other,
                    actor_is_hero,
                    other_is_hero,
                });
                self.contacts += 1;
            }
        }
        self.writer.write(&frame)
    }

    fn add_arrival(&self, frame: &mut Frame, actor: &Actor) {
        let id = actor.id;
        let attributes = actor.description.attributes.iter().map(|attribute| log::Attribute {
            type_code: attribute.type_code,
            key: attribute.id.clone(),
            value: attribute.value.clone(),
        });
        frame.spawns.push(log::Spawn {
            id,
            kind: actor.body.kind,
            pose: pose(actor.mount.map_or(actor.pose, |(_, relative)| relative)),
            blueprint_index: actor.description.uid,
            blueprint: actor.description.id.clone(),
            attributes: attributes.collect(),
        });
        frame
            .parentings
            .extend(actor.mount.map(|(parent, _)| log::Parenting { child: id, parent }));
        if self.additional_data {
            let bounding_box = log::BoundingBox {
                center: vector(actor.body.centre),
                extent: vector(actor.body.extent),
            };
            frame.bounds.push(log::Bounds { id, bounding_box });
        }
    }

    fn add_state(&self, frame: &mut Frame, actor: &Actor) {
        let id = actor.id;
        match actor.body.kind {
            ActorKind::Vehicle => {
                let carlad_wire::VehicleControl {
                    throttle, steer, brake, hand_brake, gear, ..
                } = actor.control;
                frame.controls.push(log::VehicleControl {
                    id,
                    steer,
                    throttle,
                    brake,
                    hand_brake,
                    gear,
                });
                frame.vehicle_lights.push(log::VehicleLights { id, bits: actor.vehicle_lights });
            }
            ActorKind::Walker => {
                frame.walker_speeds.push(log::WalkerSpeed { id, speed: actor.walk.speed.into() })
            }
            ActorKind::TrafficLight => {
                let (frozen, elapsed) = (actor.signal.frozen, actor.signal.elapsed_time);
                frame.traffic_lights.push(log::TrafficLight {
                    id,
                    frozen,
                    elapsed,
                    state: actor.signal.color as u8,
                });
            }
            _ => {}
        }
        if actor.is_mobile() || actor.body.kind == ActorKind::Other {
            frame.positions.push(log::Position { id, pose: pose(actor.pose) });
        }
        if actor.is_mobile() && self.additional_data {
            frame.velocities.push(log::Velocity {
                id,
                linear: vector(actor.velocity),
                angular: vector(actor.motion.turn),
            });
        }
    }
}

fn vector(Vec3 { x, y, z }: Vec3) -> Vector {
    Vector { x: x.into(), y: y.into(), z: z.into() }
}

fn pose(Transform { location, rotation: Rotation { pitch, yaw, roll } }: Transform) -> Pose {
    Pose {
        location: vector(location),
        rotation: log::Rotation { pitch: pitch.into(), yaw: yaw.into(), roll: roll.into() },
    }
}

fn transform(
    Pose { location: Vector { x, y, z }, rotation: log::Rotation { pitch, yaw, roll } }: Pose,
) -> Transform {
    Transform::new(
        Vec3::new(x as f32, y as f32, z as f32),
        Rotation::new(pitch as f32, yaw as f32, roll as f32),
    )
}
