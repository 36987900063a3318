//! The node's parameters, and the requests that they stand for. The comment on a field is what
//! `ros2 param describe` shows.

use std::env;

use anyhow::{Context, Result, bail};
use carlad_api::v1::{
    self,
    actor_selector::By,
    launch_spec::{Mode, Source},
    ros_spec::{Domain, MapTopic, Rmw},
};
use r2r::{Parameter, ParameterValue, RosParams, indexmap::IndexMap};

#[derive(Clone, Default, RosParams)]
pub struct Parameters {
    /// The name of the server that this node stands for
    pub server: String,
    pub launch: Launch,
    pub ros: Ros,
    pub replay: Replay,
}

#[derive(Clone, Default, RosParams)]
pub struct Launch {
    /// The path of an install on the daemon's host; empty is the daemon's first
    install: String,
    /// Runs the stand-in, which is not CARLA, in this dialect: 0.9.16, 0.10.0, dev, ue5-dev or 1.0
    standin: String,
    /// package or editor; empty prefers a cooked build
    mode: String,
    /// The map to load; empty is the build's default
    map: String,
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
    /// Turns on CARLA's native ROS 2, and makes its topics part of READY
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
    pub speed: Speed,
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
    pub fn from_env() -> Result<Self> {
        let domain = env::var("ROS_DOMAIN_ID").ok().filter(|text| !text.is_empty());
        let domain_id = domain
            .map_or(Ok(0), |text| text.trim().parse())
            .context("ROS_DOMAIN_ID is no number")?;
        Ok(Self {
            server: "carla".into(),
            launch: Launch { gpu: -1, ..Launch::default() },
            ros: Ros { enabled: true, domain_id, ..Ros::default() },
            replay: Replay { speed: Speed(1.0), ..Replay::default() },
        })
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
            mode: choose("launch.mode", &self.mode, &modes)?,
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
            rmw: choose("ros.rmw", &self.rmw, &rmws)?,
            domain: Some(
                self.domain_id.try_into().map_or(Domain::AutoDomain(true), Domain::DomainId),
            ),
            map_topic: choose("ros.map_topic", &self.map_topic, &needs)?,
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

/// The enum value that a word stands for. No word is the enum's zero.
fn choose<T: Copy + Into<i32>>(parameter: &str, word: &str, choices: &[(&str, T)]) -> Result<i32> {
    match choices.iter().find(|(name, _)| *name == word) {
        Some((_, choice)) => Ok((*choice).into()),
        None if word.is_empty() => Ok(0),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            bail!("{parameter} is {word:?}; set it to one of {}", names.join(", "))
        }
    }
}

/// A replay speed that is checked when it is set, as no later service call could refuse it.
#[derive(Clone, Copy, Default)]
pub struct Speed(pub f64);

impl Speed {
    fn parse(value: &ParameterValue) -> r2r::Result<Self> {
        match *value {
            ParameterValue::Double(speed) if speed.is_finite() && speed >= 0.0 => Ok(Self(speed)),
            ParameterValue::Integer(speed) if speed >= 0 => Ok(Self(speed as f64)),
            _ => Err(r2r::Error::ParameterValueConv {
                name: "replay.speed".into(),
                msg: "use a number of 0 or more".into(),
            }),
        }
    }
}

impl RosParams for Speed {
    fn register_parameters(
        &mut self,
        name: &str,
        described: Option<Parameter>,
        all: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        if let Some(given) = all.shift_remove(name) {
            *self = Self::parse(&given.value)?;
        }
        self.0.register_parameters(name, described, all)
    }

    fn get_parameter(&mut self, rest: &str) -> r2r::Result<ParameterValue> {
        self.0.get_parameter(rest)
    }

    fn set_parameter(&mut self, rest: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.0.set_parameter(rest, &ParameterValue::Double(Self::parse(value)?.0))
    }

    fn check_parameter(&self, rest: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.0.check_parameter(rest, &ParameterValue::Double(Self::parse(value)?.0))
    }
}
