//! The node's parameters, and the requests that they stand for. The comment on a field is what
//! `ros2 param describe` shows.

mod checked;

use std::env;

use anyhow::{Context, Result, bail};
use carlad_api::v1::{
    self,
    actor_selector::By,
    launch_spec::{Mode, Source},
    ros_spec::{Domain, MapTopic, Rmw},
};
use r2r::{Node, ParameterValue, RosParams};

pub use self::checked::{Fixed, NotNegative};

#[derive(Clone, Default, RosParams)]
pub struct Parameters {
    /// The name of the server that this node stands for
    pub server: String,
    /// A rig file, whose vehicles and sensors are spawned and published; empty is none
    pub rig: Fixed<String>,
    /// The role or id that the rig's vehicle has in the world; empty is the file's
    pub rig_parent: Fixed<String>,
    /// The one vehicle to use of a file with several; empty is all
    pub rig_vehicle: Fixed<String>,
    /// carla or ros, the axes of the file's poses; empty goes by the file's shape
    pub rig_axes: Fixed<String>,
    /// The pool from which the rig takes a server; empty uses the named server
    pub pool: Fixed<String>,
    /// Leaves out the pools of the daemon's peers
    pub pool_local_only: Fixed<bool>,
    /// realtime, fast, lockstep or external
    pub clock: Fixed<String>,
    /// Simulated seconds a frame
    pub fixed_delta_seconds: Fixed<NotNegative>,
    /// Simulated seconds without a control after which a vehicle brakes; 0 is never
    pub control_timeout: NotNegative,
    /// Seconds that a tick in lockstep waits for the controls; 0 is for ever
    pub lockstep_timeout: NotNegative,
    /// The vehicles whose controls a tick waits for, separated by commas; empty is all that are driven
    pub lockstep_vehicles: Fixed<String>,
    /// Spawns the rig's vehicles; false waits for another client's with the same roles
    pub spawn: Fixed<bool>,
    /// x,y,z,roll,pitch,yaw of the first vehicle, in ROS axes and degrees; empty is the file's
    pub spawn_point: Fixed<String>,
    /// The blueprint of a vehicle for which the file names none
    pub vehicle_blueprint: Fixed<String>,
    /// Publishes the transform from map to each vehicle
    pub map_tf: Fixed<bool>,
    pub launch: Launch,
    pub ros: Ros,
    pub replay: Replay,
}

#[derive(Clone, Default, RosParams)]
pub struct Launch {
    /// The path of an install on the daemon's host; empty is the daemon's first
    install: String,
    /// Runs the stand-in, which is not CARLA, in this dialect: 0.9.15, 0.9.16, 0.10.0, dev, ue5-dev or 1.0
    standin: String,
    /// package or editor; empty prefers a cooked build
    mode: String,
    /// The map to load; empty is the build's default
    pub map: String,
    /// The RPC port; 0 picks a free one
    port: u16,
    /// Opens a window
    window: bool,
    /// Runs without a GPU, and so without cameras
    nullrhi: bool,
    /// The Vulkan device index; -1 lets the engine choose
    gpu: i32,
    /// Low or Epic; empty is the build's default
    quality: String,
    /// Whole seconds that the simulator may take to answer; 0 is the daemon's default
    timeout: u32,
}

#[derive(Clone, Default, RosParams)]
pub struct Ros {
    /// Turns on CARLA's native ROS 2, and makes its topics part of READY; off with a rig
    enabled: bool,
    /// fastdds, cyclonedds or zenoh; empty is fastdds
    rmw: String,
    /// The simulator's domain, by default this node's; -1 picks a free one
    domain_id: i32,
    /// required or waived; empty requires /carla/map unless the release lacks it
    map_topic: String,
}

#[derive(Clone, Default, RosParams)]
pub struct Replay {
    /// The name of a recording in the daemon's store
    pub recording: String,
    /// Seconds into the recording; negative counts from its end
    start: f64,
    /// Recorded seconds to play; 0 plays to the end
    duration: f64,
    /// The recorded id of the actor to follow; 0 is none
    follow_id: u32,
    /// The role of the actor to follow, such as hero; empty is none
    follow_role: String,
    /// Recorded seconds for each simulated second; 0 pauses. Changes a running replay
    pub speed: NotNegative,
    /// Plays without clearing the scene first
    keep_scene: bool,
    /// Also spawns the recording's own sensors
    sensors: bool,
    /// Applies the recorded weather
    weather: bool,
    /// The map to play on; empty is the recorded one
    map_override: String,
    /// Leaves out the vehicle whose role is hero
    ignore_hero: bool,
    /// Leaves the actors in the world when the replay is stopped
    pub keep_actors: bool,
}

