//! Starting and stopping replays, with CARLA's answers.

use std::path::PathBuf;

use carlad_recording::{Ending, Error, Reader};
use carlad_wire::stream::WalkerState;
use carlad_wire::{ReplayOptions, VehicleControl};

use super::playback::Playback;
use super::queries::{figure, not_found};
use crate::life::Stage;
use crate::maps::Map;
use crate::world::World;

/// The settings that outlive a replay and a map change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplayerSettings {
    pub time_factor: f64,
    pub ignore_hero: bool,
    pub ignore_spectator: bool,
}

impl Default for ReplayerSettings {
    fn default() -> Self {
        Self { time_factor: 1.0, ignore_hero: false, ignore_spectator: true }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Replayer {
    pub settings: ReplayerSettings,
    playing: Option<Playback>,
    /// Starts with the next episode. Stopping does not cancel it.
    pending: Option<Playback>,
}

impl Replayer {
    /// Gives CARLA's text, and the map to load if the recording is of another one.
    pub fn start(
        &mut self,
        world: &mut World,
        path: PathBuf,
        options: ReplayOptions,
    ) -> (String, Option<Map>) {
        self.stop(world, false);
        let mut text = format!("Replaying File: {}\n", path.display());
        let (mut survey, reader) =
            match Reader::open(&path).and_then(|first| Ok((first, Reader::open(&path)?))) {
                Ok(readers) => readers,
                Err(Error::Io(_)) => return (text + &not_found(&path), None),
                // CARLA does not check the magic, and so fails on what it takes for the map's name.
                Err(_) => return (text + "Could not load mapfile \n", None),
            };
        let name = options.map_override.as_ref().unwrap_or(&reader.header().map);
        let Ok(map) = world.server.maps.open(name) else {
            return (format!("{text}Could not load mapfile {name}\n"), None);
        };
        let other_map = (map.name != world.map.name).then_some(map);
        if other_map.is_some() {
            text += &format!("Loading map {name}\nReplayer will start after map is loaded...\n");
        }

        let mut total = 0.0;
        while let Ok(Some(frame)) = survey.next_frame() {
            total = frame.time();
        }
        if survey.ending() != Some(Ending::Whole) {
            // CARLA's search for the last frame never sees the end of a cut-off file.
            world.server.life.hold(Stage::Game);
            world.server.life.pass(Stage::Game);
        }
        let start =
            if options.start < 0.0 { (total + options.start).max(0.0) } else { options.start };
        let end = if options.duration > 0.0 { start + options.duration } else { total };
        text += &self.summary(start, end, total);

        // CARLA reads vectors of its own width whatever the file holds, and says nothing.
        if survey
            .width()
            .is_none_or(|width| width == world.server.switches.build.recording_format().0)
        {
            let playback = Playback::new(reader, options, start, end);
            match other_map {
                Some(_) => self.pending = Some(playback),
                None => self.begin(world, playback),
            }
        }
        (text, other_map)
    }

    fn summary(&self, start: f64, end: f64, total: f64) -> String {
        let ([start, end, total], factor) =
            ([start, end, total].map(figure), self.settings.time_factor);
        let hero = if self.settings.ignore_hero { "Ignoring Hero vehicle\n" } else { "" };
        let spectator =
            if self.settings.ignore_spectator { "Ignoring Spectator camera\n" } else { "" };
        format!(
            "Total time recorded: {total}\nReplaying from {start} s - {end} s ({total} s) at {factor:.1}x\n{hero}{spectator}"
        )
    }

    fn begin(&mut self, world: &mut World, mut playback: Playback) {
        world.destroy_where(|actor| actor.description.id == "static.prop.mesh");
        playback.read_on(world, self.settings, 0.0);
        self.playing = Some(playback);
    }

    pub fn begin_episode(&mut self, world: &mut World) {
        self.playing = None;
        if let Some(playback) = self.pending.take() {
            self.begin(world, playback);
        }
    }

    pub fn advance(&mut self, world: &mut World, delta: f64) {
        let Some(playback) = &mut self.playing else { return };
        playback.advance(world, self.settings, delta * self.settings.time_factor);
        if playback.is_over() {
            self.stop(world, true);
        }
    }

    /// Never removes the replay's actors. Without `keep_actors` it runs the remaining events, spawns included.
    pub fn stop(&mut self, world: &mut World, keep_actors: bool) {
        let Some(mut playback) = self.playing.take() else { return };
        if !keep_actors {
            playback.advance(world, self.settings, f64::INFINITY);
        }
        for actor in world
            .actors
            .values_mut()
            .filter(|actor| !(self.settings.ignore_hero && actor.is_hero()))
        {
            actor.set_physics(true);
            (actor.control, actor.walk) = (VehicleControl::default(), WalkerState::default());
        }
    }
}
