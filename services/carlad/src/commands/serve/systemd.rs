//! Tells systemd when the daemon is up and when it stops, as `sd_notify(3)` describes.

use std::{
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            ffi::OsStrExt,
            net::{SocketAddr, UnixDatagram},
        },
    },
    path::{Path, PathBuf},
    time::Duration,
};

use carlad_daemon::Config;

use crate::local::variable;

/// After the drain, for tearing down the leases that are left and stopping the simulators.
const TEARDOWN_TIME: Duration = Duration::from_secs(60);
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Notifier {
    socket: Option<PathBuf>,
    stop_time: Duration,
}

impl Notifier {
    pub fn new(config: &Config) -> Self {
        Self {
            // A private daemon is part of another program, and must not speak for that one's unit.
            socket: variable("NOTIFY_SOCKET").filter(|_| !config.private),
            stop_time: Duration::from_secs(config.drain_seconds.into()) + TEARDOWN_TIME,
        }
    }

    pub fn ready(&self) {
        self.notify("READY=1");
    }

    /// Also asks for the time that the drain may take, whatever the unit's `TimeoutStopSec` is.
    pub fn stopping(&self) {
        self.notify(&format!("STOPPING=1\nEXTEND_TIMEOUT_USEC={}", self.stop_time.as_micros()));
    }

    fn notify(&self, message: &str) {
        if let Some(socket) = &self.socket
            && let Err(error) = send(socket, message)
        {
            tracing::warn!(%error, ?socket, "cannot notify systemd through NOTIFY_SOCKET");
        }
    }
}

fn send(socket: &Path, message: &str) -> io::Result<()> {
    let address = match socket.as_os_str().as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(socket)?,
    };
    let sender = UnixDatagram::unbound()?;
    sender.set_write_timeout(Some(SEND_TIMEOUT))?;
    sender.send_to_addr(message.as_bytes(), &address).map(drop)
}
