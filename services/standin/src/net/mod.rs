//! The listeners: RPC and streams.

pub(crate) mod call;
mod controls;
mod expected;
mod missing;
pub(crate) mod rpc;
pub(crate) mod streams;
mod subscriber;

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rmpv::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::server::Server;

/// Serves each connection on a thread of its own, until the stand-in ends.
pub(crate) fn accept(
    server: &Arc<Server>,
    listener: TcpListener,
    serve: fn(&Arc<Server>, Arc<TcpStream>),
) {
    let server = Arc::clone(server);
    let listener = server.life.own(listener);
    thread::spawn(move || {
        loop {
            match listener.accept() {
                Ok((socket, _)) => {
                    let _ = socket.set_nodelay(true);
                    let (socket, server) = (server.life.own(socket), Arc::clone(&server));
                    thread::spawn(move || serve(&server, socket));
                }
                // Out of descriptors, most likely: wait for some to come back.
                Err(_) if server.life.sleep(Duration::from_millis(50)) => {}
                Err(_) => return,
            }
        }
    });
}

// Both go through bytes, because the wire types are written for rmp-serde's view of msgpack.

pub(crate) fn encode(value: impl Serialize) -> Value {
    let bytes = carlad_wire::rpc::encode(&value);
    rmpv::decode::read_value(&mut bytes.as_slice()).expect("fresh msgpack decodes")
}

pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, carlad_wire::DecodeError> {
    carlad_wire::rpc::decode(&carlad_wire::rpc::encode(value))
}
