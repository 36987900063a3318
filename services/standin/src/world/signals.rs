//! Traffic lights and signs: how lights take turns, and what they and friction triggers do to vehicles.

use carlad_recording::ActorKind;
use carlad_roads::SignalKind;
use carlad_wire::stream::{LightColor, TrafficLightState};
use carlad_wire::{ActorId, Description, Vec3};

use super::{Actor, World};
use crate::catalogue::{Body, tag};
use crate::maps::Sign;
use crate::volume::Volume;

const STAGES: [LightColor; 3] = [LightColor::Green, LightColor::Yellow, LightColor::Red];
const GREEN_TIME: f32 = 10.0;
const YELLOW_TIME: f32 = 3.0;

/// The lights of a junction. One controller at a time takes its lights through the stages,
/// and the others stay red.
#[derive(Debug)]
pub(crate) struct LightGroup {
    pub controllers: Vec<Vec<ActorId>>,
    turn: usize,
    stage: usize,
}

/// What an actor does to a vehicle that touches one of its volumes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    Light,
    /// Kilometres an hour, until the next sign.
    SpeedLimit(f32),
    Friction(f32),
}

impl World {
    pub(super) fn add_signs(&mut self) {
        let town = std::sync::Arc::clone(&self.map.town);
        let ids = Vec::from_iter(town.signs.iter().map(|sign| self.add_map_actor(actor(sign))));
        self.light_groups.clear();
        for group in &town.light_groups {
            let lights = |signs: &Vec<usize>| Vec::from_iter(signs.iter().map(|sign| ids[*sign]));
            let controllers = Vec::from_iter(group.controllers.iter().map(lights));
            for (id, index) in controllers.iter().flatten().zip(0..) {
                self.change_lights(&[*id], |light| {
                    (light.pole_index, light.red_time) = (index, group.red_time)
                });
            }
            self.light_groups.push(LightGroup { controllers, turn: 0, stage: 0 });
            self.reset_lights(self.light_groups.len() - 1);
        }
    }

    /// The index of a light's group, and the lights of its controller.
    pub fn controller_of(&mut self, light: ActorId) -> Result<(usize, Vec<ActorId>), String> {
        self.actor(light)?;
        let mut groups = self.light_groups.iter().enumerate();
        let found = groups.find_map(|(index, group)| {
            Some((index, group.controllers.iter().find(|it| it.contains(&light))?.clone()))
        });
        found.ok_or_else(|| format!("Actor is not a traffic light. Actor Id: {light}"))
    }

    pub fn change_lights(&mut self, lights: &[ActorId], change: impl Fn(&mut TrafficLightState)) {
        for id in lights {
            self.actors.entry(*id).and_modify(|light| change(&mut light.signal));
        }
    }

    /// Makes it the first controller's turn.
    pub fn reset_lights(&mut self, group: usize) {
        self.show(&self.light_groups[group].controllers.concat(), LightColor::Red);
        self.begin_stage(group, 0, 0);
    }

    /// As in CARLA, a colour that a client has set lasts until its controller's next stage.
    pub(super) fn turn_lights(&mut self, delta: f32) {
        for index in 0..self.light_groups.len() {
            let LightGroup { ref controllers, turn, stage } = self.light_groups[index];
            let (count, mut is_over) = (controllers.len(), None);
            for id in &controllers[turn] {
                let Some(Actor { signal, .. }) = self.actors.get_mut(id) else { continue };
                signal.elapsed_time += if signal.frozen { 0.0 } else { delta };
                let lasts = [signal.green_time, signal.yellow_time, signal.red_time][stage];
                is_over = Some(!signal.frozen && signal.elapsed_time > lasts);
            }
            // A controller whose lights a client has destroyed passes its turn on.
            match is_over {
                Some(false) => {}
                Some(true) if stage + 1 < STAGES.len() => self.begin_stage(index, turn, stage + 1),
                _ => {
                    self.change_lights(&controllers[turn].clone(), |light| {
                        light.elapsed_time = 0.0
                    });
                    self.begin_stage(index, (turn + 1) % count, 0);
                }
            }
        }
    }

    fn begin_stage(&mut self, group: usize, turn: usize, stage: usize) {
        let group = &mut self.light_groups[group];
        (group.turn, group.stage) = (turn, stage);
        let lights = group.controllers[turn].clone();
        self.show(&lights, STAGES[stage]);
    }

    fn show(&mut self, lights: &[ActorId], color: LightColor) {
        self.change_lights(lights, |light| (light.color, light.elapsed_time) = (color, 0.0));
    }

    /// Tells each vehicle of the triggers that it touches.
    pub(super) fn apply_triggers(&mut self) {
        let mut touches = Vec::new();
        let triggers = Vec::from_iter(self.actors.values().filter(|it| it.trigger.is_some()));
        for vehicle in self.actors.values().filter(|it| it.body.kind == ActorKind::Vehicle) {
            let (own, mut state) = (vehicle.volume(), (None, vehicle.speed_limit, None));
            for other in &triggers {
                let touched =
                    other.trigger.iter().find(|it| it.1.iter().any(|it| it.overlaps(&own)));
                match touched.map(|(effect, _)| *effect) {
                    Some(Effect::Light) => state.0 = Some((other.id, other.signal.color)),
                    Some(Effect::SpeedLimit(limit)) => state.1 = Some(limit),
                    Some(Effect::Friction(friction)) => state.2 = Some(friction),
                    None => {}
                }
            }
            touches.push((vehicle.id, state));
        }
        for (id, state) in touches {
            self.actors
                .entry(id)
                .and_modify(|it| (it.light, it.speed_limit, it.road_friction) = state);
        }
    }
}

fn actor(sign: &Sign) -> Actor {
    let sign_body =
        |extent| Body::standing(ActorKind::TrafficSign, tag::TRAFFIC_SIGN, extent, [225; 3]);
    let (body, effect) = match sign.kind {
        SignalKind::TrafficLight => (
            Body::standing(
                ActorKind::TrafficLight,
                tag::TRAFFIC_LIGHT,
                [0.2, 0.2, 2.2],
                [60, 70, 60],
            ),
            Some(Effect::Light),
        ),
        _ if sign.is_painted => (sign_body([0.0; 3]), None),
        SignalKind::SpeedLimit(limit) => {
            (sign_body([0.3, 0.1, 1.2]), Some(Effect::SpeedLimit(limit as f32)))
        }
        _ => (sign_body([0.3, 0.1, 1.2]), None),
    };
    Actor {
        description: Description { id: sign.blueprint(), ..Description::default() },
        body,
        pose: sign.pose,
        signal: TrafficLightState {
            opendrive_id: sign.id.clone(),
            green_time: GREEN_TIME,
            yellow_time: YELLOW_TIME,
            ..TrafficLightState::default()
        },
        trigger: effect.map(|effect| (effect, sign.triggers.clone())),
        trigger_volume: sign.trigger_volume(),
        ..Actor::default()
    }
}

impl Actor {
    /// Makes it a friction trigger, if `settings` are one's. Their half sizes are in centimetres.
    pub(super) fn set_friction_trigger(&mut self, settings: &Description) {
        let number = |name| settings.attribute(name)?.parse::<f32>().ok();
        let extent =
            ["extent_x", "extent_y", "extent_z"].map(|name| number(name).unwrap_or(0.0) / 100.0);
        let volume = Volume { extent: Vec3::from(extent), ..self.volume() };
        self.trigger =
            number("friction").map(|friction| (Effect::Friction(friction), vec![volume]));
    }
}
