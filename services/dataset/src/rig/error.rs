//! Why a rig file cannot be used.

use std::{io, string::FromUtf8Error};

use carlad_api::EmptySelector;

/// Why a rig file cannot be used. Each message, with its sources, follows the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is over 1 MiB, which no rig is")]
    TooLarge,
    #[error("save it as UTF-8")]
    NotUtf8(#[from] FromUtf8Error),
    #[error("it is not JSON")]
    NotJson(#[source] serde_json::Error),
    #[error("it is YAML, which carlad does not read; write the rig in TOML or JSON")]
    Yaml,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Toml(#[from] toml::de::Error),
    #[error("it has version {0}, and this carlad reads {known}", known = super::native::VERSION)]
    Version(u32),
    #[error("it has no sensor that the simulator runs")]
    NoSensors,
    #[error("it has sensors on several vehicles; choose one with --rig-vehicle, or drop --parent")]
    SeveralVehicles,
    #[error("it has no sensors on a vehicle {wanted:?}; {}", choices(known))]
    NoSuchVehicle { wanted: String, known: Vec<String> },
    #[error("parent")]
    Parent(#[from] EmptySelector),
    #[error("sensor {0:?} has no \"type\"")]
    NoType(String),
    #[error("it has a pose both in spawn_point and beside it; keep one")]
    TwoPoses,
    #[error("attribute {key} is {value}; give a number, a string, true or false")]
    Attribute { key: String, value: String },
    #[error("the ROS frame {0:?} is taken; give that vehicle or sensor another id")]
    FrameTaken(String),
    #[error("vehicle {id:?}")]
    InVehicle { id: String, source: Box<Error> },
    #[error("sensor {id:?}")]
    InSensor { id: String, source: Box<Error> },
}

fn choices(vehicles: &[String]) -> String {
    if vehicles.is_empty() {
        return "it names no vehicle, so drop --rig-vehicle".into();
    }
    format!("give --rig-vehicle one of {vehicles:?}")
}
