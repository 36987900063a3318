//! The rig's life under one lease: set up, run, and set up again after a reset, a replay or a loss.

mod following;
mod inputs;
mod replay;
mod stepping;

use std::convert::Infallible;

use anyhow::Result;
use carlad_api::v1;
use carlad_wire::{SensorKind, same_map};
use tokio::{sync::mpsc, time::sleep};

use self::replay::Motion;
use super::{
    Context, RETRY_PAUSE, is_final,
    lease::Lease,
    output::{Snapshot, Stamps, WORLD_STATE},
    scene::{Scene, VehicleSource},
    settings::Clock,
    status::{Reply, Request},
};

/// The services' calls that may wait for the session.
const WAITING_REQUESTS: usize = 16;

pub struct Session<'a> {
    context: &'a Context,
    lease: &'a Lease,
    scene: Scene<'a>,
    vehicle_source: VehicleSource,
    requests: mpsc::Receiver<(Request, Reply)>,
    /// The answers that are given once the next frame is published.
    replies: Vec<(Reply, String)>,
    /// The last frame of this scene.
    last: Option<v1::Bundle>,
    stamps: Stamps,
    motion: Motion,
    /// The episode whose map is published.
    episode: Option<u64>,
}

/// What follows a request.
#[derive(PartialEq)]
enum Then {
    GoOn,
    SpawnAgain,
}

impl<'a> Session<'a> {
    pub async fn run(context: &'a Context, lease: &'a Lease) -> Result<Infallible> {
        let (sender, requests) = mpsc::channel(WAITING_REQUESTS);
        let mut session = Self {
            context,
            lease,
            scene: Scene::new(context, lease).await?,
            vehicle_source: VehicleSource::Own,
            requests,
            replies: Vec::new(),
            last: None,
            stamps: Stamps::default(),
            motion: Motion::default(),
            episode: None,
        };
        session.prepare_world().await?;
        context
            .reporter
            .update(|it| (it.lease, it.requests) = (Some(lease.view.clone()), Some(sender)));
        loop {
            let outcome = match context.settings.clock {
                Clock::External => session.follow().await,
                _ => session.step().await,
            };
            match (outcome, session.last.take()) {
                (Ok(()), _) => context.reporter.changing(),
                // Someone may have destroyed a vehicle or loaded a map, which the lease survives.
                (Err(error), Some(_)) if !is_final(&error) => {
                    context.reporter.stopped(context.bridge.explain_any(&error));
                    sleep(RETRY_PAUSE).await;
                }
                (Err(error), _) => return Err(error),
            }
            session.scene.clear().await?;
            session.drop_ended_replay().await;
        }
    }

    /// Loads the wanted map, and says whether the simulator has a `/clock` of its own.
    async fn prepare_world(&self) -> Result<()> {
        let (Context { bridge, settings, output, .. }, lease) = (self.context, self.lease);
        let request = v1::GetServerRequest { name: lease.server() };
        let server = lease.client.servers().get_server(request).await?.into_inner();
        if settings.clock != Clock::External {
            // This fails while another lease has the clock, and before anything is changed.
            let synchronous = v1::WorldSettings { synchronous: Some(true), ..Default::default() };
            let request =
                v1::UpdateWorldSettingsRequest { lease: lease.name(), settings: Some(synchronous) };
            lease.client.world().update_world_settings(request).await?;
            let map = bridge.parameters().launch.map.clone();
            let is_loaded =
                [&map, &format!("{map}_Opt")].iter().any(|it| same_map(&server.map, it));
            if !map.is_empty() && !is_loaded {
                let request = v1::LoadMapRequest { lease: lease.name(), map, ..Default::default() };
                lease.client.world().load_map(request).await?;
            }
        }
        output.outlets.clock.offer(&server);
        Ok(())
    }

    /// Publishes what stays the same, and spawns the vehicles. Returns whether there are any.
    async fn spawn(&mut self) -> Result<bool> {
        let (world, output) = (self.lease.world().await?, &self.context.output);
        if self.episode != Some(world.episode_id) {
            output.publish_map(&world.map, self.lease.open_drive().await?).await?;
            self.episode = Some(world.episode_id);
        }
        (self.stamps, self.motion) = Default::default();
        self.scene.spawn(&self.vehicle_source).await
    }

