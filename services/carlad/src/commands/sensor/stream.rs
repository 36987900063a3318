//! `carlad sensor stream`.

use std::{path::PathBuf, pin::pin};

use anyhow::{Result, ensure};
use carlad_api::{
    Client,
    v1::{
        self, acquire_lease_request::Target, step_request, step_response, stream_sensors_request,
        stream_sensors_response,
    },
};
use carlad_dataset::rig::note_on_fixed_sensors;
use clap::{ArgGroup, Args, value_parser};
use futures::future::{Fuse, FusedFuture, FutureExt};

use super::{
    printer::{Printer, id_of},
    rig_file::RigFileArgs,
};
use crate::{common::Common, failure::Usage, output::notify, signals::termination};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("sensors").required(true))]
pub struct StreamArgs {
    server: String,
    /// One sensor, such as sensor.camera.rgb
    #[arg(long, value_name = "ID", group = "sensors", conflicts_with = "RigFileArgs")]
    blueprint: Option<String>,
    /// An attribute of that sensor; may be repeated
    #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attribute, conflicts_with = "rig")]
    attributes: Vec<(String, String)>,
    /// Where that sensor is on its parent, in metres forward, right and up [default: 0,0,0]
    #[arg(long, value_name = "X,Y,Z", value_parser = location, allow_hyphen_values = true, conflicts_with = "rig")]
    at: Option<v1::Vector3>,
    /// Several sensors: carlad's TOML or JSON, or the Leaderboard's, ros-bridge's or Autoware's JSON
    #[arg(long, value_name = "FILE", group = "sensors")]
    rig: Option<PathBuf>,
    #[command(flatten)]
    rig_file: RigFileArgs,
    /// The actor that carries them, instead of the rig's
    #[arg(long, value_name = "ID|ROLE")]
    parent: Option<v1::ActorSelector>,
    /// Take the clock and step the world, so that no frame is lost
    #[arg(long)]
    sync: bool,
    /// End after this many frames of each sensor; with --sync, of the world
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Have the simulator publish them on ROS 2 as well
    #[arg(long)]
    ros: bool,
    /// Use this lease, as on a server that it holds exclusively; only these sensors are removed
    #[arg(long, value_name = "NAME", env = "CARLAD_LEASE")]
    lease: Option<String>,
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as fov=110")?;
    Ok((key.trim().into(), value.trim().into()))
}

fn location(text: &str) -> Result<v1::Vector3, &'static str> {
    match Vec::from_iter(text.split(',').map(|number| number.trim().parse()))[..] {
        [Ok(x), Ok(y), Ok(z)] => Ok(v1::Vector3 { x, y, z }),
        _ => Err("write it as three numbers, such as -7,0,3"),
    }
}

