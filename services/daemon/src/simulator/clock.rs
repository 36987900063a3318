//! The clock of ue4-dev, where synchronous mode belongs to connections.
//!
//! A connection becomes synchronous by applying such settings while no other is, or by a cue while
//! one is. It stays so until it applies asynchronous settings or closes. A frame needs a cue of
//! each. The settings do not show who they are, and stay synchronous after the last has gone.

use std::time::Duration;

use carlad_api::v1::ErrorReason;
use carlad_wire::{Client, Settings};
use tokio::time::sleep;

use super::{CALL_DEADLINE, Simulator};
use crate::{Error, Result};

/// The wait for a freed world's next frame doubles from the first of these to the second.
const FRAME_WAITS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_secs(1));
/// How many frames must leave the settings asynchronous. One may run just after they were read.
const FREE_FRAMES: usize = 3;

/// What runs a world's frames once carlad has made it asynchronous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runs {
    ByItself,
    AtTicksOfAnother,
}

impl Simulator {
    pub(crate) fn clock_is_per_connection(&self) -> bool {
        self.build.get().is_some_and(|(_, dialect)| dialect.synchronous_mode_is_per_connection())
    }

    /// The `fixed_delta_seconds` with which a cue runs one frame of `seconds`. The engine steps by
    /// an f32, and ue4-dev runs a second frame if that falls short of the setting.
    pub(crate) fn step_setting(&self, seconds: f64) -> f64 {
        if self.clock_is_per_connection() {
            seconds.min(f64::from(seconds as f32))
        } else {
            seconds
        }
    }

    /// Applies settings that are not carlad's own, so that the world does not wait for its ticks.
    pub(crate) async fn hand_back(&self, client: &Client, settings: &Settings) -> Result<()> {
        if !(self.clock_is_per_connection() && settings.synchronous_mode) {
            client.set_settings(settings).await?;
            return Ok(());
        }
        client.set_settings(&asynchronous(settings)).await?;
        // Should this connection become synchronous, that ends with it.
        let brief = Client::connect(client.peer()).await?.with_deadline(CALL_DEADLINE);
        brief.set_settings(settings).await?;
        Ok(())
    }

    /// Ends carlad's part in synchronous mode, and sees that frames run. If another client holds the
    /// world, `found` is applied again. It is an error if that client does not tick.
    pub(crate) async fn let_run(&self, client: &Client, found: &Settings) -> Result<Runs> {
        if !(self.clock_is_per_connection() && found.synchronous_mode) {
            return Ok(Runs::ByItself);
        }
        let (free, (mut wait, longest)) = (asynchronous(found), FRAME_WAITS);
        let (mut last, mut frames) = (client.set_settings(&free).await?, 0);
        while frames < FREE_FRAMES {
            sleep(wait).await;
            // A frame of a world that is held makes the settings synchronous again.
            if client.settings().await?.synchronous_mode {
                self.hand_back(client, found).await?;
                return Ok(Runs::AtTicksOfAnother);
            }
            let now = client.set_settings(&free).await?;
            if std::mem::replace(&mut last, now) != now {
                frames += 1;
            } else if wait < longest {
                wait *= 2;
            } else {
                self.hand_back(client, found).await?;
                return Err(held_by_another());
            }
        }
        Ok(Runs::ByItself)
    }
}

fn asynchronous(settings: &Settings) -> Settings {
    Settings { synchronous_mode: false, ..settings.clone() }
}

pub(crate) fn held_by_another() -> Error {
    let message = "another client holds this world in synchronous mode and does not tick it, which \
                   this build lets nobody override; end that client, or have it turn the mode off";
    Error::new(ErrorReason::ClockOwned, message)
}
