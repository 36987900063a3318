//! Just enough motion to drive and walk about: a bicycle model that follows the ground, and boxes that stop each other.

use carlad_recording::ActorKind;
use carlad_wire::{ActorId, Rotation, Vec3};
use rmpv::Value;

use super::{Actor, Contact, Motion, World};
use crate::ground::Ground;
use crate::volume::heading;

pub(crate) const GRAVITY: f32 = 9.81;
/// An actor's mass, in kilograms.
pub(crate) const MASS: f32 = 1500.0;
const ENGINE: f32 = 5.0;
const BRAKES: f32 = 9.0;
/// The share of its speed that a vehicle loses in a second.
const DRAG: f32 = 0.15;
/// The share of a skid that the tyres take away in a second.
const GRIP: f32 = 4.0;
/// The acceleration that tyres can pass on, in units of gravity.
pub(crate) const TYRE_FRICTION: f32 = 3.5;
/// More changes nothing, and keeps the arithmetic finite.
const MAX_FRICTION: f32 = 1e6;
pub(crate) const FULL_LOCK_RADIANS: f32 = 0.6;
/// How far two boxes may overlap from side to side and still slide past each other, in metres.
const GRAZE: f32 = 0.4;
/// The height below which an actor is driven over.
const LOWEST_OBSTACLE: f32 = 0.2;

/// What a client can change of a vehicle's physics.
#[derive(Clone, Debug)]
pub(crate) struct Tuning {
    pub mass: f32,
    pub friction: f32,
    /// Radians.
    pub full_lock: f32,
    /// The whole physics control, as the client gave it.
    pub applied: Option<Value>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { mass: MASS, friction: TYRE_FRICTION, full_lock: FULL_LOCK_RADIANS, applied: None }
    }
}

impl World {
    /// Moves what has physics, and turns the traffic lights.
    pub fn simulate(&mut self, delta: f32) {
        self.contacts.clear();
        let moving = self.actors.values().filter(|actor| actor.physics && actor.mount.is_none());
        for id in Vec::from_iter(moving.map(|actor| actor.id)) {
            let Some(mut actor) = self.actors.remove(&id) else { continue };
            let before = actor.pose;
            actor.advance(delta, &self.map.town.ground);
            // One that already overlaps another may still back away from it.
            let ahead =
                |other: &&Actor| (other.centre() - actor.centre()).dot(actor.velocity) > 0.0;
            let moved = actor.velocity.x != 0.0 || actor.velocity.y != 0.0;
            if let Some(other) = moved
                .then(|| self.obstruction(&actor))
                .flatten()
                .filter(ahead)
                .map(|other| other.id)
            {
                let change = self.slide_past(&mut actor, other).map_or_else(
                    || {
                        (actor.pose, actor.spin, actor.skid) = (before, 0.0, 0.0);
                        -std::mem::take(&mut actor.velocity)
                    },
                    |shift| shift * delta.recip(),
                );
                let impulse = change * actor.tuning.mass;
                self.contacts.push(Contact { actor: id, other, impulse });
                self.contacts.push(Contact { actor: other, other: id, impulse: -impulse });
            }
            self.actors.insert(id, actor);
        }
        self.turn_lights(delta);
    }

    /// Moves a vehicle that only grazes another actor aside, if there is room, and gives the shift.
    /// Two that touch in a bend would otherwise block their street for good.
    fn slide_past(&self, vehicle: &mut Actor, other: ActorId) -> Option<Vec3> {
        let shift = vehicle.volume().way_past(&self.actors[&other].volume());
        if vehicle.body.kind != ActorKind::Vehicle || shift.length() > GRAZE {
            return None;
        }
        vehicle.pose.location = vehicle.pose.location + shift;
        self.obstruction(vehicle).is_none().then_some(shift)
    }

    /// Ends a frame: children follow their parents, and every actor's motion is read off its poses.
    pub fn settle(&mut self, delta: f32) {
        let mounted =
            Vec::from_iter(self.actors.values().filter_map(|actor| Some((actor.id, actor.mount?))));
        for (id, (parent, relative)) in mounted {
            let base = self.actors.get(&parent).map(|parent| parent.pose);
            if let (Some(base), Ok(child)) = (base, self.actor(id)) {
                child.pose = base.compose(relative);
            }
        }
        self.apply_triggers(delta);
        for actor in self.actors.values_mut() {
            let before = std::mem::replace(&mut actor.settled_velocity, actor.velocity);
            actor.acceleration = (actor.velocity - before) * delta.recip();
            let (from, to) = (actor.settled.replace(actor.pose).unwrap_or(actor.pose), actor.pose);
            let velocity = (to.location - from.location) * delta.recip();
            let Rotation { pitch, yaw, roll } = shorter_turn(from.rotation, to.rotation);
            let acceleration = (velocity - actor.motion.velocity) * delta.recip();
            actor.motion = Motion {
                from,
                velocity,
                turn: Vec3::new(roll, pitch, yaw) * delta.recip(),
                acceleration,
            };
        }
    }

