//! What can be held, and how the stand-in ends. Every wait in the crate that could outlast it goes through here.

use std::io::Write;
use std::os::fd::AsFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The exit status that stands for a segmentation fault.
pub(crate) const SEGFAULT: u8 = 139;

/// A point at which a test can hold the stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    /// The ports are open, and calls fail with `episode not ready`.
    Boot,
    /// A map load, once begun, does not end.
    MapLoad,
    /// The game thread hangs: no frames, and no answers but to `version`.
    Game,
    /// New subscriptions do not take effect.
    Subscribe,
    /// Calls to destroy a live actor are refused, as CARLA refuses when the engine fails to.
    Destroy,
}

type Socket = dyn AsFd + Send + Sync;

#[derive(Debug, Default)]
struct State {
    held: Vec<Stage>,
    exit_request: Option<u8>,
    status: Option<u8>,
    sockets: Vec<Weak<Socket>>,
}

#[derive(Debug, Default)]
pub(crate) struct Life {
    state: Mutex<State>,
    changed: Condvar,
}

impl Life {
    pub fn hold(&self, stage: Stage) {
        lock(&self.state).held.push(stage);
    }

    pub fn release(&self, stage: Stage) {
        lock(&self.state).held.retain(|held| *held != stage);
        self.changed.notify_all();
    }

    pub fn is_held(&self, stage: Stage) -> bool {
        lock(&self.state).held.contains(&stage)
    }

    /// Blocks while `stage` is held.
    pub fn pass(&self, stage: Stage) {
        drop(self.changed.wait_while(lock(&self.state), |state| {
            state.status.is_none() && state.held.contains(&stage)
        }));
    }

    /// Sleeps, and says whether the stand-in still runs.
    pub fn sleep(&self, time: Duration) -> bool {
        drop(
            self.changed
                .wait_timeout_while(lock(&self.state), time, |state| state.status.is_none()),
        );
        self.is_running()
    }

    pub fn is_running(&self) -> bool {
        lock(&self.state).status.is_none()
    }

    /// As in Unreal, a first request waits for the end of a frame and a second one ends the process at once.
    pub fn request_exit(&self, status: u8) {
        if lock(&self.state).exit_request.replace(status).is_some() {
            self.end(status);
        }
    }

    pub fn honour_exit_request(&self) {
        let request = lock(&self.state).exit_request;
        if let Some(status) = request {
            self.end(status);
        }
    }

    pub fn crash(&self, output: &str, status: u8) {
        if !output.is_empty() {
            print(output);
        }
        self.end(status);
    }

    /// Closes every socket, as the end of a process would. The first status stands.
    pub fn end(&self, status: u8) {
        let mut state = lock(&self.state);
        state.status.get_or_insert(status);
        state
            .sockets
            .drain(..)
            .filter_map(|socket| socket.upgrade())
            .for_each(|socket| shut(&*socket));
        self.changed.notify_all();
    }

    pub fn wait_for_end(&self) -> u8 {
        let state = self.changed.wait_while(lock(&self.state), |state| state.status.is_none());
        state.unwrap_or_else(PoisonError::into_inner).status.unwrap_or_default()
    }

    /// Ties a socket to this life, so that the threads blocked on it end too.
    pub fn own<T: AsFd + Send + Sync + 'static>(&self, socket: T) -> Arc<T> {
        let socket = Arc::new(socket);
        let mut state = lock(&self.state);
        if state.status.is_some() {
            shut(&*socket);
        }
        state.sockets.retain(|socket| socket.strong_count() > 0);
        state.sockets.push(Arc::<T>::downgrade(&socket));
        socket
    }
}

/// Wakes whoever reads, writes or accepts on a socket. It fails only if the socket is shut already.
pub(crate) fn shut(socket: &Socket) {
    let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Both);
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints a line of the simulator's output. A closed output does not stop a simulator.
pub(crate) fn print(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