    /// The scene is set, and its frames follow.
    async fn begin(&mut self) -> Result<()> {
        let Context { settings, reporter, bridge, inbox, .. } = self.context;
        self.scene.attach().await?;
        self.start_replay().await?;
        // These were meant for the vehicles before.
        inbox.with(|pending| pending.inputs.iter_mut().for_each(|inputs| inputs.command = None));

        let objects = &settings.objects;
        let egos = self.scene.unseen().map(|it| it.name.clone());
        let periodic = objects.sensors.iter().filter(|it| {
            SensorKind::from_blueprint(&it.spec.blueprint).is_some_and(SensorKind::is_periodic)
        });
        let awaited = egos.chain(periodic.map(|it| it.name.clone())).chain([WORLD_STATE.into()]);
        reporter.started(awaited.collect());

        let done = match self.vehicle_source {
            VehicleSource::Replay { .. } => "the rig is in a replay",
            _ if reporter.read(|status| status.spawn_count > 1) => "spawned the rig again",
            _ => "spawned the rig",
        };
        let v1::Endpoint { host, rpc_port, traffic_manager_port, .. } =
            self.lease.view.endpoint.clone().unwrap_or_default();
        bridge.info(format!(
            "{done} on {} at {host}:{rpc_port}, where a Traffic Manager takes port \
             {traffic_manager_port}",
            self.lease.view.server
        ));
        for (_, vehicle) in self.scene.missing() {
            bridge.info(format!("the sensors of {} follow once that actor is there", vehicle.name));
        }
        Ok(())
    }

    /// Brings the scene up to date with a frame, and gives what to publish of it.
    async fn accept(&mut self, mut frame: v1::Bundle, has_all_actors: bool) -> Result<Snapshot> {
        frame.warnings.iter().for_each(|warning| self.context.bridge.warn(warning));
        if matches!(self.vehicle_source, VehicleSource::Replay { .. }) {
            self.motion.derive(&mut frame);
        }
        // A vehicle that is found now has neither sensors nor a velocity until the next frame.
        let vehicles = self.scene.ids();
        self.scene.find(&self.vehicle_source, &frame).await?;
        self.scene.check(&frame).await?;
        let is_paused = self.context.inbox.with(|pending| pending.is_paused);
        let stamp = self.stamps.add(&frame);
        let frame = self.last.insert(frame).clone();
        Ok(Snapshot { stamp, frame, vehicles, has_all_actors, is_paused, is_repeated: false })
    }

    fn publish_measurement(&self, frame: v1::Frame) {
        if let Some(mount) = self.scene.mount(&frame.sensor_id) {
            self.context.output.publish_measurement(self.stamps.of(&frame), mount, frame);
        }
    }

    fn send_replies(&mut self) {
        // A caller that has gone needs no answer.
        self.replies.drain(..).for_each(|(reply, text)| drop(reply.send(Ok(text))));
    }

    async fn serve(&mut self, (request, reply): (Request, Reply)) -> Then {
        let Context { settings, inbox, .. } = self.context;
        let outcome = match request {
            Request::Pause | Request::Resume | Request::Step
                if settings.clock == Clock::External =>
            {
                Err(anyhow::anyhow!("with clock:=external another client ticks; ask that one"))
            }
            Request::Pause | Request::Resume => {
                let is_paused = matches!(request, Request::Pause);
                inbox.put(|pending| pending.is_paused = is_paused);
                Ok((Then::GoOn, if is_paused { "paused" } else { "running" }.into()))
            }
            Request::Step => {
                inbox.put(|pending| (pending.is_paused, pending.steps) = (true, pending.steps + 1));
                self.replies.push((reply, "paused after one frame".into()));
                return Then::GoOn;
            }
            Request::Reset if matches!(self.vehicle_source, VehicleSource::Own) => {
                Ok((Then::SpawnAgain, RESET.into()))
            }
            Request::Reset => self.stop_replay(false).await.map(|(then, _)| (then, RESET.into())),
            Request::PlayReplay => self.play_replay().await,
            Request::StopReplay => {
                let keep_actors = self.context.bridge.parameters().replay.keep_actors;
                self.stop_replay(keep_actors).await
            }
        };
        match outcome {
            // Another client may tick only after the answer.
            Ok((Then::SpawnAgain, text)) if settings.clock != Clock::External => {
                self.replies.push((reply, text));
                Then::SpawnAgain
            }
            outcome => {
                let is_same = outcome.as_ref().map_or(true, |(then, _)| *then == Then::GoOn);
                drop(reply.send(outcome.map(|(_, text)| text)));
                if is_same { Then::GoOn } else { Then::SpawnAgain }
            }
        }
    }
}

const RESET: &str = "the rig is spawned anew";
