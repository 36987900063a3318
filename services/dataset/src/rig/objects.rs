//! A rig file as a ROS 2 stack sees it: its vehicles and pseudo-sensors too, each with its name.

use std::collections::{BTreeMap, HashSet};

use carlad_api::v1::{self, actor_selector::By};

use super::{Error, Result, free_id};
use crate::ros::names;

/// The roles that ros-bridge gives the topics of a vehicle to drive.
const EGO_ROLES: [&str; 5] = ["hero", "ego_vehicle", "hero1", "hero2", "hero3"];

/// Everything in a rig file. Each `name` is a frame, and follows `/carla/` in a topic.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// In the file's order.
    pub vehicles: Vec<Vehicle>,
    /// In the order of the file's [`v1::Rig`].
    pub sensors: Vec<Sensor>,
    /// The file's own, and then one under its usual name for each kind that the file lacks.
    pub pseudo_sensors: Vec<PseudoSensor>,
}

/// A vehicle or a walker.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Vehicle {
    /// Such as `ego_vehicle`.
    pub name: String,
    /// Its role in the world, or its id.
    pub selector: v1::ActorSelector,
    /// It may have wildcards. Empty if the file names none.
    pub blueprint: String,
    /// Values that replace the blueprint's defaults.
    pub attributes: BTreeMap<String, String>,
    /// In the world.
    pub pose: Option<v1::Pose>,
    /// Whether a stack drives it. The others are only spawned.
    pub is_ego: bool,
}

/// A sensor that the simulator runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sensor {
    /// Such as `ego_vehicle/rgb_front`.
    pub name: String,
    /// The index of its vehicle.
    pub vehicle: Option<usize>,
    /// With its `id` and `parent` filled in.
    pub spec: v1::SensorSpec,
}

/// A topic that is made from the world's state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PseudoSensor {
    /// Such as `ego_vehicle/odometry`.
    pub name: String,
    /// The index of its vehicle.
    pub vehicle: Option<usize>,
    /// What it tells.
    pub kind: PseudoKind,
}

/// ros-bridge's pseudo-sensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "ros-bridge's names")]
pub enum PseudoKind {
    ActorList,
    Control,
    Map,
    Markers,
    Objects,
    Odometry,
    Speedometer,
    TrafficLights,
}

impl PseudoKind {
    const OF_WORLD: [Self; 5] =
        [Self::ActorList, Self::Map, Self::Markers, Self::Objects, Self::TrafficLights];
    const OF_VEHICLE: [Self; 4] = [Self::Control, Self::Objects, Self::Odometry, Self::Speedometer];

    pub(super) fn of(kind: &str) -> Option<Self> {
        Some(match kind {
            "sensor.pseudo.actor_list" => Self::ActorList,
            "actor.pseudo.control" => Self::Control,
            "sensor.pseudo.opendrive_map" | "sensor.opendrive_map" => Self::Map,
            "sensor.pseudo.markers" => Self::Markers,
            "sensor.pseudo.objects" => Self::Objects,
            "sensor.pseudo.odom" => Self::Odometry,
            "sensor.pseudo.speedometer" | "sensor.speedometer" => Self::Speedometer,
            "sensor.pseudo.traffic_lights" => Self::TrafficLights,
            _ => return None,
        })
    }

    /// Its id in ros-bridge's example file.
    pub fn usual_id(self) -> &'static str {
        match self {
            Self::ActorList => "actor_list",
            Self::Control => "control",
            Self::Map => "map",
            Self::Markers => "markers",
            Self::Objects => "objects",
            Self::Odometry => "odometry",
            Self::Speedometer => "speedometer",
            Self::TrafficLights => "traffic_lights",
        }
    }

    pub(super) fn needs_vehicle(self) -> bool {
        !Self::OF_WORLD.contains(&self)
    }
}

/// What a reader notes of a file besides its rig.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub objects: Objects,
    /// The file's id for each sensor of the rig, if the rig may have others.
    pub sensor_ids: Vec<String>,
    /// The role that the file gives to the vehicle that the chosen parent replaces.
    pub replaced: Option<(v1::ActorSelector, String)>,
}

