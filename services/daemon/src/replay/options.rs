//! What a caller asks of a play.

use std::collections::BTreeMap;

use super::WeatherChoice;
use crate::selector::Selector;

#[derive(Clone, Debug)]
pub(crate) enum ReplaySource {
    /// A recording's name in the store.
    Stored(String),
    /// A file that only an attached simulator can read.
    ServerPath(String),
}

#[derive(Clone, Debug)]
pub(crate) struct PlayOptions {
    /// See [`super::Window::new`].
    pub start_seconds: f64,
    pub duration_seconds: f64,
    /// 0 starts it paused.
    pub time_factor: f64,
    /// The recorded actor that the spectator follows.
    pub follow: Option<Selector>,
    pub map_override: Option<String>,
    /// Leaves other clients' actors, leases and clock alone.
    pub keep_scene: bool,
    pub ignore_hero: bool,
    pub replay_sensors: bool,
    pub replay_spectator: bool,
    pub replay_weather: bool,
    pub weather: Option<WeatherChoice>,
    /// By recorded blueprint, the one to spawn.
    pub substitutes: BTreeMap<String, String>,
    /// Refuses a recording that needs other substitutes.
    pub refuse_substitutes: bool,
    /// Makes the poses exact at this many times a second, from the start on.
    pub sample_rate: Option<f64>,
}

impl Default for PlayOptions {
    fn default() -> Self {
        Self {
            start_seconds: 0.0,
            duration_seconds: 0.0,
            time_factor: 1.0,
            follow: None,
            map_override: None,
            keep_scene: false,
            ignore_hero: false,
            replay_sensors: false,
            replay_spectator: false,
            replay_weather: false,
            weather: None,
            substitutes: BTreeMap::new(),
            refuse_substitutes: false,
            sample_rate: None,
        }
    }
}

impl PlayOptions {
    pub(super) fn sets_weather(&self) -> bool {
        self.weather.is_some() || self.replay_weather
    }
}
