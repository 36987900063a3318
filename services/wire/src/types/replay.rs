//! The replayer's options, and the text in which it reports both success and failure.

use serde::{Deserialize, Serialize};

use crate::{ActorId, Transform};

/// How to play a recording. The default plays all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplayOptions {
    /// Seconds into the recording; negative counts from its end.
    pub start: f64,
    /// Seconds; 0 plays to the end.
    pub duration: f64,
    /// The recorded actor that the spectator follows; 0 for none.
    pub follow_id: ActorId,
    /// The spectator's pose relative to that actor; `None` for CARLA's usual one.
    pub follow_offset: Option<Transform>,
    /// Spawn the recording's sensors too.
    pub replay_sensors: bool,
    pub replay_weather: bool,
    /// Play on this map instead of the recorded one.
    pub map_override: Option<String>,
}

/// What the simulator said when it began a replay. A figure is `None` if its line was absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplaySummary {
    /// The reply, unchanged.
    pub text: String,
    /// The file, as the simulator resolved its name.
    pub path: String,
    /// Set if this map is being loaded first, which starts a new episode and resets the settings.
    pub loading_map: Option<String>,
    /// The length of the recording, in seconds.
    pub total_time: Option<f64>,
    pub start: Option<f64>,
    pub end: Option<f64>,
    /// Rounded to one decimal.
    pub time_factor: Option<f64>,
}

/// A failure that the recorder or replayer reported as the text of a successful call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingFailure {
    #[error("File {path} not found on server; the path must be readable by the simulator")]
    NotFound { path: String },
    #[error("Could not load mapfile {map}; the simulator lacks the recording's map")]
    MapNotFound { map: String },
    #[error("File is not a CARLA recorder")]
    NotARecording,
    #[error("the replayer's answer does not say that it started: {text:?}")]
    Unrecognized { text: String },
}

impl RecordingFailure {
    /// Finds a failure in a reply. Matches whole lines, since a path or a role name may contain the
    /// same words.
    pub(crate) fn check(text: &str) -> Result<(), Self> {
        text.lines().find_map(Self::from_line).map_or(Ok(()), Err)
    }

    fn from_line(line: &str) -> Option<Self> {
        if let Some(map) = line.strip_prefix("Could not load mapfile ") {
            Some(Self::MapNotFound { map: map.to_owned() })
        } else if line.starts_with("File is not a CARLA recorder") {
            Some(Self::NotARecording)
        } else {
            let path = line.strip_prefix("File ")?.strip_suffix(" not found on server")?;
            Some(Self::NotFound { path: path.to_owned() })
        }
    }
}

impl std::str::FromStr for ReplaySummary {
    type Err = RecordingFailure;

    fn from_str(text: &str) -> Result<Self, RecordingFailure> {
        RecordingFailure::check(text)?;
        let after = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix));
        // "A s - B s (T s) at Fx"
        let range = after("Replaying from ").unwrap_or_default();
        let figure = |word| range.split(' ').nth(word)?.trim_end_matches('x').parse().ok();
        let summary = Self {
            text: text.to_owned(),
            path: after("Replaying File: ").unwrap_or_default().to_owned(),
            loading_map: after("Loading map ").map(str::to_owned),
            total_time: after("Total time recorded: ").and_then(|time| time.parse().ok()),
            start: figure(0),
            end: figure(3),
            time_factor: figure(8),
        };
        if summary.total_time.is_none() && summary.loading_map.is_none() {
            return Err(RecordingFailure::Unrecognized { text: summary.text });
        }
        Ok(summary)
    }
}

/// One side of a collision, in the simulator's collision query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u8)]
pub enum CollisionKind {
    Hero = b'h',
    Vehicle = b'v',
    Walker = b'w',
    TrafficLight = b't',
    Other = b'o',
    Any = b'a',
}
