//! Calls about the simulator and its world. Every dialect takes them in the same form.

use super::{Client, META};
use crate::{ActorId, BoundingBox, EpisodeInfo, MapInfo, Result, Settings, Weather};

impl Client {
    /// A release number or a commit hash. It is answered even while the game thread is stuck.
    pub async fn version(&self) -> Result<String> {
        self.call("version", (META,)).await
    }

    /// The current episode. The game thread answers, also in a synchronous world that nobody ticks.
    pub async fn episode_info(&self) -> Result<EpisodeInfo> {
        self.call("get_episode_info", (META,)).await
    }

    pub async fn map_info(&self) -> Result<MapInfo> {
        self.call("get_map_info", (META,)).await
    }

    /// Lists the maps, by names such as `/Game/Carla/Maps/Town01`; see [`crate::find_map`].
    pub async fn available_maps(&self) -> Result<Vec<String>> {
        self.call("get_available_maps", (META,)).await
    }

    /// The current map's OpenDRIVE text.
    pub async fn map_data(&self) -> Result<String> {
        self.call_text("get_map_data", (META,)).await
    }

    /// The box, in the world, of each loaded mesh with this [tag](crate::tag). Those of spawned
    /// actors are among them.
    pub async fn level_boxes(&self, tag: u8) -> Result<Vec<BoundingBox>> {
        self.call("get_all_level_BBs", (META, tag)).await
    }

    /// The boxes of a traffic light's heads, counted from the engine's origin.
    pub async fn light_boxes(&self, light: ActorId) -> Result<Vec<BoundingBox>> {
        self.call("get_light_boxes", (META, light)).await
    }

    /// Asks for a map, by its listed or its short name; an empty name reloads the current one.
    ///
    /// This returns before the load begins, which is over when the episode id changes. A
    /// synchronous world that keeps its settings needs a [`Self::tick_cue`] to get on with it.
    pub async fn load_episode(&self, map: &str, reset_settings: bool, layers: u16) -> Result<()> {
        self.call_void("load_new_episode", (META, map, reset_settings, layers)).await
    }

    pub async fn settings(&self) -> Result<Settings> {
        self.call("get_episode_settings", (META,)).await
    }

    /// Applies the settings, and returns the current frame.
    pub async fn set_settings(&self, settings: &Settings) -> Result<u64> {
        self.call("set_episode_settings", (META, settings)).await
    }

    /// Lets a synchronous world run one frame, and returns that frame's number before it has run.
    /// An asynchronous world of a release saves the cue up until it turns synchronous. Where
    /// [`crate::Dialect::synchronous_mode_is_per_connection`], send one cue at a time, with a step
    /// that an f32 does not round down.
    pub async fn tick_cue(&self) -> Result<u64> {
        self.call("tick_cue", (META,)).await
    }

    pub async fn weather(&self) -> Result<Weather> {
        self.call("get_weather_parameters", (META,)).await
    }

    pub async fn set_weather(&self, weather: Weather) -> Result<()> {
        self.call_void("set_weather_parameters", (META, weather)).await
    }
}
