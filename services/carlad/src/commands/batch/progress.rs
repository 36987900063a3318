//! A bar on a terminal, and elsewhere a line for each item. Both have the counts and the time left.

use std::time::{Duration, Instant};

use anyhow::Result;
use carlad_batch::{Attempt, Item, ItemResult, State};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    output::{Output, notify},
    text::one_line,
};

const REDRAW: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub all: usize,
    pub done: usize,
    pub failed: usize,
}

pub struct Progress {
    pub counts: Counts,
    bar: ProgressBar,
    output: Output,
    began: Instant,
    /// Since it began.
    ended: usize,
    running: usize,
}

impl Counts {
    pub fn left(self) -> usize {
        self.all - self.done - self.failed
    }
}

impl Progress {
    pub fn new(counts: Counts, output: Output) -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {msg}")?;
        let bar = ProgressBar::new(counts.all as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(REDRAW);
        Ok(Self { counts, bar, output, began: Instant::now(), ended: 0, running: 0 })
    }

    pub fn set_running(&mut self, running: usize) {
        let Counts { all, done, failed } = self.counts;
        self.running = running;
        self.bar.set_position((done + failed) as u64);
        self.bar.set_message(format!(
            "{done} of {all} done, {failed} failed, {running} running{}",
            self.time_left()
        ));
    }

    pub fn item_ended(&mut self, result: &ItemResult) {
        let ItemResult { name, state, detail, seconds, .. } = result;
        self.ended += 1;
        if *state == State::Done {
            self.counts.done += 1;
        } else {
            self.counts.failed += 1;
        }
        let Counts { all, done, failed } = self.counts;
        let counts = format!("[{done} done, {failed} failed of {all}{}]", self.time_left());
        if *state != State::Done {
            self.say(&format!("{counts} {name}: {}: {detail}", state.name()));
        } else if self.bar.is_hidden() {
            self.say(&format!("{counts} {name}: done in {seconds:.1} s"));
        }
        // A reader that has gone must not end the batch.
        if self.output.json {
            let _ = self.bar.suspend(|| Output::json_line(result));
        }
    }

    pub fn attempt_failed(&self, item: &Item, Attempt { number, state, detail, .. }: &Attempt) {
        if *state != State::Interrupted {
            self.say(&format!(
                "{}: attempt {number} failed, and another will follow: {detail}",
                item.name
            ));
        }
    }

    fn say(&self, text: &str) {
        self.bar.suspend(|| notify(one_line(text)));
    }

    /// At the pace so far. Those that still run count as half done, or the first to end would mislead.
    fn time_left(&self) -> String {
        let under_way = self.running.saturating_sub(1).min(self.counts.left()) as f64 / 2.0;
        let share = (self.counts.left() as f64 - under_way) / (self.ended as f64 + under_way);
        match self.ended == 0 || self.counts.left() == 0 {
            true => String::new(),
            false => format!(", {} left", HumanDuration(self.began.elapsed().mul_f64(share))),
        }
    }
}
