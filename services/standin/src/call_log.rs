//! The call log: what clients did, in order, one JSON object a line.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// One line of the call log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Seconds since the Unix epoch.
    pub time: f64,
    #[serde(flatten)]
    pub event: Event,
}

/// What happened. `actor` is the sensor that a stream belongs to, or 0 for the world state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The three ports are open.
    Listening {
        pid: u32,
        rpc_port: u16,
    },
    /// An episode began, at boot or after a map load: game-thread calls succeed from now on.
    Ready {
        map: String,
    },
    /// A map load began.
    Loading {
        map: String,
    },
    /// A client connected to the RPC port.
    Connect {
        connection: u64,
    },
    Disconnect {
        connection: u64,
    },
    /// A request arrived. A batch's commands read `["destroy", 24]`.
    Call {
        connection: u64,
        method: String,
        args: Vec<Value>,
    },
    /// A subscription took effect.
    Subscribe {
        stream: u32,
        actor: u32,
    },
    /// A subscriber closed its connection.
    Unsubscribe {
        stream: u32,
        actor: u32,
    },
    /// The server closed a subscriber's connection, as it does when the sensor is destroyed.
    CutOff {
        stream: u32,
        actor: u32,
    },
    /// The server stopped sending to a subscriber, and left its connection open.
    Muted {
        stream: u32,
        actor: u32,
    },
    /// Something connected to the multi-GPU port.
    SecondaryConnect,
    /// All of `--standin-log-flood` has been printed.
    Flooded,
}

/// Reads the whole lines of a call log. A log that does not exist yet is empty.
pub fn read_call_log(path: &Path) -> io::Result<Vec<Entry>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    lines.map(|line| Ok(serde_json::from_slice(line)?)).collect()
}

#[derive(Clone, Debug)]
pub(crate) struct CallLog(Option<Arc<File>>);

impl CallLog {
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let file = path.map(|path| File::options().create(true).append(true).open(path));
        Ok(Self(file.transpose()?.map(Arc::new)))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Appends a line in one write, so that threads need no lock. Ignores errors, as a full disk must not stop a simulator.
    pub fn write(&self, event: Event) {
        let Some(mut file) = self.0.as_deref() else { return };
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let _ = file.write_all(format!("{}\n", json!(Entry { time, event })).as_bytes());
    }
}

const MAX_LOGGED_IDS: usize = 100;
const COMMANDS: &str = "spawn destroy vehicle_control ackermann_control walker_control physics_control transform \
    walker_state target_velocity target_angular_velocity impulse force angular_impulse torque simulate_physics \
    gravity autopilot debug_telemetry vehicle_lights location console_command traffic_light_state";

/// A call's arguments as JSON, with batch commands by name instead of by index.
pub(crate) fn readable(method: &str, args: &[rmpv::Value]) -> Vec<Value> {
    if let ("get_actors_by_id", [rmpv::Value::Array(ids)]) = (method, args)
        && ids.len() > MAX_LOGGED_IDS
    {
        return vec![json!(format!("{} ids", ids.len()))];
    }
    let mut args: Vec<Value> =
        args.iter().map(|arg| serde_json::to_value(arg).unwrap_or_default()).collect();
    if let ("apply_batch", Some(Value::Array(commands))) = (method, args.first_mut()) {
        for command in commands {
            let name =
                command[0][0].as_u64().and_then(|index| COMMANDS.split(' ').nth(index as usize));
            if let (Some(name), Some(fields)) = (name, command[0][1].as_array()) {
                *command = [json!(name)].into_iter().chain(fields.iter().cloned()).collect();
            }
        }
    }
    args
}
