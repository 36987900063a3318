//! Position, speed and completion.

use carlad_api::v1::{self, ErrorReason::*, replay::State, replay_actor::Match::Sure};
use carlad_recording::{Reader, Scene, Vector};
use carlad_standin::Event;

use super::{fixture::*, recording::*};
use crate::support::*;

in_every_dialect![
    a_watch_shows_progress_and_ends_with_the_completion,
    the_position_follows_the_simulators_clock_through_changes_of_speed,
    another_clients_ticks_count_from_the_first,
];

fn place(bundle: &v1::Bundle, id: u32) -> Vector {
    let actor = bundle.actors.iter().find(|actor| actor.id == id).unwrap();
    let v1::Vector3 { x, y, z } = actor.pose.unwrap().location.unwrap();
    Vector { x, y, z }
}

async fn a_watch_shows_progress_and_ends_with_the_completion(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.play("drive", paused()).await;
    let mut watch = fixture.watch().await;
    let mut seen = vec![watch.message().await.unwrap().unwrap()];
    assert_eq!((seen[0].state(), seen[0].progress), (State::Paused, 0.0));
    assert_eq!(fixture.speed(5.0).await.unwrap().state(), State::Playing);
    while let Some(replay) = soon(watch.message()).await.unwrap() {
        seen.push(replay);
    }
    assert!(seen.is_sorted_by_key(|replay| replay.position_seconds));
    assert!(seen.iter().all(|replay| replay.progress == replay.position_seconds / 4.0));
    let last = seen.pop().unwrap();
    assert_eq!((last.state(), last.progress), (State::Completed, 1.0));
    assert_eq!(matches(&last), [HERO, 102, 103, LATE].map(|id| (id, id, Sure)));
    assert_eq!(fixture.spawned(), [HERO, 102, 103, LATE]);
    assert!(refused(fixture.speed(1.0).await, ReplayFailed).contains("COMPLETED"));

    until("the world state is let go", async || {
        let open = fixture.sim.events().into_iter().map(|event| match event {
            Event::Subscribe { actor: 0, .. } => 1,
            Event::Unsubscribe { actor: 0, .. } => -1,
            _ => 0,
        });
        open.sum::<i32>() == 0
    })
    .await;
}

async fn the_position_follows_the_simulators_clock_through_changes_of_speed(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.clock_lease().await;
    let options = v1::ReplayOptions { start_seconds: 0.5, duration_seconds: 3.0, ..at_speed(1.0) };
    assert_eq!(fixture.play_under(&lease, "drive", options).await.position_seconds, 0.5);
    for (factor, frames, expected) in
        [(1.0, 10, 1.0), (0.0, 10, 1.0), (0.5, 20, 1.5), (1.5, 20, 3.0)]
    {
        fixture.speed(factor).await.unwrap();
        let (bundle, _) = fixture.step(&lease, frames).await;
        let replay = fixture.get().await;
        assert!((replay.position_seconds - expected).abs() < 1e-6, "{replay:?}");
        // The replayer runs a frame behind, of the recording or of the world.
        let lag = expected - place(&bundle, HERO).x / SPEED;
        assert!((0.049..0.101).contains(&lag), "{lag} s behind {expected}");
    }
    refused(fixture.speed(-1.0).await, InvalidRequest);
    fixture.step(&lease, 6).await;
    assert_eq!(fixture.get().await.state(), State::Playing);
    fixture.step(&lease, 1).await;
    assert_eq!(fixture.completed().await.position_seconds, 3.5);
}

async fn another_clients_ticks_count_from_the_first(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let client = fixture.sim.synchronous_client(0.05).await;
    fixture.play("drive", v1::ReplayOptions { keep_scene: true, ..at_speed(1.0) }).await;
    let mut states = client.world_states().await.unwrap();
    fixture.sim.until_subscribers(0, 2).await;
    for _ in 0..20 {
        client.tick_cue().await.unwrap();
        soon(states.next()).await.unwrap();
    }
    fixture.once(|replay| (replay.position_seconds - 1.0).abs() < 1e-6).await;
}

#[tokio::test]
#[cfg_attr(not(real_recordings), ignore = "needs CARLAD_REAL_RECORDINGS")]
async fn a_real_recordings_hero_follows_its_recorded_track() {
    for (name, dialect) in [
        ("v0.9.15-town03-collision.log", "0.9.15"),
        ("v0.9.13-town01-lane-center.log", "0.9.16"),
        ("v0.9.10-town01-two-vehicles.log", "dev"),
    ] {
        let (fixture, path) = (Fixture::speaking(dialect).await, real_recording(name));
        fixture.store_bytes("real", std::fs::read(&path).unwrap()).await;
        let lease = fixture.clock_lease().await;
        let options =
            v1::ReplayOptions { start_seconds: -10.0, follow: by_role("hero"), ..at_speed(1.0) };
        let replay = fixture.play_under(&lease, "real", options.clone()).await;
        let hero = replay.actors.iter().find(|actor| actor.role == "hero").unwrap();
        let count = fixture.spawned().len();

        let mut scene = Scene::at(Reader::open(&path).unwrap(), 0.0).unwrap();
        let mut track = Vec::new();
        for _ in 0..9 {
            let live = place(&fixture.step(&lease, 20).await.0, hero.live_id);
            // The replayer runs up to a frame of the world and one of the recording behind.
            let position = fixture.get().await.position_seconds;
            let [from, to] = [position - 0.1, position].map(|time| {
                scene.advance_to(time).unwrap();
                scene.actor(hero.recorded_id).unwrap().pose.location
            });
            let detour = live.distance(from) + live.distance(to) - from.distance(to);
            assert!(detour < 0.01, "{name}: {live:?} is not between {from:?} and {to:?}");
            track.push(live);
        }
        assert!(track[0].distance(track[8]) > 5.0, "{name}: {track:?}");

        fixture.play_under(&lease, "real", options).await;
        assert_eq!(fixture.spawned().len(), count, "{name}");
        fixture.stop(false).await.unwrap();
        assert_eq!(fixture.spawned(), [0; 0], "{name}");
    }
}
