//! Asks a simulator whether its world advances, to explain a silent `/clock`.

use std::{convert::Infallible, future::pending, pin::pin, time::Duration};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::verdict::World;
use crate::simulator::Simulator;

const POLL: Duration = Duration::from_millis(500);
/// A world that takes longer to answer is loading a map, or hung.
const BUSY_AFTER: Duration = Duration::from_secs(2);
/// How many ticks must give a sample. The first two may pass before the probe's reader is matched.
const TICKS_FOR_A_SAMPLE: usize = 3;

/// Reports the world's state until it is dropped. If `/clock` has never given a sample
/// (`no_sample_yet`), synchronous mode explains the silence only as long as nobody ticks.
pub(super) async fn follow(
    simulator: &Simulator,
    no_sample_yet: bool,
    world: &watch::Sender<World>,
) -> Infallible {
    let ticked = async {
        world.subscribe().wait_for(|world| *world == World::AwaitingTick).await.ok();
        if !(no_sample_yet && ticks(simulator).await.is_some()) {
            pending().await
        }
    };
    tokio::select! {
        never = poll_mode(simulator, World::AwaitingTick, world) => never,
        () = ticked => poll_mode(simulator, World::Advancing, world).await,
    }
}

async fn poll_mode(
    simulator: &Simulator,
    if_synchronous: World,
    world: &watch::Sender<World>,
) -> Infallible {
    loop {
        // One call at a time: an abandoned one would still occupy a thread of the simulator.
        let mut call = pin!(is_synchronous(simulator));
        let answer = match timeout(BUSY_AFTER, &mut call).await {
            Ok(answer) => answer,
            Err(_) => {
                world.send_replace(World::Busy);
                call.await
            }
        };
        world.send_replace(if answer { if_synchronous } else { World::Advancing });
        sleep(POLL).await;
    }
}

/// Whether the world is synchronous. A failed call counts as no, so that it hides no fault.
async fn is_synchronous(simulator: &Simulator) -> bool {
    let Ok(client) = simulator.client() else { return false };
    client.without_deadline().settings().await.is_ok_and(|settings| settings.synchronous_mode)
}

/// Waits for a few frames. `None` if they cannot be seen.
async fn ticks(simulator: &Simulator) -> Option<()> {
    let feed = simulator.feed().await.ok()?;
    let mut seen = feed.latest().ok()?.map(|frame| frame.frame);
    for _ in 0..TICKS_FOR_A_SAMPLE {
        seen = Some(feed.wait(|frame| Some(frame.frame) != seen).await.ok()?.frame);
    }
    Some(())
}
