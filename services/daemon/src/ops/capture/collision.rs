//! Keeps replayed actors visible to the sensors that cast rays, and names the frames that miss one.
//!
//! The replayer spawns an actor and the sensors measure within one frame, so where it spawns them
//! without collision, no call can come in between.

use std::collections::BTreeSet;

use carlad_api::v1;
use carlad_dataset::Mount;
use carlad_wire::{ActorId, SensorKind, models::is_vehicle_or_walker};

use crate::{Result, lease::Guard, names::listing, replay::Replay};

#[derive(Debug, Default)]
pub(super) struct CollisionKeeper {
    /// Whether the build hides actors from rays, and the rig has a sensor that casts them.
    matters: bool,
    /// The live actors whose collision was turned on before the next frame.
    restored: BTreeSet<ActorId>,
    /// The frames in which an actor appeared.
    incomplete: Vec<u64>,
}

impl CollisionKeeper {
    /// Follows the warm-up, whose last frame shows the actors that are there from the start.
    pub(super) async fn start(guard: &Guard, replay: &Replay, sensors: &[Mount]) -> Result<Self> {
        use SensorKind::{Lidar, Obstacle, Radar, SemanticLidar};
        let casts_rays =
            sensors.iter().any(|it| matches!(it.kind, Lidar | SemanticLidar | Radar | Obstacle));
        let matters = casts_rays && replay.may_lack_collision().await?;
        let mut keeper = Self { matters, ..Self::default() };
        if casts_rays {
            let (actors, _) = guard.run(guard.simulator().actors()).await??;
            let moving = actors.iter().filter(|actor| is_vehicle_or_walker(actor.type_id()));
            keeper.restore(guard, replay, moving.map(|actor| actor.id).collect()).await?;
        }
        Ok(keeper)
    }

    /// Follows each frame, with its vehicles and walkers.
    pub(super) async fn after_frame(
        &mut self,
        guard: &Guard,
        replay: &Replay,
        index: u64,
        actors: &[v1::Actor],
    ) -> Result<()> {
        if self.matters && actors.iter().any(|actor| !self.restored.contains(&actor.id)) {
            self.incomplete.push(index);
            self.restore(guard, replay, actors.iter().map(|actor| actor.id).collect()).await?;
        }
        Ok(())
    }

    pub(super) fn warning(&self) -> Option<String> {
        (!self.incomplete.is_empty()).then(|| {
            format!(
                "lidar, radar and obstacle sensors miss an actor in the one frame in which it \
                 appears, as this build spawns it without collision: frames {}",
                listing(&self.incomplete)
            )
        })
    }

    async fn restore(&mut self, guard: &Guard, replay: &Replay, ids: Vec<ActorId>) -> Result<()> {
        replay.restore_collision(guard, &ids).await?;
        self.restored = ids.into_iter().collect();
        Ok(())
    }
}
