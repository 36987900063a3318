use std::fs::File;

use carlad_recording::{
    ActorKind, Attribute, Frame, Header, PacketOrder, Pose, Position, Spawn, Vector, Width, Writer,
};
use carlad_standin::Event;
use carlad_wire::{Error, RecordingFailure, ReplayOptions, VehicleControl, WorldFrame};

use crate::fixture::*;

const HERO: u32 = 100;
const LATE_CAR: u32 = 200;

/// One second in which the hero moves a metre a frame along x, and a second car appears near the end.
async fn write(fixture: &Fixture, map: &str, width: Width) -> String {
    let path = fixture.folder.path().join("drive.log");
    let mut writer = Writer::new(
        File::create(&path).unwrap(),
        &Header::new(map, 0),
        width,
        PacketOrder::DoorsLast,
    )
    .unwrap();
    let blueprint_index = fixture.describe(CAR, &[]).await.uid;
    for step in 0..=20 {
        let mut frame = Frame::at(f64::from(step) * STEP);
        let pose = Pose { location: Vector { x: step.into(), y: 0.0, z: 0.0 }, ..Pose::default() };
        let car = |id, role: &str| Spawn {
            id,
            kind: ActorKind::Vehicle,
            pose,
            blueprint_index,
            blueprint: CAR.into(),
            attributes: vec![Attribute {
                type_code: 3,
                key: "role_name".into(),
                value: role.into(),
            }],
        };
        frame.spawns.extend((step == 0).then(|| car(HERO, "hero")));
        frame.spawns.extend((step == 18).then(|| car(LATE_CAR, "other")));
        frame.positions.push(Position { id: HERO, pose });
        writer.write(&frame).unwrap();
    }
    path.display().to_string()
}

async fn with_recording() -> (Fixture, String) {
    let fixture = Fixture::stepped(&[]).await;
    let path = write(&fixture, "Town10HD_Opt", Width::F32).await;
    (fixture, path)
}

async fn play(fixture: &Fixture, path: &str) {
    fixture.client.replay(path, &ReplayOptions::default()).await.unwrap();
}

#[track_caller]
fn assert_at(frame: &WorldFrame, id: u32, x: f32) {
    let actual = frame.state.actor(id).unwrap().transform.location.x;
    assert!((actual - x).abs() < 1e-3, "actor {id} is at {actual}, not {x}");
}

#[tokio::test]
async fn actors_move_a_frame_behind_the_file_and_stay_at_the_end() {
    let (mut fixture, path) = with_recording().await;
    let options = ReplayOptions { start: -0.725, follow_id: HERO, ..ReplayOptions::default() };
    let summary = fixture.client.replay(&path, &options).await.unwrap();
    assert_eq!((summary.start, summary.end), (Some(0.275), Some(1.0)));

    let frame = fixture.ticks(2).await;
    assert_at(&frame, HERO, 6.5);
    assert_at(&frame, fixture.client.spectator().await.unwrap().id, -3.5);
    fixture.client.set_replayer_time_factor(0.0).await.unwrap();
    assert_at(&fixture.ticks(3).await, HERO, 6.5);
    fixture.client.set_replayer_time_factor(1.0).await.unwrap();
    assert_at(&fixture.ticks(30).await, HERO, 18.5);
    assert_eq!(fixture.ids_of("vehicle."), [HERO, LATE_CAR]);
}

#[tokio::test]
async fn stopping_leaves_the_actors_and_may_add_more() {
    let (fixture, path) = with_recording().await;
    play(&fixture, &path).await;
    fixture.client.stop_replayer(true).await.unwrap();
    assert_eq!(fixture.ids_of("vehicle."), [HERO]);

    // The second replay takes the hero over.
    play(&fixture, &path).await;
    fixture.client.stop_replayer(false).await.unwrap();
    assert_eq!(fixture.ids_of("vehicle."), [HERO, LATE_CAR]);
}

#[tokio::test]
async fn an_actor_whose_id_is_taken_gets_a_new_one() {
    let (fixture, path) = with_recording().await;
    let prop = fixture.describe("static.prop.trafficcone01", &[]).await;
    while fixture.client.spawn(&prop, at(0.0, 50.0, 0.0)).await.unwrap().id < HERO {}
    play(&fixture, &path).await;
    assert_eq!(fixture.ids_of("vehicle."), [HERO + 1]);
}

