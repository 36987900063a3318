//! Checks a play's options against its recording. Nothing here does any I/O.

use std::collections::{BTreeSet, HashMap};

use carlad_recording::Spawn;
use carlad_wire::{ActorId, Definition};

use super::{
    PlayOptions, Window,
    summary::{RecordedActor, Summary},
};
use crate::{Error, Result, names::listing};

const MAX_TIME_FACTOR: f64 = 1000.0;
/// CARLA counts blueprints from 1, and spawns nothing for this index.
const NO_BLUEPRINT: u32 = 0;

#[derive(Debug)]
pub(super) struct ReplayPlan {
    pub start: f64,
    pub end: f64,
    pub factor: f64,
    /// 0 for none.
    pub follow_id: ActorId,
    /// The recorded actors that the replayer will try to spawn.
    pub recorded_actors: Vec<RecordedActor>,
    /// This server's index for each of their blueprints.
    pub indexes: HashMap<String, u32>,
    pub warnings: Vec<String>,
}

impl ReplayPlan {
    pub(super) fn new(
        options: &PlayOptions,
        summary: &Summary,
        library: &[Definition],
    ) -> Result<Self> {
        let window =
            Window::new(options.start_seconds, options.duration_seconds, summary.duration)?;
        let (Window { start, end }, factor) = (window, check_factor(options.time_factor)?);
        let mut warnings = Vec::new();
        let followed = options.follow.as_ref().map(|it| summary.find(it, window)).transpose()?;
        if let Some(recorded_actor) = followed {
            if options.ignore_hero && recorded_actor.spawn.is_hero() {
                return Err(Error::invalid(
                    "the hero cannot be both followed and ignored; drop one of the two options",
                ));
            }
            if !recorded_actor.lives_in(start, end) {
                let id = recorded_actor.spawn.id;
                warnings.push(format!("the followed actor {id} is not alive in the part played"));
            }
        }

        let spawned = |recorded_actor: &&RecordedActor| is_spawned(&recorded_actor.spawn, options);
        let recorded_actors: Vec<_> =
            summary.recorded_actors.iter().filter(spawned).cloned().collect();
        let known: HashMap<_, _> = library.iter().map(|known| (&known.id, known.uid)).collect();
        let used: BTreeSet<_> =
            recorded_actors.iter().map(|recorded_actor| &recorded_actor.spawn.blueprint).collect();
        let lacking: Vec<_> = used.iter().filter(|id| !known.contains_key(**id)).collect();
        if !lacking.is_empty() {
            let outcome = match summary.info {
                Some(_) => "are left out",
                None => "may be missing or spawn as something else",
            };
            let names = listing(lacking);
            warnings.push(format!("the server has no blueprint {names}; those actors {outcome}"));
        }
        let index = |id: &String| (id.clone(), known.get(id).copied().unwrap_or(NO_BLUEPRINT));
        let indexes = used.into_iter().map(index).collect();
        let follow_id = followed.map_or(0, |recorded_actor| recorded_actor.spawn.id);
        Ok(Self { start, end, factor, follow_id, recorded_actors, indexes, warnings })
    }

    /// Whether the file as it is would spawn the wrong things on this server.
    pub(super) fn has_foreign_indexes(&self) -> bool {
        let mut spawns = self.recorded_actors.iter().map(|recorded_actor| &recorded_actor.spawn);
        spawns.any(|spawn| self.indexes.get(&spawn.blueprint) != Some(&spawn.blueprint_index))
    }
}

pub(super) fn check_factor(factor: f64) -> Result<f64> {
    if (0.0..=MAX_TIME_FACTOR).contains(&factor) {
        return Ok(factor);
    }
    Err(Error::invalid(format!(
        "the time factor is {factor}; give a number from 0, which pauses, to {MAX_TIME_FACTOR}"
    )))
}

/// The spectator, lights and signs are the map's own, and are never spawned.
fn is_spawned(spawn: &Spawn, options: &PlayOptions) -> bool {
    let name = spawn.blueprint.as_str();
    let left_out = name == "spectator"
        || name.starts_with("traffic.")
        || (name.starts_with("sensor.") && !options.replay_sensors)
        || (options.ignore_hero && spawn.is_hero());
    !left_out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::selector::Selector;

    fn plan(options: PlayOptions) -> Result<ReplayPlan> {
        let recorded_actors = vec![
            RecordedActor::example(1, "spectator", "", 0.0, 0.0),
            RecordedActor::example(2, "traffic.stop", "", 0.0, 0.0),
            RecordedActor {
                destroyed: 4.0,
                ..RecordedActor::example(3, "vehicle.a", "hero", 0.0, 0.0)
            },
            RecordedActor::example(4, "vehicle.b", "autopilot", 0.0, 0.0),
            RecordedActor::example(5, "vehicle.b", "autopilot", 0.0, 0.0),
            RecordedActor::example(6, "sensor.other.imu", "", 0.0, 0.0),
            RecordedActor::example(7, "vehicle.a", "hero", 5.0, 0.0),
        ];
        let library = [Definition { uid: 9, id: "vehicle.a".into(), ..Default::default() }];
        ReplayPlan::new(
            &options,
            &Summary { duration: 10.0, recorded_actors, ..Summary::default() },
            &library,
        )
    }

    fn between(start_seconds: f64, duration_seconds: f64) -> PlayOptions {
        PlayOptions { start_seconds, duration_seconds, ..Default::default() }
    }

    fn following(selector: Selector, options: PlayOptions) -> Result<ReplayPlan> {
        plan(PlayOptions { follow: Some(selector), ..options })
    }

    #[test]
    fn a_role_means_the_actor_that_has_it_at_the_start() {
        let hero = |start| following(Selector::Role("hero".into()), between(start, 0.0)).unwrap();
        assert_eq!([0.0, 4.5, 6.0].map(|start| hero(start).follow_id), [3, 7, 7]);
        let error = following(Selector::Role("autopilot".into()), between(0.0, 0.0)).unwrap_err();
        assert!(error.to_string().contains("actors 4, 5 have"), "{error}");
        let gone = following(Selector::Id(3), between(6.0, 0.0)).unwrap();
        assert!(gone.warnings[0].contains("actor 3 is not alive"));
    }

    #[test]
    fn only_blueprints_that_would_be_spawned_are_missed() {
        let all = plan(between(0.0, 0.0)).unwrap();
        assert_eq!(all.indexes, [("vehicle.a".into(), 9), ("vehicle.b".into(), 0)].into());
        assert!(all.warnings[0].contains("no blueprint vehicle.b;") && all.has_foreign_indexes());

        let options = PlayOptions { ignore_hero: true, replay_sensors: true, ..Default::default() };
        let ids: Vec<_> = plan(options)
            .unwrap()
            .recorded_actors
            .iter()
            .map(|recorded_actor| recorded_actor.spawn.id)
            .collect();
        assert_eq!(ids, [4, 5, 6]);
    }
}