    /// An actor that `actor`, which is not in the world just now, overlaps.
    pub(super) fn obstruction(&self, actor: &Actor) -> Option<&Actor> {
        let solid = |other: &&Actor| {
            other.description.uid != 0
                && !other.lacks_collision
                && 2.0 * other.body.extent.z > LOWEST_OBSTACLE
        };
        let own = actor.volume();
        self.actors
            .values()
            .filter(solid)
            .filter(|other| is_near(actor, other))
            .find(|other| own.overlaps(&other.volume()))
    }
}

impl Actor {
    pub fn wheelbase(&self) -> f32 {
        1.2 * self.body.extent.x
    }

    /// The front wheels', in radians to the right.
    pub fn steer_angle(&self) -> f32 {
        self.control.steer.clamp(-1.0, 1.0) * self.tuning.full_lock
    }

    fn advance(&mut self, delta: f32, ground: &Ground) {
        let fall = self.velocity.z - GRAVITY * delta;
        if self.body.kind == ActorKind::Vehicle {
            self.drive(delta);
        } else {
            self.velocity = self.walk.direction * self.walk.speed;
            if self.velocity.length() > 0.0 {
                self.pose.rotation.yaw = self.velocity.y.atan2(self.velocity.x).to_degrees();
            }
        }
        self.velocity.z = fall;
        let resting_height = self.body.extent.z - self.body.centre.z;
        let feet = self.pose.location.z - resting_height;
        self.pose.location = self.pose.location + self.velocity * delta;
        if let Some((height, normal)) = ground.under(Vec3 { z: feet, ..self.pose.location })
            && self.pose.location.z <= height + resting_height
        {
            self.pose.location.z = height + resting_height;
            self.follow_slope(normal);
        }
    }

    fn follow_slope(&mut self, normal: Vec3) {
        // Subtracted from zero, as level ground must not give -0.
        let rise =
            |along: Vec3| 0.0 - (normal.x * along.x + normal.y * along.y) / normal.z.max(0.5);
        self.velocity.z = rise(self.velocity);
        if self.body.kind == ActorKind::Vehicle {
            self.pose.rotation.pitch = rise(heading(self.pose.rotation.yaw)).atan().to_degrees();
        }
    }

    fn drive(&mut self, delta: f32) {
        let control = self.control;
        let push =
            control.throttle.clamp(0.0, 1.0) * if control.reverse { -ENGINE } else { ENGINE };
        let braking = BRAKES * if control.hand_brake { 1.0 } else { control.brake.clamp(0.0, 1.0) };
        let before = self.velocity.dot(heading(self.pose.rotation.yaw));
        let friction = self.conditions.friction.unwrap_or(self.tuning.friction);
        let grip = GRAVITY * if friction > 0.0 { friction.min(MAX_FRICTION) } else { 0.0 };
        let speed = before + (push.clamp(-grip, grip) - DRAG * before) * delta;
        let speed = (speed.abs() - braking.min(grip) * delta).max(0.0).copysign(speed);
        let speed = self.constant_speed.unwrap_or(speed);

        let wheelbase = self.wheelbase();
        let curvature = self.steer_angle().tan() / wheelbase;
        let steered = |speed: f32| {
            let most = grip / speed.abs().max(1.0);
            (speed * curvature).clamp(-most, most).to_degrees()
        };
        if let Some(kept) = self.kept_spin.take() {
            self.skid = kept - steered(before);
        }
        self.skid *= (1.0 - GRIP * delta).max(0.0);
        self.spin = steered(speed) + self.skid;
        self.pose.rotation.yaw = wrap(self.pose.rotation.yaw + self.spin * delta);
        self.velocity = heading(self.pose.rotation.yaw) * speed;
    }
}

fn wrap(degrees: f32) -> f32 {
    if degrees.abs() <= 180.0 { degrees } else { (degrees + 180.0).rem_euclid(360.0) - 180.0 }
}

/// The change in each angle, the short way round.
pub(crate) fn shorter_turn(from: Rotation, to: Rotation) -> Rotation {
    Rotation::new(wrap(to.pitch - from.pitch), wrap(to.yaw - from.yaw), wrap(to.roll - from.roll))
}

/// A quick test, which spares most pairs the exact one.
fn is_near(a: &Actor, b: &Actor) -> bool {
    (a.pose.location - b.pose.location).length()
        <= 2.0 * (a.body.extent.length() + b.body.extent.length())
}
