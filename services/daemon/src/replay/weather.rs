//! The weather of a play: what the caller chose, and putting back what a lease found.

use std::{str::FromStr, sync::Arc};

use carlad_api::v1::ErrorReason;
use carlad_wire::Weather;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    journal::{Entry, Journal},
    lease::{Guard, Lease, Leases, Stage, Undo, Undone},
    names::{listing, suggestion},
    server::Servers,
};

const PERCENTAGES: [&str; 7] = [
    "cloudiness",
    "precipitation",
    "precipitation_deposits",
    "wind_intensity",
    "fog_density",
    "wetness",
    "dust_storm",
];

/// Values by the name of their parameter. A preset sets all of them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WeatherChoice(Vec<(&'static str, f32)>);

impl FromStr for WeatherChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut values = Vec::new();
        for (place, part) in text.split(',').map(str::trim).enumerate() {
            match part.split_once('=') {
                Some((name, value)) => values.push(parameter(name.trim(), value.trim())?),
                None if place == 0 => {
                    values.extend(preset(part)?.parameters().map(|(name, value)| (name, *value)));
                }
                None => {
                    return Err(Error::invalid(format!(
                        "{part:?} in the weather is not NAME=NUMBER; only a first part may be a \
                         preset, and a number takes a decimal point"
                    )));
                }
            }
        }
        Ok(Self(values))
    }
}

/// Refuses what a play or a capture would refuse as its weather.
pub fn check_weather(text: &str) -> Result<()> {
    WeatherChoice::from_str(text).map(drop)
}

fn preset(wanted: &str) -> Result<Weather> {
    let found = Weather::presets().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    found.map(|(_, weather)| weather).ok_or_else(|| {
        let names: Vec<_> = Weather::presets().map(|(name, _)| name).collect();
        let (hint, names) = (suggestion(wanted, names.iter().copied()), names.join(", "));
        Error::invalid(format!("there is no weather preset {wanted:?} among {names}{hint}"))
    })
}

fn parameter(wanted: &str, value: &str) -> Result<(&'static str, f32)> {
    let names = Weather::default().parameters().map(|(name, _)| name);
    let name = names.into_iter().find(|name| *name == wanted).ok_or_else(|| {
        let (hint, names) = (suggestion(wanted, names), listing(names));
        Error::invalid(format!("there is no weather parameter {wanted:?} among {names}{hint}"))
    })?;
    // With -1, CARLA's preset `Default` leaves a value to the map.
    let (range, within) = match PERCENTAGES.contains(&name) {
        true => (-1.0..=100.0, " from 0 to 100"),
        false => (f32::MIN..=f32::MAX, ""),
    };
    let number = value.parse().ok().filter(|number| range.contains(number));
    let error =
        || Error::invalid(format!("the weather's {name} is {value:?}; give a number{within}"));
    Ok((name, number.ok_or_else(error)?))
}

impl WeatherChoice {
    fn applied_to(&self, mut weather: Weather) -> Weather {
        for (name, value) in weather.parameters() {
            *value = self.0.iter().rfind(|it| it.0 == name).map_or(*value, |it| it.1);
        }
        weather
    }
}

/// The world's weather, unless it has none. UE5 then refuses, or gives only zeros.
pub(super) async fn current(guard: &Guard) -> Result<Option<Weather>> {
    match guard.client()?.weather().await {
        Err(carlad_wire::Error::Refused { .. }) => Ok(None),
        weather => Ok(Some(weather?).filter(|weather| *weather != Weather::default())),
    }
}

/// Sets the chosen weather, or else the one from before a map load. Returns the weather now.
pub(super) async fn set(
    guard: &Guard,
    before: Option<Weather>,
    choice: Option<&WeatherChoice>,
) -> Result<Option<Weather>> {
    let now = current(guard).await?;
    let found = before.or(now);
    let wanted = choice.map(|it| it.applied_to(found.unwrap_or_default())).or(found);
    let Some(wanted) = wanted.filter(|wanted| Some(*wanted) != now) else { return Ok(now) };
    match guard.client()?.set_weather(wanted).await {
        Err(refusal @ carlad_wire::Error::Refused { .. }) if choice.is_some() => {
            let message = format!("this map's weather cannot be set ({refusal}); ask for none");
            Err(Error::new(ErrorReason::UnsupportedBySimulator, message))
        }
        Ok(()) | Err(carlad_wire::Error::Refused { .. }) => current(guard).await,
        Err(error) => Err(error.into()),
    }
}

