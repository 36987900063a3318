//! The loop in which the bridge ticks.

use std::future::pending;

use anyhow::Result;
use carlad_api::{
    StepLoop, Stepped,
    v1::{self, actor::Detail},
};
use tokio::time::sleep_until;

use super::{Session, Then};
use crate::bridge::rig::{
    Context,
    output::Snapshot,
    pace::{Due, Pace},
    settings::Clock,
};

/// A spawned vehicle drops onto its wheels. It has come to rest after this many simulated seconds
/// below this speed, or is left to itself after so many seconds or frames.
const REST: (f64, f64) = (0.5, 0.01);
const LONGEST_SETTLING: (f64, f64) = (5.0, 500.0);

impl Session<'_> {
    /// Returns when the rig is to be spawned again.
    pub(super) async fn step(&mut self) -> Result<()> {
        let Context { settings, output, inbox, .. } = self.context;
        let mut steps = self.lease.client.step_loop(self.lease.name()).await?;
        if self.spawn().await? {
            self.settle(&mut steps).await?;
        }
        if self.scene.missing().next().is_some() {
            // A frame that nobody gets shows who is there, so that the first one has its sensors.
            self.accept(steps.step(self.request(true)).await?.bundle, true).await?;
        }
        self.begin().await?;
        let mut pace = Pace::new(settings);
        loop {
            self.scene.attach().await?;
            self.apply_moves().await;
            let has_all_actors = output.wants_all_actors() || self.scene.missing().next().is_some();
            let mut request = self.request(has_all_actors);
            for (id, control) in self.controls() {
                match control {
                    Detail::VehicleControl(control) => _ = request.controls.insert(id, control),
                    Detail::WalkerControl(control) => {
                        _ = request.walker_controls.insert(id, control)
                    }
                    Detail::TrafficLight(_) => {}
                }
            }
            let Stepped { bundle, frames, .. } = steps.step(request).await?;
            let snapshot = self.accept(bundle, has_all_actors).await?;
            if settings.clock != Clock::Realtime {
                output.wait_for_room().await;
            }
            inbox.with(|pending| pace.publishing(snapshot.stamp, pending));
            output.publish_world(snapshot);
            frames.into_iter().for_each(|frame| self.publish_measurement(frame));
            self.send_replies();
            if self.wait_until_due(&mut pace).await? == Then::SpawnAgain {
                return Ok(());
            }
        }
    }

    fn request(&self, all_actors: bool) -> v1::StepRequest {
        let own = self.scene.ids().into_iter().flatten();
        v1::StepRequest {
            fixed_delta_seconds: self.context.settings.step,
            include_actors: all_actors,
            actor_ids: own.filter(|_| !all_actors).collect(),
            include_traffic_lights: self.context.output.wants_traffic_lights,
            ..Default::default()
        }
    }

    /// Runs frames that nobody gets, so that every run starts from the same state.
    async fn settle(&self, steps: &mut StepLoop) -> Result<()> {
        let (step, mut rested) = (self.context.settings.step, 0.0);
        for _ in 0..(LONGEST_SETTLING.0 / step).min(LONGEST_SETTLING.1) as u32 {
            let bundle = steps.step(self.request(false)).await?.bundle;
            bundle.warnings.iter().for_each(|warning| self.context.bridge.warn(warning));
            let velocities = bundle.actors.iter().filter_map(|actor| actor.velocity);
            let fastest = velocities.map(|it| it.x.hypot(it.y).hypot(it.z)).fold(0.0, f64::max);
            rested = if fastest < REST.1 { rested + step } else { 0.0 };
            if rested >= REST.0 {
                break;
            }
        }
        Ok(())
    }

    async fn wait_until_due(&mut self, pace: &mut Pace<'_>) -> Result<Then> {
        let Context { inbox, bridge, .. } = self.context;
        let mut changes = inbox.subscribe();
        loop {
            if self.note_pause() {
                pace.restart_wait();
            }
            let max_wait = bridge.parameters().lockstep_timeout.0;
            let is_whole = self.scene.missing().next().is_none();
            let due = inbox.with(|pending| pace.due(pending, max_wait, is_whole));
            let time_has_come = async {
                match due {
                    Due::Now => {}
                    Due::At(time) | Due::Timeout(time) => sleep_until(time).await,
                    Due::Never => pending().await,
                }
            };
            tokio::select! {
                biased;
                // A step's caller gets its own frame.
                Some(request) = self.requests.recv(), if self.replies.is_empty() => {
                    if self.serve(request).await == Then::SpawnAgain {
                        return Ok(Then::SpawnAgain);
                    }
                    // A replay that did not start has left the sensors off.
                    self.scene.attach().await?;
                }
                () = time_has_come => {
                    let silent = inbox.with(|pending| pace.go_on(pending));
                    if matches!(due, Due::Timeout(_)) {
                        self.report_timeout(silent, max_wait);
                    }
                    inbox.with(|pending| pending.steps = pending.steps.saturating_sub(1));
                    return Ok(Then::GoOn);
                }
                _ = changes.changed() => {}
            }
        }
    }

    /// Publishes a change between paused and running. Returns whether there was one.
    fn note_pause(&self) -> bool {
        let Context { inbox, reporter, output, .. } = self.context;
        let is_paused = inbox.with(|pending| pending.is_paused);
        let has_changed = reporter.read(|status| status.is_paused != is_paused);
        if has_changed {
            reporter.update(|status| status.is_paused = is_paused);
            let frame = v1::Bundle { missed_frames: 0, ..self.last.clone().unwrap_or_default() };
            output.publish_world(Snapshot {
                frame,
                is_paused,
                is_repeated: true,
                ..Default::default()
            });
        }
        has_changed
    }

    fn report_timeout(&self, silent: Vec<usize>, seconds: f64) {
        let vehicles = &self.context.settings.objects.vehicles;
        let names = Vec::from_iter(silent.into_iter().map(|index| vehicles[index].name.as_str()));
        let text =
            format!("a tick waited {seconds} s in vain for a control of {}", names.join(", "));
        self.context.reporter.incident(|status| &mut status.lockstep_timeouts, text);
    }
}
