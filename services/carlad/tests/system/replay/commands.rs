//! `carlad replay`.

use serde_json::json;

use super::{fixture::*, recording::*};
use crate::support::*;

#[tokio::test]
async fn a_local_file_is_uploaded_played_and_awaited() {
    let fixture = Fixture::new().await;
    std::fs::write(fixture.daemon.path("my drive.log"), TestRecording::drive().bytes("0.9.16"))
        .unwrap();
    let flags = "--start -3 --duration 2.5 --follow hero --time-factor 20 --map-override Town02 \
                 --replay-sensors --wait --json";
    let play =
        ["replay", "play", "sim", "my drive.log"].into_iter().chain(flags.split_whitespace());
    let [began, ended] = fixture.daemon.cli(&Vec::from_iter(play)).await.json().try_into().unwrap();
    assert_eq!([&began["followId"], &began["map"]], [&json!(HERO), &json!("Town02")]);
    assert_eq!([&ended["state"], &ended["positionSeconds"]], [&json!("COMPLETED"), &json!(3.5)]);
    assert_eq!(fixture.spawned(), [HERO, 102, 103, 104, LATE]);
}

#[tokio::test]
async fn a_stored_recording_is_played_shown_sped_up_and_stopped() {
    let fixture = Fixture::new().await;
    let run = async |line: &str| fixture.daemon.cli(&Vec::from_iter(line.split(' '))).await;
    run("replay get sim").await.fails(1, "has played nothing");
    run("replay play sim absent.log").await.fails(1, "neither a file here nor a recording");
    run("replay play sim drive --start 9").await.fails(2, "outside the recording");
    run("replay play sim drive --replay-weather").await.fails(1, "replaying weather");

    let played = run("replay play sim drive --time-factor 0 --ignore-hero --follow 101").await.ok();
    assert!(played.contains("Total time recorded: 4\n") && played.contains("3 sure"), "{played}");
    let actors = run("replay get sim --actors").await.ok();
    assert!(
        actors.contains("101       101   SURE   vehicle.carlamotors.firetruck  truck"),
        "{actors}"
    );
    run("replay speed sim --factor -1").await.fails(2, "the time factor is -1");
    assert!(run("replay speed sim --factor 0.001").await.ok().contains("PLAYING"));
    assert!(run("replay stop sim --keep-actors").await.ok().contains("STOPPED"));
    assert_eq!(fixture.spawned(), [TRUCK, 102, 103]);
    run("replay stop sim").await.ok();
    assert!(fixture.spawned().is_empty());
}

#[tokio::test]
async fn waiting_fails_if_the_replay_ends_early() {
    let (fixture, outside) = Fixture::attached(Daemon::start().await, "0.9.16").await;
    std::fs::write(outside.folder.path().join("a.log"), TestRecording::drive().bytes("0.9.16"))
        .unwrap();
    let play = ["replay", "play", "sim", "a.log", "--server-path", "--time-factor", "0", "--wait"];
    let stop = async {
        until("it plays", async || !fixture.spawned().is_empty()).await;
        fixture.stop(false).await.unwrap();
    };
    let (waited, ()) = tokio::join!(fixture.daemon.cli(&play), stop);
    assert!(waited.err.contains("not checked: that the recording is whole"), "{waited:?}");
    waited.fails(1, "ended early, at 0.00 s: it was stopped on request");
}

#[tokio::test]
async fn a_command_that_names_a_replay_leaves_a_later_one_alone() {
    let fixture = Fixture::new().await;
    let run = async |line: String| fixture.daemon.cli(&Vec::from_iter(line.split(' '))).await;
    let earlier = fixture.play("drive", paused()).await.uid;
    let later = fixture.play("drive", paused()).await.uid;
    let (actors, changes) = (fixture.spawned(), fixture.changes());
    for line in [
        format!("replay stop sim --uid {earlier}"),
        format!("replay stop servers/sim/replay --uid {earlier}"),
        format!("replay speed servers/sim --factor 2 --uid {earlier}"),
        format!("replay get servers/sim/replay/{earlier}"),
        // As from a script whose variable is empty.
        "replay stop sim --uid=".into(),
    ] {
        run(line).await.fails(1, "it was left alone [REPLAY_NOT_FOUND]");
    }
    assert_eq!((fixture.spawned(), fixture.changes()), (actors, changes));

    let shown = run(format!("replay get servers/sim/replay/{later}")).await.ok();
    assert!(shown.contains("PAUSED") && shown.contains(&later), "{shown}");
    for _repeat in 0..2 {
        assert!(run(format!("replay stop sim --uid {later}")).await.ok().contains("STOPPED"));
    }
    assert!(fixture.spawned().is_empty());
}