/// The weather that a lease's first play replaced. Its ID is the lease's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    server: String,
    generation: u64,
    found: Weather,
}

impl Entry for Record {
    const KIND: &'static str = "weather";
}

/// One for each lease.
#[derive(Debug, Default)]
pub(super) struct RestoreWeather(Mutex<Option<(Arc<Journal>, Weather)>>);

impl RestoreWeather {
    /// Without a lease, the weather stays.
    pub(super) async fn register(
        guard: &Guard,
        journal: &Arc<Journal>,
        found: Weather,
    ) -> Result<()> {
        let Some(lease) = guard.lease() else { return Ok(()) };
        if !lease.extension::<Self>().is_finished() {
            return Ok(());
        }
        Self::add_to_teardown(guard, lease, journal, found);
        let (server, generation) = (lease.server.id.clone(), guard.simulator().generation);
        journal.put(&lease.name(), &Record { server, generation, found }).await
    }

    fn add_to_teardown(guard: &Guard, lease: &Lease, journal: &Arc<Journal>, found: Weather) {
        let step = lease.extension::<Self>();
        *step.0.lock() = Some((journal.clone(), found));
        guard.on_teardown(step);
    }

    /// Puts back what other leases found now, so that their teardowns leave this play's weather alone.
    pub(super) async fn for_others(guard: &Guard, leases: &Leases) -> Result<()> {
        for lease in leases.on(guard.simulator()) {
            if guard.lease().is_none_or(|own| own.id != lease.id) {
                lease.extension::<Self>().restore(guard, &lease.name()).await?;
            }
        }
        Ok(())
    }

    /// The caller has the world's lock.
    async fn restore(&self, guard: &Guard, lease: &str) -> Result<()> {
        let Some((journal, found)) = self.0.lock().clone() else { return Ok(()) };
        if !guard.simulator().has_ended() {
            set(guard, Some(found), None).await?;
        }
        journal.remove::<Record>(lease);
        self.0.lock().take();
        Ok(())
    }

    pub(super) fn recover(journal: &Arc<Journal>, servers: &Servers, leases: &Leases) {
        for (name, Record { server, generation, found }) in journal.take::<Record>() {
            let simulator = servers.find_generation(&server, generation).map(|(_, it)| it);
            let guard = simulator.map(|simulator| leases.recovered_guard(&simulator, &name));
            match guard.as_ref().and_then(|guard| Some((guard, guard.lease()?))) {
                Some((guard, lease)) => Self::add_to_teardown(guard, lease, journal, found),
                None => journal.remove::<Record>(&name),
            }
        }
    }
}

#[tonic::async_trait]
impl Undo for RestoreWeather {
    fn stage(&self) -> Stage {
        Stage::Settings
    }

    async fn undo(&self, guard: &Guard) -> Result<Undone> {
        let needs_lock = !self.is_finished() && !guard.simulator().has_ended();
        let _change = if needs_lock { Some(guard.change().await?) } else { None };
        self.restore(guard, &guard.require_lease()?.name()).await?;
        Ok(Undone::default())
    }

    fn remains(&self) -> Option<String> {
        (!self.is_finished()).then(|| "a replay's weather".into())
    }

    fn is_finished(&self) -> bool {
        self.0.lock().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_change_a_preset_or_else_the_worlds_weather() {
        let world = Weather { wetness: 7.0, ..Weather::default() };
        let chosen = |text: &str| text.parse::<WeatherChoice>().unwrap().applied_to(world);
        let night = chosen("HardRainNight");
        assert_eq!((night.precipitation, night.sun_altitude_angle), (100.0, -90.0));
        assert_eq!(
            chosen(" hardrainnight , fog_density = 2.5"),
            Weather { fog_density: 2.5, ..night }
        );
        assert_eq!(chosen("cloudiness=30"), Weather { cloudiness: 30.0, ..world });
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("MidRainNoon", "did you mean \"MidRainyNoon\""),
            ("fog_densty=1", "did you mean \"fog_density\""),
            ("wetness=NaN", "give a number"),
            ("fog_density=500", "from 0 to 100"),
            ("wetness=0,5", "decimal point"),
            ("wetness=1,ClearNoon", "only a first part"),
        ] {
            let error = text.parse::<WeatherChoice>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