impl StreamArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (rig, client, interrupted) = (self.rig()?, common.client()?, termination()?);
        let mut printer =
            Printer { output: common.output(), sensors: Vec::new(), frames: 0, dropped: 0 };
        let mut interrupted = pin!(interrupted);
        let lease = tokio::select! {
            lease = self.lease(&client) => lease?,
            () = &mut interrupted => return Ok(()),
        };
        // The hold outlives the work, so that the release below is what ends the lease.
        let (mut _hold, mut found) = (None, None);
        // Once begun it is not cut short, since only its reply tells which sensors to remove.
        let mut attaching = pin!(Fuse::terminated());
        let work = async {
            if self.lease.is_none() {
                let holding = v1::HoldLeaseRequest { name: lease.name.clone() };
                _hold = Some(client.leases().hold_lease(holding).await?);
            }
            found = self.settings_of_lease(&client, &lease).await?;
            attaching.set(attach(&client, lease.name.clone(), rig).fuse());
            printer.sensors = attaching.as_mut().await?;
            if self.sync {
                self.step(&client, lease.name.clone(), &mut printer).await
            } else {
                self.listen(&client, lease.name.clone(), &mut printer).await
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = interrupted => Ok(()),
        };
        let Printer { mut sensors, frames, dropped, .. } = printer;
        let cleaning = async {
            if self.lease.is_none() {
                let request = v1::ReleaseLeaseRequest { name: lease.name };
                return Ok(client.leases().release_lease(request).await.map(drop)?);
            }
            if !attaching.is_terminated() {
                sensors = attaching.await.unwrap_or_default();
            }
            self.undo(&client, lease.name, sensors, found).await
        };
        let cleaned = tokio::select! {
            cleaned = cleaning => cleaned,
            // The end of the lease removes what is left.
            () = termination()? => return outcome,
        };
        outcome.and(cleaned)?;
        notify(format!("frames: {frames} received, {dropped} lost; the sensors are removed"));
        Ok(())
    }

    /// The user's lease, or a new one.
    async fn lease(&self, client: &Client) -> Result<v1::Lease> {
        let Some(name) = self.lease.clone() else {
            let request = v1::AcquireLeaseRequest {
                target: Some(Target::Server(self.server.clone())),
                holder: "carlad sensor stream".into(),
                ..Default::default()
            };
            return Ok(client.leases().acquire_lease(request).await?.into_inner());
        };
        let lease = client.leases().get_lease(v1::GetLeaseRequest { name }).await?.into_inner();
        let v1::Lease { name, server, .. } = &lease;
        let is_there = server.rsplit('/').next() == self.server.rsplit('/').next();
        ensure!(is_there, Usage(format!("{name} is on {server}; name that server")));
        if lease.owns_clock {
            notify(
                "warning: if a job steps this lease, its next step first runs a few frames that it does not see",
            );
        }
        Ok(lease)
    }

    /// The settings of a lease that has the clock already, which stepping is about to change.
    async fn settings_of_lease(
        &self,
        client: &Client,
        lease: &v1::Lease,
    ) -> Result<Option<v1::WorldSettings>> {
        if !(self.sync && lease.owns_clock) {
            return Ok(None);
        }
        let request = v1::GetWorldRequest { server: lease.server.clone() };
        Ok(client.world().get_world(request).await?.into_inner().settings)
    }

    /// Takes back what this command added to the user's lease. Each step is tried.
    async fn undo(
        &self,
        client: &Client,
        lease: String,
        sensors: Vec<v1::Sensor>,
        found: Option<v1::WorldSettings>,
    ) -> Result<()> {
        let (stepped, mut outcome) = (self.sync && !sensors.is_empty(), Ok(()));
        for v1::Sensor { name, .. } in sensors {
            let destroyed =
                client.sensors().destroy_sensor(v1::DestroySensorRequest { name }).await;
            outcome = outcome.and(destroyed.map(drop));
        }
        let mut world = client.world();
        let restored = match found {
            _ if !stepped => return Ok(outcome?),
            None => world.restore_world_settings(v1::RestoreWorldSettingsRequest { lease }).await,
            settings => {
                world
                    .update_world_settings(v1::UpdateWorldSettingsRequest { lease, settings })
                    .await
            }
        };
        Ok(outcome.and(restored.map(drop))?)
    }

    fn rig(&self) -> Result<v1::Rig> {
        let one = v1::SensorSpec {
            blueprint: self.blueprint.clone().unwrap_or_default(),
            attributes: self.attributes.iter().cloned().collect(),
            pose: self.at.map(|at| v1::Pose { location: Some(at), rotation: None }),
            ..Default::default()
        };
        let mut rig = match &self.rig {
            Some(path) => self.rig_file.read(path, self.parent.clone())?,
            None => {
                let rig = v1::Rig { sensors: vec![one], parent: self.parent.clone() };
                if let Some(note) = note_on_fixed_sensors(&rig) {
                    notify(format!("note: {note}"));
                }
                rig
            }
        };
        rig.sensors.iter_mut().for_each(|sensor| sensor.ros |= self.ros);
        Ok(rig)
    }

    async fn step(&self, client: &Client, lease: String, printer: &mut Printer) -> Result<()> {
        let request = v1::StepRequest {
            source: Some(step_request::Source::Lease(lease)),
            count: self.frames.unwrap_or(u64::MAX),
            ..Default::default()
        };
        let mut messages = client.sensors().step(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            match message.event {
                Some(step_response::Event::Bundle(bundle)) => {
                    bundle
                        .warnings
                        .iter()
                        .for_each(|warning| notify(format!("warning: {warning}")));
                }
                Some(step_response::Event::Frame(frame)) => printer.frame(frame)?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn listen(&self, client: &Client, lease: String, printer: &mut Printer) -> Result<()> {
        let request = v1::StreamSensorsRequest {
            source: Some(stream_sensors_request::Source::Lease(lease)),
            sensor_ids: printer.sensors.iter().map(|sensor| id_of(sensor).into()).collect(),
            frame_limit: self.frames.unwrap_or(0),
            ..Default::default()
        };
        let mut messages = client.sensors().stream_sensors(request).await?.into_inner();
        let mut ends = Vec::<String>::new();
        while let Some(message) = messages.message().await? {
            match message.event {
                Some(stream_sensors_response::Event::Frame(frame)) => {
                    // The others go on, so the call's status would tell of these only later.
                    ends.drain(..).for_each(notify);
                    printer.frame(frame)?;
                }
                Some(stream_sensors_response::Event::Ended(end)) => {
                    printer.dropped += end.dropped;
                    ends.push(format!("{} ended: {}", end.sensor_id, end.reason));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

async fn attach(client: &Client, lease: String, rig: v1::Rig) -> Result<Vec<v1::Sensor>> {
    let attached =
        client.sensors().attach_rig(v1::AttachRigRequest { lease, rig: Some(rig) }).await?;
    let v1::AttachRigResponse { sensors, warnings } = attached.into_inner();
    warnings.iter().for_each(|warning| notify(format!("warning: {warning}")));
    for topic in sensors.iter().flat_map(|sensor| &sensor.ros_topics) {
        notify(format!("expect the ROS 2 topic {topic}"));
    }
    Ok(sensors)
}
