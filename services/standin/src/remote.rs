//! A test's remote control: the `standin_*` methods, typed.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use rmpv::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::life::Stage;

const DEADLINE: Duration = Duration::from_secs(60);

/// A live actor, as [`Remote::actors`] lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveActor {
    pub id: u32,
    pub blueprint: String,
    /// 0 for none.
    pub parent: u32,
}

/// Controls a stand-in on loopback. Each call blocks briefly, on a connection of its own, and has taken effect when it
/// returns. All but [`Remote::actors`] work while the game thread hangs.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    port: u16,
}

impl Remote {
    pub fn new(rpc_port: u16) -> Self {
        Self { port: rpc_port }
    }

    pub fn hold(&self, stage: Stage) -> io::Result<()> {
        self.call("standin_hold", (stage,))
    }

    pub fn release(&self, stage: Stage) -> io::Result<()> {
        self.call("standin_release", (stage,))
    }

    /// Prints `output` and exits with `status`; 139 is a real segmentation fault.
    pub fn crash(&self, output: &str, status: u8) -> io::Result<()> {
        match self.call("standin_crash", (output, status)) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset
                ) =>
            {
                Ok(())
            }
            other => other,
        }
    }

    /// Adds a line to the simulator's output.
    pub fn print(&self, line: &str) -> io::Result<()> {
        self.call("standin_print", (line,))
    }

    /// Writes `bytes` to every other RPC connection.
    pub fn rubbish_on_rpc(&self, bytes: &[u8]) -> io::Result<()> {
        self.call("standin_rubbish_rpc", (bytes,))
    }

    /// Writes `bytes`, with no length prefix, to every subscriber of a stream. The world state is stream 1.
    pub fn rubbish_on_stream(&self, stream: u32, bytes: &[u8]) -> io::Result<()> {
        self.call("standin_rubbish_stream", (stream, bytes))
    }

    /// Sends nothing more to those who now subscribe to this sensor, or with 0 to the world state. Their connections
    /// stay open.
    pub fn mute(&self, actor: u32) -> io::Result<()> {
        self.call("standin_mute", (actor,))
    }

    /// Closes the connections of those who now subscribe to this sensor, or with 0 to the world state.
    pub fn cut_off(&self, actor: u32) -> io::Result<()> {
        self.call("standin_cut_off", (actor,))
    }

    /// Every actor, the map's own included. CARLA itself cannot list those of a world that nobody ticks.
    pub fn actors(&self) -> io::Result<Vec<LiveActor>> {
        self.call("standin_actors", [0u8; 0])
    }

    fn call<T: DeserializeOwned>(&self, method: &str, args: impl Serialize) -> io::Result<T> {
        let mut params = vec![Value::Array(vec![false.into()])];
        params.extend(crate::net::encode(args).as_array().into_iter().flatten().cloned());
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        socket.set_read_timeout(Some(DEADLINE))?;
        socket.write_all(&carlad_wire::rpc::encode(&(0, 1, method, params)))?;
        let reply = rmpv::decode::read_value(&mut io::BufReader::new(socket))?;
        match (&reply[2], &reply[3][0]) {
            (Value::Nil, result) if result[0] == Value::from(1) => {
                crate::net::decode(&result[1]).map_err(io::Error::other)
            }
            _ => Err(io::Error::other(format!("{method} failed: {reply}"))),
        }
    }
}
