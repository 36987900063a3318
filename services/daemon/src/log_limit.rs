//! Bounds the log lines that anyone who reaches a port can cause.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

const LINES_PER_PERIOD: u64 = 20;
const PERIOD: Duration = Duration::from_secs(60);
/// Of each text that a caller supplied.
const MAX_TEXT_BYTES: usize = 160;

pub(crate) static UNAUTHENTICATED_CALLS: LogLimit =
    LogLimit::new("failed calls without credentials");
pub(crate) static CONNECTIONS: LogLimit = LogLimit::new("connections");

#[derive(Debug)]
pub(crate) struct LogLimit {
    subject: &'static str,
    /// Lines asked for in this period.
    lines: AtomicU64,
}

impl LogLimit {
    const fn new(subject: &'static str) -> Self {
        Self { subject, lines: AtomicU64::new(0) }
    }

    /// Counts a line, and says whether to write it.
    pub(crate) fn allows(&self) -> bool {
        self.lines.fetch_add(1, Relaxed) < LINES_PER_PERIOD
    }
}

/// Logs how many lines were left out, and starts a new period.
pub(crate) fn report() {
    for limit in [&UNAUTHENTICATED_CALLS, &CONNECTIONS] {
        let omitted = limit.lines.swap(0, Relaxed).saturating_sub(LINES_PER_PERIOD);
        if omitted > 0 {
            tracing::warn!(omitted, "too many lines about {} to log them all", limit.subject);
        }
    }
}

pub(crate) async fn report_periodically() {
    loop {
        tokio::time::sleep(PERIOD).await;
        report();
    }
}

/// The start of a caller's text.
pub(crate) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
