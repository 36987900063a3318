//! The frames of a world, for a caller who neither ticks nor holds a lease.

use carlad_api::v1::ErrorReason::*;

use super::*;
use crate::support::{refused, soon};

#[tokio::test]
async fn each_frame_comes_with_its_actors_until_a_map_load() {
    let (daemon, simulator) = Daemon::with_standin("0.9.16", &[]).await;
    let car = daemon.spawn_car(&daemon.lease("sim").await, "hero").await.id;
    let user = simulator.synchronous_client(0.0625).await;
    let request =
        v1::WatchFramesRequest { server: "sim".into(), include_actors: true, ..Default::default() };
    let mut frames = daemon.loops().watch_frames(request).await.unwrap().into_inner();
    simulator.until_subscribers(0, 1).await;

    let calls_before = simulator.calls().len();
    for _ in 0..3 {
        let number = user.tick_cue().await.unwrap();
        let bundle = loop {
            let bundle = soon(frames.message()).await.unwrap().unwrap();
            if bundle.number >= number {
                break bundle;
            }
        };
        assert_eq!((bundle.number, bundle.missed_frames), (number, 0));
        assert_eq!((bundle.delta_seconds, bundle.actors[0].id), (0.0625, car));
    }
    let cues = simulator.calls().into_iter().skip(calls_before).filter(|call| call == "tick_cue");
    assert_eq!(cues.count(), 3);

    let load = v1::LoadMapRequest { server: "sim".into(), ..Default::default() };
    daemon.world().load_map(load).await.unwrap();
    let ending = async {
        while frames.message().await?.is_some() {}
        Ok(())
    };
    user.tick_cue().await.unwrap();
    refused(soon(ending).await, EpisodeChanged);
}

#[tokio::test]
async fn only_a_vehicle_has_physics() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    let of = |actor_id| v1::GetVehiclePhysicsRequest { server: "sim".into(), actor_id };
    let spectator = refused(daemon.world().get_vehicle_physics(of(1)).await, InvalidRequest);
    assert!(spectator.contains("name a vehicle"), "{spectator}");
    refused(daemon.world().get_vehicle_physics(of(999)).await, ActorNotFound);
}
