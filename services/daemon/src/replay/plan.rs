//! What a request comes to for one recording, or why it is refused. Nothing here does any I/O.

use std::collections::{BTreeSet, HashMap};

use carlad_api::v1::{self, ErrorReason, actor_selector::By};
use carlad_recording::Spawn;
use carlad_wire::{ActorId, Definition};

use super::survey::{Part, Survey};
use crate::{Error, Result, names::suggestion};

const MAX_TIME_FACTOR: f64 = 1000.0;
/// CARLA counts blueprints from 1, and spawns nothing for this index.
const NO_BLUEPRINT: u32 = 0;
/// How many names or ids a message lists.
const LISTED: usize = 20;

#[derive(Debug)]
pub(super) struct Plan {
    pub start: f64,
    pub end: f64,
    pub factor: f64,
    /// 0 for none.
    pub follow_id: ActorId,
    /// The recorded actors that the replayer will try to spawn.
    pub parts: Vec<Part>,
    /// This server's index for each of their blueprints.
    pub indexes: HashMap<String, u32>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub(super) fn new(
        options: &v1::ReplayOptions,
        survey: &Survey,
        library: &[Definition],
    ) -> Result<Self> {
        let (start, end) = window(options, survey.duration)?;
        let factor = check_factor(options.time_factor.unwrap_or(1.0))?;
        let mut warnings = Vec::new();
        let by = options.follow.as_ref().and_then(|follow| follow.by.as_ref());
        let followed = by.filter(|by| **by != By::Id(0));
        let followed = followed.map(|by| find(by, &survey.parts, start, end)).transpose()?;
        if let Some(part) = followed {
            if options.ignore_hero && part.spawn.is_hero() {
                return Err(Error::invalid(
                    "the hero cannot be both followed and ignored; drop one of the two options",
                ));
            }
            if !part.lives_in(start, end) {
                let id = part.spawn.id;
                warnings.push(format!("the followed actor {id} is not alive in the part played"));
            }
        }

        let spawned = |part: &&Part| is_spawned(&part.spawn, options);
        let parts: Vec<_> = survey.parts.iter().filter(spawned).cloned().collect();
        let known: HashMap<_, _> = library.iter().map(|known| (&known.id, known.uid)).collect();
        let used: BTreeSet<_> = parts.iter().map(|part| &part.spawn.blueprint).collect();
        let lacking: Vec<_> = used.iter().filter(|id| !known.contains_key(**id)).collect();
        if !lacking.is_empty() {
            let outcome = match survey.info {
                Some(_) => "are left out",
                None => "may be missing or spawn as something else",
            };
            let names = listing(lacking);
            warnings.push(format!("the server has no blueprint {names}; those actors {outcome}"));
        }
        let index = |id: &String| (id.clone(), known.get(id).copied().unwrap_or(NO_BLUEPRINT));
        let indexes = used.into_iter().map(index).collect();
        let follow_id = followed.map_or(0, |part| part.spawn.id);
        Ok(Self { start, end, factor, follow_id, parts, indexes, warnings })
    }

