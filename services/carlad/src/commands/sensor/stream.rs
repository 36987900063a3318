//! `carlad sensor stream`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use carlad_api::{
    Client,
    v1::{
        self, acquire_lease_request::Target, frame::Measurement, step_request, step_response,
        stream_sensors_request, stream_sensors_response,
    },
};
use carlad_dataset::rig::note_on_fixed_sensors;
use clap::{ArgGroup, Args, value_parser};

use super::rig_file::RigFileArgs;
use crate::{
    common::Common,
    failure::Usage,
    output::{Output, notify},
    signals::termination,
    text::one_line,
};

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
    /// Use this lease, as on a server that it holds exclusively, and tear it down afterwards
    #[arg(long, value_name = "NAME", env = "CARLAD_LEASE")]
    lease: Option<String>,
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as fov=110")?;
    Ok((key.trim().into(), value.trim().into()))
}

impl StreamArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (rig, client, interrupted) = (self.rig()?, common.client()?, termination()?);
        let mut lease = None;
        let mut printer = Printer { output: common.output(), frames: 0, dropped: 0 };
        // It outlives the work, so that the release below is what ends the lease.
        let mut _hold = None;
        let work = async {
            let name = lease.insert(self.lease(&client).await?).clone();
            if self.lease.is_none() {
                let holding = v1::HoldLeaseRequest { name: name.clone() };
                _hold = Some(client.leases().hold_lease(holding).await?);
            }
            if let Err(refusal) = attach(&client, name.clone(), rig).await {
                // Nothing was attached, so a lease of the user's stays as it is.
                lease.take_if(|_| self.lease.is_some());
                return Err(refusal);
            }
            if self.sync {
                self.step(&client, name, &mut printer).await
            } else {
                self.listen(&client, name, &mut printer).await
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = interrupted => Ok(()),
        };
        let Some(name) = lease else { return outcome };
        let cleaned = tokio::select! {
            cleaned = self.clean_up(&client, name) => cleaned,
            // The daemon finishes the teardown by itself.
            () = termination()? => return outcome,
        };
        outcome.and(cleaned)?;
        let Printer { frames, dropped, .. } = printer;
        notify(format!("frames: {frames} received, {dropped} lost; the sensors are removed"));
        Ok(())
    }

    async fn lease(&self, client: &Client) -> Result<String> {
        let Some(name) = self.lease.clone() else {
            let request = v1::AcquireLeaseRequest {
                target: Some(Target::Server(self.server.clone())),
                holder: "carlad sensor stream".into(),
                ..Default::default()
            };
            return Ok(client.leases().acquire_lease(request).await?.into_inner().name);
        };
        let v1::Lease { name, server, .. } =
            client.leases().get_lease(v1::GetLeaseRequest { name }).await?.into_inner();
        let is_there = server.rsplit('/').next() == self.server.rsplit('/').next();
        ensure!(is_there, Usage(format!("{name} is on {server}; name that server")));
        Ok(name)
    }

    async fn clean_up(&self, client: &Client, name: String) -> Result<()> {
        if self.lease.is_some() {
            client.sensors().tear_down(v1::TearDownRequest { lease: name }).await?;
        } else {
            client.leases().release_lease(v1::ReleaseLeaseRequest { name }).await?;
        }
        Ok(())
    }

    fn rig(&self) -> Result<v1::Rig> {
        let one = v1::SensorSpec {
            blueprint: self.blueprint.clone().unwrap_or_default(),
            attributes: self.attributes.iter().cloned().collect(),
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

async fn attach(client: &Client, lease: String, rig: v1::Rig) -> Result<()> {
    let attached =
        client.sensors().attach_rig(v1::AttachRigRequest { lease, rig: Some(rig) }).await?;
    let v1::AttachRigResponse { sensors, warnings } = attached.into_inner();
    warnings.iter().for_each(|warning| notify(format!("warning: {warning}")));
    for topic in sensors.iter().flat_map(|sensor| &sensor.ros_topics) {
        notify(format!("expect the ROS 2 topic {topic}"));
    }
    Ok(())
}

struct Printer {
    output: Output,
    frames: u64,
    dropped: u64,
}

impl Printer {
    fn frame(&mut self, mut frame: v1::Frame) -> Result<()> {
        self.frames += 1;
        self.dropped += frame.dropped;
        frame.data.clear();
        self.output.show(&frame, |frame| {
            let v1::Frame { sensor_id, number, time_seconds, dropped, .. } = frame;
            let lost =
                if *dropped > 0 { format!("  ({dropped} lost before)") } else { String::new() };
            format!("frame {number}  {time_seconds:.3} s  {sensor_id}  {}{lost}", summary(frame))
        })
    }
}

fn summary(frame: &v1::Frame) -> String {
    let name = |actor: &Option<v1::Actor>| {
        actor
            .as_ref()
            .map(|actor| format!("{} {}", one_line(&actor.blueprint), actor.id))
            .unwrap_or_default()
    };
    match &frame.measurement {
        Some(Measurement::Image(image)) => {
            let encoding = image.encoding().as_str_name();
            format!("{}x{} {encoding}, {} bytes", image.width, image.height, frame.data_size)
        }
        Some(Measurement::PointCloud(cloud)) => {
            format!("{} points", cloud.channel_point_counts.iter().sum::<u32>())
        }
        Some(Measurement::Radar(scan)) => format!("{} detections", scan.detection_count),
        Some(Measurement::Imu(imu)) => {
            let v1::Vector3 { x, y, z } = imu.acceleration.unwrap_or_default();
            format!("{x:.2} {y:.2} {z:.2} m/s², heading {:.1}°", imu.compass)
        }
        Some(Measurement::Gnss(fix)) => {
            format!("{:.7}° N {:.7}° E {:.2} m", fix.latitude, fix.longitude, fix.altitude)
        }
        Some(Measurement::Collision(hit)) => format!("hit {}", name(&hit.other)),
        Some(Measurement::Obstacle(seen)) => {
            format!("{} at {:.2} m", name(&seen.other), seen.distance)
        }
        None => format!("{} bytes", frame.data_size),
    }
}
