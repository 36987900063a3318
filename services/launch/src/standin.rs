//! The stand-in's switches as users write them: `NAME` or `NAME=VALUE`, without `--standin-`.

use std::path::Path;

use crate::Environment;

/// The switches whose value is a path.
const PATH_SWITCHES: [&str; 3] = ["call-log", "maps", "saved"];

/// Makes the path in a switch absolute, as the stand-in runs in another folder than its user.
pub fn resolve_standin_switch(switch: &str, env: &Environment) -> String {
    match switch.split_once('=') {
        Some((name, path)) if PATH_SWITCHES.contains(&name) && !path.is_empty() => {
            format!("{name}={}", env.resolve(Path::new(path)).display())
        }
        _ => switch.into(),
    }
}
