//! Carries out what the inbox holds.

use carlad_api::v1::{self, actor::Detail};
use carlad_dataset::{geometry::transform, ros::axes::rotated};
use tonic::Status;

use super::Session;
use crate::bridge::rig::{Context, inbox::Velocities};

impl Session<'_> {
    /// The controls that change, by actor id.
    pub(super) fn controls(&mut self) -> Vec<(u32, Detail)> {
        let Context { settings, inbox, reporter, bridge, .. } = self.context;
        let Some(frame) = &self.last else { return Vec::new() };
        let (timeout, mut controls) = (bridge.parameters().control_timeout.0, Vec::new());
        for (index, placed) in self.scene.vehicles.iter_mut().enumerate() {
            let Some((id, Some(driver))) = placed.as_mut().map(|it| (it.id, &mut it.driver)) else {
                continue;
            };
            let Some(actor) = frame.actors.iter().find(|actor| actor.id == id) else { continue };
            let (was_braking, name) = (driver.is_braking, &settings.objects.vehicles[index].name);
            let control = driver.control(inbox.take_command(index), actor, frame, timeout);
            controls.extend(control.map(|control| (id, control)));
            match (was_braking, driver.is_braking) {
                (false, true) => {
                    reporter.update(|status| _ = status.braking.insert(name.clone()));
                    let text = format!("{name} brakes, as it got no control for {timeout} s");
                    reporter.incident(|status| &mut status.control_timeouts, text);
                }
                (true, false) => reporter.update(|status| _ = status.braking.remove(name)),
                _ => {}
            }
        }
        controls
    }

    /// Sets the weather, and moves vehicles. What the daemon refuses is reported.
    pub(super) async fn apply_moves(&self) {
        let Context { inbox, reporter, bridge, .. } = self.context;
        let report = |what: &str, outcome: Result<(), Status>| {
            if let Err(status) = outcome {
                let text = format!("cannot {what}: {}", bridge.explain(&status));
                reporter.incident(|status| &mut status.refusals, text);
            }
        };
        if let Some(weather) = inbox.with(|pending| pending.weather.take()) {
            report("set the weather", self.set_weather(weather).await);
        }
        for (index, id) in self.scene.ids().into_iter().enumerate() {
            let Some(id) = id else { continue };
            let (pose, velocities) = inbox.with(|pending| {
                let inputs = &mut pending.inputs[index];
                (inputs.pose.take(), inputs.velocities.take())
            });
            if pose.is_some() || velocities.is_some() {
                report("move a vehicle", self.move_actor(id, pose, velocities).await);
            }
        }
    }

    /// What the message has no field for stays as it is.
    async fn set_weather(&self, given: v1::Weather) -> Result<(), Status> {
        let now = self.lease.world().await?.weather.unwrap_or_default();
        let weather = Some(v1::Weather {
            fog_falloff: now.fog_falloff,
            scattering_intensity: now.scattering_intensity,
            mie_scattering_scale: now.mie_scattering_scale,
            rayleigh_scattering_scale: now.rayleigh_scattering_scale,
            dust_storm: now.dust_storm,
            ..given
        });
        let request =
            v1::SetWeatherRequest { lease: self.lease.name(), weather, ..Default::default() };
        self.lease.client.world().set_weather(request).await.map(drop)
    }

    async fn move_actor(
        &self,
        actor_id: u32,
        pose: Option<v1::Pose>,
        velocities: Option<Velocities>,
    ) -> Result<(), Status> {
        let mut shown = self.last.iter().flat_map(|frame| &frame.actors);
        let facing = transform(pose.or_else(|| shown.find(|it| it.id == actor_id)?.pose)).rotation;
        let in_world = |(velocity, turn)| (rotated(facing, velocity), rotated(facing, turn));
        let (velocity, angular_velocity) = velocities.map(in_world).unzip();
        let lease = self.lease.name();
        let request = v1::MoveActorRequest { lease, actor_id, pose, velocity, angular_velocity };
        self.lease.client.world().move_actor(request).await.map(drop)
    }
}
