//! `carlad capture`.

mod notes;
mod receive;
mod writer;

use std::{path::PathBuf, pin::pin};

use anyhow::{Result, bail, ensure};
use carlad_api::{
    Client,
    v1::{self, DatasetFormat, capture_request::Source},
};
use carlad_wire::models::is_vehicle_or_walker;
use clap::{Args, ValueEnum};
use indicatif::HumanBytes;

use self::notes::Notes;
pub use self::{receive::capture, writer::DatasetWriter};
use super::{
    leasing::{HeldLease, lease_from_pool},
    recording::resolve,
    scene_args::SceneArgs,
    sensor::rig_file::RigFileArgs,
};
use crate::{common::Common, failure::Usage, output::notify, signals::termination};

#[derive(Debug, Args)]
pub struct CaptureArgs {
    /// A server, or a pool to lease one from
    #[arg(value_name = "SERVER|POOL")]
    server: String,
    /// A recording: a local file, or a name in the daemon's store
    file: PathBuf,
    /// The sensors: carlad's own rig file, or the Leaderboard's, ros-bridge's or Autoware's
    #[arg(long, value_name = "FILE")]
    rig: PathBuf,
    #[command(flatten)]
    rig_file: RigFileArgs,
    /// A new or empty folder, or a new file whose name ends in .mcap
    #[arg(long, short, value_name = "PATH")]
    out: PathBuf,
    /// [default: mcap if --out ends in .mcap, else folder]
    #[arg(long)]
    format: Option<Format>,
    /// Folder only: add 2D boxes, masks, visibility and point counts, which an export needs
    #[arg(long)]
    labels: bool,
    /// Make each lidar cloud the last whole turn, instead of the part of one frame
    #[arg(long)]
    whole_turns: bool,
    /// Folder only: store RGB pictures as JPEG, of a quality from 1 to 100 [default: 90]
    #[arg(long, value_name = "QUALITY", require_equals = true, value_parser = clap::value_parser!(u32).range(1..=100))]
    jpeg: Option<Option<u32>>,
    /// Folder only: what PNG files are compressed for [default: small for segmentation, else fast]
    #[arg(long)]
    png: Option<Png>,
    /// Go on with the same capture in --out, if one is there. A retry of 'carlad run' implies it
    #[arg(long)]
    resume: bool,
    /// MCAP only: use the topics, frames and encodings of the ROS 2 bridge
    #[arg(long)]
    live_names: bool,
    /// MCAP only: compress with Zstandard
    #[arg(long)]
    zstd: bool,
    /// The recorded actor that carries the rig [default: as the rig says]
    #[arg(long, value_name = "ID|ROLE")]
    parent: Option<v1::ActorSelector>,
    /// Frames for each recorded second [default: 20]
    #[arg(long, value_name = "HZ", value_parser = positive)]
    rate: Option<f64>,
    /// Seconds into the recording; negative counts from its end
    #[arg(long, value_name = "S", default_value_t = 0.0, allow_negative_numbers = true)]
    start: f64,
    /// Recorded seconds to capture; 0 captures to the end
    #[arg(long, value_name = "S", default_value_t = 0.0)]
    duration: f64,
    /// The recorded actor that the spectator follows
    #[arg(long, value_name = "ID|ROLE")]
    follow: Option<v1::ActorSelector>,
    /// Play on this map instead of the recorded one
    #[arg(long, value_name = "MAP")]
    map_override: Option<String>,
    /// Apply the recorded weather, which only development builds can
    #[arg(long)]
    replay_weather: bool,
    #[command(flatten)]
    scene: SceneArgs,
    /// FILE is a path on the host of an attached server, or a name in its Saved folder
    #[arg(long)]
    server_path: bool,
    /// How long to wait for a sensor's frame [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    sensor_timeout: Option<f64>,
    /// Capture under this lease, as on a server that it holds exclusively
    #[arg(long, value_name = "NAME", env = "CARLAD_LEASE")]
    lease: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    /// PNG, PLY and JSON lines, in CARLA's axes
    Folder,
    /// ROS 2 messages, in ROS axes
    Mcap,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Png {
    Fast,
    Small,
}

/// In a request, 0 would stand for the default.
pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| *number > 0.0).ok_or("give a number above 0")
}

