//! Keeps a `carlad-ros probe` running, and passes on what it prints.

use std::{collections::BTreeSet, io, process::Stdio, sync::Arc, time::Duration};

use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::Command,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::network::Network;
use crate::RosConfig;
use crate::config::TOKEN_VARIABLES;

const FORMAT: u32 = 1;
/// How long a probe may be silent before it counts as stuck. It prints twice a second.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// Variables that the probe must not inherit: they hide Cyclone publishers and force shared memory.
const REMOVED_VARIABLES: [&str; 2] = ["ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"];

pub(super) type Publishers = BTreeSet<String>;

/// One line of the probe's output.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Observation {
    pub format: u32,
    pub clock_publishers: Publishers,
    pub clock_ticking: bool,
    pub clock_rate_hz: f64,
    pub map_publishers: Publishers,
    pub map_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ProbeState {
    /// It is starting, or starting again.
    Pending,
    Running(Observation),
    /// It will not start, for this reason. It is still tried now and then.
    Failed(String),
}

/// A supervised probe process. Dropping this kills it, and a killed daemon's ends at its next line.
#[derive(Debug)]
pub(super) struct Probe {
    pub state: watch::Receiver<ProbeState>,
    _task: AbortOnDropHandle<()>,
}

impl ProbeState {
    pub fn observation(&self) -> Option<&Observation> {
        match self {
            Self::Running(observation) => Some(observation),
            Self::Pending | Self::Failed(_) => None,
        }
    }
}

impl Probe {
    pub fn start(config: &Arc<RosConfig>, network: Network) -> Self {
        let (sender, state) = watch::channel(ProbeState::Pending);
        let task = tokio::spawn(supervise(config.clone(), network, sender));
        Self { state, _task: AbortOnDropHandle::new(task) }
    }

    /// The publishers of either topic that it discovers within `listen` of its start.
    pub async fn survey(&mut self, listen: Duration) -> Publishers {
        let started = self.state.wait_for(|state| *state != ProbeState::Pending).await;
        if started.is_ok_and(|state| state.observation().is_some()) {
            sleep(listen).await;
        }
        let state = self.state.borrow();
        state
            .observation()
            .map(|seen| &seen.clock_publishers | &seen.map_publishers)
            .unwrap_or_default()
    }
}

async fn supervise(config: Arc<RosConfig>, network: Network, state: watch::Sender<ProbeState>) {
    let mut pause = FIRST_PAUSE;
    loop {
        let mut reasons = Vec::new();
        let mut has_worked = false;
        for rmw in network.readers() {
            let reason = run(&config, network, rmw, &state).await;
            has_worked = state.borrow().observation().is_some();
            if has_worked {
                tracing::warn!(domain = network.domain_id, reason, "restarting the ROS 2 probe");
                break;
            }
            reasons.push(reason);
        }
        if has_worked {
            pause = FIRST_PAUSE;
            state.send_replace(ProbeState::Pending);
        } else {
            pause = MAX_PAUSE.min(pause * 2);
            reasons.dedup();
            state.send_replace(ProbeState::Failed(reasons.join("; ")));
        }
        sleep(pause).await;
    }
}

/// Runs the probe once, and says why it ended.
async fn run(
    config: &RosConfig,
    network: Network,
    rmw: &str,
    state: &watch::Sender<ProbeState>,
) -> String {
    let program = config.probe_program();
    let mut command = Command::new(&program);
    carlad_launch::use_original_file_limit(&mut command);
    for name in REMOVED_VARIABLES.into_iter().chain(TOKEN_VARIABLES) {
        command.env_remove(name);
    }
    let spawned = command
        .arg("probe")
        .envs(&config.environment)
        .envs(network.environment(config))
        .env("RMW_IMPLEMENTATION", rmw)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Keeps the terminal's Ctrl-C from it, which would look like a crash.
        .process_group(0)
        .kill_on_drop(true)
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => return format!("cannot run {}: {error}", program.display()),
    };
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
        unreachable!("both were piped");
    };
    let ended = async { timeout(SILENCE_TIMEOUT, child.wait()).await? };
    let outcome = async {
        let ((), excerpt) =
            tokio::try_join!(read_observations(stdout, state), stderr_excerpt(stderr))?;
        io::Result::Ok(format!("with {rmw} it ended ({}){excerpt}", ended.await?))
    };
    outcome.await.unwrap_or_else(|error| error.to_string())
}

async fn read_observations(
    stdout: impl AsyncRead + Unpin,
    state: &watch::Sender<ProbeState>,
) -> io::Result<()> {
    let mut lines = BufReader::new(stdout).split(b'\n');
    let stuck = |_| io::Error::other(format!("it printed nothing for {SILENCE_TIMEOUT:?}"));
    while let Some(line) = timeout(SILENCE_TIMEOUT, lines.next_segment()).await.map_err(stuck)?? {
        // Middlewares write their own notices to standard output too.
        if line.starts_with(b"{") {
            let seen = serde_json::from_slice::<Observation>(&line)
                .ok()
                .filter(|seen| seen.format == FORMAT);
            let seen =
                seen.ok_or_else(|| io::Error::other("it belongs to another version of carlad"))?;
            state.send_replace(ProbeState::Running(seen));
        }
    }
    Ok(())
}

/// Drains standard error, and returns its beginning as the end of a sentence.
async fn stderr_excerpt(stderr: impl AsyncRead + Unpin) -> io::Result<String> {
    const MAX_BYTES: usize = 400;
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut text = String::new();
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        if text.len() < MAX_BYTES && !line.trim().is_empty() {
            text += if text.is_empty() { ": " } else { " " };
            text += line.trim();
        }
    }
    text.truncate(text.floor_char_boundary(MAX_BYTES));
    Ok(text)
}
