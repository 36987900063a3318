//! Direct access to a stand-in, without going through the daemon.

use std::{net::Ipv4Addr, ops::Deref, path::PathBuf, process::Stdio};

use carlad_api::v1;
use carlad_launch::{PortAllocator, PortReservation};
use carlad_standin::{Event, LiveActor, Remote, Stage, read_call_log};
use carlad_wire::Settings;
use futures::future::try_join_all;
use tempfile::TempDir;
use tokio::process::Child;

use super::{carlad, until};

/// Derefs to the stand-in's remote control.
pub struct Simulator {
    pub port: u16,
    remote: Remote,
    call_log: PathBuf,
}

impl Simulator {
    pub fn of(server: &v1::Server, call_log: PathBuf) -> Self {
        Self::at(server.endpoint.as_ref().unwrap().rpc_port as u16, call_log)
    }

    fn at(port: u16, call_log: PathBuf) -> Self {
        Self { port, remote: Remote::new(port), call_log }
    }

    /// A connection like a user's own `carla.Client`.
    pub async fn client(&self) -> carlad_wire::Client {
        let client = carlad_wire::Client::connect((Ipv4Addr::LOCALHOST, self.port).into()).await;
        client.unwrap().with_deadline(super::TIMEOUT)
    }

    /// A user's client that has made the world synchronous, with a step of `seconds`.
    pub async fn synchronous_client(&self, seconds: f64) -> carlad_wire::Client {
        let (client, fixed_delta_seconds) = (self.client().await, Some(seconds));
        let settings =
            Settings { synchronous_mode: true, fixed_delta_seconds, ..Default::default() };
        client.set_settings(&settings).await.unwrap();
        client
    }

    /// Has a synchronous world run a few frames with no gap between them. Returns the last.
    pub async fn run_back_to_back(&self, client: &carlad_wire::Client) -> u64 {
        const FRAMES: usize = 4;
        let cues = || self.calls().iter().filter(|method| *method == "tick_cue").count();
        let all = cues() + FRAMES;
        self.hold(Stage::Game).unwrap();
        let release = async {
            until("the cues wait", async || cues() == all).await;
            self.release(Stage::Game).unwrap();
        };
        let (named, ()) =
            tokio::join!(try_join_all((0..FRAMES).map(|_| client.tick_cue())), release);
        named.unwrap().into_iter().min().unwrap() + FRAMES as u64 - 1
    }

    /// Waits until so many connections to a sensor's stream are open, muted ones included. Actor 0
    /// stands for the world state.
    pub async fn until_subscribers(&self, sensor: u32, count: i32) {
        let change = |event| match event {
            Event::Subscribe { actor, .. } if actor == sensor => 1,
            Event::Unsubscribe { actor, .. } | Event::CutOff { actor, .. } if actor == sensor => -1,
            _ => 0,
        };
        let open = || self.events().into_iter().map(change).sum::<i32>();
        until(&format!("actor {sensor} has {count} subscribers"), async || open() == count).await;
    }

    pub async fn is_synchronous(&self) -> bool {
        self.client().await.settings().await.unwrap().synchronous_mode
    }

    /// The live actors whose blueprint starts with `prefix`.
    pub fn live(&self, prefix: &str) -> Vec<LiveActor> {
        let mut actors = self.remote.actors().unwrap();
        actors.retain(|actor| actor.blueprint.starts_with(prefix));
        actors
    }

    pub fn events(&self) -> Vec<Event> {
        read_call_log(&self.call_log).unwrap().into_iter().map(|entry| entry.event).collect()
    }

    /// The methods called so far, in order.
    pub fn calls(&self) -> Vec<String> {
        let method =
            |event| if let Event::Call { method, .. } = event { Some(method) } else { None };
        self.events().into_iter().filter_map(method).collect()
    }
}

impl Deref for Simulator {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.remote
    }
}

/// A stand-in that no daemon started, to attach to. It is killed when dropped.
pub struct External {
    simulator: Simulator,
    pub child: Child,
    /// Its `Saved` folder.
    pub folder: TempDir,
    _ports: PortReservation,
}

impl External {
    pub async fn speaking(dialect: &str) -> Self {
        Self::start(&[&format!("--standin-dialect={dialect}")]).await
    }

    pub async fn start(switches: &[&str]) -> Self {
        let ports = PortAllocator::default().reserve("test", None).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let simulator = Simulator::at(ports.ports().rpc, folder.path().join("calls.jsonl"));
        let mut command = carlad();
        command.arg("standin").args(switches).stdout(Stdio::null()).args([
            format!("-carla-rpc-port={}", simulator.port),
            format!("--standin-call-log={}", simulator.call_log.display()),
            format!("--standin-saved={}", folder.path().display()),
        ]);
        let child = command.spawn().unwrap();
        let ready = |event: &Event| matches!(event, Event::Ready { .. });
        until("the stand-in is ready", async || simulator.events().iter().any(ready)).await;
        Self { simulator, child, folder, _ports: ports }
    }
}

impl Deref for External {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}
