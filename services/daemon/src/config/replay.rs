//! The `[replay]` table of the configuration file.

use std::time::Duration;

use carlad_launch::HolderPattern;
use serde::{Deserialize, Deserializer, de};

use super::seconds;

/// The `[replay]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReplayConfig {
    /// More scripts to interrupt before a play, each a file name and the arguments it must have.
    #[serde(deserialize_with = "patterns")]
    pub holders: Vec<HolderPattern>,
    /// How long a play waits for the scripts that it interrupted.
    #[serde(rename = "holder_grace_seconds", deserialize_with = "seconds")]
    pub holder_grace: Duration,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self { holders: Vec::new(), holder_grace: Duration::from_secs(20) }
    }
}

fn patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<HolderPattern>, D::Error> {
    let texts = Vec::<String>::deserialize(input)?;
    texts.iter().map(|text| text.parse().map_err(de::Error::custom)).collect()
}
