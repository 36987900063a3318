//! The options that a play and a capture share: the weather, and substitutes for blueprints.

use std::collections::BTreeMap;

use clap::Args;

use crate::failure::Usage;

#[derive(Debug, Args)]
pub struct SceneArgs {
    /// A preset of CARLA's, values, or both, as in HardRainNight,fog_density=20 [default: as it is]
    #[arg(long, value_name = "PRESET|NAME=NUMBER,...", conflicts_with = "replay_weather")]
    pub weather: Option<String>,
    /// Spawn the server's blueprint NEW for the recorded OLD; may be repeated
    #[arg(long = "substitute", value_name = "OLD=NEW", value_parser = pair)]
    substitutes: Vec<(String, String)>,
    /// Refuse a recording that needs a substitute which --substitute does not name
    #[arg(long)]
    pub no_substitutes: bool,
}

impl SceneArgs {
    pub fn substitutes(&self) -> Result<BTreeMap<String, String>, Usage> {
        let mut all = BTreeMap::new();
        for (old, new) in &self.substitutes {
            if all.insert(old.clone(), new.clone()).is_some_and(|earlier| earlier != *new) {
                return Err(Usage(format!("--substitute names {old:?} twice; drop one")));
            }
        }
        Ok(all)
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair =
        text.split_once('=').map(|(old, new)| (old.trim().to_owned(), new.trim().to_owned()));
    pair.filter(|(old, new)| !old.is_empty() && !new.is_empty())
        .ok_or("write it as OLD=NEW, such as vehicle.audi.tt=vehicle.mini.cooper")
}
