//! What viewers see. Nothing here takes a guard, so nothing here can change a world.
//!
//! A stream makes its next update when its client has room for one, from the state at that time.
//! So a slow client costs less than a fast one, and no job waits for either.

mod fleet;
mod frame_rate;
mod map_roads;
mod world;

use std::sync::Arc;

use prost::Message;
use tokio::task::JoinHandle;

use crate::{
    Result,
    simulator::{Simulator, WorldFeed},
};

const PART_BYTES: usize = 1 << 20;

/// In a task of its own, since a subscription that is dropped half made could mute another client's.
fn subscribe(simulator: &Arc<Simulator>) -> JoinHandle<Result<WorldFeed>> {
    let simulator = simulator.clone();
    tokio::spawn(async move { simulator.feed().await })
}

/// At least one part, each of about [`PART_BYTES`] at the most.
fn parts<M: Message>(items: Vec<M>) -> Vec<Vec<M>> {
    let (mut parts, mut part, mut bytes) = (Vec::new(), Vec::new(), 0);
    for item in items {
        if bytes >= PART_BYTES {
            parts.push(std::mem::take(&mut part));
            bytes = 0;
        }
        bytes += item.encoded_len();
        part.push(item);
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_items_come_in_order_in_parts_that_a_stock_client_takes() {
        let items = Vec::from_iter((0..5000).map(|number| format!("{number:1000}")));
        let parts = parts(items.clone());
        assert_eq!((parts.len(), parts.concat()), (5, items));
        assert_eq!(super::parts::<String>(Vec::new()), [[""; 0]]);
    }
}
