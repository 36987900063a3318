//! Replays.

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayConfig {}

#[derive(Debug, Default)]
pub(crate) struct Replays {}
