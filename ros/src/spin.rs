//! Runs asynchronous code beside r2r's blocking event loop.

use std::time::Duration;

use anyhow::Result;
use r2r::Node;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

/// How soon the loop notices that the work is done.
const SPIN_TIMEOUT: Duration = Duration::from_millis(50);

/// Spins `node` until `work` is done. `between` gets the node after each turn of the loop.
pub async fn spin_during(
    mut node: Node,
    mut between: impl FnMut(&mut Node) + Send + 'static,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let done = CancellationToken::new();
    let guard = done.clone().drop_guard();
    let spinner = spawn_blocking(move || {
        while !done.is_cancelled() {
            node.spin_once(SPIN_TIMEOUT);
            between(&mut node);
        }
    });
    let outcome = work.await;
    drop(guard);
    spinner.await?;
    outcome
}
