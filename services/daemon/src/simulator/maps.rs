//! Which of a simulator's maps a name stands for.

use carlad_api::v1::ErrorReason;
use carlad_wire::{find_map, same_map, short_map_name};

use super::Simulator;
use crate::{Error, Result, names::suggestion};

/// The towns that also come with layers, under a name that ends in `_Opt`. They have the same roads.
const LAYERED_TOWNS: [&str; 8] =
    ["Town01", "Town02", "Town03", "Town04", "Town05", "Town06", "Town07", "Town10HD"];
/// The towns in a 0.9 release's AdditionalMaps archive.
const ADDITIONAL_TOWNS: [&str; 6] = ["Town06", "Town07", "Town11", "Town12", "Town13", "Town15"];

impl Simulator {
    /// The name by which this simulator loads a map, or its layered version if it has only that.
    pub(crate) async fn find_map(&self, wanted: &str) -> Result<String> {
        let client = self.client()?;
        choose(&client.available_maps().await?, wanted, client.dialect().await?.is_ue5())
    }
}

fn choose(available: &[String], wanted: &str, is_ue5: bool) -> Result<String> {
    let short = short_map_name(wanted);
    // Some UE5 packages list nothing. They load by the short name, and their towns are all layered.
    if available.is_empty() {
        let town = LAYERED_TOWNS.into_iter().find(|town| same_map(town, short));
        return Ok(town.map_or_else(|| short.into(), layered));
    }
    let found = find_map(available, wanted).or_else(|| find_map(available, &layered(wanted)));
    found.map(Into::into).ok_or_else(|| {
        let mut names: Vec<_> = available.iter().map(|map| short_map_name(map)).collect();
        names.sort_unstable();
        let hint = how_to_get(short, is_ue5).unwrap_or_else(|| nearest(short, &names));
        let message = format!("there is no map {wanted:?} among {}{hint}", names.join(", "));
        Error::new(ErrorReason::MapNotFound, message)
    })
}

/// Where a town comes from that a release's main archive does not have.
fn how_to_get(map: &str, is_ue5: bool) -> Option<String> {
    let is = |town: &&str| same_map(town, map) || same_map(&layered(town), map);
    if is_ue5 {
        let is_known = LAYERED_TOWNS.iter().chain(&ADDITIONAL_TOWNS).any(is);
        return is_known
            .then(|| "; this UE5 build does not have that town, and CARLA 0.9 does".into());
    }
    ADDITIONAL_TOWNS.iter().any(is).then(|| {
        "; it comes in the AdditionalMaps archive of the same release: put that in the install's \
         Import folder, run ImportAssets.sh, and restart the server; a stand-in needs its .xodr \
         file in --standin-maps"
            .into()
    })
}

/// A town with another number is another town, and no misspelling.
fn nearest(wanted: &str, names: &[&str]) -> String {
    let number = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "").parse::<u32>().ok();
    let plain = names.iter().filter_map(|name| name.strip_suffix("_Opt"));
    let same_number = |name: &&str| number(wanted).is_none_or(|it| number(name) == Some(it));
    suggestion(wanted, names.iter().copied().chain(plain).filter(same_number))
}

fn layered(map: &str) -> String {
    format!("{map}_Opt")
}

/// The warning to give if `used` is the layered version of the map that was wanted.
pub(crate) fn layered_map_warning(wanted: &str, used: &str) -> Option<String> {
    let (wanted, used) = (short_map_name(wanted), short_map_name(used));
    same_map(&layered(wanted), used)
        .then(|| format!("this build has no map {wanted}, so {used} is used"))
}

/// Explains the simulator's refusal of a load. Only one that lists no maps is asked for a missing one.
pub(super) fn load_error(map: &str, error: carlad_wire::Error) -> Error {
    match error {
        carlad_wire::Error::Refused { message, .. } if message.ends_with("not found") => {
            Error::new(
                ErrorReason::MapNotFound,
                format!("the simulator has no map {map:?}; check the name and its content packs"),
            )
        }
        // Only the stand-in says this, of a broken file in its folder of maps.
        carlad_wire::Error::Refused { message, .. } if message.starts_with("cannot load ") => {
            Error::new(ErrorReason::RoadsUnreadable, format!("the stand-in {message}"))
        }
        other => other.into(),
    }
}
