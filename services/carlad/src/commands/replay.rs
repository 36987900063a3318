//! `carlad replay`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use carlad_api::{
    Client,
    v1::{
        self, actor_selector::By, play_replay_request::Source, replay::State, replay_actor::Match,
    },
};
use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{recording::resolve, scene_args::SceneArgs};
use crate::{
    common::Common,
    failure::Usage,
    output::{Output, fields, notify},
};

const BAR_STEPS: u64 = 1000;

#[derive(Debug, Args)]
pub struct ReplayArgs {
    /// Act under this lease, which keeps its sensors and its clock
    #[arg(long, global = true, value_name = "NAME", env = "CARLAD_LEASE")]
    lease: Option<String>,
    #[command(subcommand)]
    command: ReplayCommand,
}

#[derive(Debug, Subcommand)]
enum ReplayCommand {
    /// Check a recording, clear the scene and play
    Play(PlayArgs),
    /// Show the latest replay
    Get {
        server: String,
        /// List its recorded actors with their live ids instead
        #[arg(long)]
        actors: bool,
    },
    /// Change the speed
    Speed {
        server: String,
        /// Recorded seconds for each simulated second; 0 pauses
        #[arg(long, value_name = "X", allow_negative_numbers = true)]
        factor: f64,
        #[command(flatten)]
        which: WhichReplay,
    },
    /// Stop the replay and remove its actors
    Stop {
        server: String,
        /// Leave its actors in the world
        #[arg(long)]
        keep_actors: bool,
        #[command(flatten)]
        which: WhichReplay,
    },
}

#[derive(Debug, Args)]
struct WhichReplay {
    /// Only the replay with this uid, which `play` printed; fail if a later one took its place
    #[arg(long, value_name = "UID")]
    uid: Option<String>,
}

impl WhichReplay {
    /// `server` may be the replay's name too.
    fn name_on(self, server: String) -> String {
        let Some(uid) = self.uid else { return server };
        let id = server.strip_prefix("servers/").unwrap_or(&server);
        format!("servers/{}/replay/{uid}", id.strip_suffix("/replay").unwrap_or(id))
    }
}

#[derive(Debug, Args)]
struct PlayArgs {
    server: String,
    /// A local file, which is uploaded, or else a recording in the store
    file: PathBuf,
    /// FILE is a path on an attached server's host, or a name in its Saved folder
    #[arg(long)]
    server_path: bool,
    /// Seconds into the recording; negative counts from its end
    #[arg(long, value_name = "S", default_value_t = 0.0, allow_negative_numbers = true)]
    start: f64,
    /// Recorded seconds to play; 0 plays to the end
    #[arg(long, value_name = "S", default_value_t = 0.0, allow_negative_numbers = true)]
    duration: f64,
    /// The recorded actor that the spectator follows
    #[arg(long, value_name = "ID|ROLE", value_parser = |text: &str| anyhow::Ok(By::id_or_role(text)))]
    follow: Option<By>,
    /// Recorded seconds for each simulated second; 0 starts paused
    #[arg(long, value_name = "X", default_value_t = 1.0, allow_negative_numbers = true)]
    time_factor: f64,
    /// Leave holder scripts, other leases, the clock and the actors alone
    #[arg(long)]
    keep_scene: bool,
    /// Spawn the recording's own sensors too
    #[arg(long)]
    replay_sensors: bool,
    /// Apply the recorded weather (development builds only)
    #[arg(long)]
    replay_weather: bool,
    #[command(flatten)]
    scene: SceneArgs,
    /// Move the spectator as recorded
    #[arg(long)]
    replay_spectator: bool,
    /// Play on this map instead of the recorded one
    #[arg(long, value_name = "MAP")]
    map_override: Option<String>,
    /// Leave out the vehicle whose role is hero
    #[arg(long)]
    ignore_hero: bool,
    /// Show progress until the end, and fail if the replay does not reach it
    #[arg(long)]
    wait: bool,
}

impl ReplayArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (client, output) = (common.client()?, common.output());
        let (mut replays, lease) = (client.replays(), self.lease.unwrap_or_default());
        let reply = match self.command {
            ReplayCommand::Play(args) => return args.run(&client, lease, output).await,
            ReplayCommand::Get { server: name, actors } => {
                let reply = replays.get_replay(v1::GetReplayRequest { name }).await?;
                if actors {
                    return list_actors(&reply.get_ref().actors, output);
                }
                reply
            }
            ReplayCommand::Speed { server, factor: time_factor, which } => {
                let name = which.name_on(server);
                replays
                    .set_replay_speed(v1::SetReplaySpeedRequest { name, lease, time_factor })
                    .await?
            }
            ReplayCommand::Stop { server, keep_actors, which } => {
                let name = which.name_on(server);
                replays.stop_replay(v1::StopReplayRequest { name, lease, keep_actors }).await?
            }
        };
        output.show(reply.get_ref(), describe)
    }
}

