//! Why a sensor sends nothing. It is blamed only once the simulator has shown that it exists.

use std::{sync::Arc, time::Duration};

use carlad_api::v1::ErrorReason;

use super::{Sensor, handle::Placement, plan::about};
use crate::{
    Error, Result,
    names::seconds_or,
    simulator::{ReadClient, Simulator},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A request's `sensor_timeout_seconds`.
pub(crate) fn sensor_timeout(seconds: f64) -> Result<Duration> {
    seconds_or("sensor_timeout_seconds", seconds, DEFAULT_TIMEOUT)
}

/// Fails if one of the sensors is gone. For a sensor that went before its token was asked for,
/// CARLA makes a stream that stays silent and is never closed.
pub(super) async fn check_alive(simulator: &Simulator, sensors: &[Arc<Sensor>]) -> Result<()> {
    let placements: Vec<_> = sensors.iter().map(|sensor| sensor.placement()).collect();
    match first_gone(&simulator.client()?, &placements).await? {
        Some((index, cause)) => Err(about(&sensors[index].id, &cause)),
        None => Ok(()),
    }
}

/// The first of the sensors that is no longer in the world, and why.
pub(super) async fn first_gone(
    client: &ReadClient,
    placements: &[Placement],
) -> Result<Option<(usize, Error)>> {
    let ids: Vec<_> = placements.iter().map(|placement| placement.actor).collect();
    let (live, episode) = match tokio::try_join!(client.actors(&ids), client.episode_info()) {
        Ok(answers) => answers,
        Err(error) if error.is_episode_not_ready() => return Ok(Some((0, map_loaded()))),
        Err(error) => return Err(error.into()),
    };
    let cause = |placement: &Placement| {
        if placement.episode != episode.id {
            return Some(map_loaded());
        }
        let message = "another client destroyed it; attach it again";
        let is_gone = live.iter().all(|actor| actor.id != placement.actor);
        is_gone.then(|| Error::new(ErrorReason::SensorDestroyed, message))
    };
    Ok(placements.iter().enumerate().find_map(|(index, it)| Some((index, cause(it)?))))
}

/// The error for a sensor that has sent nothing in the time `waited`.
pub(super) async fn explain_timeout(
    simulator: &Simulator,
    sensor: &Arc<Sensor>,
    waited: Duration,
    advice: &str,
) -> Error {
    check_alive(simulator, std::slice::from_ref(sensor)).await.err().unwrap_or_else(|| {
        let seconds = waited.as_secs_f64();
        let message = format!(
            "it sent nothing for {seconds:.1} s; {advice}, or raise sensor_timeout_seconds"
        );
        about(&sensor.id, &Error::new(ErrorReason::SensorSilent, message))
    })
}

pub(super) fn map_loaded() -> Error {
    Error::new(ErrorReason::EpisodeChanged, "a map load destroyed it; attach it again")
}
