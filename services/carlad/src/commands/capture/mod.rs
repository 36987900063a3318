//! `carlad capture`.

mod notes;
mod writer;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use carlad_api::{
    Client,
    v1::{self, DatasetFormat, capture_request::Source, capture_response::Event},
};
use clap::{Args, ValueEnum};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::{block_in_place, yield_now},
};

use self::notes::Notes;
pub use self::writer::DatasetWriter;
use super::{recording::resolve, scene_args::SceneArgs, sensor::rig_file::RigFileArgs};
use crate::{common::Common, failure::Usage, output::notify, signals::termination};

#[derive(Debug, Args)]
pub struct CaptureArgs {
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

/// In a request, 0 would stand for the default.
fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| *number > 0.0).ok_or("give a number above 0")
}

impl CaptureArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let one_file = self.out.extension().is_some_and(|end| end.eq_ignore_ascii_case("mcap"));
        let (format, writer) = match (self.format, one_file) {
            (Some(Format::Folder), true) => {
                return Err(Usage("--out ends in .mcap, so drop --format folder".into()).into());
            }
            (_, true) => (DatasetFormat::Mcap, DatasetWriter::mcap_file(&self.out)?),
            (Some(Format::Mcap), false) => (DatasetFormat::Mcap, DatasetWriter::folder(&self.out)?),
            (_, false) => (DatasetFormat::Folder, DatasetWriter::folder(&self.out)?),
        };
        let is_bag = format == DatasetFormat::Mcap;
        if !is_bag && (self.live_names || self.zstd) {
            return Err(Usage("--live-names and --zstd need --format mcap".into()).into());
        }
        let (rig, mut bag) = if self.live_names {
            let objects = self.rig_file.read_objects(&self.rig, self.parent)?;
            let sensors = objects.sensors.iter().map(|it| it.spec.clone()).collect();
            (v1::Rig { sensors, parent: None }, objects.live_bag())
        } else {
            (self.rig_file.read(&self.rig, self.parent)?, v1::BagOptions::default())
        };
        (bag.zstd, bag.metadata) = (self.zstd, is_bag && !one_file);
        let client = common.client()?;
        let source = if self.server_path {
            Source::ServerPath(self.file.to_string_lossy().into())
        } else {
            Source::Recording(resolve(&client, &self.file).await?)
        };
        let request = v1::CaptureRequest {
            server: self.server,
            lease: self.lease.unwrap_or_default(),
            source: Some(source),
            rig: Some(rig),
            options: Some(v1::CaptureOptions {
                format: format.into(),
                rate_hz: self.rate.unwrap_or_default(),
                start_seconds: self.start,
                duration_seconds: self.duration,
                follow: self.follow,
                map_override: self.map_override.unwrap_or_default(),
                replay_weather: self.replay_weather,
                sensor_timeout_seconds: self.sensor_timeout.unwrap_or_default(),
                substitutes: self.scene.substitutes()?,
                weather: self.scene.weather.unwrap_or_default(),
                refuse_substitutes: self.scene.no_substitutes,
                bag: Some(bag),
            }),
        };
        let mut notes = Notes::default();
        let tell = |progress: &v1::CaptureProgress| {
            notes.due(progress).iter().for_each(|warning| notify(format!("note: {warning}")));
        };
        let progress = capture(&client, request, writer, termination()?, tell).await?;
        progress.substitutions.iter().for_each(|it| notify(format!("substituted: {it}")));
        common.output().show(&progress, |progress| {
            let (frames, size) = (progress.frame_count, HumanBytes(progress.size_bytes));
            format!("wrote {frames} frames ({size}) to {}", self.out.display())
        })
    }
}

/// Writes a whole dataset with a progress bar. An error says what is on the disk. `tell` gets the
/// progress of each checkpoint before its files are written.
pub async fn capture(
    client: &Client,
    request: v1::CaptureRequest,
    mut writer: DatasetWriter,
    interrupted: impl Future<Output = ()>,
    mut tell: impl FnMut(&v1::CaptureProgress),
) -> Result<v1::CaptureProgress> {
    // With a handler, a limit on file sizes fails a write instead of killing the process.
    let _size_limit = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} frames  {msg}  {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut written = None;
    let receive = async {
        let mut events = client.sensors().capture(request).await?.into_inner();
        let mut writes = Vec::new();
        while let Some(message) = events.message().await? {
            match message.event {
                Some(Event::Write(write)) => writes.push(write),
                // No wait lies within a frame's writes, so an interruption falls between frames.
                Some(Event::Checkpoint(v1::Checkpoint { closing, progress })) => {
                    let progress = progress.unwrap_or_default();
                    if written
                        .as_ref()
                        .is_none_or(|before: &v1::CaptureProgress| before.doubts != progress.doubts)
                        || progress.complete
                    {
                        bar.suspend(|| tell(&progress));
                    }
                    block_in_place(|| writer.commit(&std::mem::take(&mut writes), closing))?;
                    let progress = written.insert(progress);
                    bar.set_length(progress.planned_frame_count);
                    bar.set_position(progress.frame_count);
                    bar.set_message(HumanBytes(progress.size_bytes).to_string());
                    // Behind a slow disk the next message is always there, and Ctrl-C would wait.
                    yield_now().await;
                }
                None => {}
            }
        }
        anyhow::Ok(())
    };
    let outcome = tokio::select! {
        biased;
        () = interrupted => Err(anyhow!("interrupted")),
        outcome = receive => outcome,
    };
    let Some(progress) = written else {
        return outcome.and(Err(anyhow!("the daemon sent no dataset")));
    };
    let whole = outcome.and_then(|()| {
        ensure!(progress.complete, "the daemon ended the capture early");
        Ok(())
    });
    whole.with_context(|| {
        let v1::CaptureProgress { frame_count, planned_frame_count, .. } = progress;
        format!("{writer} holds {frame_count} of {planned_frame_count} frames")
    })?;
    Ok(progress)
}
