//! Runs a driver's tool, which may be absent or hang.

use std::process::{Output, Stdio};
use std::time::Duration;

use crate::Environment;

const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn run(tool: &str, args: &[&str], env: &Environment) -> Option<Output> {
    let mut command = tokio::process::Command::new(env.find_program(tool)?);
    crate::use_original_file_limit(&mut command);
    // A display that does not answer fails vulkaninfo, whatever the devices are.
    command
        .args(args)
        .env_clear()
        .envs(&env.vars)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    tokio::time::timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output())
        .await
        .ok()?
        .ok()
}
