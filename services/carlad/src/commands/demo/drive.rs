//! Makes the demo's recording: a hero that weaves along among a few other cars.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use carlad_api::{
    Client,
    v1::{self, acquire_lease_request, start_recorder_request, step_request},
};

use super::setup::{COLOURS, HERO, RATE_HZ, SERVER, car_models, spawn_car};

const OTHER_CARS: usize = 7;
/// The hero's steering in each second.
const STEERING: [f32; 6] = [0.0, 0.0, 0.04, -0.04, -0.005, 0.015];

/// Returns the recording's name in the store.
pub(super) async fn record(client: &Client) -> Result<String> {
    let request = v1::AcquireLeaseRequest {
        target: Some(acquire_lease_request::Target::Server(SERVER.into())),
        holder: "carlad demo".into(),
        ttl_seconds: 3600.0,
        ..Default::default()
    };
    let lease = client.leases().acquire_lease(request).await?.into_inner().name;
    let cars = spawn_cars(client, &lease).await?;
    // Takes the clock, and lets the cars drop onto the road.
    drive_for_a_second(client, &lease, BTreeMap::new()).await?;

    let target = Some(start_recorder_request::Target::RecordingId("drive.log".into()));
    let request = v1::StartRecorderRequest { lease: lease.clone(), target, ..Default::default() };
    let name = client.recordings().start_recorder(request).await?.into_inner().name;
    for steer in STEERING {
        let straight_on = v1::VehicleControl { throttle: 0.45, ..Default::default() };
        let mut controls: BTreeMap<_, _> = cars.iter().map(|id| (*id, straight_on)).collect();
        controls.insert(cars[0], v1::VehicleControl { throttle: 0.55, steer, ..straight_on });
        drive_for_a_second(client, &lease, controls).await?;
    }
    let request = v1::StopRecorderRequest { name, lease: lease.clone() };
    let recorder = client.recordings().stop_recorder(request).await?.into_inner();
    client.leases().release_lease(v1::ReleaseLeaseRequest { name: lease }).await?;
    Ok(recorder.recording)
}

/// The hero, then the cars on some of the nearest spawn points ahead of it.
async fn spawn_cars(client: &Client, lease: &str) -> Result<Vec<u32>> {
    let world = client.world().get_world(v1::GetWorldRequest { server: SERVER.into() }).await?;
    let points = world.into_inner().spawn_points;
    let start = *points.first().context("this map has no spawn points; give a recording")?;
    let (sin, cos) = start.rotation.unwrap_or_default().yaw.to_radians().sin_cos();
    let offset = |point: &v1::Pose| {
        let [from, to] = [&start, point].map(|pose| pose.location.unwrap_or_default());
        (to.x - from.x, to.y - from.y)
    };
    let distance = |point: &v1::Pose| offset(point).0.hypot(offset(point).1);
    let mut ahead = points.clone();
    ahead.retain(|point| offset(point).0 * cos + offset(point).1 * sin > 1.0);
    ahead.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let others = ahead.into_iter().step_by(2).take(OTHER_CARS);

    let models = car_models(client).await?;
    let looks = models.iter().cycle().zip(COLOURS.iter().cycle());
    let mut cars = Vec::new();
    for (pose, (model, colour)) in [start].into_iter().chain(others).zip(looks) {
        let role = if cars.is_empty() { HERO } else { "traffic" };
        cars.push(spawn_car(client, lease, [model, colour, role], pose).await?);
    }
    cars.first().context("this simulator has no cars; give a recording")?;
    Ok(cars)
}

async fn drive_for_a_second(
    client: &Client,
    lease: &str,
    controls: BTreeMap<u32, v1::VehicleControl>,
) -> Result<()> {
    let request = v1::StepRequest {
        source: Some(step_request::Source::Lease(lease.into())),
        count: RATE_HZ as u64,
        fixed_delta_seconds: RATE_HZ.recip(),
        controls,
        ..Default::default()
    };
    let mut bundles = client.sensors().step(request).await?.into_inner();
    while bundles.message().await?.is_some() {}
    Ok(())
}
