use rmpv::Value;
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use crate::array::remaining;
use crate::rpc::Optional;
use crate::{Token, Transform};

/// The layer mask that loads a whole map.
pub const ALL_MAP_LAYERS: u16 = u16::MAX;

array_struct! {
    #[derive(Copy)]
    pub struct EpisodeInfo {
        /// Random, and new after every map load.
        pub id: u64,
        /// The stream of world states.
        pub token: Token,
    }
}

array_struct! {
    pub struct MapInfo {
        /// Such as `Carla/Maps/Town01`, a spelling that the simulator refuses to load.
        pub name: String,
        pub spawn_points: Vec<Transform>,
    }
}

/// `Town01` for each of `/Game/Carla/Maps/Town01`, `Carla/Maps/Town01` and `Town01`.
pub fn short_map_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, short)| short)
}

/// Whether two spellings name one map. Unreal's names ignore case.
pub fn same_map(a: &str, b: &str) -> bool {
    short_map_name(a).eq_ignore_ascii_case(short_map_name(b))
}

/// The entry of the simulator's map list that `name` means, in any spelling.
pub fn find_map<'a>(available: &'a [String], name: &str) -> Option<&'a str> {
    let maps = || available.iter().map(String::as_str);
    let same_path = |map: &&str| *map == name || map.strip_prefix("/Game/") == Some(name);
    maps().find(same_path).or_else(|| maps().find(|map| same_map(map, name)))
}

/// The world's settings. The default is a fresh server's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub synchronous_mode: bool,
    pub no_rendering_mode: bool,
    /// `None` lets each frame take as long as it really did.
    pub fixed_delta_seconds: Option<f64>,
    pub substepping: bool,
    pub max_substep_delta_time: f64,
    pub max_substeps: i32,
    pub max_culling_distance: f32,
    pub deterministic_ragdolls: bool,
    pub tile_stream_distance: f32,
    pub actor_active_distance: f32,
    pub spectator_as_ego: bool,
    /// Fields that a newer build appends, kept so that restoring its settings does not reset them.
    pub newer_fields: Vec<Value>,
}

impl Settings {
    /// How far the engine moves the world in a frame of these seconds. It clamps the frame's
    /// length, but not its time stamp.
    pub fn clamp_step(seconds: f64) -> f64 {
        seconds.clamp(0.0005, 0.4)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            synchronous_mode: false,
            no_rendering_mode: false,
            fixed_delta_seconds: None,
            substepping: true,
            max_substep_delta_time: 0.01,
            max_substeps: 10,
            max_culling_distance: 0.0,
            deterministic_ragdolls: true,
            tile_stream_distance: 3000.0,
            actor_active_distance: 2000.0,
            spectator_as_ego: true,
            newer_fields: Vec::new(),
        }
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut seq = serializer.serialize_seq(Some(11 + self.newer_fields.len()))?;
        seq.serialize_element(&self.synchronous_mode)?;
        seq.serialize_element(&self.no_rendering_mode)?;
        seq.serialize_element(&Optional(self.fixed_delta_seconds))?;
        seq.serialize_element(&self.substepping)?;
        seq.serialize_element(&self.max_substep_delta_time)?;
        seq.serialize_element(&self.max_substeps)?;
        seq.serialize_element(&self.max_culling_distance)?;
        seq.serialize_element(&self.deterministic_ragdolls)?;
        seq.serialize_element(&self.tile_stream_distance)?;
        seq.serialize_element(&self.actor_active_distance)?;
        seq.serialize_element(&self.spectator_as_ego)?;
        self.newer_fields.iter().try_for_each(|field| seq.serialize_element(field))?;
        seq.end()
    }
}

deserialize_array!(Settings, |seq| {
    let fresh = Settings::default();
    Settings {
        synchronous_mode: seq.next_element()?.unwrap_or(fresh.synchronous_mode),
        no_rendering_mode: seq.next_element()?.unwrap_or(fresh.no_rendering_mode),
        fixed_delta_seconds: seq.next_element()?.and_then(|Optional(delta)| delta),
        substepping: seq.next_element()?.unwrap_or(fresh.substepping),
        max_substep_delta_time: seq.next_element()?.unwrap_or(fresh.max_substep_delta_time),
        max_substeps: seq.next_element()?.unwrap_or(fresh.max_substeps),
        max_culling_distance: seq.next_element()?.unwrap_or(fresh.max_culling_distance),
        deterministic_ragdolls: seq.next_element()?.unwrap_or(fresh.deterministic_ragdolls),
        tile_stream_distance: seq.next_element()?.unwrap_or(fresh.tile_stream_distance),
        actor_active_distance: seq.next_element()?.unwrap_or(fresh.actor_active_distance),
        spectator_as_ego: seq.next_element()?.unwrap_or(fresh.spectator_as_ego),
        newer_fields: remaining(seq)?,
    }
});

array_struct! {
    #[derive(Copy)]
    pub struct Weather {
        pub cloudiness: f32,
        pub precipitation: f32,
        pub precipitation_deposits: f32,
        pub wind_intensity: f32,
        pub sun_azimuth_angle: f32,
        pub sun_altitude_angle: f32,
        pub fog_density: f32,
        pub fog_distance: f32,
        pub fog_falloff: f32,
        pub wetness: f32,
        pub scattering_intensity: f32,
        pub mie_scattering_scale: f32,
        pub rayleigh_scattering_scale: f32,
        pub dust_storm: f32,
    }
}