impl CaptureArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (format, writer) = (self.format()?, self.writer()?);
        let mut request = self.request(format, &writer)?;
        let mut interrupted = pin!(termination()?);
        let leasing = async {
            let held = self.lease_of_pool(common).await?;
            let client =
                held.as_ref().map_or_else(|| common.client(), |it| Ok(Client::new(&it.daemon)?))?;
            let source = if self.server_path {
                Source::ServerPath(self.file.to_string_lossy().into())
            } else {
                Source::Recording(resolve(&client, &self.file).await?)
            };
            anyhow::Ok((held, client, source))
        };
        let (held, client, source) = tokio::select! {
            () = &mut interrupted => bail!("interrupted"),
            leased = leasing => leased?,
        };
        request.source = Some(source);
        if let Some(lease) = &self.lease {
            check_no_road_users(&client, lease).await?;
        }
        if let Some(HeldLease { lease, .. }) = &held {
            (request.server, request.lease) = (lease.server.clone(), lease.name.clone());
        }

        let (mut notes, mut kept) = (Notes::default(), None);
        let tell = |progress: &v1::CaptureProgress| {
            kept.get_or_insert(progress.frame_count);
            notes.due(progress).iter().for_each(|warning| notify(format!("note: {warning}")));
        };
        let outcome = capture(&client, request, writer, interrupted, tell).await;
        if let Some(held) = held {
            held.release().await.inspect(|loss| notify(&loss.explanation));
        }
        let progress = outcome?;
        progress.substitutions.iter().for_each(|it| notify(format!("substituted: {it}")));
        common.output().show(&progress, |progress| {
            let (frames, size, out) =
                (progress.frame_count, HumanBytes(progress.size_bytes), self.out.display());
            match kept.unwrap_or(0) {
                0 => format!("wrote {frames} frames ({size}) to {out}"),
                kept if kept == frames => format!("{out} already has all {frames} frames"),
                kept => {
                    format!(
                        "wrote the last {} of {frames} frames to {out} ({size} in all)",
                        frames - kept
                    )
                }
            }
        })
    }

    /// Refuses the options and the rig that a capture would refuse before it has a simulator.
    pub fn check(&self, with_rig: bool) -> Result<()> {
        self.format()?;
        self.scene.substitutes()?;
        if with_rig {
            self.read_rig()?;
        }
        Ok(())
    }

    pub fn weather(&self) -> Option<&str> {
        self.scene.weather.as_deref()
    }

    fn is_one_file(&self) -> bool {
        self.out.extension().is_some_and(|end| end.eq_ignore_ascii_case("mcap"))
    }

    fn format(&self) -> Result<DatasetFormat> {
        let usage = |text: &str| Err(Usage(text.into()).into());
        let format = match (self.format, self.is_one_file()) {
            (Some(Format::Folder), true) => {
                return usage("--out ends in .mcap, so drop --format folder");
            }
            (Some(Format::Mcap), _) | (_, true) => DatasetFormat::Mcap,
            _ => DatasetFormat::Folder,
        };
        if format == DatasetFormat::Folder && (self.live_names || self.zstd) {
            return usage("--live-names and --zstd need --format mcap");
        }
        if format == DatasetFormat::Mcap
            && (self.labels || self.jpeg.is_some() || self.png.is_some())
        {
            return usage("--labels, --jpeg and --png are for a folder, not for MCAP");
        }
        Ok(format)
    }

    fn writer(&self) -> Result<DatasetWriter> {
        let attempt =
            std::env::var("CARLAD_ATTEMPT").ok().and_then(|text| text.parse::<u32>().ok());
        DatasetWriter::new(&self.out, self.is_one_file(), self.resume || attempt > Some(1))
    }

    fn read_rig(&self) -> Result<(v1::Rig, v1::BagOptions)> {
        Ok(if self.live_names {
            let objects = self.rig_file.read_objects(&self.rig, self.parent.clone())?;
            let sensors = objects.sensors.iter().map(|it| it.spec.clone()).collect();
            (v1::Rig { sensors, parent: None }, objects.live_bag())
        } else {
            (self.rig_file.read(&self.rig, self.parent.clone())?, v1::BagOptions::default())
        })
    }

    /// Without its recording.
    fn request(&self, format: DatasetFormat, writer: &DatasetWriter) -> Result<v1::CaptureRequest> {
        let (rig, mut bag) = self.read_rig()?;
        (bag.zstd, bag.metadata) = (self.zstd, format == DatasetFormat::Mcap && !writer.one_file);
        let png = match self.png {
            None => v1::PngCompression::Unspecified,
            Some(Png::Fast) => v1::PngCompression::Fast,
            Some(Png::Small) => v1::PngCompression::Small,
        };
        let options = v1::CaptureOptions {
            format: format.into(),
            rate_hz: self.rate.unwrap_or_default(),
            start_seconds: self.start,
            duration_seconds: self.duration,
            follow: self.follow.clone(),
            map_override: self.map_override.clone().unwrap_or_default(),
            replay_weather: self.replay_weather,
            sensor_timeout_seconds: self.sensor_timeout.unwrap_or_default(),
            substitutes: self.scene.substitutes()?,
            weather: self.scene.weather.clone().unwrap_or_default(),
            refuse_substitutes: self.scene.no_substitutes,
            bag: Some(bag),
            labels: self.labels,
            whole_turns: self.whole_turns,
            pictures: self.jpeg.map(|quality| v1::PictureOptions {
                format: v1::PictureFormat::Jpeg.into(),
                jpeg_quality: quality.unwrap_or(0),
            }),
            png_compression: png.into(),
            resume_manifest: writer.earlier_manifest.clone().unwrap_or_default(),
        };
        let (server, lease) = (self.server.clone(), self.lease.clone().unwrap_or_default());
        Ok(v1::CaptureRequest {
            server,
            lease,
            source: None,
            rig: Some(rig),
            options: Some(options),
        })
    }

    /// `None` unless a pool has the name, and no server.
    async fn lease_of_pool(&self, common: &Common) -> Result<Option<HeldLease>> {
        if self.lease.is_some() {
            return Ok(None);
        }
        let (client, name) = (common.client()?, &self.server);
        let pools = client.leases().list_pools(v1::ListPoolsRequest {}).await?.into_inner().pools;
        if pools.is_empty() {
            return Ok(None);
        }
        let server = client.servers().get_server(v1::GetServerRequest { name: name.clone() }).await;
        match server.map(|server| server.into_inner().pool) {
            Ok(pool) if pool.is_empty() => return Ok(None),
            Ok(pool) => {
                bail!("{name} belongs to a pool; give the pool's name, {pool}, in its place")
            }
            Err(_) if pools.iter().all(|pool| pool.name != *name) => return Ok(None),
            Err(_) => {}
        }
        let holder = format!("carlad capture (pid {})", std::process::id());
        let request = v1::AcquireLeaseRequest { holder, ..Default::default() };
        lease_from_pool(&common.connect_options(), name, request, None).await.map(Some)
    }
}

/// Refuses a lease that has spawned a vehicle or a walker, which the capture's play would remove.
async fn check_no_road_users(client: &Client, lease: &str) -> Result<()> {
    let found = client.leases().get_lease(v1::GetLeaseRequest { name: lease.into() }).await?;
    let v1::Lease { name, server, .. } = found.into_inner();
    let mut request = v1::ListActorsRequest { server, ..Default::default() };
    loop {
        let page = client.world().list_actors(request.clone()).await?.into_inner();
        for v1::Actor { id, blueprint, attributes, .. } in page.actors {
            let is_its_own =
                attributes.get("carlad_lease").map(String::as_str) == name.rsplit('/').next();
            ensure!(
                !(is_its_own && is_vehicle_or_walker(&blueprint)),
                "{name} has actor {id} ({blueprint}), which a capture would remove; destroy it first, \
                 or capture on another server"
            );
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(());
        }
    }
}
