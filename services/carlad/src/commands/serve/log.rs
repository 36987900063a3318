//! The daemon's log. One thread writes it to standard error, so that a stalled reader stops nothing.

use std::{
    collections::VecDeque,
    env,
    io::{self, IsTerminal, Write},
    panic,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use anyhow::Result;
use tracing_subscriber::{
    EnvFilter,
    filter::{LevelFilter, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use crate::{failure::Usage, log_format};

/// Lines that arrive while this much is waiting are lost.
const MAX_QUEUED_BYTES: usize = 1 << 20;
pub const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const WRITER_THREAD: &str = "log";

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: VecDeque::new(), bytes: 0, lost: 0 });
static QUEUE_CHANGED: Condvar = Condvar::new();

struct Queue {
    lines: VecDeque<Vec<u8>>,
    /// Of `lines`, and of the line that is being written.
    bytes: usize,
    lost: u64,
}

/// Sends `tracing` events and panics to the log.
pub fn start(json: bool) -> Result<()> {
    let filter = filter_from_environment()?;
    // The HTTP/2 and TLS libraries warn of each bad frame, which anyone can send.
    let verbose = filter.max_level_hint() > Some(LevelFilter::INFO);
    let ours = filter_fn(move |event| verbose || event.target().starts_with("carlad"));
    let format = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| Enqueue)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        // It would print them to standard error itself.
        .log_internal_errors(false);
    thread::Builder::new().name(WRITER_THREAD.into()).spawn(write_lines)?;
    if json {
        format.json().map_writer(log_format::EscapedJson).finish().with(ours).init();
    } else {
        format.fmt_fields(log_format::text_fields()).finish().with(ours).init();
    }
    panic::set_hook(Box::new(|panic| {
        tracing::error!(backtrace = %std::backtrace::Backtrace::capture(), "{panic}");
        // A panic of the main thread ends the process.
        if thread::current().name() == Some("main") {
            flush();
        }
    }));
    Ok(())
}

/// Waits until every line is written, but no longer than `FLUSH_TIMEOUT`.
pub fn flush() {
    drop(QUEUE_CHANGED.wait_timeout_while(queue(), FLUSH_TIMEOUT, |queue| queue.bytes > 0));
}

fn filter_from_environment() -> Result<EnvFilter, Usage> {
    let text = env::var("CARLAD_LOG").ok().filter(|text| !text.is_empty());
    let text = text.as_deref().unwrap_or("info");
    // Any other lone word would be taken for a module's name, and hide every line.
    let is_plain = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
    EnvFilter::try_new(text).ok().filter(|_| text.split(',').all(is_plain)).ok_or_else(|| {
        Usage(format!(
            "CARLAD_LOG is {text:?}; give error, warn, info, debug or trace, or a filter such \
             as info,carlad_daemon=debug"
        ))
    })
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes one whole line in each write.
struct Enqueue;

impl Write for Enqueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = queue();
        // The writer's own line, which counts the lost ones, always fits.
        if queue.bytes < MAX_QUEUED_BYTES || thread::current().name() == Some(WRITER_THREAD) {
            queue.bytes += line.len();
            queue.lines.push_back(line.into());
            QUEUE_CHANGED.notify_all();
        } else {
            queue.lost += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_lines() {
    loop {
        let waiting = QUEUE_CHANGED.wait_while(queue(), |queue| queue.lines.is_empty());
        let line = waiting.unwrap_or_else(PoisonError::into_inner).lines.pop_front();
        let line = line.unwrap_or_default();
        if io::stderr().write_all(&line).is_err() {
            queue().lost += 1;
        } else {
            report_lost_lines();
        }
        queue().bytes -= line.len();
        QUEUE_CHANGED.notify_all();
    }
}

/// Waits for the queue to be half empty, so that these lines cannot fill it under a slow reader.
fn report_lost_lines() {
    let mut queue = queue();
    if queue.lost > 0 && queue.bytes < MAX_QUEUED_BYTES / 2 {
        let lost = std::mem::take(&mut queue.lost);
        drop(queue);
        tracing::error!(lost, "standard error was not read or not writable, so lines were lost");
    }
}
