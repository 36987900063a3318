//! What `carlad run` and its reaper tell each other: lines of JSON on a socket pair.

use std::{
    io::{BufRead, BufReader, Write},
    marker::PhantomData,
    os::unix::net::UnixStream,
    sync::Arc,
    thread,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::commands::run::{cleanup::Cleanup, command::Invocation};

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Start(Invocation),
    Signal(i32),
    /// Ends the command and its descendants.
    EndAll {
        has_exited: bool,
    },
    /// What to do if `carlad run` is killed from now on.
    Cleanup(Box<Cleanup>),
    Dismiss,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Started,
    CannotRun {
        errno: i32,
    },
    /// With the status as `wait` gives it.
    Exited(i32),
    /// With why some may be left.
    Ended(Result<(), String>),
}

#[derive(Debug)]
pub struct Sender<T>(Arc<UnixStream>, PhantomData<T>);

pub struct Receiver<T> {
    pub messages: mpsc::UnboundedReceiver<T>,
    /// Cancelled when the other side has gone, also while messages wait.
    pub closed: CancellationToken,
}

pub fn open<Out, In: DeserializeOwned + Send + 'static>(
    socket: UnixStream,
) -> (Sender<Out>, Receiver<In>) {
    let (socket, closed) = (Arc::new(socket), CancellationToken::new());
    let (reading, on_close) = (socket.clone(), closed.clone().drop_guard());
    let (sender, messages) = mpsc::unbounded_channel();
    thread::spawn(move || {
        let lines = BufReader::new(&*reading).lines();
        for message in lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            let _ = sender.send(message);
        }
        drop(on_close);
    });
    (Sender(socket, PhantomData), Receiver { messages, closed })
}

impl<T: Serialize> Sender<T> {
    /// The message has left this process on return. A side that has gone shows in the receiver.
    pub fn send(&self, message: &T) {
        if let Ok(line) = serde_json::to_string(message) {
            let _ = (&*self.0).write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}