impl Parameters {
    /// The defaults, with which the simulator appears on this node's own domain.
    pub fn defaults(node: &Node) -> Result<Self> {
        let rig = node.params.lock().ok().and_then(|given| Some(given.get("rig")?.value.clone()));
        let has_rig = matches!(rig, Some(ParameterValue::String(path)) if !path.is_empty());
        let domain = env::var("ROS_DOMAIN_ID").ok().filter(|text| !text.is_empty());
        let domain_id = domain
            .map_or(Ok(0), |text| text.trim().parse())
            .context("ROS_DOMAIN_ID is no number")?;
        Ok(Self {
            server: "carla".into(),
            clock: Fixed("realtime".into()),
            fixed_delta_seconds: Fixed(NotNegative(0.05)),
            control_timeout: NotNegative(1.0),
            lockstep_timeout: NotNegative(1.0),
            spawn: Fixed(true),
            vehicle_blueprint: Fixed("vehicle.lincoln.mkz_2020".into()),
            map_tf: Fixed(true),
            launch: Launch { gpu: -1, ..Launch::default() },
            ros: Ros { enabled: !has_rig, domain_id, ..Ros::default() },
            replay: Replay { speed: NotNegative(1.0), ..Replay::default() },
            ..Self::default()
        })
    }

    /// The names that the node was given and does not have.
    pub fn unknown(&mut self, node: &Node) -> Vec<String> {
        let given = node.params.lock().map(|given| Vec::from_iter(given.keys().cloned()));
        let mut names = given.unwrap_or_default();
        names.retain(|name| name != "use_sim_time" && self.get_parameter(name).is_err());
        names
    }
}

impl Launch {
    pub fn spec(self, ros: &Ros) -> Result<v1::LaunchSpec> {
        let source = match (self.install.is_empty(), self.standin.is_empty()) {
            (true, true) => None,
            (false, true) => Some(Source::Install(self.install)),
            (true, false) => Some(Source::Standin(v1::StandinSpec { dialect: self.standin })),
            (false, false) => bail!("launch.install and launch.standin are both set; clear one"),
        };
        let modes =
            [("auto", Mode::Unspecified), ("package", Mode::Package), ("editor", Mode::Editor)];
        Ok(v1::LaunchSpec {
            source,
            mode: choose("launch.mode", &self.mode, &modes)?.into(),
            map: self.map,
            port: self.port.into(),
            window: self.window,
            nullrhi: self.nullrhi,
            gpu: self.gpu.try_into().ok(),
            quality: self.quality,
            ros: ros.enabled.then(|| ros.spec()).transpose()?,
            start_timeout_seconds: self.timeout.into(),
            ..Default::default()
        })
    }
}

impl Ros {
    fn spec(&self) -> Result<v1::RosSpec> {
        let rmws =
            [("fastdds", Rmw::Fastdds), ("cyclonedds", Rmw::Cyclonedds), ("zenoh", Rmw::Zenoh)];
        let needs = [("required", MapTopic::Required), ("waived", MapTopic::Waived)];
        Ok(v1::RosSpec {
            rmw: choose("ros.rmw", &self.rmw, &rmws)?.into(),
            domain: Some(
                self.domain_id.try_into().map_or(Domain::AutoDomain(true), Domain::DomainId),
            ),
            map_topic: choose("ros.map_topic", &self.map_topic, &needs)?.into(),
        })
    }
}

impl Replay {
    pub fn options(&self) -> Result<v1::ReplayOptions> {
        let by = match (self.follow_id, self.follow_role.as_str()) {
            (0, "") => None,
            (0, role) => Some(By::Role(role.into())),
            (id, "") => Some(By::Id(id)),
            _ => bail!("replay.follow_id and replay.follow_role are both set; clear one"),
        };
        Ok(v1::ReplayOptions {
            start_seconds: self.start,
            duration_seconds: self.duration,
            follow: by.is_some().then_some(v1::ActorSelector { by }),
            time_factor: Some(self.speed.0),
            keep_scene: self.keep_scene,
            replay_sensors: self.sensors,
            replay_weather: self.weather,
            map_override: self.map_override.clone(),
            ignore_hero: self.ignore_hero,
            ..Default::default()
        })
    }
}

/// The value that a word stands for. No word is the type's default.
pub fn choose<T: Copy + Default>(parameter: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(name, _)| *name == word) {
        Some((_, choice)) => Ok(*choice),
        None if word.is_empty() => Ok(T::default()),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            bail!("{parameter} is {word:?}; set it to one of {}", names.join(", "))
        }
    }
}
