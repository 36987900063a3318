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

use super::{config::RosConfig, network::Network};

const FORMAT: u32 = 1;
/// A probe prints twice a second, so one that is silent this long is stuck.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// These would hide a Cyclone publisher from the probe, and force shared memory on it.
const UNINHERITED: [&str; 2] = ["ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"];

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
pub(super) enum Sight {
    /// It is starting, or starting again.
    Pending,
    Seen(Observation),
    /// It will not start, for this reason. It is still tried now and then.
    Broken(String),
}

/// Dropping it kills the process. If the daemon is killed, the probe ends at its next line.
#[derive(Debug)]
pub(super) struct Probe {
    pub sight: watch::Receiver<Sight>,
    _task: AbortOnDropHandle<()>,
}

impl Sight {
    pub fn observation(&self) -> Option<&Observation> {
        match self {
            Self::Seen(observation) => Some(observation),
            Self::Pending | Self::Broken(_) => None,
        }
    }
}

impl Probe {
    pub fn start(config: &Arc<RosConfig>, network: Network) -> Self {
        let (sender, sight) = watch::channel(Sight::Pending);
        let task = tokio::spawn(supervise(config.clone(), network, sender));
        Self { sight, _task: AbortOnDropHandle::new(task) }
    }

    /// The publishers of either topic that it discovers within `listen` of its start.
    pub async fn survey(&mut self, listen: Duration) -> Publishers {
        let started = self.sight.wait_for(|sight| *sight != Sight::Pending).await;
        if started.is_ok_and(|sight| sight.observation().is_some()) {
            sleep(listen).await;
        }
        let sight = self.sight.borrow();
        sight
            .observation()
            .map(|seen| &seen.clock_publishers | &seen.map_publishers)
            .unwrap_or_default()
    }
}

async fn supervise(config: Arc<RosConfig>, network: Network, sight: watch::Sender<Sight>) {
    let mut pause = FIRST_PAUSE;
    loop {
        let mut reasons = Vec::new();
        let mut has_worked = false;
        for rmw in network.readers() {
            let reason = run(&config, network, rmw, &sight).await;
            has_worked = sight.borrow().observation().is_some();
            if has_worked {
                tracing::warn!(domain = network.domain_id, reason, "restarting the ROS 2 probe");
                break;
            }
            reasons.push(reason);
        }
        if has_worked {
            pause = FIRST_PAUSE;
            sight.send_replace(Sight::Pending);
        } else {
            pause = LONGEST_PAUSE.min(pause * 2);
            reasons.dedup();
            sight.send_replace(Sight::Broken(reasons.join("; ")));
        }
        sleep(pause).await;
    }
}

/// Runs the probe once, and says why it ended.
async fn run(
    config: &RosConfig,
    network: Network,
    rmw: &str,
    sight: &watch::Sender<Sight>,
) -> String {
    let program = config.probe_program();
    let mut command = Command::new(&program);
    for name in UNINHERITED {
        command.env_remove(name);
    }
    let spawned = command
        .arg("probe")
        .env_remove("CARLAD_TOKEN")
        .envs(&config.environment)
        .envs(network.environment(config))
        .env("RMW_IMPLEMENTATION", rmw)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Out of reach of the terminal's Ctrl-C, which would look like a crash.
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
    let ended = async { timeout(SILENCE_LIMIT, child.wait()).await? };
    let outcome = async {
        let ((), complaint) = tokio::try_join!(relay(stdout, sight), first_words(stderr))?;
        io::Result::Ok(format!("with {rmw} it ended ({}){complaint}", ended.await?))
    };
    outcome.await.unwrap_or_else(|error| error.to_string())
}

async fn relay(stdout: impl AsyncRead + Unpin, sight: &watch::Sender<Sight>) -> io::Result<()> {
    let mut lines = BufReader::new(stdout).split(b'\n');
    let stuck = |_| io::Error::other(format!("it printed nothing for {SILENCE_LIMIT:?}"));
    while let Some(line) = timeout(SILENCE_LIMIT, lines.next_segment()).await.map_err(stuck)?? {
        // Middlewares write their own notices to standard output too.
        if line.starts_with(b"{") {
            let seen = serde_json::from_slice::<Observation>(&line)
                .ok()
                .filter(|seen| seen.format == FORMAT);
            let seen =
                seen.ok_or_else(|| io::Error::other("it belongs to another version of carlad"))?;
            sight.send_replace(Sight::Seen(seen));
        }
    }
    Ok(())
}

/// Drains standard error, and returns its beginning as the end of a sentence.
async fn first_words(stderr: impl AsyncRead + Unpin) -> io::Result<String> {
    const MAX_BYTES: usize = 400;
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut words = String::new();
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        if words.len() < MAX_BYTES && !line.trim().is_empty() {
            words += if words.is_empty() { ": " } else { " " };
            words += line.trim();
        }
    }
    words.truncate(words.floor_char_boundary(MAX_BYTES));
    Ok(words)
}
