//! How CARLA builds differ on the wire.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::stream::Layout;
use crate::types::SpawnForm;
use crate::{AttributeType, Definition, Error, ReplayOptions, Result};

/// The family of builds that a simulator behaves like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Release {
    V0_9_15,
    V0_9_16,
    V0_10_0,
    /// The `ue4-dev` branch of early 2026, or UE5 since May 2026: [`Dialect::name`] says which.
    /// Experimental: their forms were read in source only.
    Development,
    Unknown,
}

impl Release {
    fn name(self) -> &'static str {
        match self {
            Self::V0_9_15 => "0.9.15",
            Self::V0_9_16 => "0.9.16",
            Self::V0_10_0 => "0.10.0",
            Self::Development => "development",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The forms of the calls that differ. Each is observed on its own, and is `None` if it fits no
/// known build, so an unknown build loses only the pieces that really are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Calls {
    /// The type code of a bool attribute; the other types count up from it.
    pub first_attribute_code: Option<u8>,
    pub replay: Option<ReplayForm>,
    /// Whether `start_recorder` takes `stop_replayer`.
    pub recorder_flag: Option<bool>,
    /// Whether `spawn_actor_with_parent` takes a socket name.
    pub spawn_socket: Option<bool>,
    pub ros_switches: Option<RosSwitches>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ReplayForm {
    Plain,
    WithOffset,
    WithWeatherAndMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RosSwitches {
    ByStream,
    ByActor,
}

/// What one simulator speaks and what it can do.
///
/// A capability is `true` only where the build is known to have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    release: Release,
    pub(crate) calls: Calls,
    layout: Option<Layout>,
}

const ATTRIBUTE_TYPES: [AttributeType; 6] = {
    use AttributeType::*;
    [Bool, Int, Float, String, Color, Vector]
};

impl Dialect {
    pub const V0_9_15: Self = Self {
        release: Release::V0_9_15,
        calls: Calls {
            first_attribute_code: Some(0),
            replay: Some(ReplayForm::Plain),
            recorder_flag: Some(false),
            spawn_socket: Some(false),
            ros_switches: Some(RosSwitches::ByStream),
        },
        layout: Some(Layout::V0_9_15),
    };

    pub const V0_9_16: Self = Self {
        release: Release::V0_9_16,
        calls: Calls {
            first_attribute_code: Some(1),
            replay: Some(ReplayForm::WithOffset),
            spawn_socket: Some(true),
            ..Self::V0_9_15.calls
        },
        layout: Some(Layout::V0_9_16),
    };

    pub const V0_10_0: Self = Self { release: Release::V0_10_0, ..Self::V0_9_15 };

    pub const DEVELOPMENT: Self = Self {
        release: Release::Development,
        calls: Calls {
            replay: Some(ReplayForm::WithWeatherAndMap),
            recorder_flag: Some(true),
            ros_switches: Some(RosSwitches::ByActor),
            ..Self::V0_9_16.calls
        },
        layout: Some(Layout::Development),
    };

    /// The `ue5-dev` branch since May 2026.
    pub const UE5_DEV: Self = Self {
        release: Release::Development,
        calls: Calls {
            replay: Some(ReplayForm::WithWeatherAndMap),
            recorder_flag: Some(true),
            ..Self::V0_10_0.calls
        },
        layout: Some(Layout::V0_9_15),
    };

    /// The UE 5.8 line, which calls itself 1.0. It takes the calls of [`Self::UE5_DEV`].
    pub const V1_0: Self = Self { layout: Some(Layout::V0_9_16), ..Self::UE5_DEV };

    pub fn release(self) -> Release {
        self.release
    }

    /// The name to show: that of the release, `ue5-dev` or `1.0`. `development` is ue4-dev.
    pub fn name(self) -> &'static str {
        match (self.is_ue5_dev(), self.layout == Self::V1_0.layout) {
            (true, true) => "1.0",
            (true, false) => "ue5-dev",
            (false, _) => self.release.name(),
        }
    }

    pub fn is_ue4_dev(self) -> bool {
        self.release == Release::Development && !self.is_ue5_dev()
    }

    /// Whether it is UE5 since May 2026, which includes the builds that call themselves 1.0.
    pub fn is_ue5_dev(self) -> bool {
        self.release == Release::Development
            && self.calls.ros_switches == Some(RosSwitches::ByStream)
    }

    /// Whether it is known to run on Unreal Engine 5.
    pub fn is_ue5(self) -> bool {
        self.release == Release::V0_10_0 || self.is_ue5_dev()
    }

    pub fn is_experimental(self) -> bool {
        matches!(self.release, Release::Development | Release::Unknown)
    }

    /// `None` for an unknown build until one of its world states has been seen.
    pub fn layout(self) -> Option<Layout> {
        self.layout
    }

    pub fn replays_weather(self) -> bool {
        self.calls.replay == Some(ReplayForm::WithWeatherAndMap)
    }

    pub fn overrides_replay_map(self) -> bool {
        self.calls.replay == Some(ReplayForm::WithWeatherAndMap)
    }

    pub fn has_follow_offset(self) -> bool {
        matches!(self.calls.replay, Some(ReplayForm::WithOffset | ReplayForm::WithWeatherAndMap))
    }

    /// Refuses, by name, a replay option that this build lacks.
    pub fn check_replay(self, options: &ReplayOptions) -> Result<()> {
        self.replay_form(options).map(drop)
    }

    pub(crate) fn replay_form(self, options: &ReplayOptions) -> Result<ReplayForm> {
        let form = self.calls.replay.ok_or(Error::UnknownForm { feature: "the replayer" })?;
        let feature = if options.replay_weather && !self.replays_weather() {
            "replaying weather"
        } else if options.map_override.is_some() && !self.overrides_replay_map() {
            "replaying on another map"
        } else if options.follow_offset.is_some() && !self.has_follow_offset() {
            "a follow offset"
        } else {
            return Ok(form);
        };
        Err(Error::Unsupported { feature })
    }

    pub fn has_ros_switches(self) -> bool {
        self.calls.ros_switches.is_some()
    }

    /// Before 0.9.16, an image could carry the frame, time and pose of another.
    pub fn stamps_cameras_reliably(self) -> bool {
        self.release == Release::V0_9_16 || self.is_ue4_dev()
    }

    /// Whether synchronous mode belongs to the connection that set it, and ends with it.
    pub fn synchronous_mode_is_per_connection(self) -> bool {
        self.is_ue4_dev()
    }

    /// What a type code in this build's definitions stands for.
    pub fn attribute_type(self, code: u8) -> Option<AttributeType> {
        let position = code.checked_sub(self.calls.first_attribute_code?)?;
        ATTRIBUTE_TYPES.get(usize::from(position)).copied().filter(|&kind| self.has(kind))
    }

    /// This build's code for a type, if it has that type.
    pub fn attribute_code(self, kind: AttributeType) -> Option<u8> {
        self.calls.first_attribute_code.filter(|_| self.has(kind)).map(|first| first + kind as u8)
    }

    fn has(self, kind: AttributeType) -> bool {
        kind != AttributeType::Vector || self.is_ue5()
    }

    /// No error reveals the fields inside a batch, so they are known only for known releases.
    pub(crate) fn spawn_form(self) -> SpawnForm {
        match self.release {
            Release::V0_9_15 | Release::V0_10_0 => SpawnForm::Plain,
            Release::Development if self.is_ue5_dev() => SpawnForm::Plain,
            Release::V0_9_16 | Release::Development => SpawnForm::WithSocket,
            Release::Unknown => SpawnForm::Prefix,
        }
    }

    /// Names the release whose calls these are.
    pub(crate) fn recognize(calls: Calls, definitions: &[Definition], version: &str) -> Self {
        // UE5 may yet take over 0.9.16's type codes. They are observed, so either will do.
        let with_first_code_0 = calls.first_attribute_code.map(|_| 0);
        let known = if calls == Self::V0_9_15.calls {
            Self::among_plain_builds(definitions, version)
        } else if (Calls { first_attribute_code: with_first_code_0, ..calls })
            == Self::UE5_DEV.calls
        {
            Some(Self { calls, ..Self::among_ue5_dev_builds(definitions, version) })
        } else {
            [Self::V0_9_16, Self::DEVELOPMENT].into_iter().find(|known| known.calls == calls)
        };
        known.unwrap_or(Self { release: Release::Unknown, calls, layout: None })
    }

    /// 0.9.15 and 0.10.0 take the same calls, and a source build's version is a bare commit hash.
    /// Any sign of 0.10.0 settles it, as no one of them is sure to be in every build.
    fn among_plain_builds(definitions: &[Definition], version: &str) -> Option<Self> {
        let blueprint = |id| definitions.iter().find(|definition| definition.id == id);
        let lidar_rate = blueprint("sensor.lidar.ray_cast")
            .and_then(|lidar| Some(lidar.attribute("points_per_second")?.value.as_str()));
        let vector = Self::V0_10_0.attribute_code(AttributeType::Vector);
        if version.starts_with(Self::V0_10_0.name())
            || blueprint("vehicle.lincoln.mkz").is_some()
            || lidar_rate == Some("600000")
            || definitions.iter().flat_map(|d| &d.attributes).any(|a| Some(a.type_code) == vector)
        {
            return Some(Self::V0_10_0);
        }
        let is_old = lidar_rate == Some("56000") || version.starts_with(Self::V0_9_15.name());
        is_old.then_some(Self::V0_9_15)
    }

    /// Only the UE 5.8 line has the ray-traced camera. Its early builds call themselves 0.10.0.
    fn among_ue5_dev_builds(definitions: &[Definition], version: &str) -> Self {
        let has_camera = definitions.iter().any(|d| d.id == "sensor.camera.rt_lens");
        if has_camera || version.starts_with("1.") { Self::V1_0 } else { Self::UE5_DEV }
    }

    /// Records the layout that a world state really had. A build that contradicts its release is
    /// not that release. Between ue5-dev and 1.0, the layout has the last word.
    pub(crate) fn with_observed(self, layout: Layout) -> Self {
        let fits =
            self.layout == Some(layout) || (self.is_ue5_dev() && layout != Layout::Development);
        let release = if fits { self.release } else { Release::Unknown };
        Self { release, layout: Some(layout), ..self }
    }
}
