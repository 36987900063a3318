//! One try at an item.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{ItemFolder, disk};
use crate::Result;
use crate::error::cannot;

/// How often a running attempt touches its record.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
/// After this long without a heartbeat, it no longer counts as running.
const SILENCE: Duration = Duration::from_secs(60);
/// What a disk must still take after a failure, or it counts as full.
const PROBE_BYTES: usize = 64 << 10;
const OUTPUT_TAIL_BYTES: u64 = 4096;
const MAX_LINE_BYTES: usize = 300;
/// The cause of an attempt that met a full disk.
pub const DISK_FULL: &str = "DISK_FULL";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Done,
    CommandFailed,
    SimulatorFailed,
    TimedOut,
    Running,
    /// Of an item that has neither a result nor a running attempt.
    Waiting,
    /// Of an attempt that a signal or a power cut ended. It uses up no try.
    #[default]
    Interrupted,
    /// Of an attempt that failed through no fault of its item, as for a missing driver. It uses up no try.
    Blocked,
}

impl State {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::CommandFailed | Self::SimulatorFailed | Self::TimedOut)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::CommandFailed => "command_failed",
            Self::SimulatorFailed => "simulator_failed",
            Self::TimedOut => "timed_out",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Interrupted => "interrupted",
            Self::Blocked => "blocked",
        }
    }
}

/// `attempt.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attempt {
    pub number: u32,
    pub state: State,
    /// What failures are grouped by, such as `CRASH` or `exit status 3`.
    pub cause: String,
    pub detail: String,
    pub retryable: bool,
    pub exit_status: Option<u8>,
    pub host: String,
    pub server: Option<String>,
    /// Whether that server was the stand-in. `None` if the attempt got no server.
    pub standin: Option<bool>,
    pub start_time: Option<String>,
    pub end_time: Option<String>,
    /// How long the command ran.
    pub seconds: f64,
    pub diagnosis: Option<serde_json::Value>,
}

impl Attempt {
    pub(crate) fn seconds_since_start(&self) -> Option<f64> {
        let start: prost_types::Timestamp = self.start_time.as_ref()?.parse().ok()?;
        Some(SystemTime::try_from(start).ok()?.elapsed().ok()?.as_millis() as f64 / 1e3)
    }
}

#[derive(Clone, Debug)]
pub struct AttemptFolder(PathBuf);

impl AttemptFolder {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn item(&self) -> ItemFolder {
        ItemFolder::at(self.0.ancestors().nth(2).unwrap_or(&self.0).into())
    }

    pub fn output(&self) -> PathBuf {
        self.0.join("output.log")
    }

    pub fn simulator_log(&self) -> PathBuf {
        self.0.join("simulator.log")
    }

    fn number(&self) -> u32 {
        self.0.file_name().and_then(|name| name.to_str()?.parse().ok()).unwrap_or(0)
    }

    fn record(&self) -> PathBuf {
        self.0.join("attempt.json")
    }

    /// Where the item's result goes when the item is tried again. Its budgets start after that attempt.
    pub(super) fn earlier_result(&self) -> PathBuf {
        self.0.join("result.json")
    }

    /// A record that a power cut has emptied reads as interrupted.
    pub fn read(&self) -> Attempt {
        let record = disk::read(&self.record()).ok().flatten().unwrap_or_default();
        Attempt { number: self.number(), ..record }
    }

    /// An attempt is done only once all that its command wrote is on the disk.
    pub fn write(&self, attempt: &Attempt) -> Result<()> {
        if attempt.state != State::Done {
            return disk::write_unsynced(&self.record(), attempt);
        }
        disk::sync_tree(&self.item().out())?;
        disk::write(&self.record(), attempt)
    }

    pub fn beat(&self) -> Result<()> {
        let record = self.record();
        let touched = File::options()
            .append(true)
            .open(&record)
            .and_then(|it| it.set_modified(SystemTime::now()));
        touched.map_err(cannot("write", &record))
    }

    /// The record, if the attempt is running as far as the folder tells. One that is done still
    /// resets its world.
    pub(crate) fn running(&self) -> Option<Attempt> {
        let silence = self.record().metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        (silence < SILENCE)
            .then(|| self.read())
            .filter(|attempt| matches!(attempt.state, State::Running | State::Done))
    }

    /// Whether this disk is full, or the end of the command's output reports a full disk. That message
    /// has other causes too, such as a limit on inotify, so it does not count twice in a row.
    pub fn met_full_disk(&self) -> bool {
        let probe = self.0.join("probe.partial");
        let bytes = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(PROBE_BYTES));
        let written = fs::write(&probe, bytes).and_then(|()| File::open(&probe)?.sync_all());
        let _ = fs::remove_file(probe);
        let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        let tail = self.end_of_output().unwrap_or_default();
        let says_so =
            ["No space left on device", "Disk quota exceeded"].map(|it| tail.contains(it));
        let before = self.item().attempt(self.number().saturating_sub(1)).read();
        written.is_err_and(|error| is_full(error.kind()))
            || says_so.contains(&true) && before.cause != DISK_FULL
    }

    /// The command's last line of output, without carlad's own.
    pub fn last_line(&self) -> Option<String> {
        let tail = self.end_of_output().ok()?;
        let mut lines = tail.rsplit(['\n', '\r']).map(str::trim);
        let line = lines.find(|line| !line.is_empty() && !line.starts_with("carlad: "))?;
        Some(line[..line.floor_char_boundary(MAX_LINE_BYTES)].into())
    }

    fn end_of_output(&self) -> std::io::Result<String> {
        let (mut file, mut tail) = (File::open(self.output())?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_TAIL_BYTES)))?;
        file.take(OUTPUT_TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).into())
    }
}

/// RFC 3339 in UTC, to the millisecond.
pub fn now() -> String {
    let time = prost_types::Timestamp::from(SystemTime::now());
    prost_types::Timestamp { nanos: time.nanos / 1_000_000 * 1_000_000, ..time }.to_string()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
