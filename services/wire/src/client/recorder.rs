//! The recorder and the replayer.
//!
//! A name is a path on the simulator's machine. One without `/`, `\` or `:` is in its `Saved` folder.

use serde::Serialize;

use super::{Client, META};
use crate::dialect::ReplayForm;
use crate::{
    CollisionKind, Error, RecordingFailure, ReplayOptions, ReplaySummary, Result, Rotation,
    Transform, Vec3,
};

/// Behind and above the followed actor, as the official client has it.
const FOLLOW_OFFSET: Transform =
    Transform::new(Vec3::new(-10.0, 0.0, 5.0), Rotation::new(-25.0, 0.0, 0.0));

impl Client {
    /// Stops any replay, starts recording, and returns the file's full path.
    pub async fn start_recorder(&self, name: &str, additional_data: bool) -> Result<String> {
        const METHOD: &str = "start_recorder";
        let stop_replayer = true;
        let path = match self.dialect().await?.calls.recorder_flag {
            Some(true) => {
                self.call_text(METHOD, (META, name, additional_data, stop_replayer)).await
            }
            Some(false) => self.call_text(METHOD, (META, name, additional_data)).await,
            None => Err(Error::UnknownForm { feature: "the recorder" }),
        }?;
        if path.is_empty() {
            return Err(Error::RecorderCannotWrite { name: name.to_owned() });
        }
        Ok(path)
    }

    pub async fn stop_recorder(&self) -> Result<()> {
        self.call_void("stop_recorder", (META,)).await
    }

    /// The simulator's own description of a recording.
    pub async fn recording_info(&self, name: &str, show_all: bool) -> Result<String> {
        self.query("show_recorder_file_info", (META, name, show_all)).await
    }

    pub async fn recording_collisions(
        &self,
        name: &str,
        first: CollisionKind,
        second: CollisionKind,
    ) -> Result<String> {
        self.query("show_recorder_collisions", (META, name, first as u8, second as u8)).await
    }

    /// The actors that moved less than `min_centimetres` in `min_seconds`.
    pub async fn recording_blocked(
        &self,
        name: &str,
        min_seconds: f64,
        min_centimetres: f64,
    ) -> Result<String> {
        self.query("show_recorder_actors_blocked", (META, name, min_seconds, min_centimetres)).await
    }

    async fn query(&self, method: &'static str, params: impl Serialize) -> Result<String> {
        let text = self.call_text(method, params).await?;
        RecordingFailure::check(&text)?;
        Ok(text)
    }

    /// Starts a replay. An option that this build lacks is refused before anything is sent.
    pub async fn replay(&self, name: &str, options: &ReplayOptions) -> Result<ReplaySummary> {
        const METHOD: &str = "replay_file";
        let form = self.dialect().await?.replay_form(options)?;
        let ReplayOptions { start, duration, follow_id: id, replay_sensors: sensors, .. } =
            *options;
        let offset = options.follow_offset.unwrap_or(FOLLOW_OFFSET);
        let text = match form {
            ReplayForm::Plain => {
                self.call_text(METHOD, (META, name, start, duration, id, sensors)).await
            }
            ReplayForm::WithOffset => {
                self.call_text(METHOD, (META, name, start, duration, id, sensors, offset)).await
            }
            ReplayForm::WithWeatherAndMap => {
                let weather = options.replay_weather;
                let map = options.map_override.as_deref().unwrap_or_default();
                let params = (META, name, start, duration, id, sensors, weather, offset, map);
                self.call_text(METHOD, params).await
            }
        }?;
        Ok(text.parse()?)
    }

    /// Stops the replay. Without `keep_actors`, the rest of the file's events run at once, and only
    /// CARLA 1.0 removes the replay's actors.
    pub async fn stop_replayer(&self, keep_actors: bool) -> Result<()> {
        self.call_void("stop_replayer", (META, keep_actors)).await
    }

    pub async fn set_replayer_time_factor(&self, factor: f64) -> Result<()> {
        self.call_void("set_replayer_time_factor", (META, factor)).await
    }

    pub async fn set_replayer_ignore_hero(&self, ignore: bool) -> Result<()> {
        self.call_void("set_replayer_ignore_hero", (META, ignore)).await
    }

    pub async fn set_replayer_ignore_spectator(&self, ignore: bool) -> Result<()> {
        self.call_void("set_replayer_ignore_spectator", (META, ignore)).await
    }
}