impl Listing {
    pub(super) fn into_objects(mut self, rig: v1::Rig) -> Result<Objects> {
        let mut taken: HashSet<_> = rig.sensors.iter().map(|spec| spec.id.clone()).collect();
        for (index, mut spec) in rig.sensors.into_iter().enumerate() {
            if spec.id.is_empty() {
                spec.id = free_id(&spec.blueprint, &mut taken);
            }
            spec.parent = spec.parent.or_else(|| rig.parent.clone());
            let vehicle = spec.parent.as_ref().map(|parent| self.carrier(parent));
            // A sensor that shares its id has got another.
            let own = self.sensor_ids.get(index).filter(|id| !id.is_empty());
            let name = own.map(|id| self.objects.name(vehicle, id));
            let name = name.filter(|name| self.objects.sensors.iter().all(|it| it.name != *name));
            let name = name.unwrap_or_else(|| self.objects.name(vehicle, &spec.id));
            self.objects.sensors.push(Sensor { name, vehicle, spec });
        }
        let mut objects = self.objects;
        if objects.vehicles.is_empty() && objects.sensors.is_empty() {
            return Err(Error::NoSensors);
        }
        objects.check_frames()?;
        objects.choose_egos();
        objects.add_usual_pseudo_sensors();
        Ok(objects)
    }

    fn carrier(&mut self, parent: &v1::ActorSelector) -> usize {
        let vehicles = &mut self.objects.vehicles;
        let index = vehicles.iter().position(|it| it.selector == *parent).unwrap_or_else(|| {
            let name = match &self.replaced {
                Some((chosen, role)) if chosen == parent => names::token(role),
                _ => names::vehicle(parent),
            };
            vehicles.push(Vehicle { name, selector: parent.clone(), ..Vehicle::default() });
            vehicles.len() - 1
        });
        vehicles[index].is_ego = true;
        index
    }
}

impl Objects {
    /// Asks for a bag with the topics that the bridge has for this file.
    pub fn live_bag(&self) -> v1::BagOptions {
        let renamed = self.pseudo_sensors.iter().rev().filter_map(|it| {
            let usual =
                self.name(it.vehicle.filter(|_| it.kind.needs_vehicle()), it.kind.usual_id());
            let is_there = self.pseudo_sensors.iter().any(|other| other.name == usual)
                || self.sensors.iter().any(|sensor| sensor.name == usual);
            (!is_there).then(|| (names::live_topic(&usual), names::live_topic(&it.name)))
        });
        v1::BagOptions {
            live_names: true,
            sensor_names: (self.sensors.iter().map(|it| (it.spec.id.clone(), it.name.clone())))
                .collect(),
            renamed_topics: renamed.collect(),
            ..Default::default()
        }
    }

    fn name(&self, vehicle: Option<usize>, id: &str) -> String {
        names::within(vehicle.map(|index| self.vehicles[index].name.as_str()), id)
    }

    pub(super) fn add_pseudo_sensor(&mut self, kind: PseudoKind, vehicle: Option<usize>, id: &str) {
        let name = self.name(vehicle, if id.is_empty() { kind.usual_id() } else { id });
        let sensor = PseudoSensor { name, vehicle, kind };
        if !self.pseudo_sensors.contains(&sensor) {
            self.pseudo_sensors.push(sensor);
        }
    }

    fn check_frames(&self) -> Result<()> {
        let mut taken = HashSet::from([names::WORLD]);
        let vehicles = self.vehicles.iter().map(|it| it.name.as_str());
        let mut frames = vehicles.chain(self.sensors.iter().map(|it| it.name.as_str()));
        frames.find(|it| !taken.insert(it)).map_or(Ok(()), |it| Err(Error::FrameTaken(it.into())))
    }

    fn choose_egos(&mut self) {
        for vehicle in &mut self.vehicles {
            let has_role = matches!(&vehicle.selector.by, Some(By::Role(it)) if EGO_ROLES.contains(&it.as_str()));
            vehicle.is_ego |= has_role;
        }
        if self.vehicles.iter().all(|it| !it.is_ego) {
            self.vehicles.iter_mut().take(1).for_each(|first| first.is_ego = true);
        }
    }

