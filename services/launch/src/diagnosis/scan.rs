//! Reads a simulator's output once, and keeps the few lines that matter.

use std::collections::{BTreeMap, VecDeque};

use super::{Cause, signs};

const WARNING_LINES: usize = 3;
const FATAL_LINES: usize = 6;
const STACK_FRAMES: usize = 5;
const LAST_LINES: usize = 6;
/// How many lines before a failure a hint may stand.
const HINT_REACH: usize = 50;
const MAX_LINE_BYTES: usize = 500;

/// A line's number, and its text.
type Line = (usize, String);

#[derive(Debug, Default)]
pub(super) struct Output {
    /// The first line that names a cause.
    sign: Option<(Cause, Line)>,
    /// The latest line of each kind of hint, before the failure.
    hints: Vec<(Cause, Line)>,
    warnings: Vec<Line>,
    /// The first fatal error, up to the crash handler's own lines.
    fatal: Vec<Line>,
    frames: Vec<Line>,
    /// What the crash handler caught, or else what the launcher's shell reported.
    signal: Option<(i32, Line)>,
    /// The first line that starts with `error: `, without that.
    error: Option<String>,
    last: VecDeque<Line>,
    /// The lines so far that were not harmless.
    count: usize,
}

pub(super) fn scan(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Output {
    let mut output = Output::default();
    for line in lines {
        let text = line.as_ref().trim();
        let lower = text.to_ascii_lowercase();
        // The crash reporter's own errors are not the cause.
        if output.signal.is_some() && lower.contains("crashreportclient") {
            break;
        }
        if !signs::is_harmless(&lower) {
            output.count += 1;
            output.read((output.count, clip(text)), &lower);
        }
    }
    output
}

fn clip(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

impl Output {
    fn read(&mut self, line: Line, lower: &str) {
        if let Some(signal) = signs::caught_signal(lower).or_else(|| signs::reported_signal(lower))
        {
            self.signal.get_or_insert((signal, line));
            return;
        }
        if self.error.is_none() {
            self.error = line.1.strip_prefix("error: ").map(Into::into);
        }
        let is_open = self.signal.is_none() && (1..FATAL_LINES).contains(&self.fatal.len());
        let is_fatal = is_open || (self.fatal.is_empty() && signs::begins_fatal_error(lower));
        let is_frame = signs::is_stack_frame(lower) && !signs::begins_fatal_error(lower);
        if self.sign.is_none() {
            let cause = signs::decisive(lower)
                .or_else(|| signs::when_fatal(lower).filter(|_| is_fatal && !is_frame));
            self.sign = cause.map(|cause| (cause, line.clone()));
        }
        if is_frame && (self.has_fatal_error() || self.signal.is_some()) {
            self.frames.extend((self.frames.len() < STACK_FRAMES).then_some(line));
        } else if is_fatal {
            self.fatal.push(line);
        } else if self.signal.is_none() && !self.has_fatal_error() {
            self.read_before_failure(line, lower);
        }
    }

    fn read_before_failure(&mut self, line: Line, lower: &str) {
        if let Some(cause) = signs::hint(lower) {
            self.hints.retain(|(earlier, _)| *earlier != cause);
            self.hints.push((cause, line));
        } else if signs::is_graphics_warning(lower) {
            let is_new = self.warnings.iter().all(|(_, earlier)| *earlier != line.1);
            self.warnings.extend((is_new && self.warnings.len() < WARNING_LINES).then_some(line));
        } else {
            if self.last.len() == LAST_LINES {
                self.last.pop_front();
            }
            self.last.push_back(line);
        }
    }

    pub fn sign(&self) -> Option<Cause> {
        self.sign.as_ref().map(|(cause, _)| *cause)
    }

    /// The hints that stand shortly before the failure. A software renderer is named at the start.
    fn recent_hints(&self) -> impl Iterator<Item = &(Cause, Line)> {
        let failure = self.fatal.first().or(self.signal.as_ref().map(|(_, line)| line));
        let end = failure.map_or(self.count, |(number, _)| *number);
        self.hints.iter().filter(move |(cause, (number, _))| {
            *cause == Cause::SoftwareRenderer || number + HINT_REACH >= end
        })
    }

    pub fn hints_at(&self, cause: Cause) -> bool {
        self.recent_hints().any(|(hinted, _)| *hinted == cause)
    }

    pub fn signal(&self) -> Option<i32> {
        self.signal.as_ref().map(|(signal, _)| *signal)
    }

    pub fn error_message(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub fn has_fatal_error(&self) -> bool {
        !self.fatal.is_empty()
    }

    pub fn fatal_error_mentions(&self, text: &str) -> bool {
        self.fatal.iter().any(|(_, line)| line.contains(text))
    }

    /// What the fatal error says. Unreal often puts only a place in the source on its first line.
    pub fn fatal_message(&self) -> Option<&str> {
        let says_nothing = |line: &&str| {
            (line.ends_with(']') && !line.contains("Assertion failed"))
                || line.ends_with("===")
                || line.trim_end_matches('!').ends_with("Fatal error")
        };
        self.fatal.iter().map(|(_, line)| line.as_str()).find(|line| !says_nothing(line))
    }

    /// Whether it printed nothing but warnings.
    pub fn is_silent(&self) -> bool {
        let is_warning = |(_, line): &Line| line.to_ascii_lowercase().contains("warning");
        self.last.iter().all(is_warning)
    }

    /// In the order of the output.
    pub fn evidence(&self) -> Vec<String> {
        let mut lines: Vec<&Line> = self.recent_hints().map(|(_, line)| line).collect();
        lines.extend(self.warnings.iter().chain(&self.fatal).chain(&self.frames));
        match &self.sign {
            Some((_, line)) => lines.push(line),
            None => lines.extend(self.signal.iter().map(|(_, line)| line)),
        }
        if self.sign.is_none() && !self.has_fatal_error() {
            lines.extend(&self.last);
        }
        BTreeMap::from_iter(lines.into_iter().cloned()).into_values().collect()
    }
}
