//! The `WatchFrames` call: the actors of each frame, for a caller who does not tick.

use std::sync::Arc;

use carlad_api::v1;
use carlad_wire::WorldFrame;
use futures::{Stream, stream};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::{ActorCache, ActorChoice, actor_cache::ActorViews, ticker::world_replaced};
use crate::{
    Result,
    simulator::{Simulator, WorldFeed},
};

struct Watch {
    simulator: Arc<Simulator>,
    feed: WorldFeed,
    frames: Receiver<WorldFrame>,
    episode: u64,
    last: Option<u64>,
    choice: ActorChoice,
    cache: ActorCache,
}

pub(crate) async fn watch(
    simulator: Arc<Simulator>,
    choice: ActorChoice,
) -> Result<impl Stream<Item = Result<v1::Bundle>>> {
    let (episode, feed) = (simulator.current_episode().await?.id, simulator.feed().await?);
    let (frames, cache) = (feed.every_frame(), ActorCache::default());
    let watch = Watch { simulator, feed, frames, episode, last: None, choice, cache };
    Ok(stream::try_unfold(watch, |mut watch| async { Ok(Some((watch.next().await?, watch))) }))
}

impl Watch {
    async fn next(&mut self) -> Result<v1::Bundle> {
        let world = self.next_frame().await?;
        if world.state.episode_id() != self.episode {
            return Err(world_replaced());
        }
        let views = self.cache.views(&self.simulator, &world, &self.choice).await?;
        let ActorViews { actors, traffic_lights } = views;
        let last = self.last.replace(world.frame);
        Ok(v1::Bundle {
            number: world.frame,
            time_seconds: world.timestamp,
            delta_seconds: world.state.header.delta_seconds.into(),
            actors,
            traffic_lights,
            missed_frames: last.map_or(0, |last| world.frame.saturating_sub(last + 1)),
            ..Default::default()
        })
    }

    async fn next_frame(&mut self) -> Result<WorldFrame> {
        loop {
            tokio::select! {
                error = self.simulator.ended() => return Err(error),
                received = self.frames.recv() => match received {
                    Ok(world) => return Ok(world),
                    // Goes on with the next new frame, so that the reader does not stay behind.
                    Err(RecvError::Lagged(_)) => self.frames = self.frames.resubscribe(),
                    Err(RecvError::Closed) => return Err(self.feed.failure()),
                },
            }
        }
    }
}
