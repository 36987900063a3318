//! A server as text.

use carlad_api::v1::{self, install::Shape, server::State};
use indicatif::HumanBytes;

use crate::output::{fields, to_the_second};

pub const HEADING: [&str; 8] =
    ["NAME", "STATE", "SHAPE", "ADDRESS", "MAP", "PID", "MEMORY", "POOL"];

pub fn row(server: &v1::Server) -> [String; 8] {
    let memory = server.usage.map(|usage| HumanBytes(usage.memory_bytes).to_string());
    let state = server.state().as_str_name().into();
    [
        id(server).into(),
        state,
        shape(server),
        address(server),
        server.map.clone(),
        pid(server),
        memory.unwrap_or_default(),
        server.pool.clone(),
    ]
    .map(|cell| if cell.is_empty() { "-".into() } else { cell })
}

pub fn state(server: &v1::Server) -> String {
    let detail = if server.state_detail.is_empty() {
        String::new()
    } else {
        format!(": {}", server.state_detail)
    };
    format!(
        "{} is {} (generation {}){detail}",
        id(server),
        server.state().as_str_name(),
        server.generation
    )
}

/// What a start prints: the address, the map and the ROS 2 settings.
pub fn summary(server: &v1::Server) -> String {
    if server.state() != State::Ready {
        return state(server);
    }
    let headline = format!(
        "{} is READY at {} on {} ({})",
        id(server),
        address(server),
        server.map,
        shape(server)
    );
    if server.ros.is_none() { headline } else { format!("{headline}\n{}", fields(ros(server))) }
}

pub fn in_full(server: &v1::Server) -> String {
    let endpoint = server.endpoint.clone().filter(|_| !server.attached);
    let ports = endpoint.map(|at| {
        format!(
            "streaming {}, secondary {}, Traffic Manager {}",
            at.streaming_port, at.secondary_port, at.traffic_manager_port
        )
    });
    let usage = server.usage.map(|usage| {
        format!("{}, {:.1} s of CPU", HumanBytes(usage.memory_bytes), usage.cpu_seconds)
    });
    let spec = server.spec.clone().unwrap_or_default();
    let mut lines = vec![
        ("shape", shape(server)),
        ("install", server.install.clone().unwrap_or_default().root),
        ("maps from", spec.standin_maps),
        ("switches", spec.standin_switches.join(" ")),
        ("address", address(server)),
        ("ports", ports.unwrap_or_default()),
        ("map", server.map.clone()),
        ("build", server.capabilities.as_ref().map(build).unwrap_or_default()),
        ("pid", pid(server)),
        ("usage", usage.unwrap_or_default()),
        ("gpu", server.gpu.as_ref().map(gpu).unwrap_or_default()),
        ("pool", server.pool.clone()),
        (
            "restarts",
            Some(server.restart_count)
                .filter(|count| *count > 0)
                .map(|count| count.to_string())
                .unwrap_or_default(),
        ),
        ("next start", server.restart_time.map(|time| time.to_string()).unwrap_or_default()),
    ];
    lines.extend(ros(server));
    // A failure at boot comes with them.
    let shown = server.diagnosis.as_ref().map(|it| it.warnings.as_slice()).unwrap_or_default();
    let warnings = server.warnings.iter().filter(|warning| !shown.contains(warning));
    lines.extend(warnings.map(|warning| ("warning", warning.clone())));
    let failure = server.diagnosis.as_ref().map(|failure| format!("\n{}", diagnosis(failure)));
    format!("{}\n{}{}", state(server), fields(lines), failure.unwrap_or_default())
}

/// With where its log is.
pub fn diagnosis(diagnosis: &v1::Diagnosis) -> String {
    let id = diagnosis.history_entry.strip_prefix("history/");
    let log = id.map(|id| ("log", format!("carlad history --log {id}")));
    let time = ("time", to_the_second(diagnosis.time));
    fields(diagnosis_fields(diagnosis).into_iter().chain([time]).chain(log))
}

pub fn diagnosis_fields(diagnosis: &v1::Diagnosis) -> Vec<(&'static str, String)> {
    let v1::Diagnosis { summary, remedy, generation, evidence, warnings, .. } = diagnosis;
    let cause = diagnosis.cause().as_str_name();
    let generation =
        if *generation > 0 { format!(" in generation {generation}") } else { "".into() };
    let mut lines = vec![
        ("failure", format!("{cause}{generation}. {summary}")),
        ("remedy", remedy.clone()),
        ("retry", if diagnosis.retryable { "can help" } else { "will not help by itself" }.into()),
    ];
    lines.extend(evidence.iter().map(|line| ("evidence", line.clone())));
    lines.extend(warnings.iter().map(|warning| ("warning", warning.clone())));
    lines
}

pub fn gpu(gpu: &v1::Gpu) -> String {
    let asked = gpu.requested_index.map(|index| match gpu.requested_name.as_str() {
        "" => format!("asked for --gpu {index}"),
        name => format!("asked for --gpu {index} ({name})"),
    });
    let used = gpu.index.map_or("the driver does not tell which is in use".into(), |index| {
        let [own, free, total] =
            [gpu.memory_bytes, gpu.free_memory_bytes, gpu.total_memory_bytes].map(HumanBytes);
        format!(
            "uses {own} on GPU {index} of nvidia-smi ({}), with {free} of {total} free",
            gpu.name
        )
    });
    asked.into_iter().chain([used]).collect::<Vec<_>>().join("; ")
}

fn ros(server: &v1::Server) -> Vec<(&'static str, String)> {
    let Some(ros) = &server.ros else { return Vec::new() };
    let variables: Vec<_> = ros
        .environment
        .iter()
        .map(|(name, value)| format!("{name}={}", shell_word(value)))
        .collect();
    let rate = if ros.clock_rate_hz > 0.0 {
        format!("{:.1} Hz", ros.clock_rate_hz)
    } else {
        String::new()
    };
    vec![
        ("ROS 2", format!("{}: {}", ros.condition().as_str_name(), ros.message)),
        ("remedy", ros.remedy.clone()),
        ("clock", rate),
        ("subscribe", variables.join(" ")),
    ]
}

/// Quotes a value that a shell would split or change.
fn shell_word(value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    if is_plain { value.into() } else { format!("'{}'", value.replace('\'', r"'\''")) }
}

fn build(can: &v1::Capabilities) -> String {
    let notes = [
        (can.experimental, "experimental"),
        (can.cameras, "cameras"),
        (!can.cameras, "no cameras"),
        (can.replay_weather, "weather replay"),
        (can.map_override, "map override"),
    ];
    let notes: Vec<_> =
        notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
    format!("{}, speaking the {} dialect; {}", can.version, can.dialect, notes.join(", "))
}

fn id(server: &v1::Server) -> &str {
    server.name.trim_start_matches("servers/")
}

fn shape(server: &v1::Server) -> String {
    match server.install.as_ref().map(v1::Install::shape) {
        Some(Shape::Standin) => "stand-in, not CARLA".into(),
        Some(shape) => shape.as_str_name().to_lowercase(),
        None if server.attached => "attached".into(),
        None => String::new(),
    }
}

fn address(server: &v1::Server) -> String {
    server.endpoint.as_ref().map(|at| format!("{}:{}", at.host, at.rpc_port)).unwrap_or_default()
}

fn pid(server: &v1::Server) -> String {
    if server.pid == 0 { String::new() } else { server.pid.to_string() }
}
