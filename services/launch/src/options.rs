//! What a caller may ask of a launch, and which requests are refused.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::names::names;
use crate::{Engine, Install, Shape};

/// The highest DDS domain, whose UDP ports still fit in 16 bits.
pub const MAX_ROS_DOMAIN_ID: u32 = 232;
const MAX_MAP_NAME: usize = 255;
const MAX_WINDOW_SIDE: u32 = 16_384;

/// The port flags, which the engine finds anywhere on its command line, in any case.
const PORT_FLAGS: [&str; 6] = [
    "-world-port=",
    "-carla-port=",
    "-carla-rpc-port=",
    "-carla-world-port=",
    "-carla-streaming-port=",
    "-carla-secondary-port=",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchOptions {
    /// Only an editor boots into it. For other shapes, load it over RPC.
    pub map: Option<String>,
    pub window: Option<WindowSize>,
    /// No rendering, so no GPU and no cameras.
    pub nullrhi: bool,
    /// A Vulkan device index, which can differ from `nvidia-smi`'s.
    pub gpu: Option<u32>,
    pub quality: Option<Quality>,
    pub ros2: Option<Ros2>,
    /// From the operator's configuration, never from a request.
    pub extra_args: Vec<String>,
    /// From the operator's configuration, never from a request.
    pub extra_env: BTreeMap<String, String>,
}

/// In pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowSize {
    pub width: u32,
    pub height: u32,
}

impl Default for WindowSize {
    fn default() -> Self {
        Self { width: 1280, height: 720 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quality {
    Low,
    Medium,
    High,
    Epic,
}
names!(Quality { Low => "Low", Medium => "Medium", High => "High", Epic => "Epic" });

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ros2 {
    pub rmw: Rmw,
    pub domain_id: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rmw {
    #[default]
    FastDds,
    CycloneDds,
    Zenoh,
}
names!(Rmw { FastDds => "fastdds", CycloneDds => "cyclonedds", Zenoh => "zenoh" });

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    #[error("{0:?} is not a map name: use one like Town03 or /Game/Carla/Maps/Town03")]
    Map(String),
    #[error("a window needs rendering: drop either window or nullrhi")]
    WindowWithoutRendering,
    #[error("a window of {}x{} is out of range: each side is 1 to {MAX_WINDOW_SIDE} pixels", .0.width, .0.height)]
    WindowSize(WindowSize),
    #[error("CARLA 0.9 has no quality {0} and would silently use Epic: choose Low or Epic")]
    Quality(Quality),
    #[error("ROS domain {0} is out of range: use 0 to {MAX_ROS_DOMAIN_ID}")]
    RosDomain(u32),
    #[error("the extra argument {0:?} would move a port that carlad assigns: use the port option")]
    PortArgument(String),
    #[error("the extra argument {0:?} holds a NUL character: remove it")]
    Argument(String),
    #[error(
        "the extra variable {0:?} cannot be set: give it a name without '=', and no NUL characters"
    )]
    Variable(String),
}

impl LaunchOptions {
    /// Whether the server will render, and so needs a GPU and can have cameras.
    pub fn renders(&self, install: &Install) -> bool {
        // The UE4 editor crashes when it renders off screen.
        let headless_editor = install.shape == Shape::Editor
            && install.engine == Engine::Ue4
            && self.window.is_none();
        !(self.nullrhi
            || headless_editor
            || self.extra_args.iter().any(|arg| arg.eq_ignore_ascii_case("-nullrhi")))
    }

    /// The quality that the server gets, by the option or else by an extra argument.
    pub fn effective_quality(&self) -> Option<Quality> {
        let by_argument = self.extra_args.iter().any(|arg| arg.ends_with("-quality-level=Low"));
        self.quality.or(by_argument.then_some(Quality::Low))
    }

    /// Refuses what [`plan`](crate::plan) would refuse, before any ports are reserved.
    pub fn validate(&self, install: &Install) -> Result<(), PlanError> {
        if let Some(map) = self.map.as_ref().filter(|map| !is_map_name(map)) {
            return Err(PlanError::Map(map.clone()));
        }
        if let Some(size) = self.window {
            if !self.renders(install) {
                return Err(PlanError::WindowWithoutRendering);
            }
            if [size.width, size.height].iter().any(|side| !(1..=MAX_WINDOW_SIDE).contains(side)) {
                return Err(PlanError::WindowSize(size));
            }
        }
        if let (Some(quality @ (Quality::Medium | Quality::High)), Engine::Ue4) =
            (self.quality, install.engine)
        {
            return Err(PlanError::Quality(quality));
        }
        if let Some(ros2) = self.ros2.filter(|ros2| ros2.domain_id > MAX_ROS_DOMAIN_ID) {
            return Err(PlanError::RosDomain(ros2.domain_id));
        }
        for arg in &self.extra_args {
            if PORT_FLAGS.iter().any(|flag| arg.to_ascii_lowercase().contains(flag)) {
                return Err(PlanError::PortArgument(arg.clone()));
            }
            if arg.contains('\0') {
                return Err(PlanError::Argument(arg.clone()));
            }
        }
        match self.extra_env.iter().find(|(name, value)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        }) {
            Some((name, _)) => Err(PlanError::Variable(name.clone())),
            None => Ok(()),
        }
    }
}

/// The engine reads a leading `-` or `/` as a switch and `?` as an option, and splits at spaces.
fn is_map_name(map: &str) -> bool {
    let is_word = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    };
    map.len() <= MAX_MAP_NAME && map.strip_prefix("/Game/").unwrap_or(map).split('/').all(is_word)
}
