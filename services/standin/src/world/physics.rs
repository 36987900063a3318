//! Just enough motion to drive and walk about: a bicycle model on flat ground, and boxes that stop each other.

use carlad_recording::ActorKind;
use carlad_wire::stream::LightColor;
use carlad_wire::{Rotation, Vec3};

use super::{Actor, Contact, Motion, World};

pub(crate) const GRAVITY: f32 = 9.81;
/// Every actor's mass, in kilograms.
pub(crate) const MASS: f32 = 1500.0;
const ENGINE: f32 = 5.0;
const BRAKES: f32 = 9.0;
/// The share of its speed that a vehicle loses in a second.
const DRAG: f32 = 0.15;
/// The share of a skid that the tyres take away in a second.
const GRIP: f32 = 4.0;
/// How far from a traffic light's pole a vehicle is at it, in metres.
const LIGHT_REACH: f32 = 8.0;
pub(crate) const FULL_LOCK_RADIANS: f32 = 0.6;
/// The height below which an actor is driven over.
const LOWEST_OBSTACLE: f32 = 0.2;

impl World {
    /// Moves what has physics, and turns the traffic lights.
    pub fn simulate(&mut self, delta: f32) {
        self.contacts.clear();
        let moving = self.actors.values().filter(|actor| actor.physics && actor.mount.is_none());
        for id in Vec::from_iter(moving.map(|actor| actor.id)) {
            let Some(mut actor) = self.actors.remove(&id) else { continue };
            let before = actor.pose;
            actor.advance(delta);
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
                let impulse = actor.velocity * MASS;
                self.contacts.push(Contact { actor: id, other, impulse: -impulse });
                self.contacts.push(Contact { actor: other, other: id, impulse });
                (actor.pose, actor.velocity) = (before, Vec3::default());
                (actor.spin, actor.skid) = (0.0, 0.0);
            }
            self.actors.insert(id, actor);
        }
        let lights =
            self.actors.values_mut().filter(|actor| actor.body.kind == ActorKind::TrafficLight);
        lights.filter(|light| !light.signal.frozen).for_each(|light| light.turn_signal(delta));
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
        let lights = self.actors.values().filter(|it| it.body.kind == ActorKind::TrafficLight);
        let lights = Vec::from_iter(lights.map(|it| (it.pose.location, (it.id, it.signal.color))));
        for actor in self.actors.values_mut() {
            let near =
                |(pole, _): &&(Vec3, _)| (*pole - actor.pose.location).length() < LIGHT_REACH;
            actor.light = lights.iter().find(near).map(|(_, light)| *light);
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
        self.actors.values().filter(solid).find(|other| overlap(actor, other))
    }
}

impl Actor {
    pub fn wheelbase(&self) -> f32 {
        1.2 * self.body.extent.x
    }

    fn advance(&mut self, delta: f32) {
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
        self.pose.location = self.pose.location + self.velocity * delta;
        let resting_height = self.body.extent.z - self.body.centre.z;
        if self.pose.location.z <= resting_height {
            (self.pose.location.z, self.velocity.z) = (resting_height, 0.0);
        }
    }

    fn drive(&mut self, delta: f32) {
        let control = self.control;
        let push =
            control.throttle.clamp(0.0, 1.0) * if control.reverse { -ENGINE } else { ENGINE };
        let braking = BRAKES * if control.hand_brake { 1.0 } else { control.brake.clamp(0.0, 1.0) };
        let before = self.velocity.dot(heading(self.pose.rotation.yaw));
        let speed = before + (push - DRAG * before) * delta;
        let speed = (speed.abs() - braking * delta).max(0.0).copysign(speed);

        let wheelbase = self.wheelbase();
        let lock = (control.steer.clamp(-1.0, 1.0) * FULL_LOCK_RADIANS).tan();
        let steered = |speed: f32| (speed / wheelbase * lock).to_degrees();
        if let Some(kept) = self.kept_spin.take() {
            self.skid = kept - steered(before);
        }
        self.skid *= (1.0 - GRIP * delta).max(0.0);
        self.spin = steered(speed) + self.skid;
        self.pose.rotation.yaw = wrap(self.pose.rotation.yaw + self.spin * delta);
        self.velocity = heading(self.pose.rotation.yaw) * speed;
    }

    fn turn_signal(&mut self, delta: f32) {
        let signal = &mut self.signal;
        signal.elapsed_time += delta;
        let (lasts, next) = match signal.color {
            LightColor::Green => (signal.green_time, LightColor::Yellow),
            LightColor::Yellow => (signal.yellow_time, LightColor::Red),
            LightColor::Red => (signal.red_time, LightColor::Green),
            LightColor::Off | LightColor::Unknown => return,
        };
        if signal.elapsed_time >= lasts {
            (signal.color, signal.elapsed_time) = (next, 0.0);
        }
    }
}

fn heading(yaw: f32) -> Vec3 {
    let (sin, cos) = yaw.to_radians().sin_cos();
    Vec3::new(cos, sin, 0.0)
}

fn wrap(degrees: f32) -> f32 {
    if degrees.abs() <= 180.0 { degrees } else { (degrees + 180.0).rem_euclid(360.0) - 180.0 }
}

/// The change in each angle, the short way round.
pub(crate) fn shorter_turn(from: Rotation, to: Rotation) -> Rotation {
    Rotation::new(wrap(to.pitch - from.pitch), wrap(to.yaw - from.yaw), wrap(to.roll - from.roll))
}

/// Two upright boxes overlap unless one of their edges, or the vertical, separates them.
fn overlap(a: &Actor, b: &Actor) -> bool {
    if (a.pose.location - b.pose.location).length()
        > 2.0 * (a.body.extent.length() + b.body.extent.length())
    {
        return false;
    }
    let edges =
        |actor: &Actor| [heading(actor.pose.rotation.yaw), heading(actor.pose.rotation.yaw + 90.0)];
    let reach = |actor: &Actor, axis: Vec3| {
        let ([along, across], extent) = (edges(actor), actor.body.extent);
        extent.x * along.dot(axis).abs() + extent.y * across.dot(axis).abs() + extent.z * axis.z
    };
    let gap = b.centre() - a.centre();
    let mut axes = edges(a).into_iter().chain(edges(b)).chain([Vec3::new(0.0, 0.0, 1.0)]);
    axes.all(|axis| gap.dot(axis).abs() < reach(a, axis) + reach(b, axis))
}
