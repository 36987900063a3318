//! `carlad verify`: checks what carlad takes for granted against a running simulator.
//!
//! A check returns what it saw. Its error is a failure, unless it is a [`Lenient`] one.

mod actors;
mod clock;
mod readings;
mod replay;
mod report;
mod sensors;
mod trial;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use carlad_wire::{Client, SensorKind};
use tokio::net::lookup_host;
use tokio_util::sync::CancellationToken;

use self::{
    report::{Lenient, Report},
    trial::Trial,
};
use crate::{cli::Common, failure::Usage, signals::termination};

const QUESTION: &str = "\
The other checks change the world for a while: they take over its clock, and spawn two cars and
each sensor. A camera crashes a server that runs with -nullrhi; --no-cameras leaves those out.
If no one else has actors there, they also record, replay and reload the map, which ends any other
recording or replay, removes static.prop.mesh actors, and leaves a small file in the server's Saved
folder.
Go on? [y/N] ";

#[derive(Debug, clap::Args)]
pub struct VerifyArgs {
    /// The simulator's RPC port, such as localhost:2000
    #[arg(value_name = "HOST:PORT")]
    simulator: String,
    /// Change the world without asking; it is restored afterwards
    #[arg(short, long)]
    yes: bool,
    /// Leave out the cameras, which crash a server that runs with -nullrhi
    #[arg(long, alias = "nullrhi")]
    no_cameras: bool,
    /// How long one answer may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

#[derive(Clone, Copy, Debug)]
enum Check {
    Episode,
    Dialect,
    Settings,
    Maps,
    Blueprints,
    ActorLookup,
    Weather,
    ErrorText,
    Synchronous,
    Ticks,
    Spawn,
    Mark,
    Sensor(SensorKind),
    StreamEnd,
    Recorder,
    RecordingFile,
    Teardown,
    Replay,
    MapLoad,
}

impl Check {
    const READ_ONLY: [Self; 8] = {
        use Check::*;
        [Episode, Dialect, Settings, Maps, Blueprints, ActorLookup, Weather, ErrorText]
    };

    fn changing() -> impl Iterator<Item = Self> {
        use Check::*;
        let sensors = SensorKind::all().filter(|kind| !kind.is_client_side()).map(Sensor);
        let last = [StreamEnd, Recorder, RecordingFile, Teardown, Replay, MapLoad];
        [Synchronous, Ticks, Spawn, Mark].into_iter().chain(sensors).chain(last)
    }

    fn subject(self) -> &'static str {
        match self {
            Self::Episode => "episode",
            Self::Dialect => "dialect",
            Self::Settings => "settings",
            Self::Maps => "maps",
            Self::Blueprints => "blueprints",
            Self::ActorLookup => "actor lookup",
            Self::Weather => "weather",
            Self::ErrorText => "errors as text",
            Self::Synchronous => "synchronous mode",
            Self::Ticks => "ticks",
            Self::Spawn => "spawn",
            Self::Mark => "extra attribute",
            Self::Sensor(kind) => kind.blueprint(),
            Self::StreamEnd => "end of a stream",
            Self::Recorder => "recorder",
            Self::RecordingFile => "recording file",
            Self::Teardown => "teardown",
            Self::Replay => "replay",
            Self::MapLoad => "map load",
        }
    }

    async fn run(self, trial: &mut Trial, report: &mut Report) -> Result<String> {
        trial.check_usable()?;
        let client = &trial.client;
        match self {
            Self::Episode => readings::episode(client, &mut report.message).await,
            Self::Dialect => readings::dialect(client, &mut report.message).await,
            Self::Settings => readings::settings(client).await,
            Self::Maps => readings::maps(client).await,
            Self::Blueprints => readings::blueprints(client).await,
            Self::ActorLookup => readings::actor_lookup(client).await,
            Self::Weather => readings::weather(client).await,
            Self::ErrorText => readings::error_text(client).await,
            Self::Synchronous => clock::synchronous(trial).await,
            Self::Ticks => clock::ticks(trial).await,
            Self::Spawn => actors::spawn(trial).await,
            Self::Mark => actors::mark(trial).await,
            Self::Sensor(kind) => sensors::payload(trial, kind).await,
            Self::StreamEnd => sensors::stream_end(trial).await,
            Self::Recorder => replay::record(trial).await,
            Self::RecordingFile => replay::read_file(trial),
            Self::Teardown => actors::teardown(trial).await,
            Self::Replay => replay::play(trial).await,
            Self::MapLoad => replay::map_load(trial).await,
        }
    }

    async fn report(self, trial: &mut Trial, report: &mut Report) {
        let outcome = self.run(trial, report).await;
        trial.note(&outcome);
        report.add(self.subject(), outcome);
    }
}

impl VerifyArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let patience = Duration::from_secs(self.timeout);
        let client = connect(&self.simulator).await?.with_deadline(patience);
        let interrupted = watch_signals()?;
        let mut trial = Trial::new(client, patience, !self.no_cameras, interrupted.clone());
        let mut report = Report::new(common.output());

        for check in Check::READ_ONLY {
            check.report(&mut trial, &mut report).await;
        }
        if trial.check_usable().is_ok() && !self.yes && !consent(&interrupted).await? {
            trial.halt("it changes the world; allow that with --yes");
        }
        for check in Check::changing() {
            check.report(&mut trial, &mut report).await;
        }
        report.add("restore", trial.restore().await);

        let passed = report.finish()? && !interrupted.is_cancelled();
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn connect(simulator: &str) -> Result<Client> {
    let addresses = match lookup_host(simulator).await {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            bail!(Usage(format!("{simulator:?} is no HOST:PORT; give one such as localhost:2000")))
        }
        found => found.with_context(|| format!("cannot look up {simulator}"))?,
    };
    // CARLA listens on IPv4 alone.
    let address = addresses.min_by_key(|address| address.is_ipv6());
    let address = address.with_context(|| format!("{simulator} has no address"))?;
    match Client::connect(address).await {
        Ok(client) => Ok(client),
        Err(error) => bail!("{error}; start the simulator, or give the port that it listens on"),
    }
}

/// The first signal ends the checks, so that the world is restored. The second ends the program.
fn watch_signals() -> Result<CancellationToken> {
    let (first, interrupted) = (termination()?, CancellationToken::new());
    let tell = interrupted.clone();
    tokio::spawn(async move {
        first.await;
        let second = termination();
        tell.cancel();
        if let Ok(second) = second {
            second.await;
            eprintln!("error: interrupted twice, so the world may not be restored");
            std::process::exit(1);
        }
    });
    Ok(interrupted)
}

async fn consent(interrupted: &CancellationToken) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("\n{QUESTION}");
    let read = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
    let answer = interrupted.run_until_cancelled(read).await.transpose()?.transpose()?.flatten();
    Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"))
}
