//! Keeps the history within its count and its disk.

use std::{collections::VecDeque, io};

use super::files::{Folder, Stored};
use crate::HistoryConfig;

/// How many entries one writer adds before it looks at what others have added.
const RECOUNT_AFTER: usize = 100;

/// What the folder held at the last count, and what this writer has added since.
#[derive(Debug, Default)]
pub(super) struct Usage {
    total: Amount,
    adds_until_recount: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Amount {
    entries: u64,
    bytes: u64,
}

impl Amount {
    fn of<'a>(all: impl IntoIterator<Item = &'a Stored>) -> Self {
        all.into_iter().fold(Self::default(), Self::plus)
    }

    fn plus(self, stored: &Stored) -> Self {
        Self { entries: self.entries + 1, bytes: self.bytes.saturating_add(stored.bytes) }
    }

    fn minus(self, stored: &Stored) -> Self {
        Self { entries: self.entries - 1, bytes: self.bytes.saturating_sub(stored.bytes) }
    }

    fn exceeds(self, limit: Self) -> bool {
        self.entries > limit.entries || self.bytes > limit.bytes
    }

    fn percent(self, percent: u64) -> Self {
        let part =
            |whole: u64| whole - (u128::from(whole) * u128::from(100 - percent) / 100) as u64;
        Self { entries: part(self.entries), bytes: part(self.bytes) }
    }
}

impl Usage {
    /// Counts a new entry, and drops old ones if the folder is then over a bound.
    pub(super) fn add(
        &mut self,
        new: &Stored,
        folder: &Folder,
        limits: &HistoryConfig,
    ) -> io::Result<()> {
        let limit = Amount { entries: limits.entries, bytes: limits.bytes };
        self.total = self.total.plus(new);
        if self.adds_until_recount > 0 && !self.total.exceeds(limit) {
            self.adds_until_recount -= 1;
            return Ok(());
        }
        folder.remove_abandoned()?;
        *self = Self { total: trim(folder, new, limit)?, adds_until_recount: RECOUNT_AFTER };
        Ok(())
    }
}

/// Drops the oldest entries, but failures only while they take more than half of a bound, so that
/// a busy night does not push out its own failures. Returns what is left.
fn trim(folder: &Folder, new: &Stored, limit: Amount) -> io::Result<Amount> {
    let all = folder.list()?;
    let mut total = Amount::of(&all);
    if !total.exceeds(limit) {
        return Ok(total);
    }
    let (mut failures, mut others): (VecDeque<_>, VecDeque<_>) =
        all.iter().filter(|it| it.id != new.id).partition(|it| it.failed);
    let mut failed = Amount::of(all.iter().filter(|it| it.failed));
    // A little below the bound, so that the next entries need no listing.
    while total.exceeds(limit.percent(99)) {
        let drops_failure = failed.exceeds(limit.percent(50)) || others.is_empty();
        let failure = drops_failure.then(|| failures.pop_front()).flatten();
        let Some(oldest) = failure.or_else(|| others.pop_front()) else { break };
        folder.remove(oldest);
        total = total.minus(oldest);
        failed = failure.map_or(failed, |oldest| failed.minus(oldest));
    }
    Ok(total)
}
