//! Trigger volumes, and what they do to the vehicles that touch them.

use carlad_recording::ActorKind;
use carlad_wire::stream::LightColor;
use carlad_wire::{ActorId, Description};

use super::{Actor, World};
use crate::volume::Volume;

/// Kilometres an hour, until a vehicle passes a sign.
const DEFAULT_SPEED_LIMIT: f32 = 30.0;
/// For how long a stop sign shows a vehicle red.
const STOP_SECONDS: f32 = 2.0;

#[derive(Debug)]
pub(crate) struct Trigger {
    pub effect: Effect,
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    Light,
    Stop,
    SpeedLimit(f32),
    Friction(f32),
}

/// What triggers have told a vehicle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    /// The traffic light that it is at.
    pub light: Option<ActorId>,
    /// As in CARLA, a stop sign shows red too. That is how a Traffic Manager knows to give way.
    pub color: LightColor,
    /// That of the last sign that it passed.
    pub speed_limit: f32,
    /// It replaces that of the tyres.
    pub friction: Option<f32>,
    seconds_at_stop: f32,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            light: None,
            color: LightColor::Green,
            speed_limit: DEFAULT_SPEED_LIMIT,
            friction: None,
            seconds_at_stop: 0.0,
        }
    }
}

impl Trigger {
    /// The friction trigger with these settings, whose half sizes are in centimetres.
    pub(super) fn of_friction(settings: &Description, place: Volume) -> Self {
        let number = |name| settings.attribute(name).and_then(|it| it.parse().ok()).unwrap_or(0.0);
        let extent = ["extent_x", "extent_y", "extent_z"].map(|name| number(name) / 100.0).into();
        Self {
            effect: Effect::Friction(number("friction")),
            volumes: vec![Volume { extent, ..place }],
        }
    }
}

impl World {
    pub(super) fn apply_triggers(&mut self, delta: f32) {
        let owners = Vec::from_iter(self.actors.values().filter(|actor| actor.trigger.is_some()));
        let vehicles = self.actors.values().filter(|actor| actor.body.kind == ActorKind::Vehicle);
        let found = Vec::from_iter(vehicles.map(|it| (it.id, conditions(it, &owners, delta))));
        for (id, conditions) in found {
            self.actors.entry(id).and_modify(|vehicle| vehicle.conditions = conditions);
        }
    }
}

fn conditions(vehicle: &Actor, owners: &[&Actor], delta: f32) -> Conditions {
    let (own, before) = (vehicle.volume(), vehicle.conditions);
    let mut now = Conditions { speed_limit: before.speed_limit, ..Conditions::default() };
    for owner in owners {
        let is_touched = |trigger: &&Trigger| trigger.volumes.iter().any(|it| it.overlaps(&own));
        match owner.trigger.as_ref().filter(is_touched).map(|trigger| trigger.effect) {
            Some(Effect::Light) => (now.light, now.color) = (Some(owner.id), owner.signal.color),
            Some(Effect::Stop) => now.seconds_at_stop = before.seconds_at_stop + delta,
            Some(Effect::SpeedLimit(limit)) => now.speed_limit = limit,
            Some(Effect::Friction(friction)) => now.friction = Some(friction),
            None => {}
        }
    }
    if now.light.is_none() && now.seconds_at_stop > 0.0 && now.seconds_at_stop < STOP_SECONDS {
        now.color = LightColor::Red;
    }
    now
}
