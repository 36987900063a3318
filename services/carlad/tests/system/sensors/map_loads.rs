//! A sensor that is destroyed before its subscription exists gets a stream that stays silent.

use carlad_api::v1::ErrorReason;
use carlad_standin::Event as Logged;
use carlad_wire::ALL_MAP_LAYERS;

use super::*;
use crate::support::{External, Relay, refused, until};

/// Longer than a test may take, so that only the true cause can end a call.
const SENSOR_TIMEOUT_SECONDS: f64 = 1000.0;

async fn behind_a_relay() -> (Daemon, External, Relay) {
    let (daemon, outside) = (Daemon::start().await, External::start(&[]).await);
    let relay = Relay::to(outside.port).await;
    daemon.attach("sim", relay.port).await.unwrap();
    (daemon, outside, relay)
}

async fn load_town01(simulator: &Simulator) {
    simulator.client().await.load_episode("Town01", true, ALL_MAP_LAYERS).await.unwrap();
    let is_loaded = |event: &Logged| matches!(event, Logged::Ready { map } if map == "Town01");
    until("the map is loaded", async || simulator.events().iter().any(is_loaded)).await;
}

/// Streams one frame of an IMU that the call attaches.
async fn stream_imu(daemon: &Daemon) -> Result<usize, Status> {
    let request = v1::StreamSensorsRequest {
        source: Some(stream_sensors_request::Source::Server("sim".into())),
        rig: Some(fixed([spec(IMU, &[])])),
        frame_limit: 1,
        sensor_timeout_seconds: SENSOR_TIMEOUT_SECONDS,
        ..Default::default()
    };
    let mut live = Live(soon(daemon.sensors().stream_sensors(request)).await?.into_inner());
    live.event().await?;
    let (received, outcome) = live.rest().await;
    outcome.map(|()| received.frames.len())
}

#[tokio::test]
async fn a_stream_that_starts_during_a_map_load_gets_the_new_map() {
    let (daemon, outside, relay) = behind_a_relay().await;
    let load = relay.delay("get_sensor_token", load_town01(&outside));
    assert_eq!(tokio::join!(load, stream_imu(&daemon)).1.unwrap(), 1);
    assert_clean(&outside).await;
}

#[tokio::test]
async fn stepping_that_starts_during_a_map_load_gets_the_new_map() {
    let (daemon, outside, relay) = behind_a_relay().await;
    let load = relay.delay("get_sensor_token", load_town01(&outside));
    let request = v1::StepRequest {
        sensor_timeout_seconds: SENSOR_TIMEOUT_SECONDS,
        ..carried_steps(fixed([spec(IMU, &[])]), 1)
    };
    assert_eq!(tokio::join!(load, step(&daemon, request)).1.unwrap()[0].1.len(), 1);
}

#[tokio::test]
async fn a_sensor_that_is_destroyed_before_its_subscription_is_not_called_silent() {
    let (daemon, outside, relay) = behind_a_relay().await;
    let destroy = relay.delay("get_sensor_token", async {
        outside.client().await.destroy(outside.live("sensor.")[0].id).await.unwrap();
    });
    refused(tokio::join!(destroy, stream_imu(&daemon)).1, ErrorReason::SensorDestroyed);
}

#[tokio::test]
async fn the_first_step_fails_once_for_sensors_that_a_map_load_has_destroyed() {
    let (daemon, simulator, lease) = leased(&[]).await;
    attach(&daemon, &lease, fixed([spec(IMU, &[]), spec(GNSS, &[])])).await.unwrap();
    load_town01(&simulator).await;
    refused(step(&daemon, steps(&lease, 1)).await, ErrorReason::EpisodeChanged);
    assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1, []);
}

#[tokio::test]
async fn a_map_load_during_the_warm_up_is_not_taken_for_a_client_that_ticks() {
    let (daemon, external, relay) = behind_a_relay().await;
    let lease = daemon.lease("sim").await;
    // The load resets the settings after the stepper has set them.
    let load = async {
        relay.delay("set_episode_settings", async {}).await;
        relay.delay("get_episode_info", load_town01(&external)).await;
    };
    refused(tokio::join!(load, step(&daemon, steps(&lease, 1))).1, ErrorReason::EpisodeChanged);
}
