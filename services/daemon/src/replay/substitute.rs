//! Chooses the blueprints that are spawned in place of those that a server lacks.

use std::collections::BTreeMap;

use carlad_api::v1::{self, ErrorReason, substitution::Reason};
use carlad_wire::{
    Definition,
    models::{class_and_extent, difference, model, other_names},
};

use super::{PlayOptions, summary::RecordedActor};
use crate::{
    Error, Result,
    names::{listing, suggestion},
};

/// In order of recorded blueprint. Only vehicles and walkers get one that was not asked for.
pub(super) fn choose<'a>(
    actors: impl Iterator<Item = &'a RecordedActor>,
    library: &[Definition],
    options: &PlayOptions,
) -> Result<Vec<v1::Substitution>> {
    options.substitutes.iter().try_for_each(|(old, new)| check_requested(old, new, library))?;
    let mut by_blueprint = BTreeMap::new();
    for actor in actors {
        by_blueprint.entry(&actor.spawn.blueprint).or_insert((actor, 0)).1 += 1;
    }
    let has = |id: &str| library.iter().any(|known| known.id == id);
    let substitution = |(recorded, (actor, actor_count)): (&String, (&RecordedActor, u32))| {
        let (blueprint, reason) = match options.substitutes.get(recorded) {
            Some(requested) => (requested.as_str(), Reason::Requested),
            None if has(recorded) => return None,
            None => match other_names(recorded).find(|name| has(name)) {
                Some(name) => (name, Reason::Renamed),
                None => (nearest(actor, library)?, Reason::Nearest),
            },
        };
        let (recorded_blueprint, blueprint) = (recorded.clone(), blueprint.into());
        Some(v1::Substitution { recorded_blueprint, blueprint, reason: reason.into(), actor_count })
    };
    let chosen: Vec<_> = by_blueprint.into_iter().filter_map(substitution).collect();

    let mut unasked = chosen.iter().filter(|it| it.reason() != Reason::Requested).peekable();
    if options.refuse_substitutes && unasked.peek().is_some() {
        let message = format!(
            "substitutes are refused, but this server needs them for {}; name one for each \
             (--substitute OLD=NEW), or allow them",
            listing(unasked.map(|it| &it.recorded_blueprint))
        );
        return Err(Error::new(ErrorReason::BlueprintNotFound, message));
    }
    Ok(chosen)
}

/// The replayer treats an actor as what was recorded, and can crash on one of another kind.
fn check_requested(old: &str, new: &str, library: &[Definition]) -> Result<()> {
    if library.iter().all(|known| known.id != new) {
        let hint = suggestion(new, library.iter().map(|known| known.id.as_str()));
        let message = format!("the server has no blueprint {new:?} to substitute{hint}");
        return Err(Error::new(ErrorReason::BlueprintNotFound, message));
    }
    if kind(old) != kind(new) {
        let kind = kind(new);
        return Err(Error::invalid(format!(
            "{new} cannot stand for {old:?}, but only for a blueprint that starts with \"{kind}.\""
        )));
    }
    Ok(())
}

fn kind(blueprint: &str) -> &str {
    blueprint.split('.').next().unwrap_or_default()
}

