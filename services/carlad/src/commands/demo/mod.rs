//! `carlad demo`.

mod drive;
mod live;
mod setup;
mod traffic;

use std::{
    fs,
    io::ErrorKind,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use carlad_api::{
    Client,
    v1::{self, actor_selector::By, capture_request::Source},
};
use carlad_console::{Console, Options};
use carlad_daemon::Config;
use carlad_recording::{ActorKind, Reader, Width};
use clap::Args;
use futures::FutureExt;
use indicatif::HumanBytes;

use self::{
    live::Scene,
    setup::{HERO, RATE_HZ, SERVER, sensors},
};
use super::{
    capture::{DatasetWriter, capture},
    console::announce,
    inspect::show_plan,
    recording::{download, resolve},
    server::{describe, started},
};
use crate::{
    common::Common,
    launch_args::{LaunchArgs, SourceArgs, variables},
    local::{LocalDaemon, config_for},
    output::notify,
    signals::termination,
};

const FOLDER: &str = "carlad-demo";
/// About how many pictures and clouds are saved.
const PICTURES: f64 = 12.0;

#[derive(Debug, Args)]
pub struct DemoArgs {
    /// A CARLA recording [default: the demo records a drive of its own]
    recording: Option<PathBuf>,
    /// Seconds into the recording; negative counts from its end
    #[arg(long, value_name = "S", default_value_t = 0.0, allow_negative_numbers = true)]
    start: f64,
    /// Recorded seconds to play at the most; 0 plays to the end
    #[arg(long, value_name = "S", default_value_t = 60.0, value_parser = seconds)]
    duration: f64,
    /// Play on this map instead of the recorded one
    #[arg(long, value_name = "MAP")]
    map_override: Option<String>,
    /// Keep the scene moving and show it in the browser, in place of saving frames
    #[arg(long)]
    console: bool,
    /// Where that page is served [default: 127.0.0.1:50080, or else a free port]
    #[arg(long, value_name = "ADDR", requires = "console")]
    listen: Option<SocketAddr>,
    /// The user that runs the simulator; CARLA refuses to run as root
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| *seconds >= 0.0).ok_or("give a number of 0 or more")
}

impl DemoArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let interrupted = termination()?.shared();
        let (hero, dialect) = match &self.recording {
            Some(file) => examine(file).with_context(|| file.display().to_string())?,
            None => (By::Role(HERO.into()), None),
        };
        let (env, variables) = variables()?;
        let install = env.get("CARLA_TARGET").map(PathBuf::from);
        let standin = install.is_none();
        let source = SourceArgs { install, standin, dialect, ..Default::default() };
        let mut spec = LaunchArgs::default().spec(&source)?;
        if variables.detect_only {
            return show_plan(spec, common);
        }
        let mut config = config_for(&mut spec, self.run_as.clone())?;
        // So that the demo meets the missing blueprints that it would meet on CARLA.
        config.simulator.arguments.extend(standin.then(|| "--standin-catalogue=exact".into()));
        if self.console {
            return self.show(config, spec, hero, common, interrupted).await;
        }
        let out = fresh_folder()?;

        let outcome = async {
            let daemon = LocalDaemon::start(config).await?;
            let client = daemon.client()?;
            let prepared = tokio::select! {
                recording = self.prepare(&client, spec) => recording,
                () = interrupted.clone() => Err(anyhow!("interrupted")),
            };
            let saved =
                async { self.save(&client, prepared?, hero, &out, interrupted).await }.await;
            notify("[4/4] Stopping the simulator and the daemon");
            let stopped = daemon.stop().await;
            saved.and_then(|progress| stopped.map(|()| progress))
        };
        // After a failure, removes the folders if they are empty.
        let progress = outcome.await.inspect_err(|_| {
            let _ = fs::remove_dir(&out).and_then(|()| fs::remove_dir(FOLDER));
        })?;
        let pictures = fs::read_dir(out.join("camera"))?.count();
        common.output().show(&progress, |progress| summary(progress, pictures, &out, standin))
    }

    /// Serves the console on a moving scene until it is interrupted.
    async fn show(
        &self,
        config: Config,
        spec: v1::LaunchSpec,
        hero: By,
        common: &Common,
        interrupted: impl Future<Output = ()>,
    ) -> Result<()> {
        let daemon = LocalDaemon::start_with_token(config).await?;
        let showing = async {
            let client = daemon.client()?;
            let options = Options { listen: self.listen, ..Options::default() };
            let console = Console::bind(&daemon.options, options).await?;
            let recording = self.prepare(&client, spec).await?.name;
            let scene = match self.recording {
                Some(_) => {
                    Scene::Replay { recording, options: Box::new(self.replay_options()), hero }
                }
                None => Scene::Traffic,
            };
            notify("[3/4] Showing the scene in the console, until Ctrl-C");
            announce(&console, &format!("#/servers/{SERVER}?follow={HERO}"), common)?;
            tokio::select! {
                never = console.serve() => match never {},
                failed = scene.keep_moving(&client) => failed,
            }
        };
        let shown = tokio::select! {
            shown = showing => shown,
            () = interrupted => Ok(()),
        };
        notify("[4/4] Stopping the simulator and the daemon");
        shown.and(daemon.stop().await)
    }

    fn replay_options(&self) -> v1::ReplayOptions {
        v1::ReplayOptions {
            start_seconds: self.start,
            duration_seconds: self.duration,
            map_override: self.map_override.clone().unwrap_or_default(),
            ..Default::default()
        }
    }

    /// Starts the simulator, and returns a recording in the store.
    async fn prepare(&self, client: &Client, spec: v1::LaunchSpec) -> Result<v1::Recording> {
        notify("[1/4] Starting a daemon and a simulator");
        let request =
            v1::StartServerRequest { server_id: SERVER.into(), spec: Some(spec), no_wait: false };
        let reply = client.servers().start_server(request).await;
        notify(format!("      {}", describe::summary(&started(client, SERVER, reply).await?)));

        let name = if let Some(file) = &self.recording {
            notify(format!("[2/4] Uploading {}", file.display()));
            resolve(client, file).await?
        } else {
            notify("[2/4] Recording a drive among a few other cars");
            drive::record(client).await?
        };
        Ok(client.recordings().get_recording(v1::GetRecordingRequest { name }).await?.into_inner())
    }

    async fn save(
        &self,
        client: &Client,
        recording: v1::Recording,
        hero: By,
        out: &Path,
        interrupted: impl Future<Output = ()>,
    ) -> Result<v1::CaptureProgress> {
        let v1::Recording { name, map, duration_seconds: total, .. } = recording;
        let map = self.map_override.as_ref().unwrap_or(&map);
        let left = if self.start < 0.0 { total.min(-self.start) } else { total - self.start };
        let seconds = if self.duration > 0.0 { left.min(self.duration) } else { left }.max(0.0);
        notify(format!(
            "[3/4] Replaying {seconds:.1} s in {map} with a camera and a lidar on the hero"
        ));
        let hero = Some(v1::ActorSelector { by: Some(hero) });
        let request = v1::CaptureRequest {
            server: SERVER.into(),
            source: Some(Source::Recording(name.clone())),
            rig: Some(v1::Rig { sensors: sensors(seconds / PICTURES), parent: hero.clone() }),
            options: Some(v1::CaptureOptions {
                rate_hz: RATE_HZ,
                start_seconds: self.start,
                duration_seconds: self.duration,
                follow: hero,
                map_override: self.map_override.clone().unwrap_or_default(),
                ..Default::default()
            }),
            ..Default::default()
        };
        let progress =
            capture(client, request, DatasetWriter::folder(out)?, interrupted, |_| {}).await?;
        if self.recording.is_none() {
            download(client, name, Some(out.join("drive.log")), false).await?;
        }
        Ok(progress)
    }
}

