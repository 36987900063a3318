//! How a batch stands, from its folder alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Folder, Item, ItemFolder, Result, State};

const EXAMPLES: usize = 3;
const SLOWEST: usize = 5;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ItemStatus {
    pub name: String,
    pub state: State,
    /// For an item that waits, why its last attempt did not end it.
    pub cause: String,
    pub detail: String,
    pub seconds: f64,
    pub attempts: usize,
    pub failed_attempts: usize,
    pub standin: Option<bool>,
    pub values: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub items: usize,
    pub done: usize,
    pub done_on_standin: usize,
    pub failed: usize,
    pub running: usize,
    pub waiting: usize,
    /// Also those of items that were done in the end.
    pub failed_attempts: usize,
    /// The most frequent first. Items that wait for another attempt are among them.
    pub failures: Vec<Failures>,
    pub slowest: Vec<Timing>,
}

/// The items with one cause.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Failures {
    pub state: State,
    pub cause: String,
    pub count: usize,
    /// That of the first.
    pub detail: String,
    pub examples: Vec<String>,
    /// The number of the first one's last attempt.
    pub attempt: usize,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Timing {
    pub name: String,
    pub seconds: f64,
}

/// What a status needs of a result.
#[derive(Deserialize)]
struct Summary {
    state: State,
    cause: String,
    detail: String,
    seconds: f64,
    standin: Option<bool>,
    attempts: Vec<AttemptSummary>,
}

#[derive(Deserialize)]
struct AttemptSummary {
    state: State,
}

impl Summary {
    /// Of an item that has no result yet.
    fn of_attempts(place: &ItemFolder) -> Result<Self> {
        let folders = place.attempts()?;
        let attempts = Vec::from_iter(folders.iter().map(|folder| folder.read()));
        let last = attempts.last().cloned().unwrap_or_default();
        let (state, under_way) = match folders.last().and_then(|last| last.running()) {
            // Its result is about to appear, and whoever waits for "done" will want to read it.
            Some(running) if running.state == State::Done => (State::Running, None),
            Some(running) => (State::Running, running.seconds_since_start()),
            None if last.state == State::Done => (State::Done, None),
            None => (State::Waiting, None),
        };
        Ok(Self {
            state,
            cause: last.cause,
            detail: last.detail,
            seconds: attempts.iter().fold(under_way.unwrap_or(0.0), |sum, it| sum + it.seconds),
            standin: last.standin,
            attempts: attempts.iter().map(|it| AttemptSummary { state: it.state }).collect(),
        })
    }
}

impl ItemStatus {
    pub fn read(folder: &Folder, Item { name, values, .. }: Item) -> Result<Self> {
        let place = folder.item(&name);
        let Summary { state, cause, detail, seconds, standin, attempts } =
            place.result()?.map_or_else(|| Summary::of_attempts(&place), Ok)?;
        let failed_attempts = attempts.iter().filter(|it| it.state.is_failure()).count();
        Ok(Self {
            name,
            state,
            cause,
            detail,
            seconds,
            attempts: attempts.len(),
            failed_attempts,
            standin,
            values,
        })
    }
}

impl Status {
    pub fn add(&mut self, item: &ItemStatus) {
        self.items += 1;
        self.failed_attempts += item.failed_attempts;
        *match item.state {
            State::Done => &mut self.done,
            State::Running => &mut self.running,
            state if state.is_failure() => &mut self.failed,
            _ => &mut self.waiting,
        } += 1;
        self.done_on_standin +=
            usize::from(item.state == State::Done && item.standin == Some(true));
        if !item.cause.is_empty() {
            self.add_failure(item);
        }
        let place = self.slowest.partition_point(|other| other.seconds >= item.seconds);
        if place < SLOWEST && item.seconds > 0.0 && item.state != State::Waiting {
            self.slowest.insert(place, Timing { name: item.name.clone(), seconds: item.seconds });
            self.slowest.truncate(SLOWEST);
        }
    }

    /// There are few causes: those of a diagnosis, signals and exit statuses.
    fn add_failure(&mut self, item: &ItemStatus) {
        let ItemStatus { name, state, cause, detail, .. } = item;
        let found = self.failures.iter().position(|it| it.state == *state && it.cause == *cause);
        let index = found.unwrap_or_else(|| {
            let (cause, detail) = (cause.clone(), detail.clone());
            self.failures.push(Failures {
                state: *state,
                cause,
                count: 0,
                detail,
                examples: vec![],
                attempt: item.attempts,
            });
            self.failures.len() - 1
        });
        let group = &mut self.failures[index];
        group.count += 1;
        group.examples.extend((group.count <= EXAMPLES).then(|| name.clone()));
        self.failures.sort_by_key(|group| std::cmp::Reverse(group.count));
    }
}
