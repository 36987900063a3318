//! Which map a recording is played on.

use carlad_api::v1::ErrorReason;
use carlad_wire::{same_map, short_map_name};

use super::PlayOptions;
use crate::{Error, Result, simulator::Simulator};

/// The short name of the simulator's map for `named`, while `loaded` runs.
pub(super) async fn choose(
    simulator: &Simulator,
    named: &str,
    loaded: &str,
    wanted: &PlayOptions,
) -> Result<String> {
    // A generated world is on no list of maps, but will do if it is loaded.
    if same_map(named, loaded) {
        return Ok(loaded.into());
    }
    let found = simulator.find_map(named).await.map_err(|error| advise(error, wanted))?;
    Ok(short_map_name(&found).into())
}

/// Adds the way out to the refusal of a recording's own map.
pub(super) fn advise(error: Error, wanted: &PlayOptions) -> Error {
    if error.reason() != ErrorReason::MapNotFound || wanted.map_override.is_some() {
        return error;
    }
    let advice = "to play the recording on another map, name one with --map-override";
    Error::new(error.reason(), format!("{error}; {advice}"))
}
