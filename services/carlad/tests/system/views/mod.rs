//! Looking at servers, worlds and sensors, which changes nothing.

mod commands;
mod fleet;
mod previews;
mod world;

use std::collections::BTreeSet;

use carlad_api::v1::{self, ErrorReason};
use tonic::{Status, Streaming};

use crate::{
    sensors::*,
    support::{Daemon, Simulator, refused, soon, standin, until},
};

/// The first message that is `wanted`.
async fn first<T>(messages: &mut Streaming<T>, mut wanted: impl FnMut(&T) -> bool) -> T {
    soon(async {
        loop {
            let message = messages.message().await.unwrap().expect("the stream goes on");
            if wanted(&message) {
                return message;
            }
        }
    })
    .await
}

async fn watch_world(daemon: &Daemon) -> Result<Streaming<v1::WorldUpdate>, Status> {
    let request = v1::WatchWorldRequest { server: "sim".into(), rate_hz: 30.0 };
    Ok(soon(daemon.views().watch_world(request)).await?.into_inner())
}

async fn watch_fleet(daemon: &Daemon, frame_rates: bool) -> Streaming<v1::FleetUpdate> {
    daemon.views().watch_fleet(v1::WatchFleetRequest { frame_rates }).await.unwrap().into_inner()
}

/// Fails if the simulator has had a call, after its first `earlier`, that does more than read.
fn assert_only_read(simulator: &Simulator, earlier: usize) {
    let calls = BTreeSet::from_iter(simulator.calls().split_off(earlier));
    assert!(calls.iter().all(|it| it.starts_with("get_") || it == "version"), "{calls:?}");
}
