//! Keeps the demo's world moving for the console.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use carlad_api::{
    Client, error_reason,
    v1::{
        self, ErrorReason, acquire_lease_request::Target, actor_selector::By, play_replay_request,
        replay::State, step_request, step_response::Event,
    },
};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tonic::Status;

use super::{
    setup::{COLOURS, HERO, RATE_HZ, SERVER, car_models, sensors, spawn_car},
    traffic::Traffic,
};

const CARS: usize = 24;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) enum Scene {
    /// Cars that follow their lanes, stepped at the pace of the wall clock.
    Traffic,
    /// A recording that plays again and again.
    Replay { recording: String, options: Box<v1::ReplayOptions>, hero: By },
}

impl Scene {
    /// The console's user may stop the server or play a recording on it. The scene then waits, and
    /// begins anew. It returns only with an error.
    pub(super) async fn keep_moving(&self, client: &Client) -> Result<()> {
        use ErrorReason::*;
        loop {
            let Err(error) = self.run(client).await else { continue };
            match error.downcast_ref::<Status>().and_then(error_reason) {
                Some(
                    LeaseEnded | ServerNotReady | ServerFailed | ServerNotFound | StaleGeneration
                    | SimulatorUnreachable | EpisodeChanged | SensorDestroyed,
                ) => sleep(RETRY_INTERVAL).await,
                _ => return Err(error),
            }
        }
    }

    async fn run(&self, client: &Client) -> Result<()> {
        if until_replay_ends(client, SERVER).await?.is_some() {
            let request = v1::StopReplayRequest { name: SERVER.into(), ..Default::default() };
            client.replays().stop_replay(request).await?;
        }
        let request = v1::AcquireLeaseRequest {
            target: Some(Target::Server(SERVER.into())),
            holder: "carlad demo".into(),
            ..Default::default()
        };
        let lease = client.leases().acquire_lease(request).await?.into_inner().name;
        let _hold =
            client.leases().hold_lease(v1::HoldLeaseRequest { name: lease.clone() }).await?;
        match self {
            Self::Traffic => drive(client, &lease).await,
            Self::Replay { recording, options, hero } => {
                play(client, &lease, recording, options, hero).await
            }
        }
    }
}

/// The replay's last state, or `None` if the server has played nothing.
async fn until_replay_ends(client: &Client, name: &str) -> Result<Option<State>, Status> {
    let watched = client.replays().watch_replay(v1::WatchReplayRequest { name: name.into() }).await;
    let mut updates = match watched {
        Err(status) if error_reason(&status) == Some(ErrorReason::ReplayNotFound) => {
            return Ok(None);
        }
        watched => watched?.into_inner(),
    };
    let mut last = None;
    while let Some(replay) = updates.message().await? {
        last = Some(replay.state());
    }
    Ok(last)
}

async fn attach(client: &Client, lease: &str, parent: u32) -> Result<()> {
    let parent = Some(v1::ActorSelector { by: Some(By::Id(parent)) });
    let rig = Some(v1::Rig { sensors: sensors(0.0), parent });
    client.sensors().attach_rig(v1::AttachRigRequest { lease: lease.into(), rig }).await?;
    Ok(())
}

/// Returns when someone else has stopped the replay.
async fn play(
    client: &Client,
    lease: &str,
    recording: &str,
    options: &v1::ReplayOptions,
    hero: &By,
) -> Result<()> {
    let request = v1::PlayReplayRequest {
        lease: lease.into(),
        source: Some(play_replay_request::Source::Recording(recording.into())),
        options: Some(options.clone()),
        ..Default::default()
    };
    let mut replay = client.replays().play_replay(request.clone()).await?.into_inner();
    if let Some(actor) = replay.actors.iter().find(|it| *hero == By::Id(it.recorded_id)) {
        attach(client, lease, actor.live_id).await?;
    }
    let name = |replay: &v1::Replay| format!("{}/{}", replay.name, replay.uid);
    while until_replay_ends(client, &name(&replay)).await? == Some(State::Completed) {
        replay = client.replays().play_replay(request.clone()).await?.into_inner();
    }
    Ok(())
}

async fn drive(client: &Client, lease: &str) -> Result<()> {
    let mut parts =
        client.world().read_roads(v1::ReadRoadsRequest { server: SERVER.into() }).await?;
    let mut lanes = Vec::new();
    while let Some(part) = parts.get_mut().message().await? {
        lanes.extend(part.lanes);
    }
    let cars = spawn_cars(client, lease).await?;
    attach(client, lease, *cars.first().context("this map has no room for a car")?).await?;

    let (mut traffic, mut controls) = (Traffic::on(&lanes, RATE_HZ.recip()), BTreeMap::new());
    let mut pace = interval(Duration::from_secs_f64(RATE_HZ.recip()));
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        pace.tick().await;
        let request = v1::StepRequest {
            source: Some(step_request::Source::Lease(lease.into())),
            fixed_delta_seconds: RATE_HZ.recip(),
            controls: std::mem::take(&mut controls),
            actor_ids: cars.clone(),
            include_traffic_lights: true,
            ..Default::default()
        };
        let mut messages = client.sensors().step(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            if let Some(Event::Bundle(bundle)) = message.event {
                controls = traffic.controls(&bundle.actors, &bundle.traffic_lights);
            }
        }
    }
}

/// On spawn points all over the map. The first is the hero.
async fn spawn_cars(client: &Client, lease: &str) -> Result<Vec<u32>> {
    let world = client.world().get_world(v1::GetWorldRequest { server: SERVER.into() }).await?;
    let (points, models) = (world.into_inner().spawn_points, car_models(client).await?);
    let spread = points.iter().step_by(points.len().div_ceil(CARS).max(1));
    let mut cars = Vec::new();
    for (pose, (model, colour)) in spread.zip(models.iter().cycle().zip(COLOURS.iter().cycle())) {
        let role = if cars.is_empty() { HERO } else { "traffic" };
        match spawn_car(client, lease, [model, colour, role], *pose).await {
            Err(status) if error_reason(&status) == Some(ErrorReason::SpawnPointTaken) => {}
            spawned => cars.push(spawned?),
        }
    }
    Ok(cars)
}
