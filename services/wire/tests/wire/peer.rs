//! The far end of a connection, under a test's control.

use std::sync::{Arc, Mutex};

use bytes::{Bytes, BytesMut};
use carlad_wire::Client;
use carlad_wire::rpc::{Framer, encode};
use rmpv::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::fixtures;

pub struct Peer {
    pub socket: TcpStream,
    buffer: BytesMut,
    framer: Framer,
}

impl Peer {
    pub async fn pair() -> (Client, Self) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::connect(listener.local_addr().unwrap()).await.unwrap();
        let (socket, _) = listener.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        let peer = Self { socket, buffer: BytesMut::new(), framer: Framer::default() };
        (client.with_deadline(std::time::Duration::from_secs(60)), peer)
    }

    pub async fn request(&mut self) -> Option<Bytes> {
        loop {
            if let Some(request) = self.framer.split(&mut self.buffer).unwrap() {
                return Some(request);
            }
            self.socket.read_buf(&mut self.buffer).await.ok().filter(|&read| read > 0)?;
        }
    }

    pub async fn respond(&mut self, request: &[u8], response: Response) {
        let id = &fixtures::value(request)[1];
        let response = encode(&(1, id, response.as_ref().err(), response.as_ref().ok()));
        self.socket.write_all(&response).await.unwrap();
    }
}

/// The result, or the error slot's text.
pub type Response = Result<Value, String>;

pub fn success(value: impl serde::Serialize) -> Response {
    Ok(fixtures::value(&encode(&((1, value),))))
}

/// What tells one build from another.
#[derive(Clone)]
pub struct Build {
    pub version: &'static str,
    pub definitions: Value,
    /// Argument counts, metadata included.
    pub replay: usize,
    pub recorder: usize,
    pub spawn: usize,
    pub ros_getter: &'static str,
}

impl Build {
    pub fn release(version: &'static str) -> Self {
        let newer = usize::from(version == "0.9.16");
        // There are no accepted responses of 0.10.0, which has the type codes of 0.9.15.
        let codes_of = if version == "0.10.0" { "0.9.15" } else { version };
        Self {
            version,
            definitions: fixtures::result(codes_of, "get_actor_definitions"),
            replay: 6 + newer,
            recorder: 3,
            spawn: 5 + newer,
            ros_getter: "is_sensor_enabled_for_ros",
        }
    }

    pub fn development() -> Self {
        let ros_getter = "is_actor_enabled_for_ros";
        Self { version: "1a2b3c4", replay: 9, recorder: 4, ros_getter, ..Self::release("0.9.16") }
    }

    pub fn ue5_dev() -> Self {
        Self { version: "1a2b3c4", replay: 9, recorder: 4, ..Self::release("0.9.15") }
    }

    pub fn unknown() -> Self {
        Self { replay: 11, ..Self::development() }
    }

    fn probe(&self, method: &str, got: usize) -> Option<Response> {
        let expected = match method {
            "version" => return Some(success(self.version)),
            "get_actor_definitions" => return Some(Ok(self.definitions.clone())),
            "replay_file" => self.replay,
            "start_recorder" => self.recorder,
            "spawn_actor_with_parent" => self.spawn,
            _ if method == self.ros_getter => 2,
            _ if method.ends_with("_enabled_for_ros") => {
                return Some(Err(format!("rpclib: server could not find function '{method}'")));
            }
            _ => return None,
        };
        (got != expected).then(|| {
            Err(format!(
                "rpclib: Function '{method}' was called with an invalid number of arguments. \
                 Expected: {expected}, got: {got}"
            ))
        })
    }

    /// Answers the dialect probes itself, and every other call with `answer`.
    pub async fn serve(self, answer: impl Fn(&str) -> Response + Send + 'static) -> (Client, Log) {
        let (client, mut peer) = Peer::pair().await;
        let log = Log::default();
        let requests = log.clone();
        tokio::spawn(async move {
            while let Some(bytes) = peer.request().await {
                requests.0.lock().unwrap().push(bytes.clone());
                let request = fixtures::value(&bytes);
                let method = request[2].as_str().unwrap();
                let probe = self.probe(method, request[3].as_array().unwrap().len());
                peer.respond(&bytes, probe.unwrap_or_else(|| answer(method))).await;
            }
        });
        (client, log)
    }

    /// For tests that look only at requests.
    pub async fn listen(self) -> (Client, Log) {
        self.serve(|_| Ok(Value::Nil)).await
    }
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Bytes>>>);

impl Log {
    pub fn take(&self) -> Vec<Bytes> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// The latest request's method and parameters, as text.
    pub fn last(&self) -> String {
        let request = fixtures::value(&self.take().pop().unwrap());
        format!("{} {}", request[2].as_str().unwrap(), request[3])
    }
}
