//! `carlad verify`: checks carlad's assumptions against a running simulator.
//!
//! A check returns what it saw. Its error is a failure, unless it is [`report::Inconclusive`].

mod actors;
mod checker;
mod clock;
mod drive;
mod meanings;
mod read_only;
mod replay;
mod report;
mod resampled;
mod sensors;
mod ticker;
mod waiter;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use carlad_wire::{Client, SensorKind, stream::sensor_variants};
use tokio::net::lookup_host;
use tokio_util::sync::CancellationToken;

use self::{checker::Checker, report::Report};
use crate::{common::Common, failure::Usage, output::notify, signals::termination};

const QUESTION: &str = "\
The other checks change the world for a while: they drive over its clock, and spawn two cars and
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
    Clamp,
    Rounding,
    Spawn,
    Mark,
    Sensor(&'static str, SensorKind),
    SensorPose,
    CameraStamps,
    InstanceIds,
    StreamEnd,
    Recorder,
    RecordingFile,
    Teardown,
    Replay,
    ReplayedCollision,
    ResampledReplay,
    MapLoad,
}

impl Check {
    const READ_ONLY: [Self; 8] = {
        use Check::*;
        [Episode, Dialect, Settings, Maps, Blueprints, ActorLookup, Weather, ErrorText]
    };

    fn changing() -> impl Iterator<Item = Self> {
        use Check::*;
        let kinds = SensorKind::all().filter(|kind| !kind.is_client_side());
        let blueprints = kinds.map(|kind| (kind.blueprint(), kind)).chain(sensor_variants());
        let sensors = blueprints.map(|(blueprint, kind)| Sensor(blueprint, kind));
        let sensors = sensors.chain([SensorPose, CameraStamps, InstanceIds]);
        let last = [
            StreamEnd,
            Recorder,
            RecordingFile,
            Teardown,
            Replay,
            ReplayedCollision,
            ResampledReplay,
            MapLoad,
        ];
        [Synchronous, Ticks, Clamp, Rounding, Spawn, Mark].into_iter().chain(sensors).chain(last)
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
            Self::Clamp => "frame length",
            Self::Rounding => "step rounding",
            Self::Spawn => "spawn",
            Self::Mark => "extra attribute",
            Self::Sensor(blueprint, _) => blueprint,
            Self::SensorPose => "sensor pose",
            Self::CameraStamps => "camera stamps",
            Self::InstanceIds => "instance ids",
            Self::StreamEnd => "end of a stream",
            Self::Recorder => "recorder",
            Self::RecordingFile => "recording file",
            Self::Teardown => "teardown",
            Self::Replay => "replay",
            Self::ReplayedCollision => "replayed collision",
            Self::ResampledReplay => "resampled replay",
            Self::MapLoad => "map load",
        }
    }

    async fn run(self, checker: &mut Checker, report: &mut Report) -> Result<String> {
        checker.check_usable()?;
        let client = &checker.client;
        match self {
            Self::Episode => read_only::episode(client, &mut report.message).await,
            Self::Dialect => read_only::dialect(client, &mut report.message).await,
            Self::Settings => read_only::settings(client).await,
            Self::Maps => read_only::maps(client).await,
            Self::Blueprints => read_only::blueprints(client).await,
            Self::ActorLookup => read_only::actor_lookup(client).await,
            Self::Weather => read_only::weather(client).await,
            Self::ErrorText => read_only::error_text(client).await,
            Self::Synchronous => clock::synchronous(checker).await,
            Self::Ticks => clock::ticks(checker).await,
            Self::Clamp => clock::clamp(checker).await,
            Self::Rounding => clock::rounding(checker).await,
            Self::Spawn => actors::spawn(checker).await,
            Self::Mark => actors::mark(checker).await,
            Self::Sensor(blueprint, kind) => sensors::payload(checker, blueprint, kind).await,
            Self::SensorPose => meanings::pose(checker).await,
            Self::CameraStamps => meanings::stamps(checker).await,
            Self::InstanceIds => meanings::instance_ids(checker).await,
            Self::StreamEnd => sensors::stream_end(checker).await,
            Self::Recorder => replay::record(checker).await,
            Self::RecordingFile => replay::read_file(checker),
            Self::Teardown => actors::teardown(checker).await,
            Self::Replay => replay::play(checker).await,
            Self::ReplayedCollision => replay::collision(checker).await,
            Self::ResampledReplay => resampled::play(checker).await,
            Self::MapLoad => replay::map_load(checker).await,
        }
    }

    async fn report(self, checker: &mut Checker, report: &mut Report) {
        let outcome = self.run(checker, report).await;
        checker.skip_rest_if_fatal(&outcome);
        report.add(self.subject(), outcome);
    }
}

impl VerifyArgs {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let timeout = Duration::from_secs(self.timeout);
        let client = connect(&self.simulator).await?.with_deadline(timeout);
        let interrupted = watch_signals()?;
        let mut checker = Checker::new(client, timeout, !self.no_cameras, interrupted.clone());
        let mut report = Report::new(common.output());

        for check in Check::READ_ONLY {
            check.report(&mut checker, &mut report).await;
        }
        if checker.check_usable().is_ok() && !self.yes && !consent(&interrupted).await? {
            checker.skip_rest("it changes the world; allow that with --yes");
        }
        for check in Check::changing() {
            check.report(&mut checker, &mut report).await;
        }
        report.add("restore", checker.restore().await);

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
            notify("error: interrupted twice, so the world may not be restored");
            std::process::exit(1);
        }
    });
    Ok(interrupted)
}

async fn consent(interrupted: &CancellationToken) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    write!(io::stderr(), "\n{QUESTION}")?;
    let read = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
    let answer = interrupted.run_until_cancelled(read).await.transpose()?.transpose()?.flatten();
    Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"))
}
