//! Starts and stops a server's recorder, which takes turns with its replays.

use carlad_api::v1;

use super::WorldName;
use crate::{Result, daemon::Daemon, recorder::RecordOptions};

impl Daemon {
    pub(crate) async fn start_recorder(
        &self,
        world: &WorldName,
        options: RecordOptions,
    ) -> Result<v1::Recorder> {
        let guard = self.guard(world).await?;
        let history = self.replays.history(&self.servers.get(&guard.simulator().name)?);
        let _turn = history.take_turn(&guard).await?;
        if let Some(same) = self.recorders.check(&guard, &options).await? {
            return Ok(same);
        }
        history.stop_playing(&guard, "a recording began").await?;
        self.recorders.start(&guard, options).await
    }

    pub(crate) async fn stop_recorder(&self, world: &WorldName) -> Result<v1::Recorder> {
        let run = self.recorders.get(&world.server)?;
        // One that is over can be asked for even though its server or its lease is gone.
        let guard = match run.living_simulator() {
            Some(_) if run.is_wanted() => Some(self.guard(world).await?),
            Some(simulator) => Some(self.leases.background_guard(simulator).for_undo()),
            None => None,
        };
        run.stop(guard.as_ref()).await
    }
}
