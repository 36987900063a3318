//! Everything that the rig publishes. A topic without subscribers costs no conversion.

mod clock;
mod fields;
mod outlet;
mod queue;
mod sensor;
mod stamps;
mod state;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use carlad_api::v1;
use carlad_dataset::{
    Mount,
    geometry::transform,
    rig::PseudoKind,
    ros::{
        SensorTopics, Topic,
        names::{WORLD, live_topic},
        world::{self, kind},
    },
};
use carlad_wire::SensorKind;
use r2r::Node;
use tokio::{task::spawn_blocking, time::Instant};

use self::{
    clock::ClockOutlet,
    outlet::{Maker, Outlet},
    queue::Queue,
    sensor::{Measurement, SensorOutput},
    state::{RUN_STATE, StateTopics},
};
pub use self::{
    outlet::{Outlets, qos},
    stamps::Stamps,
    state::Snapshot,
};
use super::{settings::Settings, status::Reporter};
use crate::bridge::diagnostics::without_nul;

/// What readiness waits for until the first frame's state is published.
pub const WORLD_STATE: &str = "a frame";
/// The frames whose state may wait to be published.
const STATE_BACKLOG: usize = 32;
/// How long a world that does not run in real time waits for a publisher before it goes on.
const MAX_WAIT: Duration = Duration::from_millis(250);

pub struct Output {
    pub outlets: Arc<Outlets>,
    pub wants_traffic_lights: bool,
    state: Queue<Snapshot>,
    state_outlets: Vec<Arc<Outlet>>,
    of_all_actors: Vec<Arc<Outlet>>,
    /// By sensor ID.
    sensors: HashMap<String, SensorOutput>,
    maps: Vec<Arc<Outlet>>,
    world_info: Option<Arc<Outlet>>,
    /// By the vehicle's index.
    vehicle_infos: HashMap<usize, Arc<Outlet>>,
}

impl Output {
    pub fn new(node: &mut Node, settings: &Settings, reporter: &Reporter) -> Result<Self> {
        let (objects, clock) = (&settings.objects, ClockOutlet::new(reporter));
        let mut maker = Maker { node, reporter, made: Vec::new() };
        let sensors = sensor_outputs(&mut maker, settings)?;
        let StateTopics { mut all, of_all_actors, has_traffic_lights } =
            StateTopics::new(&mut maker, settings, clock.outlet.clone())?;
        let state_outlets = all.iter().map(|(outlet, _)| outlet.clone()).collect();
        let reporter = reporter.clone();
        let publish_state = move |snapshot: Snapshot| {
            let is_due = |topic: &Topic| !snapshot.is_repeated || topic.name == RUN_STATE;
            for (outlet, convert) in
                all.iter_mut().filter(|(it, _)| is_due(&it.topic) && it.is_wanted())
            {
                convert(&snapshot).into_iter().for_each(|payload| outlet.publish(payload));
            }
            reporter.arrived(WORLD_STATE);
        };

        let (mut maps, mut vehicle_infos) = (Vec::new(), HashMap::new());
        for map in objects.pseudo_sensors.iter().filter(|it| it.kind == PseudoKind::Map) {
            maps.extend(maker.make(Topic::new(live_topic(&map.name), kind::TEXT).latched())?);
        }
        for (index, ego) in objects.vehicles.iter().enumerate().filter(|(_, it)| it.is_ego) {
            let topic = Topic::new(
                live_topic(&ego.name) + "/vehicle_info",
                "carla_msgs/CarlaEgoVehicleInfo",
            );
            vehicle_infos.extend(maker.make(topic.latched())?.map(|outlet| (index, outlet)));
        }
        let world_info = Topic::new("/carla/world_info", "carla_msgs/CarlaWorldInfo").latched();
        Ok(Self {
            world_info: maker.make(world_info)?,
            outlets: Arc::new(Outlets { clock, others: maker.made }),
            wants_traffic_lights: has_traffic_lights,
            state: Queue::new(STATE_BACKLOG, publish_state),
            state_outlets,
            of_all_actors,
            sensors,
            maps,
            vehicle_infos,
        })
    }

    pub fn wants_all_actors(&self) -> bool {
        self.of_all_actors.iter().any(|outlet| outlet.is_wanted())
    }

    /// Lets the publishers catch up, but waits only briefly for a slow one.
    pub async fn wait_for_room(&self) {
        let deadline = Instant::now() + MAX_WAIT;
        self.state.wait_for_room(deadline).await;
        for sensor in self.sensors.values() {
            sensor.queue.wait_for_room(deadline).await;
        }
    }

    pub fn publish_world(&self, snapshot: Snapshot) {
        let lost = snapshot.frame.missed_frames + u64::from(self.state.push(snapshot).is_some());
        self.state_outlets.iter().for_each(|outlet| outlet.count_dropped(lost));
    }

    pub fn publish_measurement(&self, stamp: u64, mount: Arc<Mount>, frame: v1::Frame) {
        if let Some(sensor) = self.sensors.get(&frame.sensor_id) {
            sensor.publish(Measurement { stamp, mount, frame });
        }
    }

    pub async fn publish_map(&self, name: &str, open_drive: String) -> Result<()> {
        let (name, maps, world_info) =
            (name.to_owned(), self.maps.clone(), self.world_info.clone());
        let publish = move || {
            let text = without_nul(&open_drive);
            maps.iter().for_each(|outlet| outlet.publish(world::text(&text)));
            world_info.iter().for_each(|outlet| outlet.publish(fields::world_info(&name, &text)));
        };
        Ok(spawn_blocking(publish).await?)
    }

    pub async fn publish_vehicle_info(
        &self,
        vehicle: usize,
        actor: &v1::Actor,
        physics: &v1::VehiclePhysics,
    ) -> Result<()> {
        let Some(outlet) = self.vehicle_infos.get(&vehicle).cloned() else { return Ok(()) };
        let info = fields::vehicle_info(actor, physics);
        Ok(spawn_blocking(move || outlet.publish(info)).await?)
    }
}

/// Also publishes where the sensors are mounted.
fn sensor_outputs(maker: &mut Maker, settings: &Settings) -> Result<HashMap<String, SensorOutput>> {
    let (mut outputs, mut links) = (HashMap::new(), Vec::new());
    for sensor in &settings.objects.sensors {
        let (name, blueprint) = (&sensor.name, &sensor.spec.blueprint);
        let kind = SensorKind::from_blueprint(blueprint).with_context(|| {
            format!("{name} is a {blueprint:?}, which is no sensor that carlad reads")
        })?;
        let topics = SensorTopics::live(name, kind);
        let parent = sensor.vehicle.map_or(WORLD, |index| &settings.objects.vehicles[index].name);
        links.extend(topics.links(parent, transform(sensor.spec.pose)));
        let output = SensorOutput::new(maker, name, topics, kind.is_periodic())?;
        outputs.insert(sensor.spec.id.clone(), output);
    }
    let outlet = maker.make(world::static_tf_topic())?;
    outlet.iter().for_each(|outlet| outlet.publish(world::transforms(0, &links)));
    Ok(outputs)
}
