//! Finds the live actors.
//!
//! CARLA lists them only in the world state, which a synchronous world sends only when it is
//! ticked. But ids count up, and asking for an unknown one is harmless, so we ask for ranges.

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use carlad_api::v1::ErrorReason;
use carlad_wire::{Actor, ActorId, WorldFrame};
use tokio::time::timeout;

use super::Simulator;
use crate::{Result, selector::Selector};

const IDS_PER_CALL: u32 = 16_384;
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
/// For a world that may run by itself although its settings are synchronous.
const BRIEF_WAIT: Duration = Duration::from_millis(200);

impl Simulator {
    /// A frame of the world as it is now; `None` if it is synchronous and no feed has seen one.
    pub(crate) async fn snapshot(&self) -> Result<Option<WorldFrame>> {
        let feed = self.feed().await?;
        let client = self.client()?;
        let (settings, episode) = tokio::try_join!(client.settings(), client.episode_info())?;
        let current = |frame: &WorldFrame| frame.state.episode_id() == episode.id;
        let seen = feed.latest()?.filter(current);
        let limit = match settings.synchronous_mode {
            false => FRAME_TIMEOUT,
            true if seen.is_none() && self.clock_is_per_connection() => BRIEF_WAIT,
            true => return Ok(seen),
        };
        let after = seen.as_ref().map(|frame| frame.frame);
        let next = feed.wait(|frame| current(frame) && Some(frame.frame) > after);
        timeout(limit, next).await.map_or(Ok(seen), |frame| frame.map(Some))
    }

    /// Every live actor in order of id, and the frame that has their poses.
    pub(crate) async fn actors(&self) -> Result<(Vec<Actor>, Option<WorldFrame>)> {
        let frame = match self.snapshot().await {
            Err(error) if error.reason() == ErrorReason::UnsupportedBySimulator => None,
            frame => frame?,
        };
        let client = self.client()?;
        // The spectator is among an episode's first actors. Lower ids are kept from recordings.
        let first = client.spectator().await?.id;
        let mut ids: Vec<_> =
            frame.iter().flat_map(|frame| frame.state.actors()).map(|actor| actor.id).collect();
        ids.extend(1..first.min(IDS_PER_CALL));

        let highest = self.highest_actor_id.load(Ordering::Relaxed);
        let mut found = BTreeMap::new();
        for start in (first..=ActorId::MAX).step_by(IDS_PER_CALL as usize) {
            let end = start.saturating_add(IDS_PER_CALL);
            ids.extend(start..end);
            found.extend(client.actors(&ids).await?.into_iter().map(|actor| (actor.id, actor)));
            ids.clear();
            let last = found.range(..end).next_back().map_or(first, |(id, _)| *id);
            if end.saturating_sub(last.max(highest)) > IDS_PER_CALL / 2 {
                break;
            }
        }
        Ok((found.into_values().collect(), frame))
    }

    /// Raises the highest id that the search for actors must reach.
    pub(crate) fn saw_new_actor(&self, id: ActorId) {
        self.highest_actor_id.fetch_max(id, Ordering::Relaxed);
    }

    /// The one live actor that the selector picks.
    pub(crate) async fn find_actor(&self, selector: &Selector) -> Result<Actor> {
        let (actors, advice) = match selector {
            Selector::Id(id) => (self.client()?.actors(&[*id]).await?, "list the actors"),
            Selector::Role(_) => (self.actors().await?.0, "spawn it, or play a replay that has it"),
        };
        selector.resolve(&actors, "the world", advice).cloned()
    }
}
