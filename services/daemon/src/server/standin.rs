//! The stand-in's command line for a spec, within what the spec's author may ask for.

use std::path::Path;

use carlad_api::v1::{self, ErrorReason};
use carlad_launch::Environment;

use super::trust::{Author, Roots};
use crate::{Config, Error, Result, names::suggestion};

const DIALECTS: [&str; 6] = ["0.9.15", "0.9.16", "0.10.0", "dev", "ue5-dev", "1.0"];
/// The switches that any caller may use. The others name a path, open the network, or let the
/// caller fill the log or the memory.
const OPEN_SWITCHES: &[&str] = &[
    "boot-time",
    "catalogue",
    "collision-stays-off",
    "crash-after",
    "crash-status",
    "dialect",
    "faulty-boxes",
    "fps",
    "hang-after",
    "hold",
    "ignore-sigterm",
    "low-quality-crash",
    "map-load-time",
    "no-weather",
    "port-delay",
    "ready-made-frames",
    "render-time",
    "ros-no-data",
    "ros-no-map",
    "ros-not-built",
    "scenery",
    "segfault-on-sigterm",
    "silent-sensor",
    "subscribe-delay",
    "traffic-frame-time",
    "unlisted-maps",
];
/// For the folder and the switches together, since each view of a server repeats its spec.
const MAX_OPTION_BYTES: usize = 8 << 10;

/// The arguments of the `carlad` binary that come before CARLA's flags.
pub(super) fn arguments(
    spec: &v1::LaunchSpec,
    dialect: &str,
    author: Author,
    config: &Config,
    env: &Environment,
) -> Result<Vec<String>> {
    check_form(spec)?;
    let mut switches = Vec::new();
    if !dialect.is_empty() {
        if !DIALECTS.contains(&dialect) {
            let known = DIALECTS.join(", ");
            return Err(Error::invalid(format!("the dialect {dialect:?} is not one of {known}")));
        }
        if spec.standin_switches.iter().any(|switch| name(switch) == "dialect") {
            return Err(Error::invalid("the dialect is also given as a switch; drop one of them"));
        }
        switches.push(format!("dialect={dialect}"));
    }
    if !spec.standin_maps.is_empty() {
        let folder = env.resolve(Path::new(&spec.standin_maps));
        if author == Author::Caller && !config.private {
            Roots::of_maps(&config.standin_maps).check_maps(&folder)?;
        }
        switches.push(format!("maps={}", folder.display()));
    }
    for switch in &spec.standin_switches {
        if author == Author::Caller && !config.allowed_switches.contains(switch) {
            check_is_open(name(switch))?;
        }
        switches.push(switch.clone());
    }
    let flags = switches.iter().map(|switch| format!("--standin-{switch}"));
    Ok(["standin".to_owned()].into_iter().chain(flags).collect())
}

/// Refuses the stand-in's options in the spec of a real simulator, which would ignore them.
pub(super) fn check_unused(spec: &v1::LaunchSpec) -> Result<()> {
    if spec.standin_maps.is_empty() && spec.standin_switches.is_empty() {
        return Ok(());
    }
    Err(Error::invalid("standin_maps and standin_switches are for the stand-in; set standin too"))
}

fn name(switch: &str) -> &str {
    switch.split_once('=').map_or(switch, |(name, _)| name)
}

fn check_form(spec: &v1::LaunchSpec) -> Result<()> {
    let texts = || spec.standin_switches.iter().chain([&spec.standin_maps]);
    if texts().map(|text| text.len() + 1).sum::<usize>() > MAX_OPTION_BYTES {
        return Err(Error::invalid(format!(
            "the stand-in's folder and switches take over {MAX_OPTION_BYTES} bytes; give fewer"
        )));
    }
    if let Some(text) = texts().find(|text| text.contains('\0')) {
        return Err(Error::invalid(format!("{text:?} holds a NUL character; remove it")));
    }
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !name.starts_with("standin-")
            && !name.contains(char::is_whitespace)
    };
    match spec.standin_switches.iter().find(|switch| !is_name(name(switch))) {
        Some(switch) => Err(Error::invalid(format!(
            "{switch:?} is no switch; write NAME or NAME=VALUE without --standin-, such as fps=20"
        ))),
        None => Ok(()),
    }
}

fn check_is_open(name: &str) -> Result<()> {
    if OPEN_SWITCHES.contains(&name) {
        return Ok(());
    }
    let hint = match name {
        "maps" => "; give the folder as --standin-maps".into(),
        "bind" | "call-log" | "crash-output" | "log-flood" | "ros-map-size" | "saved" => {
            String::new()
        }
        _ => suggestion(name, OPEN_SWITCHES.iter().copied()),
    };
    Err(Error::new(
        ErrorReason::NotAllowed,
        format!(
            "{name:?} is not among the stand-in's switches that a request may use{hint}\n  \
             allowed: {}\n  the operator can set others in a pool's standin_switches, or in \
             simulator.arguments",
            OPEN_SWITCHES.join(", ")
        ),
    ))
}
