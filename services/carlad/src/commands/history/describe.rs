//! An entry of the history as text.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, history_entry::Outcome};
use prost_types::Timestamp;

use crate::{
    commands::server::describe,
    output::{fields, to_the_second},
};

pub const HEADING: [&str; 9] =
    ["ID", "ENDED", "TOOK", "KIND", "SERVER", "MAP", "OUTCOME", "CAUSE", "HOLDER"];

pub fn entry_id(name: &str) -> &str {
    name.trim_start_matches("history/")
}

pub fn time_between(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<Duration> {
    SystemTime::try_from(end?).ok()?.duration_since(start?.try_into().ok()?).ok()
}

pub fn row(entry: &v1::HistoryEntry) -> [String; 9] {
    [
        entry_id(&entry.name).into(),
        to_the_second(entry.end_time),
        took(entry.start_time, entry.end_time),
        entry.kind().as_str_name().to_lowercase(),
        entry.server.trim_start_matches("servers/").into(),
        entry.map.clone(),
        outcome(entry.outcome()),
        cause(entry.diagnosis.as_ref()),
        entry.holder.clone(),
    ]
    .map(|cell| if cell.is_empty() { "-".into() } else { cell })
}

/// A crash is in the entries of its generation, its lease and its run, and is spelt out once.
pub fn failures(entries: &[v1::HistoryEntry]) -> String {
    let mut shown = HashSet::new();
    let describe = |entry: &v1::HistoryEntry| {
        let first = entry.diagnosis.as_ref().map(|it| it.history_entry.clone());
        let Some(first) = first.filter(|it| !it.is_empty() && !shown.insert(it.clone())) else {
            return in_full(entry);
        };
        let detail =
            format!("{}, as above for {}", cause(entry.diagnosis.as_ref()), entry_id(&first));
        in_full(&v1::HistoryEntry { detail, diagnosis: None, ..entry.clone() })
    };
    entries.iter().map(describe).collect::<Vec<_>>().join("\n\n")
}

pub fn in_full(entry: &v1::HistoryEntry) -> String {
    let kind = entry.kind().as_str_name().to_lowercase();
    let server = match entry.generation {
        0 => entry.server.clone(),
        generation => format!("{}, generation {generation}", entry.server),
    };
    let repeats_diagnosis = entry.diagnosis.as_ref().is_some_and(|it| it.summary == entry.detail);
    let mut lines = vec![
        ("entry", format!("{} ({kind}, {})", entry_id(&entry.name), outcome(entry.outcome()))),
        ("began", to_the_second(entry.start_time)),
        ("ended", to_the_second(entry.end_time)),
        ("server", server),
        ("pool", entry.pool.clone()),
        ("lease", entry.lease.clone()),
        ("holder", entry.holder.clone()),
        ("command", entry.command.join(" ")),
        ("map", entry.map.clone()),
        ("install", entry.install.clone().unwrap_or_default().root),
        ("gpu", entry.gpu.as_ref().map(describe::gpu).unwrap_or_default()),
        ("detail", if repeats_diagnosis { String::new() } else { entry.detail.clone() }),
    ];
    if entry.attempts.len() > 1 {
        lines.extend(entry.attempts.iter().map(|it| ("attempt", attempt(it))));
    }
    lines.extend(entry.diagnosis.iter().flat_map(describe::diagnosis_fields));
    lines.push(("log", entry.log_path.clone()));
    fields(lines)
}

fn attempt(attempt: &v1::Attempt) -> String {
    let parts = [
        outcome(attempt.outcome()),
        cause(attempt.diagnosis.as_ref()),
        took(attempt.start_time, attempt.end_time),
        entry_id(&attempt.history_entry).into(),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    format!("{}: {}", attempt.number, parts.join(", "))
}

fn outcome(outcome: Outcome) -> String {
    outcome.as_str_name().to_lowercase()
}

fn cause(diagnosis: Option<&v1::Diagnosis>) -> String {
    diagnosis.map(|it| it.cause().as_str_name().into()).unwrap_or_default()
}

fn took(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    match time_between(start, end).map(|time| (time.as_secs(), time)) {
        None => String::new(),
        Some((..60, time)) => format!("{:.1}s", time.as_secs_f64()),
        Some((seconds @ ..3600, _)) => format!("{}m{:02}s", seconds / 60, seconds % 60),
        Some((seconds, _)) => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
