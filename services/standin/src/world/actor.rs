//! One actor, and how the wire sees it.

use carlad_recording::ActorKind;
use carlad_wire::stream::{
    ActorDetail, ActorState, LightColor, TrafficLightState, VehicleState, WalkerState,
};
use carlad_wire::{ActorId, BoundingBox, Description, Token, Transform, Vec3, VehicleControl};

use super::Tuning;
use super::triggers::{Conditions, Trigger};
use crate::catalogue::{Body, tag};
use crate::sensors::Sensor;
use crate::server::Server;
use crate::volume::Volume;

/// How an actor moved in the last frame, as its poses show.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Motion {
    pub from: Transform,
    pub velocity: Vec3,
    /// Degrees per second, about x, y and z.
    pub turn: Vec3,
    pub acceleration: Vec3,
}

#[derive(Debug, Default)]
pub(crate) struct Actor {
    pub id: ActorId,
    pub description: Description,
    pub body: Body,
    /// The parent, and the pose relative to it.
    pub mount: Option<(ActorId, Transform)>,
    pub pose: Transform,
    /// The pose at the end of the last frame, if it has seen one.
    pub settled: Option<Transform>,
    pub motion: Motion,
    pub physics: bool,
    /// Rays and other actors pass through it, and only cameras see it.
    pub lacks_collision: bool,
    /// What physics moves it by. It stays zero for an actor that is placed, as by the replayer.
    pub velocity: Vec3,
    /// How fast physics turns a vehicle about z, in degrees a second.
    pub spin: f32,
    /// The part of `spin` that the steering does not explain, which the tyres take away.
    pub skid: f32,
    /// The spin that the next frame starts from, after a client has moved it.
    pub kept_spin: Option<f32>,
    /// `velocity` at the end of the last frame, and its change a second in that frame.
    pub settled_velocity: Vec3,
    pub acceleration: Vec3,
    pub conditions: Conditions,
    /// The forward speed that a client holds it at.
    pub constant_speed: Option<f32>,
    pub tuning: Tuning,
    pub control: VehicleControl,
    pub walk: WalkerState,
    pub vehicle_lights: u32,
    pub signal: TrafficLightState,
    pub trigger: Option<Trigger>,
    /// The centre and half sizes that a light or a sign reports in place of its box, as in CARLA.
    pub trigger_volume: Option<(Vec3, Vec3)>,
    pub sensor: Option<Sensor>,
}

impl Actor {
    pub fn parent(&self) -> ActorId {
        self.mount.map_or(0, |(parent, _)| parent)
    }

    pub fn is_hero(&self) -> bool {
        self.description.attribute("role_name") == Some("hero")
    }

    /// Whether it is a vehicle or a walker.
    pub fn is_mobile(&self) -> bool {
        matches!(self.body.kind, ActorKind::Vehicle | ActorKind::Walker)
    }

    /// The middle of its box, in the world.
    pub fn centre(&self) -> Vec3 {
        self.pose.transform_point(self.body.centre)
    }

    pub fn volume(&self) -> Volume {
        Volume { centre: self.centre(), yaw: self.pose.rotation.yaw, extent: self.body.extent }
    }

    /// Moves it at once; `to` is relative to the parent, if it has one. It keeps its velocities
    /// and its control.
    pub fn place(&mut self, to: Transform) {
        self.kept_spin.get_or_insert(self.spin);
        match &mut self.mount {
            Some((_, relative)) => *relative = to,
            None => self.pose = to,
        }
    }

    /// Sets what physics moves it by. A walker follows only its control.
    pub fn set_velocity(&mut self, velocity: Vec3) {
        if self.physics && self.body.kind == ActorKind::Vehicle {
            self.kept_spin.get_or_insert(self.spin);
            self.velocity = velocity;
        }
    }

    pub fn angular_velocity(&self) -> Vec3 {
        Vec3::new(0.0, 0.0, self.spin)
    }

    pub fn set_physics(&mut self, on: bool) {
        // Switching a vehicle's physics also turns its collision on.
        self.lacks_collision &= !(self.body.kind == ActorKind::Vehicle && self.physics != on);
        self.physics = on && self.is_mobile();
        (self.velocity, self.spin, self.skid, self.kept_spin) = Default::default();
    }

    pub fn set_signal(&mut self, code: u8) {
        let known = [LightColor::Red, LightColor::Yellow, LightColor::Green, LightColor::Off];
        self.signal.color = known.get(usize::from(code)).copied().unwrap_or_default();
    }

    /// The half sizes that CARLA gets when it merges the boxes of meshes.
    pub fn between_turned_corners(&self) -> Vec3 {
        <[f32; 3]>::from(self.pose.rotation.rotate(self.body.extent)).map(f32::abs).into()
    }

    /// The centre and half sizes that CARLA can report in place of the right ones.
    fn faulty_box(&self) -> Option<(Vec3, Vec3)> {
        let Body { centre, extent, .. } = self.body;
        Some(match self.body.tag {
            tag::BICYCLE | tag::MOTORCYCLE => {
                (Vec3 { y: extent.y, ..centre }, Vec3 { y: 0.0, ..extent })
            }
            tag::DYNAMIC => (centre, self.between_turned_corners()),
            _ => return None,
        })
    }

    pub fn describe(&self, server: &Server) -> carlad_wire::Actor {
        let token = self
            .sensor
            .as_ref()
            .map(|sensor| Token::new(sensor.stream, server.streaming_port).to_bytes());
        let right = (self.body.centre, self.body.extent);
        let faulty = self.faulty_box().filter(|_| server.switches.faulty_boxes);
        let (location, extent) = self.trigger_volume.or(faulty).unwrap_or(right);
        carlad_wire::Actor {
            id: self.id,
            parent_id: self.parent(),
            description: self.description.clone(),
            bounding_box: BoundingBox {
                location,
                extent,
                actor_id: server.switches.build.follows_0_9_16().then_some(self.id),
                ..BoundingBox::default()
            },
            semantic_tags: Vec::from_iter(Some(self.body.tag).filter(|tag| *tag != tag::NONE))
                .into(),
            stream_token: token.unwrap_or_default(),
        }
    }

    pub fn state(&self, server: &Server) -> ActorState {
        let detail = match self.body.kind {
            ActorKind::Vehicle => {
                let vehicle = VehicleState {
                    control: Some(self.control),
                    speed_limit: self.conditions.speed_limit,
                    light_color: self.conditions.color,
                    traffic_light: self.conditions.light,
                    ..VehicleState::default()
                };
                ActorDetail::from_vehicle(server.switches.build.layout(), &vehicle)
            }
            ActorKind::Walker => ActorDetail::from_walker(&self.walk),
            ActorKind::TrafficLight => ActorDetail::from_traffic_light(&self.signal),
            // A sign's state is its id alone, in the same place as a light's.
            ActorKind::TrafficSign => ActorDetail::from_traffic_light(&TrafficLightState {
                opendrive_id: self.signal.opendrive_id.clone(),
                ..TrafficLightState::default()
            }),
            _ => ActorDetail::default(),
        };
        ActorState {
            id: self.id,
            state: ActorState::ACTIVE,
            transform: self.pose,
            velocity: self.velocity,
            angular_velocity: self.angular_velocity(),
            acceleration: self.acceleration,
            detail,
        }
    }
}
