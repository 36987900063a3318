//! What happened around a simulator shortly before it ended, which its output does not show.

use std::{convert::Infallible, time::Duration};

use carlad_launch::{Entry, OutputLog, Start, is_fatal_line, memory_kills};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// A large process takes seconds from its SIGKILL to its exit, so the count that is compared is
/// between one and two of these old.
const KILL_COUNT_INTERVAL: Duration = Duration::from_secs(10);
/// How long after a new episode a crash still counts as part of its map load.
const AFTER_MAP_LOAD: Duration = Duration::from_secs(5);
/// Enough to hold the start of a crash that the crash handler is still reporting.
const RECENT_LINES: usize = 200;

#[derive(Debug)]
pub(super) struct Surroundings(Mutex<Seen>);

#[derive(Debug)]
struct Seen {
    /// The kernel's count, the older first.
    memory_kills: [Option<u64>; 2],
    /// The game thread stopped answering before any sign of a crash, as in a map load.
    blocked: bool,
    episode_began: Option<Instant>,
}

impl Surroundings {
    pub(super) fn new() -> Self {
        let seen = Seen { memory_kills: [memory_kills(); 2], blocked: false, episode_began: None };
        Self(seen.into())
    }

    pub(super) async fn count_memory_kills(&self) -> Infallible {
        loop {
            sleep(KILL_COUNT_INTERVAL).await;
            let (now, mut seen) = (memory_kills(), self.0.lock());
            seen.memory_kills = [seen.memory_kills[1], now];
        }
    }

    pub(super) fn kernel_killed_for_memory(&self) -> bool {
        self.0.lock().memory_kills[0].zip(memory_kills()).is_some_and(|(then, now)| now > then)
    }

    /// Every crash blocks the game thread too, but only after its first lines.
    pub(super) fn note_blocked(&self, log: Option<&OutputLog>) {
        let mut recent = log.into_iter().flat_map(|log| log.entries(Start::Last(RECENT_LINES)));
        let crashed = recent.any(|it| matches!(it, Ok(Entry::Line(line)) if is_fatal_line(&line)));
        self.0.lock().blocked = !crashed;
    }

    pub(super) fn note_answer(&self) {
        self.0.lock().blocked = false;
    }

    pub(super) fn note_new_episode(&self) {
        self.0.lock().episode_began = Some(Instant::now());
    }

    pub(super) fn near_map_load(&self) -> bool {
        let seen = self.0.lock();
        seen.blocked || seen.episode_began.is_some_and(|time| time.elapsed() < AFTER_MAP_LOAD)
    }
}
