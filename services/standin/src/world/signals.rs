//! Traffic lights and signs as actors, and how lights take turns.

use carlad_recording::ActorKind;
use carlad_roads::SignalKind;
use carlad_wire::stream::{LightColor, TrafficLightState};
use carlad_wire::{ActorId, Description};

use super::triggers::{Effect, Trigger};
use super::{Actor, World};
use crate::catalogue::{Body, tag};
use crate::maps::Sign;

const STAGES: [LightColor; 3] = [LightColor::Green, LightColor::Yellow, LightColor::Red];
const SIGN_EXTENT: [f32; 3] = [0.3, 0.1, 1.2];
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
        SignalKind::Stop if sign.is_painted => (sign_body([0.0; 3]), Some(Effect::Stop)),
        SignalKind::Stop => (sign_body(SIGN_EXTENT), Some(Effect::Stop)),
        SignalKind::SpeedLimit(limit) => {
            (sign_body(SIGN_EXTENT), Some(Effect::SpeedLimit(limit as f32)))
        }
        _ => (sign_body(SIGN_EXTENT), None),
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
        trigger: effect.map(|effect| Trigger { effect, volumes: sign.triggers.clone() }),
        trigger_volume: sign.trigger_volume(),
        ..Actor::default()
    }
}
