//! Checks a play's options against its recording. Nothing here does any I/O.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use carlad_api::v1;
use carlad_recording::{Changes, Sampling, Spawn};
use carlad_wire::{ActorId, Definition};

use super::{
    PlayOptions, Window, substitute,
    summary::{RecordedActor, Summary},
};
use crate::{Error, Result, names::listing};

const MAX_TIME_FACTOR: f64 = 1000.0;
/// CARLA counts blueprints from 1, and spawns nothing for this index.
const NO_BLUEPRINT: u32 = 0;
/// What 0.9.10 calls the movable props of the map itself.
const MAP_PROP: &str = "static.prop";

#[derive(Debug)]
pub(super) struct ReplayPlan {
    pub start: f64,
    pub end: f64,
    pub factor: f64,
    /// 0 for none.
    pub follow_id: ActorId,
    /// The recorded actors that the replayer will try to spawn, as it will see them.
    pub recorded_actors: Vec<RecordedActor>,
    /// What makes their blueprints this server's, in a copy.
    pub changes: Changes,
    pub sampling: Option<Sampling>,
    pub substitutions: Vec<v1::Substitution>,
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
        let followed = options.follow.as_ref().map(|it| summary.find(it, window)).transpose()?;
        if options.ignore_hero && followed.is_some_and(|it| it.spawn.is_hero()) {
            return Err(Error::invalid(
                "the hero cannot be both followed and ignored; drop one of the two options",
            ));
        }
        let (all, has_copy) = (&summary.recorded_actors, summary.info.is_some());
        let mut plan = Self {
            start,
            end,
            factor,
            follow_id: followed.map_or(0, |recorded_actor| recorded_actor.spawn.id),
            recorded_actors: all
                .iter()
                .filter(|it| is_spawned(&it.spawn, options))
                .cloned()
                .collect(),
            changes: Changes::default(),
            sampling: options.sample_rate.filter(|_| has_copy).map(|rate| Sampling {
                start,
                end,
                rate,
            }),
            substitutions: Vec::new(),
            warnings: Vec::new(),
        };
        let unspawned = all.iter().enumerate().filter(|(_, it)| !is_spawned(&it.spawn, options));
        plan.changes.unspawned = unspawned.map(|(index, _)| (index, None)).collect();

        if has_copy {
            plan.substitute(library, options)?;
        } else if !options.substitutes.is_empty() {
            return Err(Error::invalid(
                "substitutes need a copy of the recording; upload it instead of naming its path",
            ));
        }
        plan.set_indexes(library, has_copy);
        if let Some(followed) = followed {
            plan.check_followed(followed);
        }
        if let Some(sampling) = plan.sampling {
            for actor in &mut plan.recorded_actors {
                actor.created = sampling.event_time(actor.created);
                actor.destroyed = sampling.event_time(actor.destroyed);
            }
        }
        Ok(plan)
    }

    fn played(&self) -> impl Iterator<Item = &RecordedActor> {
        self.recorded_actors.iter().filter(|actor| actor.lives_in(self.start, self.end))
    }

    fn substitute(&mut self, library: &[Definition], options: &PlayOptions) -> Result<()> {
        self.substitutions = substitute::choose(self.played(), library, options)?;
        let pairs = self.substitutions.iter().cloned();
        self.changes.substitutes = pairs.map(|it| (it.recorded_blueprint, it.blueprint)).collect();
        let substitutes = &self.changes.substitutes;
        for actor in &mut self.recorded_actors {
            if let Some(new) = substitutes.get(&actor.spawn.blueprint) {
                let blueprint = &mut Arc::make_mut(&mut actor.spawn).blueprint;
                actor.stands_for = Some(std::mem::replace(blueprint, new.clone()));
            }
        }
        let unused =
            listing(options.substitutes.keys().filter(|it| !substitutes.contains_key(*it)));
        if !unused.is_empty() {
            self.warnings.push(format!("the part played has no {unused} to substitute"));
        }
        Ok(())
    }

    fn set_indexes(&mut self, library: &[Definition], has_copy: bool) {
        let known: HashMap<_, _> = library.iter().map(|known| (&known.id, known.uid)).collect();
        for RecordedActor { spawn, stands_for, .. } in &self.recorded_actors {
            let recorded = stands_for.as_ref().unwrap_or(&spawn.blueprint).clone();
            let index = known.get(&spawn.blueprint).copied().unwrap_or(NO_BLUEPRINT);
            self.changes.blueprint_indexes.insert(recorded, index);
        }
        self.changes.blueprint_indexes.insert(MAP_PROP.into(), NO_BLUEPRINT);
        let used = self.played().map(|actor| &actor.spawn.blueprint);
        let lacking: BTreeSet<_> = used.filter(|id| !known.contains_key(*id)).collect();
        if !lacking.is_empty() {
            let outcome =
                if has_copy { "are left out" } else { "may be missing or spawn as something else" };
            let names = listing(lacking);
            self.warnings
                .push(format!("the server has no blueprint {names}; those actors {outcome}"));
        }
    }

    fn check_followed(&mut self, followed: &RecordedActor) {
        let Spawn { id, blueprint, .. } = &*followed.spawn;
        let index = self.changes.blueprint_indexes.get(blueprint);
        let flaw = if !followed.lives_in(self.start, self.end) {
            "is not alive in the part played".into()
        } else if index.is_none_or(|index| *index == NO_BLUEPRINT) {
            format!("is a {blueprint}, which is left out, so the spectator follows nothing")
        } else {
            return;
        };
        self.warnings.push(format!("the followed actor {id} {flaw}"));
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

/// The spectator, lights, signs and some props are the map's own, and are never spawned.
fn is_spawned(spawn: &Spawn, options: &PlayOptions) -> bool {
    let name = spawn.blueprint.as_str();
    let left_out = ["spectator", MAP_PROP].contains(&name)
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
        assert!(gone.warnings[1].contains("actor 3 is not alive"));
        for id in [4, 6] {
            let left_out = following(Selector::Id(id), between(0.0, 0.0)).unwrap();
            assert!(left_out.warnings[1].contains("which is left out"), "{id}");
        }
    }

    #[test]
    fn only_blueprints_that_would_be_spawned_are_missed() {
        let all = plan(between(0.0, 0.0)).unwrap();
        let indexes = [("vehicle.a".into(), 9), ("vehicle.b".into(), 0), (MAP_PROP.into(), 0)];
        assert_eq!(all.changes.blueprint_indexes, indexes.into());
        assert_eq!(all.changes.unspawned, [(0, None), (1, None), (5, None)].into());
        assert!(all.warnings[0].contains("no blueprint vehicle.b;"));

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