    fn add_usual_pseudo_sensors(&mut self) {
        let egos = (0..self.vehicles.len()).filter(|index| self.vehicles[*index].is_ego);
        let of_egos = egos.flat_map(|index| PseudoKind::OF_VEHICLE.map(|kind| (kind, Some(index))));
        let usual = PseudoKind::OF_WORLD.map(|kind| (kind, None)).into_iter().chain(of_egos);
        for (kind, vehicle) in Vec::from_iter(usual) {
            let name = self.name(vehicle, kind.usual_id());
            let covers = |it: &PseudoSensor| (it.kind, it.vehicle) == (kind, vehicle);
            if !self.pseudo_sensors.iter().any(|it| it.name == name || covers(it))
                && self.sensors.iter().all(|it| it.name != name)
            {
                self.add_pseudo_sensor(kind, vehicle, "");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::rig::{Options, objects_from_bytes};

    fn read(text: impl ToString, parent: &str) -> Objects {
        let options = Options { parent: parent.parse().ok(), ..Options::default() };
        let (text, notes) = (text.to_string(), &mut Vec::new());
        objects_from_bytes(text.as_bytes(), "".as_ref(), &options, notes).unwrap()
    }

    fn car(id: &str, sensors: &[(&str, &str)]) -> Value {
        let sensors = sensors.iter().map(|(kind, id)| json!({"type": kind, "id": id}));
        json!({"type": "vehicle.*", "id": id, "sensors": Value::from_iter(sensors)})
    }

    fn names(objects: &Objects) -> Vec<(&str, &str)> {
        objects.sensors.iter().map(|it| (&*it.spec.id, &*it.name)).collect()
    }

    #[test]
    fn each_vehicle_has_its_sensors_under_their_own_ids() {
        let (imu, gnss) = ("sensor.other.imu", "sensor.other.gnss");
        let first = car("a", &[("sensor.other.rss", "rss"), (imu, "x"), (gnss, "x")]);
        let second = car("b-2", &[("sensor.pseudo.odom", "odom"), (imu, "x")]);
        let objects = read(json!({"objects": [car("parked", &[]), first, second]}), "");
        let expected = [("a_x", "a/x"), ("a_x_gnss", "a/a_x_gnss"), ("b-2_x", "b_2/x")];
        assert_eq!(names(&objects), expected);
        assert_eq!(
            Vec::from_iter(objects.vehicles.iter().map(|it| it.is_ego)),
            [false, true, true]
        );

        let odometry = objects.pseudo_sensors.iter().filter(|it| it.kind == PseudoKind::Odometry);
        assert_eq!(Vec::from_iter(odometry.map(|it| &it.name)), ["b_2/odom", "a/odometry"]);
        let renamed = [("/carla/b_2/odometry".into(), "/carla/b_2/odom".into())];
        assert_eq!(objects.live_bag().renamed_topics, renamed.into());
    }

    #[test]
    fn a_chosen_parent_changes_the_actor_and_not_the_names() {
        let own = "parent = 'ego'\n[[sensors]]\nblueprint = 'sensor.other.imu'";
        for file in [own.into(), car("ego", &[("sensor.other.imu", "imu")]).to_string()] {
            let objects = read(file, "42");
            assert_eq!(names(&objects), [("imu", "ego/imu")]);
            assert_eq!(objects.vehicles[0].selector.by, Some(By::Id(42)));
            assert_eq!(objects.sensors[0].spec.parent, Some(objects.vehicles[0].selector.clone()));
        }
    }

    #[test]
    fn a_bag_takes_only_names_that_ros_does() {
        let sensors = [v1::SensorSpec { id: "imu".into(), ..Default::default() }];
        let complete = |name: &str| {
            let sensor_names = [("imu".into(), name.into())].into();
            let mut bag = v1::BagOptions { live_names: true, sensor_names, ..Default::default() };
            names::complete(&mut bag, &sensors)
        };
        assert!(complete("mast").is_ok());
        for name in ["", "a b", "1st", "ego//imu", "map"] {
            assert!(complete(name).is_err(), "{name:?}");
        }
    }
}