impl PlayArgs {
    async fn run(self, client: &Client, lease: String, output: Output) -> Result<()> {
        let source = if self.server_path {
            let path =
                self.file.to_str().ok_or(Usage("a server-side path must be UTF-8".into()))?;
            Source::ServerPath(path.into())
        } else {
            // Checks the server's name first, as an upload can take long.
            client.servers().get_server(v1::GetServerRequest { name: self.server.clone() }).await?;
            Source::Recording(resolve(client, &self.file).await?)
        };
        let options = v1::ReplayOptions {
            start_seconds: self.start,
            duration_seconds: self.duration,
            follow: self.follow.map(|by| v1::ActorSelector { by: Some(by) }),
            time_factor: Some(self.time_factor),
            keep_scene: self.keep_scene,
            replay_sensors: self.replay_sensors,
            replay_weather: self.replay_weather,
            map_override: self.map_override.unwrap_or_default(),
            ignore_hero: self.ignore_hero,
            replay_spectator: self.replay_spectator,
            substitutes: self.scene.substitutes()?,
            weather: self.scene.weather.unwrap_or_default(),
            refuse_substitutes: self.scene.no_substitutes,
        };
        let request = v1::PlayReplayRequest {
            server: self.server,
            lease,
            source: Some(source),
            options: Some(options),
            request_id: String::new(),
        };
        let replay = client.replays().play_replay(request).await?.into_inner();
        output.show(&replay, |replay| {
            format!("{}\n{}", replay.summary.trim_end(), describe(replay))
        })?;
        replay.substitutions.iter().for_each(|it| notify(format!("substituted: {it}")));
        let warnings = replay.server_warnings.iter().chain(&replay.warnings);
        warnings.for_each(|warning| notify(format!("warning: {warning}")));
        replay.skipped_checks.iter().for_each(|check| notify(format!("not checked: {check}")));
        if self.wait {
            let last = wait(client, &replay).await?;
            output.show(&last, |last| format!("completed at {:.2} s", last.position_seconds))?;
        }
        Ok(())
    }
}

async fn wait(client: &Client, began: &v1::Replay) -> Result<v1::Replay> {
    let style = ProgressStyle::with_template("playing {bar:30} {msg}")?;
    let bar = ProgressBar::new(BAR_STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    let request = v1::WatchReplayRequest { name: began.name.clone() };
    let mut changes = client.replays().watch_replay(request).await?.into_inner();
    loop {
        let replay = changes.message().await?.context("the daemon stopped reporting progress")?;
        if replay.uid != began.uid {
            bail!("another replay took its place");
        }
        match replay.state() {
            State::Completed => return Ok(replay),
            State::Stopped | State::Failed => bail!(
                "the replay ended early, at {:.2} s: {}",
                replay.position_seconds,
                replay.state_detail
            ),
            _ => {
                bar.set_position((replay.progress * BAR_STEPS as f64) as u64);
                bar.set_message(position(&replay));
            }
        }
    }
}

fn position(replay: &v1::Replay) -> String {
    let v1::Replay { position_seconds: at, start_seconds: start, end_seconds: end, .. } = replay;
    format!("{at:.2} s of {start:.2} to {end:.2} s, at {}x", replay.time_factor)
}

fn describe(replay: &v1::Replay) -> String {
    let counts = [Match::Sure, Match::Unsure, Match::Missing].into_iter().filter_map(|quality| {
        let count = replay.actors.iter().filter(|actor| actor.r#match() == quality).count();
        (count > 0).then(|| format!("{count} {}", quality.as_str_name().to_lowercase()))
    });
    fields([
        ("replay", replay.name.clone()),
        ("uid", replay.uid.clone()),
        ("state", replay.state().as_str_name().into()),
        ("because", replay.state_detail.clone()),
        ("recording", replay.recording.clone()),
        ("map", replay.map.clone()),
        ("position", position(replay)),
        ("actors", counts.collect::<Vec<_>>().join(", ")),
        ("lease", replay.lease.clone()),
    ])
}

fn list_actors(actors: &[v1::ReplayActor], output: Output) -> Result<()> {
    output.table(actors, ["RECORDED", "LIVE", "MATCH", "BLUEPRINT", "ROLE"], |actor| {
        [
            actor.recorded_id.to_string(),
            if actor.live_id == 0 { "-".into() } else { actor.live_id.to_string() },
            actor.r#match().as_str_name().into(),
            actor.blueprint.clone(),
            actor.role.clone(),
        ]
    })
}
