//! Gives replayed vehicles and walkers their collision back, and checks that rays then hit them.
//!
//! The replayers of 0.9.15 and UE5 turn it off as they spawn an actor, which hides the actor from
//! lidar, radar and the obstacle sensor. Nothing is to undo: at a replay's end CARLA itself turns
//! a vehicle's collision on together with its physics. So these calls may be dropped half done.
//!
//! The other builds keep an actor's collision, but turn off that of its mesh. They are only checked.

use std::collections::BTreeMap;

use carlad_wire::{
    Actor, ActorId, Client, Error as WireError, models::is_vehicle_or_walker, stream::ActorState,
};
use futures::future::join_all;

use super::Replay;
use crate::{Result, lease::Guard, simulator::Simulator};

/// The start of a blueprint, and the word for such actors. Each kind is checked once.
const KINDS: [(&str, &str); 2] = [("vehicle.", "vehicles"), ("walker.", "walkers")];
/// A moving actor may have left the place that a frame shows, so one miss proves nothing.
const ATTEMPTS: usize = 8;
const ACTORS_AN_ATTEMPT: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Collisions {
    /// The live actors that should have collision by now, by id.
    restored: BTreeMap<ActorId, Actor>,
    /// By the order of [`KINDS`].
    is_checked: [bool; 2],
    /// The latest frame at the first call, or 0. It may show an earlier replay's actors under the
    /// same ids.
    stale_frame: Option<u64>,
}

enum Finding {
    Hit,
    Missed,
    /// No frame has shown such an actor yet.
    TooEarly,
    /// The simulator cannot cast the ray.
    Unknown(WireError),
}

impl Replay {
    /// Whether this build's replayer may spawn actors without collision.
    pub(crate) async fn may_lack_collision(&self) -> Result<bool> {
        Ok(!self.simulator.client()?.dialect().await?.replays_with_collision())
    }

    /// Restores the collision of the actors that are matched so far, and of `others`. If rays still
    /// pass through them, the replay gets a warning.
    pub(crate) async fn restore_collision(&self, guard: &Guard, others: &[ActorId]) -> Result<()> {
        let (client, mut collisions) = (guard.client()?, self.collisions.lock().await);
        let may_lack = self.may_lack_collision().await?;
        if !may_lack && collisions.is_checked == [true; 2] {
            return Ok(());
        }
        if collisions.stale_frame.is_none() {
            let latest = self.simulator.feed().await.and_then(|feed| feed.latest());
            collisions.stale_frame = Some(latest.ok().flatten().map_or(0, |frame| frame.frame));
        }
        let mut wanted = self.matched_vehicles_and_walkers();
        wanted.extend(others);
        collisions.restore(&client, wanted, may_lack).await?;

        for (index, (prefix, kind)) in KINDS.into_iter().enumerate() {
            if collisions.is_checked[index] {
                continue;
            }
            let warning = match collisions.check(&self.simulator, &client, prefix).await? {
                Finding::TooEarly => continue,
                Finding::Hit => None,
                Finding::Missed if !may_lack => Some(format!(
                    "lidar, radar and obstacle sensors do not see the replayed {kind}: a ray passes \
                     through them"
                )),
                Finding::Missed => Some(format!(
                    "lidar, radar and obstacle sensors do not see the replayed {kind}: this build \
                     replays them without collision, and turning it on did not help; use 0.9.16"
                )),
                Finding::Unknown(error) => Some(format!(
                    "lidar, radar and obstacle sensors may not see the replayed {kind}, as their \
                     collision could not be checked: {error}"
                )),
            };
            collisions.is_checked[index] = true;
            if let Some(warning) = warning {
                self.add_warnings(vec![warning]);
            }
        }
        Ok(())
    }

    fn matched_vehicles_and_walkers(&self) -> Vec<ActorId> {
        let view = self.view.borrow();
        let of_a_kind = view.actors.iter().filter(|actor| is_vehicle_or_walker(&actor.blueprint));
        of_a_kind.map(|actor| actor.live_id).filter(|id| *id != 0).collect()
    }
}

impl Collisions {
    async fn restore(
        &mut self,
        client: &Client,
        mut wanted: Vec<ActorId>,
        turn_on: bool,
    ) -> Result<()> {
        wanted.sort_unstable();
        wanted.dedup();
        wanted.retain(|id| !self.restored.contains_key(id));
        if wanted.is_empty() {
            return Ok(());
        }
        let actors = client.actors(&wanted).await?;
        for outcome in
            join_all(actors.iter().filter(|_| turn_on).map(|it| client.set_collision(it.id, true)))
                .await
        {
            // The actor may be gone by now. If the call itself is missing, the check will tell.
            outcome.or_else(|error| if is_answer(&error) { Ok(()) } else { Err(error) })?;
        }
        self.restored.extend(actors.into_iter().map(|actor| (actor.id, actor)));
        Ok(())
    }

    async fn check(&self, simulator: &Simulator, client: &Client, prefix: &str) -> Result<Finding> {
        let is_of_kind = |actor: &&Actor| actor.type_id().starts_with(prefix);
        if !self.restored.values().any(|actor| is_of_kind(&actor)) {
            return Ok(Finding::TooEarly);
        }
        for _ in 0..ATTEMPTS {
            let frame = simulator.snapshot().await?.filter(|it| Some(it.frame) > self.stale_frame);
            // On a large map, an actor far from the hero is dormant, and has no body.
            let states = frame.iter().flat_map(|frame| frame.state.actors());
            let placed =
                states.filter(|state| state.state == ActorState::ACTIVE).filter_map(|state| {
                    Some((self.restored.get(&state.id).filter(is_of_kind)?, state.transform))
                });
            let placed: Vec<_> = placed.take(ACTORS_AN_ATTEMPT).collect();
            if placed.is_empty() {
                return Ok(Finding::TooEarly);
            }
            for (actor, pose) in placed {
                match client.is_hit_by_rays(actor, pose).await {
                    Ok(true) => return Ok(Finding::Hit),
                    Ok(false) => {}
                    Err(error) if is_answer(&error) => return Ok(Finding::Unknown(error)),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(Finding::Missed)
    }
}

/// Whether the simulator said no, as opposed to saying nothing.
fn is_answer(error: &WireError) -> bool {
    !matches!(error, WireError::Timeout { .. } | WireError::Closed { .. })
}
