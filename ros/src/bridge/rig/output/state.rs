//! The topics that are made from the world's state in each frame.

use std::sync::Arc;

use anyhow::Result;
use carlad_api::v1;
use carlad_dataset::{
    geometry::transform,
    rig::{PseudoKind, PseudoSensor},
    ros::{
        Topic,
        names::{WORLD, live_topic},
        world::{self, Link, kind},
    },
};
use serde_json::Value;

use super::{
    fields,
    outlet::{Maker, Outlet, Payload},
};
use crate::bridge::rig::settings::{Clock, Settings};

pub const RUN_STATE: &str = "/carla/status";

/// One frame's state.
#[derive(Default)]
pub struct Snapshot {
    pub stamp: u64,
    pub frame: v1::Bundle,
    /// The actor of each vehicle of the rig.
    pub vehicles: Vec<Option<u32>>,
    /// False if the frame has only those actors.
    pub has_all_actors: bool,
    pub is_paused: bool,
    /// True if only `is_paused` has changed since the frame was published.
    pub is_repeated: bool,
}

impl Snapshot {
    fn actor(&self, vehicle: usize) -> Option<&v1::Actor> {
        self.frame.actors.iter().find(|actor| Some(actor.id) == self.vehicles[vehicle])
    }

    /// Every vehicle and walker but this vehicle of the rig.
    fn others(&self, vehicle: Option<usize>) -> Option<Vec<&v1::Actor>> {
        let own = vehicle.and_then(|index| self.vehicles[index]);
        let others = self.frame.actors.iter().filter(|actor| Some(actor.id) != own);
        self.has_all_actors.then(|| others.collect())
    }
}

/// Gives a topic's message for a frame, if it has one.
pub type Convert = Box<dyn FnMut(&Snapshot) -> Option<Payload> + Send>;

/// The topics in the order in which they are published.
#[derive(Default)]
pub struct StateTopics {
    pub all: Vec<(Arc<Outlet>, Convert)>,
    /// Those that need every actor.
    pub of_all_actors: Vec<Arc<Outlet>>,
    pub has_traffic_lights: bool,
}

struct Builder<'a, 'b> {
    maker: &'a mut Maker<'b>,
    topics: StateTopics,
}

impl StateTopics {
    pub(super) fn new(maker: &mut Maker, settings: &Settings, clock: Arc<Outlet>) -> Result<Self> {
        let mut builder = Builder { maker, topics: Self::default() };
        builder.topics.all.push((clock, Box::new(|it| Some(Payload::Cdr(world::clock(it.stamp))))));
        let is_synchronous = settings.clock != Clock::External;
        builder.add(Topic::new(RUN_STATE, "carla_msgs/CarlaStatus"), move |it| {
            Some(fields::run_state(&it.frame, is_synchronous, it.is_paused))
        })?;
        let objects = &settings.objects;
        let egos = objects.vehicles.iter().enumerate().filter(|(_, vehicle)| vehicle.is_ego);
        let egos = Vec::from_iter(egos.map(|(index, vehicle)| (index, vehicle.name.clone())));
        if settings.map_tf {
            builder.add_transforms(egos.clone())?;
        }
        for (index, name) in egos {
            builder.add_vehicle(
                index,
                &name,
                objects.vehicles[index].blueprint.starts_with("walker."),
            )?;
        }
        // A stack answers the odometry, and should have the rest of the frame by then.
        let mut sensors = Vec::from_iter(&objects.pseudo_sensors);
        sensors.sort_by_key(|sensor| sensor.kind == PseudoKind::Odometry);
        for sensor in sensors {
            builder.add_pseudo_sensor(sensor, settings)?;
        }
        Ok(builder.topics)
    }
}

impl Builder<'_, '_> {
    fn add<T: Into<Payload>>(
        &mut self,
        topic: Topic,
        mut convert: impl FnMut(&Snapshot) -> Option<T> + Send + 'static,
    ) -> Result<Option<Arc<Outlet>>> {
        let outlet = self.maker.make(topic)?;
        let convert: Convert = Box::new(move |snapshot| convert(snapshot).map(Into::into));
        self.topics.all.extend(outlet.clone().map(|outlet| (outlet, convert)));
        Ok(outlet)
    }