#[tokio::test]
async fn ignoring_the_hero_outlives_the_replay() {
    let (fixture, path) = with_recording().await;
    fixture.client.set_replayer_ignore_hero(true).await.unwrap();
    play(&fixture, &path).await;
    play(&fixture, &path).await;
    assert_eq!(fixture.ids_of("vehicle."), [LATE_CAR]);
}

#[tokio::test]
async fn errors_arrive_as_successful_text() {
    let fixture = Fixture::stepped(&[]).await;
    let missing = fixture.client.replay("none.log", &ReplayOptions::default()).await;
    assert!(
        matches!(missing, Err(Error::Recording(RecordingFailure::NotFound { path })) if path.ends_with("Saved/none.log"))
    );
    let elsewhere = fixture
        .client
        .replay(&write(&fixture, "Atlantis", Width::F32).await, &ReplayOptions::default())
        .await;
    assert!(matches!(elsewhere, Err(Error::Recording(RecordingFailure::MapNotFound { .. }))));
    play(&fixture, &write(&fixture, "Town10HD_Opt", Width::F64).await).await;
    assert!(fixture.ids_of("vehicle.").is_empty());
}

#[tokio::test]
async fn a_replay_of_another_map_resets_the_settings_and_starts_after_the_load() {
    let fixture = Fixture::stepped(&[]).await;
    let path = write(&fixture, "Town03", Width::F32).await;
    fixture.client.set_replayer_time_factor(0.0).await.unwrap();
    play(&fixture, &path).await;
    fixture.logged(|event| *event == Event::Ready { map: "Town03".into() }).await;
    assert!(!fixture.client.settings().await.unwrap().synchronous_mode);
    assert_eq!(fixture.ids_of("vehicle."), [HERO]);
}

#[tokio::test]
async fn a_cut_off_file_hangs_the_game_thread() {
    let (fixture, path) = with_recording().await;
    let file = File::options().write(true).open(&path).unwrap();
    file.set_len(file.metadata().unwrap().len() - 9).unwrap();
    fixture.client.dialect().await.unwrap();
    let hung =
        fixture.client.with_deadline(SHORT_TIMEOUT).replay(&path, &ReplayOptions::default()).await;
    assert!(matches!(hung, Err(Error::Timeout { .. })));
    fixture.client.version().await.unwrap();
}

#[tokio::test]
async fn a_drive_is_recorded_and_replayed_in_either_width() {
    for dialect in ["--standin-dialect=0.9.15", "--standin-dialect=0.10.0", "--standin-dialect=dev"]
    {
        let mut fixture = Fixture::stepped(&[dialect]).await;
        let car = fixture.spawn(COMMON_CAR, &[], at(0.0, 0.0, 0.0)).await;
        fixture
            .client
            .control_vehicle(
                car.id,
                VehicleControl { throttle: 1.0, steer: 0.3, ..Default::default() },
            )
            .await
            .unwrap();
        fixture.client.start_recorder("own.log", true).await.unwrap();
        let driven = fixture.ticks(20).await.state.actor(car.id).unwrap().transform;
        fixture.ticks(5).await;
        fixture.client.destroy(car.id).await.unwrap();

        play(&fixture, "own.log").await;
        let replayed = fixture.ticks(20).await.state.actor(car.id).unwrap().transform;
        assert!(
            driven.location.y > 0.1 && (replayed.location - driven.location).length() < 0.01,
            "{driven:?} {replayed:?}"
        );
    }
}

#[tokio::test]
async fn a_recording_keeps_its_type_codes_except_on_ue4_dev() {
    for (dialect, code) in [("0.9.15", 3), ("0.9.16", 3), ("dev", 4)] {
        let fixture = Fixture::stepped(&[&format!("--standin-dialect={dialect}")]).await;
        play(&fixture, &write(&fixture, "Town10HD_Opt", Width::F32).await).await;
        let hero = fixture.client.actors(&[HERO]).await.unwrap().remove(0);
        assert_eq!(hero.description.attributes[0].type_code, code, "{dialect}");
    }
}

#[tokio::test]
async fn the_poses_of_an_ignored_actor_move_a_live_one_with_its_id() {
    let (mut fixture, path) = with_recording().await;
    let prop = fixture.describe("static.prop.trafficcone01", &[]).await;
    while fixture.client.spawn(&prop, at(0.0, 50.0, 0.0)).await.unwrap().id < HERO {}
    fixture.client.set_replayer_ignore_hero(true).await.unwrap();
    play(&fixture, &path).await;
    assert_at(&fixture.ticks(6).await, HERO, 5.0);
}
