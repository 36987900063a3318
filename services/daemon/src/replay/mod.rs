//! Replays.

use std::sync::Arc;

use crate::{Result, journal::Journal, server::Servers, simulator::Simulator};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayConfig {}

#[derive(Debug, Default)]
pub(crate) struct Replays {}

impl Replays {
    pub(crate) fn recover(_: Arc<Journal>, _: &Servers) -> Result<Self> {
        Ok(Self {})
    }

    pub(crate) async fn interrupt(&self, _: &Simulator, _why: &str) {}

    pub(crate) async fn while_paused<T>(
        &self,
        _: &Simulator,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        work.await
    }
}