    fn add_transforms(&mut self, egos: Vec<(usize, String)>) -> Result<()> {
        let convert = move |it: &Snapshot| {
            let link = |(index, name): &(_, String)| {
                Some(Link::new(WORLD, name, transform(it.actor(*index)?.pose)))
            };
            let links = Vec::from_iter(egos.iter().filter_map(link));
            (!links.is_empty()).then(|| world::transforms(it.stamp, &links))
        };
        self.add(world::tf_topic(), convert).map(drop)
    }

    fn add_vehicle(&mut self, index: usize, name: &str, is_walker: bool) -> Result<()> {
        self.add(world::own_marker_topic(name), move |it| {
            Some(world::markers(it.stamp, it.frame.delta_seconds, &[it.actor(index)?], true))
        })?;
        if !is_walker {
            let topic = Topic::new(
                live_topic(name) + "/vehicle_status",
                "carla_msgs/CarlaEgoVehicleStatus",
            );
            self.add(topic, move |it| Some(fields::vehicle_status(it.stamp, it.actor(index)?)))?;
        }
        Ok(())
    }

    fn add_pseudo_sensor(&mut self, sensor: &PseudoSensor, settings: &Settings) -> Result<()> {
        let (vehicle, topic) = (sensor.vehicle, |kind| Topic::new(live_topic(&sensor.name), kind));
        let of_all_actors = match sensor.kind {
            PseudoKind::Odometry => {
                let Some(index) = vehicle else { return Ok(()) };
                let frame = settings.objects.vehicles[index].name.clone();
                let convert =
                    move |it: &Snapshot| Some(world::odometry(it.stamp, &frame, it.actor(index)?));
                return self.add(topic(kind::ODOMETRY), convert).map(drop);
            }
            PseudoKind::Speedometer => {
                let convert = move |it: &Snapshot| Some(world::speedometer(it.actor(vehicle?)?));
                return self.add(topic(kind::SPEED), convert).map(drop);
            }
            PseudoKind::TrafficLights => return self.add_traffic_lights(&live_topic(&sensor.name)),
            PseudoKind::Markers => {
                let own = vehicle.or(Settings::first_ego(&settings.objects));
                self.add(topic(kind::MARKERS), move |it| {
                    Some(world::markers(it.stamp, it.frame.delta_seconds, &it.others(own)?, false))
                })?
            }
            PseudoKind::Objects => self
                .add(topic("derived_object_msgs/ObjectArray"), move |it| {
                    Some(fields::objects(it.stamp, &it.others(vehicle)?))
                })?,
            PseudoKind::ActorList => self.add(topic("carla_msgs/CarlaActorList"), |it| {
                Some(fields::actor_list(
                    it.others(None)?.into_iter().chain(&it.frame.traffic_lights),
                ))
            })?,
            _ => None,
        };
        self.topics.of_all_actors.extend(of_all_actors);
        Ok(())
    }

    fn add_traffic_lights(&mut self, base: &str) -> Result<()> {
        let latched = |end, kind| Topic::new(format!("{base}/{end}"), kind).latched();
        let infos = on_change(|light| (light.id, light.pose), fields::light_infos);
        self.add(latched("info", "carla_msgs/CarlaTrafficLightInfoList"), infos)?;
        let states = on_change(fields::light_state, fields::light_states);
        let made = self.add(latched("status", "carla_msgs/CarlaTrafficLightStatusList"), states)?;
        self.topics.has_traffic_lights |= made.is_some();
        Ok(())
    }
}

/// Converts the traffic lights only when the `key` of one has changed.
fn on_change<K: PartialEq + Send>(
    key: fn(&v1::Actor) -> K,
    convert: fn(&[v1::Actor]) -> Value,
) -> impl FnMut(&Snapshot) -> Option<Value> + Send {
    let mut last = None;
    move |snapshot| {
        let lights = &snapshot.frame.traffic_lights;
        let keys = Some(Vec::from_iter(lights.iter().map(key)));
        (std::mem::replace(&mut last, keys) != last).then(|| convert(lights))
    }
}
