//! carlad's resources as diagnostic statuses and as sentences.

use carlad_api::v1::{self, replay, ros_status::Condition, server};
use r2r::diagnostic_msgs::msg::{DiagnosticStatus, KeyValue};

pub const OK: u8 = DiagnosticStatus::OK as u8;
pub const WARN: u8 = DiagnosticStatus::WARN as u8;
pub const ERROR: u8 = DiagnosticStatus::ERROR as u8;
const STALE: u8 = DiagnosticStatus::STALE as u8;

pub fn describe_server(server: &v1::Server) -> String {
    with_detail(
        format!("{} is {}", server.name, server.state().as_str_name()),
        &server.state_detail,
    )
}

pub fn describe_replay(replay: &v1::Replay) -> String {
    with_detail(
        format!("{} is {}", replay.recording, replay.state().as_str_name()),
        &replay.state_detail,
    )
}

pub fn unavailable(reason: &str) -> DiagnosticStatus {
    status("server", STALE, reason.to_owned(), [])
}

pub fn server(server: &v1::Server) -> DiagnosticStatus {
    let level = match server.state() {
        server::State::Ready if server.warnings.is_empty() => OK,
        server::State::Degraded | server::State::Failed => ERROR,
        _ => WARN,
    };
    let endpoint = server.endpoint.clone().unwrap_or_default();
    let failure = server.diagnosis.as_ref().filter(|_| server.state() == server::State::Failed);
    let values = [
        ("state", server.state().as_str_name().to_owned()),
        ("generation", server.generation.to_string()),
        ("map", server.map.clone()),
        ("host", endpoint.host),
        ("rpc_port", endpoint.rpc_port.to_string()),
        ("traffic_manager_port", endpoint.traffic_manager_port.to_string()),
        ("restart_count", server.restart_count.to_string()),
        ("warnings", server.warnings.join("; ")),
        ("remedy", failure.map(|failure| failure.remedy.clone()).unwrap_or_default()),
    ];
    status("server", level, describe_server(server), values)
}

pub fn ros(ros: &v1::RosStatus) -> DiagnosticStatus {
    let level = match ros.condition() {
        Condition::Publishing | Condition::ClockOnly | Condition::WaitingForTick => OK,
        Condition::Unspecified | Condition::Probing => WARN,
        _ => ERROR,
    };
    let values = [
        ("condition", ros.condition().as_str_name().to_owned()),
        ("domain_id", ros.observed_domain_id.unwrap_or(ros.domain_id).to_string()),
        ("clock_rate_hz", format!("{:.1}", ros.clock_rate_hz)),
        ("remedy", ros.remedy.clone()),
    ];
    status("topics", level, ros.message.clone(), values)
}

pub fn replay(replay: &v1::Replay) -> DiagnosticStatus {
    let level = match replay.state() {
        replay::State::Failed => ERROR,
        _ if replay.warnings.is_empty() => OK,
        _ => WARN,
    };
    let values = [
        ("state", replay.state().as_str_name().to_owned()),
        ("position_seconds", format!("{:.2}", replay.position_seconds)),
        ("progress", format!("{:.3}", replay.progress)),
        ("speed", replay.time_factor.to_string()),
        ("warnings", replay.warnings.join("; ")),
    ];
    status("replay", level, describe_replay(replay), values)
}

/// Builds a status, without the values that are empty.
pub fn status(
    name: &str,
    level: u8,
    message: String,
    values: impl IntoIterator<Item = (&'static str, String)>,
) -> DiagnosticStatus {
    let values = values.into_iter().filter(|(_, value)| !value.is_empty());
    let values = values
        .map(|(key, value)| KeyValue { key: key.into(), value: without_nul(&value) })
        .collect();
    DiagnosticStatus {
        name: without_nul(name),
        level,
        message: without_nul(&message),
        values,
        ..Default::default()
    }
}

/// Replaces each NUL. r2r panics on one, and a line quoted from a simulator's log may hold one.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn with_detail(summary: String, detail: &str) -> String {
    if detail.is_empty() { summary } else { format!("{summary}: {detail}") }
}