    /// Whether the file as it is would spawn the wrong things on this server.
    pub(super) fn has_foreign_indexes(&self) -> bool {
        let mut spawns = self.parts.iter().map(|part| &part.spawn);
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

/// The first few, with commas between.
pub(crate) fn listing(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

fn window(options: &v1::ReplayOptions, total: f64) -> Result<(f64, f64)> {
    let (given, duration) = (options.start_seconds, options.duration_seconds);
    let start = if given < 0.0 { total + given } else { given };
    if start != 0.0 && !(0.0..total).contains(&start) {
        return Err(Error::invalid(format!(
            "the start, {given} s, is outside the recording, which lasts {total:.3} s; give fewer \
             seconds, counted from its end if negative"
        )));
    }
    if duration.is_nan() || duration < 0.0 {
        return Err(Error::invalid(format!(
            "the duration is {duration} s; give a number above 0, or 0 to play to the end"
        )));
    }
    Ok((start, if duration == 0.0 { total } else { total.min(start + duration) }))
}

/// Of several with one role, only those that are seen first count.
fn find<'a>(by: &By, parts: &'a [Part], start: f64, end: f64) -> Result<&'a Part> {
    let named: Vec<_> = (parts.iter())
        .filter(|part| match by {
            By::Id(id) => part.spawn.id == *id,
            By::Role(role) => part.spawn.role() == Some(role),
        })
        .collect();
    let during = |from, to| -> Vec<_> {
        named.iter().copied().filter(|part| part.lives_in(from, to)).collect()
    };
    let mut choices = [during(start, start), during(start, end), named.clone()].into_iter();
    let fitting = choices.find(|parts| !parts.is_empty()).unwrap_or_default();
    let ids: BTreeSet<_> = fitting.iter().map(|part| part.spawn.id).collect();
    let missing = match (fitting.first(), by) {
        (Some(_), By::Role(role)) if ids.len() > 1 => {
            let ids = listing(ids);
            let message = format!("recorded actors {ids} have the role {role:?}; follow one by id");
            return Err(Error::invalid(message));
        }
        (Some(part), _) => return Ok(part),
        (None, By::Id(id)) => format!("the recording has no actor {id} to follow; list its actors"),
        (None, By::Role(role)) => {
            let hint = suggestion(role, parts.iter().filter_map(|part| part.spawn.role()));
            format!("no actor of the recording has the role {role:?}{hint}")
        }
    };
    Err(Error::new(ErrorReason::ActorNotFound, missing))
}

/// The spectator, lights and signs are the map's own, and are never spawned.
fn is_spawned(spawn: &Spawn, options: &v1::ReplayOptions) -> bool {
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

    fn plan(options: v1::ReplayOptions) -> Result<Plan> {
        let parts = vec![
            Part::example(1, "spectator", "", 0.0, 0.0),
            Part::example(2, "traffic.stop", "", 0.0, 0.0),
            Part { destroyed: 4.0, ..Part::example(3, "vehicle.a", "hero", 0.0, 0.0) },
            Part::example(4, "vehicle.b", "autopilot", 0.0, 0.0),
            Part::example(5, "vehicle.b", "autopilot", 0.0, 0.0),
            Part::example(6, "sensor.other.imu", "", 0.0, 0.0),
            Part::example(7, "vehicle.a", "hero", 5.0, 0.0),
        ];
        let library = [Definition { uid: 9, id: "vehicle.a".into(), ..Default::default() }];
        Plan::new(&options, &Survey { duration: 10.0, parts, ..Survey::default() }, &library)
    }

    fn between(start_seconds: f64, duration_seconds: f64) -> v1::ReplayOptions {
        v1::ReplayOptions { start_seconds, duration_seconds, ..Default::default() }
    }

    fn following(by: By, options: v1::ReplayOptions) -> Result<Plan> {
        plan(v1::ReplayOptions { follow: Some(v1::ActorSelector { by: Some(by) }), ..options })
    }

    #[test]
    fn the_window_lies_inside_the_recording() {
        let window = |start, duration| window(&between(start, duration), 10.0).ok();
        assert_eq!(window(0.0, 0.0), Some((0.0, 10.0)));
        assert_eq!(window(-3.0, 1.0), Some((7.0, 8.0)));
        assert_eq!(window(-10.0, 99.0), Some((0.0, 10.0)));
        for (start, duration) in
            [(10.0, 0.0), (-10.5, 0.0), (f64::NAN, 0.0), (0.0, -1.0), (0.0, f64::NAN)]
        {
            assert_eq!(window(start, duration), None, "{start} {duration}");
        }
    }

    #[test]
    fn a_role_means_the_actor_that_has_it_at_the_start() {
        let hero = |start| following(By::Role("hero".into()), between(start, 0.0)).unwrap();
        assert_eq!([0.0, 4.5, 6.0].map(|start| hero(start).follow_id), [3, 7, 7]);
        let error = following(By::Role("autopilot".into()), between(0.0, 0.0)).unwrap_err();
        assert!(error.to_string().contains("actors 4, 5 have"), "{error}");
        let gone = following(By::Id(3), between(6.0, 0.0)).unwrap();
        assert!(gone.warnings[0].contains("actor 3 is not alive"));
    }

    #[test]
    fn only_blueprints_that_would_be_spawned_are_missed() {
        let all = plan(between(0.0, 0.0)).unwrap();
        assert_eq!(all.indexes, [("vehicle.a".into(), 9), ("vehicle.b".into(), 0)].into());
        assert!(all.warnings[0].contains("no blueprint vehicle.b;") && all.has_foreign_indexes());

        let options =
            v1::ReplayOptions { ignore_hero: true, replay_sensors: true, ..Default::default() };
        let ids: Vec<_> = plan(options).unwrap().parts.iter().map(|part| part.spawn.id).collect();
        assert_eq!(ids, [4, 5, 6]);
    }
}
