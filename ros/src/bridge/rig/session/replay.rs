//! A recording that plays into the stack, with the rig's sensors on its actors.

use std::collections::HashMap;

use anyhow::{Context as _, Result, bail};
use carlad_api::v1::{self, play_replay_request::Source, replay::State};
use carlad_dataset::geometry::{transform, vector_view};
use carlad_wire::{Transform, Vec3};

use super::{Session, Then};
use crate::bridge::{diagnostics::describe_replay, rig::scene::VehicleSource};

impl Session<'_> {
    /// Holds the replay at its start, until the scene is set.
    pub(super) async fn play_replay(&mut self) -> Result<(Then, String)> {
        let wanted = self.context.bridge.parameters().replay.clone();
        let options = wanted.options()?;
        // Looked up first, as taking the sensors off costs the stack some frames.
        let request = v1::GetRecordingRequest { name: wanted.recording.clone() };
        let found = self.lease.client.recordings().get_recording(request).await;
        found.context("replay.recording must name an uploaded recording")?;
        let request = v1::PlayReplayRequest {
            lease: self.lease.name(),
            source: Some(Source::Recording(wanted.recording)),
            options: Some(v1::ReplayOptions { time_factor: Some(0.0), ..options.clone() }),
            ..Default::default()
        };
        // The daemon would look for their vehicles in the replay, and fail those that it lacks.
        self.scene.detach().await?;
        let replay = self.lease.client.replays().play_replay(request).await?.into_inner();
        replay.warnings.iter().for_each(|warning| self.context.bridge.warn(warning));
        let name = format!("{}/{}", replay.name, replay.uid);
        self.vehicle_source = VehicleSource::Replay { name, options: options.into() };
        Ok((Then::SpawnAgain, format!("{} plays on {}", replay.recording, replay.map)))
    }

    pub(super) async fn start_replay(&self) -> Result<()> {
        let VehicleSource::Replay { name, .. } = &self.vehicle_source else { return Ok(()) };
        if self.lease.replay(name).await?.state() == State::Paused {
            let time_factor = self.context.bridge.parameters().replay.speed.0;
            let (name, lease) = (name.clone(), self.lease.name());
            let request = v1::SetReplaySpeedRequest { name, lease, time_factor };
            self.lease.client.replays().set_replay_speed(request).await?;
        }
        Ok(())
    }

    /// With its actors kept, the stack drives on from there.
    pub(super) async fn stop_replay(&mut self, keep_actors: bool) -> Result<(Then, String)> {
        let VehicleSource::Replay { name, .. } = &self.vehicle_source else {
            bail!("the bridge plays no replay")
        };
        let request =
            v1::StopReplayRequest { name: name.clone(), lease: self.lease.name(), keep_actors };
        if !keep_actors {
            self.scene.detach().await?;
        }
        let replay = self.lease.client.replays().stop_replay(request).await?.into_inner();
        self.vehicle_source = VehicleSource::Own;
        Ok((if keep_actors { Then::GoOn } else { Then::SpawnAgain }, describe_replay(&replay)))
    }

    /// Goes back to the rig's own vehicles if someone else has stopped the replay.
    pub(super) async fn drop_ended_replay(&mut self) {
        let VehicleSource::Replay { name, .. } = &self.vehicle_source else { return };
        let state = self.lease.replay(name).await.map(|replay| replay.state());
        if matches!(state, Err(_) | Ok(State::Stopped | State::Failed)) {
            self.vehicle_source = VehicleSource::Own;
        }
    }
}

/// Velocities from one frame's poses to the next's. A replay has no physics, so CARLA gives none.
#[derive(Default)]
pub(super) struct Motion {
    /// By actor id, with the velocity if that is known.
    before: HashMap<u32, (Transform, Option<Vec3>)>,
}

impl Motion {
    pub(super) fn derive(&mut self, frame: &mut v1::Bundle) {
        // The stamps would not do, as a warm-up holds the replay while the clock runs.
        let rate = (frame.delta_seconds * (1 + frame.missed_frames) as f64).recip() as f32;
        let before = std::mem::take(&mut self.before);
        for actor in &mut frame.actors {
            let (now, mut velocity) = (transform(actor.pose), None);
            if let Some((was, old_velocity)) = before.get(&actor.id) {
                let new = *velocity.insert((now.location - was.location) * rate);
                let turn = was.rotation.inverse().compose(now.rotation);
                // CARLA's signs: a rising yaw is +z, a rising pitch -y, and a rising roll -x.
                let spin = was.rotation.rotate(Vec3::new(-turn.roll, -turn.pitch, turn.yaw));
                actor.velocity = Some(vector_view(new));
                actor.angular_velocity = Some(vector_view(spin * rate));
                actor.acceleration = Some(vector_view((new - old_velocity.unwrap_or(new)) * rate));
            }
            self.before.insert(actor.id, (now, velocity));
        }
    }
}
