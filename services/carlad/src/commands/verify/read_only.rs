//! The checks that change nothing.

use anyhow::{Result, bail, ensure};
use carlad_api::v1;
use carlad_wire::{
    ActorId, Client, Error, RecordingFailure, Release, SensorKind, find_map,
    models::{is_vehicle_or_walker, model},
    short_map_name,
};

use super::report::Inconclusive::Warn;

/// As many as the daemon asks for in one call.
const LOOKUP_IDS: u32 = 16_384;

pub async fn episode(client: &Client, report: &mut v1::VerifyReport) -> Result<String> {
    report.simulator_version = client.version().await?;
    client.episode_info().await?;
    let map = client.map_info().await?;
    report.map = short_map_name(&map.name).into();
    Ok(format!("the game thread runs {}, with {} spawn points", report.map, map.spawn_points.len()))
}

pub async fn dialect(client: &Client, report: &mut v1::VerifyReport) -> Result<String> {
    let dialect = client.dialect().await?;
    let name = dialect.name();
    report.dialect = name.into();
    match dialect.release() {
        Release::Unknown => bail!(Warn(format!("it fits no known release: {dialect:?}"))),
        _ if dialect.is_experimental() => {
            bail!(Warn(format!("its calls are those of {name}, where support is experimental")))
        }
        _ => Ok(format!("its calls are those of {name}")),
    }
}

pub async fn settings(client: &Client) -> Result<String> {
    let settings = client.settings().await?;
    let extra = &settings.newer_fields;
    ensure!(
        extra.is_empty(),
        Warn(format!("unknown fields are passed back as they are: {extra:?}"))
    );
    Ok(format!("the world is {}synchronous", if settings.synchronous_mode { "" } else { "a" }))
}

pub async fn maps(client: &Client) -> Result<String> {
    let (maps, current) = (client.available_maps().await?, client.map_info().await?.name);
    ensure!(
        !maps.is_empty(),
        Warn("none is listed, as in some UE5 packages; maps are loaded by name alone".into())
    );
    ensure!(
        find_map(&maps, &current).is_some(),
        Warn(format!(
            "{current} is not among the {} listed, as with a generated world",
            maps.len()
        ))
    );
    Ok(format!("{} are listed, the current one among them", maps.len()))
}

pub async fn blueprints(client: &Client) -> Result<String> {
    let (definitions, dialect) = (client.definitions().await?, client.dialect().await?);
    for (position, definition) in (1..).zip(&definitions) {
        let (id, uid) = (&definition.id, definition.uid);
        ensure!(uid == position, "{id} is number {position} of the list, but has the index {uid}");
        for attribute in &definition.attributes {
            let (name, code) = (&attribute.id, attribute.type_code);
            ensure!(
                dialect.attribute_type(code).is_some(),
                Warn(format!("attribute {name} of {id} has the unknown type code {code}"))
            );
        }
    }
    let ids = definitions.iter().map(|definition| definition.id.as_str());
    let unknown = |id: &&str| id.starts_with("sensor.") && SensorKind::from_blueprint(id).is_none();
    let unknown: Vec<_> = ids.clone().filter(unknown).collect();
    ensure!(unknown.is_empty(), Warn(format!("carlad cannot decode {}", unknown.join(", "))));
    known_models(ids)?;
    Ok(format!("{} are listed in order of index, with known types", definitions.len()))
}

/// A replay needs a model's class and size to put it in another's place.
fn known_models<'a>(ids: impl Iterator<Item = &'a str>) -> Result<()> {
    let unknown: Vec<_> =
        ids.filter(|id| is_vehicle_or_walker(id) && model(id).is_none()).collect();
    ensure!(
        unknown.is_empty(),
        Warn(format!("carlad does not know the class and size of {}", unknown.join(", ")))
    );
    Ok(())
}

/// The daemon finds the actors of an unticked world by asking for whole ranges of ids.
pub async fn actor_lookup(client: &Client) -> Result<String> {
    let spectator = client.spectator().await?.id;
    let asked: Vec<_> = (ActorId::MAX - LOOKUP_IDS..ActorId::MAX).chain([spectator]).collect();
    let found: Vec<_> = client.actors(&asked).await?.iter().map(|actor| actor.id).collect();
    let count = found.len();
    ensure!(
        found == [spectator],
        "the spectator and {LOOKUP_IDS} unknown ids gave {count} actors instead of the spectator"
    );
    Ok(format!("get_actors_by_id leaves out {LOOKUP_IDS} unknown ids"))
}

pub async fn weather(client: &Client) -> Result<String> {
    match client.weather().await {
        Ok(weather) => Ok(format!("the sun is at {} degrees", weather.sun_altitude_angle)),
        Err(error @ Error::Refused { .. }) => bail!(Warn(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

pub async fn error_text(client: &Client) -> Result<String> {
    let name = format!("carlad-missing-{:016x}.log", fastrand::u64(..));
    match client.recording_info(&name, false).await {
        Err(Error::Recording(RecordingFailure::NotFound { .. })) => {
            Ok("a missing recording is reported in the known words".into())
        }
        Err(error) => Err(error.into()),
        Ok(text) => bail!("a missing recording is reported as {text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unknown_vehicles_and_walkers_are_warned_of() {
        let ids = ["vehicle.audi.tt", "static.prop.box", "vehicle.own.van", "walker.own"];
        assert!(known_models(ids[..2].iter().copied()).is_ok());
        let warning = known_models(ids.into_iter()).unwrap_err().to_string();
        assert!(warning.ends_with("size of vehicle.own.van, walker.own"), "{warning}");
    }
}
