//! The variables that users already set for CARLA's launch scripts.

use std::str::FromStr;

use crate::{Environment, Mode, Rmw};

/// What the environment asks for. A flag overrides each field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variables {
    /// `PACKAGED=1`, else `RUN_MODE`.
    pub mode: Option<Mode>,
    /// `WINDOW=1`.
    pub window: bool,
    /// `DETECT=1`: report, and launch nothing.
    pub detect_only: bool,
    /// `ROS2=1`.
    pub ros2: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} is {value:?}: set it to {expected}, or unset it")]
pub struct VariableError {
    name: &'static str,
    value: String,
    expected: &'static str,
}

impl Variables {
    pub fn read(env: &Environment) -> Result<Self, VariableError> {
        Ok(Self {
            mode: if switch(env, "PACKAGED")? {
                Some(Mode::Package)
            } else {
                parse(env, "RUN_MODE", "auto, package or editor")?
            },
            // GNU screen puts its window number in WINDOW, so other values are no mistake.
            window: env.get("WINDOW").is_some_and(|value| value == "1"),
            detect_only: switch(env, "DETECT")?,
            ros2: switch(env, "ROS2")?,
        })
    }

    /// `RMW`. Like the domain it is read only with ROS 2, as other programs use the name too.
    pub fn rmw(env: &Environment) -> Result<Option<Rmw>, VariableError> {
        parse(env, "RMW", "fastdds, cyclonedds or zenoh")
    }

    /// `ROS_DOMAIN_ID`. Its range is checked with the other launch options.
    pub fn ros_domain_id(env: &Environment) -> Result<Option<u32>, VariableError> {
        parse(env, "ROS_DOMAIN_ID", "a number from 0 to 232")
    }
}

fn switch(env: &Environment, name: &'static str) -> Result<bool, VariableError> {
    match parse::<String>(env, name, "1 or 0")?.as_deref() {
        None | Some("0" | "false") => Ok(false),
        Some("1" | "true") => Ok(true),
        Some(other) => Err(VariableError { name, value: other.to_owned(), expected: "1 or 0" }),
    }
}

fn parse<T: FromStr>(
    env: &Environment,
    name: &'static str,
    expected: &'static str,
) -> Result<Option<T>, VariableError> {
    let Some(value) = env.get(name).map(|value| value.to_string_lossy()) else { return Ok(None) };
    value.trim().parse().map(Some).map_err(|_| VariableError {
        name,
        value: value.into_owned(),
        expected,
    })
}