/// The class counts first, then the size, then a walker's gender.
fn nearest<'a>(actor: &RecordedActor, library: &'a [Definition]) -> Option<&'a str> {
    let spawn = &actor.spawn;
    let recorded =
        |key: &str| spawn.attributes.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    let mut wanted = class_and_extent(&spawn.blueprint, recorded)?;
    if let Some(extent) = actor.extent.filter(|_| model(&spawn.blueprint).is_none()) {
        wanted.1 = [extent.x, extent.y, extent.z].map(|half| half as f32);
    }
    let candidates = library.iter().filter(|known| kind(&known.id) == kind(&spawn.blueprint));
    let ranked = candidates.filter_map(|known| {
        let own = |key: &str| known.attribute(key).map(|it| it.value.as_str());
        let apart = difference(class_and_extent(&known.id, own)?, wanted);
        Some((apart, own("gender") != recorded("gender"), known.id.as_str()))
    });
    ranked.min().map(|(.., id)| id)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use carlad_recording::Attribute;

    use super::*;

    const LIBRARY: [&str; 8] = [
        "vehicle.mini.cooper_s",
        "vehicle.dodge.charger_2020",
        "vehicle.carlamotors.firetruck",
        "vehicle.yamaha.yzf",
        "walker.pedestrian.0015",
        "walker.pedestrian.0048",
        "static.prop.bin",
        "sensor.other.imu",
    ];

    fn chosen(actor: &RecordedActor, options: &PlayOptions) -> Result<Option<(String, Reason)>> {
        let library = LIBRARY.map(|id| Definition { id: id.into(), ..Default::default() });
        let chosen = choose([actor].into_iter(), &library, options)?.pop();
        Ok(chosen.map(|it| (it.blueprint.clone(), it.reason())))
    }

    fn actor(blueprint: &str) -> RecordedActor {
        RecordedActor::example(1, blueprint, "", 0.0, 0.0)
    }

    #[test]
    fn a_new_name_comes_first_and_then_the_nearest_of_the_kind() {
        for (recorded, expected) in [
            ("vehicle.mini.cooperst", Some(("vehicle.mini.cooper_s", Reason::Renamed))),
            ("vehicle.audi.a2", Some(("vehicle.mini.cooper_s", Reason::Nearest))),
            ("vehicle.chevrolet.impala", Some(("vehicle.dodge.charger_2020", Reason::Nearest))),
            (
                "vehicle.mitsubishi.fusorosa",
                Some(("vehicle.carlamotors.firetruck", Reason::Nearest)),
            ),
            ("vehicle.diamondback.century", Some(("vehicle.yamaha.yzf", Reason::Nearest))),
            ("walker.pedestrian.0001", Some(("walker.pedestrian.0015", Reason::Nearest))),
            ("walker.pedestrian.0009", Some(("walker.pedestrian.0048", Reason::Nearest))),
            ("vehicle.yamaha.yzf", None),
            ("static.prop.gone", None),
        ] {
            let expected = expected.map(|(name, reason)| (name.into(), reason));
            assert_eq!(chosen(&actor(recorded), &PlayOptions::default()).unwrap(), expected);
        }
    }

    #[test]
    fn a_custom_model_is_judged_by_its_attributes_and_its_recorded_box() {
        let nearest = |actor| chosen(&actor, &PlayOptions::default()).unwrap().unwrap().0;
        let mut scooter = actor("vehicle.custom.scooter");
        let wheels = Attribute { key: "number_of_wheels".into(), value: "2".into(), type_code: 1 };
        Arc::make_mut(&mut scooter.spawn).attributes.push(wheels);
        assert_eq!(nearest(scooter), "vehicle.yamaha.yzf");
        let extent = Some([1.7, 0.9, 0.7].into());
        let small = RecordedActor { extent, ..actor("vehicle.custom.car") };
        assert_eq!(nearest(small), "vehicle.mini.cooper_s");
        assert_eq!(nearest(actor("vehicle.custom.car")), "vehicle.dodge.charger_2020");
    }

    #[test]
    fn a_request_overrides_the_choice_and_passes_the_refusal() {
        let old = "vehicle.mini.cooperst";
        let asking = |pairs: &[(&str, &str)]| {
            let substitutes = pairs.iter().map(|&(old, new)| (old.into(), new.into())).collect();
            let options = PlayOptions { substitutes, refuse_substitutes: true, ..<_>::default() };
            chosen(&actor(old), &options).map_err(|error| error.to_string())
        };
        let requested = Some(("vehicle.yamaha.yzf".into(), Reason::Requested));
        assert_eq!(asking(&[(old, "vehicle.yamaha.yzf")]), Ok(requested));
        for (pairs, cause) in [
            (&[][..], "needs them for vehicle.mini.cooperst"),
            (&[(old, "vehicle.yamaha.yzr")], "did you mean \"vehicle.yamaha.yzf\""),
            (&[(old, "static.prop.bin")], "cannot stand for"),
        ] {
            let error = asking(pairs).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