/// The hero or else the first vehicle, and the stand-in's dialect if the recording needs another.
fn examine(file: &Path) -> Result<(By, Option<String>)> {
    let wide = carlad_recording::info(Reader::open(file)?)?.width == Some(Width::F64);
    let actors = carlad_recording::actors(Reader::open(file)?)?.rows;
    let vehicles =
        actors.iter().map(|actor| &actor.spawn).filter(|it| it.kind == ActorKind::Vehicle);
    let hero =
        vehicles.min_by_key(|spawn| !spawn.is_hero()).context("it has no vehicle to follow")?;
    Ok((By::Id(hero.id), wide.then(|| "0.10.0".into())))
}

/// Each run gets a folder of its own, so that none destroys anything.
fn fresh_folder() -> Result<PathBuf> {
    let advice = || format!("cannot make a folder in ./{FOLDER}; run the demo somewhere else");
    fs::create_dir_all(FOLDER).with_context(advice)?;
    let mut run = 1;
    loop {
        let folder = Path::new(FOLDER).join(format!("run-{run}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => run += 1,
            made => return made.map(|()| folder).with_context(advice),
        }
    }
}

fn summary(progress: &v1::CaptureProgress, pictures: usize, out: &Path, standin: bool) -> String {
    let (frames, size, out) =
        (progress.frame_count, HumanBytes(progress.size_bytes), out.display());
    let simulator = if standin {
        "\n\nThe simulator was carlad's stand-in, which is not CARLA: it draws boxes on roads.\n\
         Set CARLA_TARGET to a CARLA install to run the same job there."
    } else {
        ""
    };
    let substituted = progress.substitutions.iter().map(|it| format!("Substituted {it}\n"));
    let doubts = progress.doubts.iter().filter(|doubt| !doubt.contains("stand-in"));
    let notes: String = substituted.chain(doubts.map(|doubt| format!("Note: {doubt}\n"))).collect();
    format!(
        "\n{notes}Replayed {frames} frames, and left nothing running. {out} ({size}) has:\n  \
         camera/        {pictures} PNG pictures\n  \
         lidar/         their point clouds, as PLY\n  \
         actors.jsonl   every vehicle's pose and box in each frame\n  \
         manifest.json  what was captured, and the doubts about it{simulator}"
    )
}
