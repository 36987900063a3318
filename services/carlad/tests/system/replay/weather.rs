//! The weather of plays and captures.

use carlad_api::v1::{self, ErrorReason::*};
use carlad_wire::Weather;

use super::{fixture::*, recording::*};
use crate::{capture::files, support::*};

fn with_weather(weather: &str) -> v1::ReplayOptions {
    v1::ReplayOptions { weather: weather.into(), ..paused() }
}

async fn weather(fixture: &Fixture) -> Weather {
    fixture.sim.client().await.weather().await.unwrap()
}

#[tokio::test]
async fn it_is_set_by_name_or_value_and_survives_a_map_load() {
    let fixture = Fixture::new().await;
    let message =
        refused(fixture.send(request("drive", with_weather("Sunny"))).await, InvalidRequest);
    assert!(message.contains("ClearNoon") && fixture.changes().is_empty(), "{message}");

    fixture.store("away", &TestRecording::drive().on("Town03")).await;
    let replay = fixture.play("away", with_weather("HardRainNight,fog_density=20")).await;
    let night = weather(&fixture).await;
    assert_eq!((night.precipitation, night.fog_density), (100.0, 20.0));
    assert_eq!(replay.weather.unwrap().fog_density, 20.0);

    assert_eq!(fixture.play("drive", paused()).await.map, HOME);
    assert_eq!(weather(&fixture).await, night);
    fixture.play("away", with_weather("wetness=5")).await;
    assert_eq!(weather(&fixture).await, Weather { wetness: 5.0, ..night });
}

#[tokio::test]
async fn a_capture_records_its_weather_and_puts_the_worlds_back() {
    let fixture = Fixture::new().await;
    let (daemon, found) = (&fixture.daemon, weather(&fixture).await);
    std::fs::write(daemon.path("rig.toml"), "[[sensors]]\nblueprint = 'sensor.other.gnss'")
        .unwrap();
    for (out, more, sun) in [("night", &["--weather", "ClearNight"][..], -90.0), ("day", &[], 45.0)]
    {
        let command = ["capture", "sim", "drive", "--rig", "rig.toml", "--rate", "1", "-o", out];
        daemon.cli(&[&command, more].concat()).await.ok();
        let manifest = files::json(daemon.path(out).join("manifest.json"));
        assert_eq!(manifest["weather"]["sun_altitude_angle"], sun);
        assert_eq!(weather(&fixture).await, found);
    }
}

#[tokio::test]
async fn the_next_daemon_puts_back_what_a_lease_found() {
    let mut fixture = Fixture::new().await;
    let (lease, found) = (fixture.daemon.lease("sim").await, weather(&fixture).await);
    for preset in ["DustStorm", "WetSunset"] {
        fixture.play_under(&lease, "drive", with_weather(preset)).await;
    }
    assert_ne!(weather(&fixture).await, found);
    fixture.daemon.kill_and_restart().await;
    until("the weather is back", async || weather(&fixture).await == found).await;
}

#[tokio::test]
async fn a_leases_end_leaves_the_weather_of_a_later_play_alone() {
    let fixture = Fixture::new().await;
    let found = weather(&fixture).await;
    let [first, second] = [fixture.daemon.lease("sim").await, fixture.daemon.lease("sim").await];
    fixture.play_under(&first, "drive", with_weather("DustStorm")).await;
    fixture.play_under(&second, "drive", with_weather("wetness=5")).await;
    fixture.daemon.release(&first).await;
    assert_eq!(weather(&fixture).await, Weather { wetness: 5.0, ..found });
    fixture.daemon.release(&second).await;
    assert_eq!(weather(&fixture).await, found);
}

#[tokio::test]
async fn a_world_without_weather_plays_but_refuses_a_choice() {
    let (daemon, sim) = Daemon::with_standin("0.10.0", &["--standin-no-weather"]).await;
    let fixture = Fixture::of(daemon, sim, "0.10.0").await;
    assert_eq!(fixture.play("drive", paused()).await.weather, None);
    let outcome = fixture.send(request("drive", with_weather("ClearNoon"))).await;
    assert!(refused(outcome, UnsupportedBySimulator).contains("weather is disabled"));
}
