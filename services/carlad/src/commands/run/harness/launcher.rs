//! carlad in place of `CarlaUE4.sh`: both ends of its connection to `carlad run`.

use std::{
    io::{self, Write},
    os::{linux::net::SocketAddrExt, unix::net},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, ensure};
use carlad_launch::Descendants;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader, sink},
    net::UnixStream,
    time::timeout,
};

use super::flags::Flags;
use crate::output::notify;

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A launcher that the command has started. It exits when this is dropped.
pub struct Launcher {
    pub flags: Flags,
    connection: UnixStream,
}

/// The launcher's process. A signal ends it, and so its simulator.
pub fn main(socket: &str, flags: &[String]) -> ExitCode {
    let wait = || -> io::Result<u64> {
        let mut run = net::UnixStream::connect_addr(&net::SocketAddr::from_abstract_name(socket)?)?;
        writeln!(run, "{}", serde_json::to_string(flags)?)?;
        io::copy(&mut run, &mut io::sink())
    };
    match wait() {
        Ok(_) => notify("carlad: this launcher's simulator has ended"),
        Err(error) => {
            notify(format!("error: this launcher works only under its carlad run: {error}"))
        }
    }
    ExitCode::FAILURE
}

impl Launcher {
    /// Any local process can reach the socket, so only the command's are served.
    pub(super) async fn accept(mut connection: UnixStream, command: &Descendants) -> Result<Self> {
        let pid = connection.peer_cred()?.pid().unwrap_or_default();
        ensure!(command.contains(pid)?, "process {pid} is not the command's");
        let (mut line, mut request) =
            (String::new(), BufReader::new((&mut connection).take(MAX_REQUEST_BYTES)));
        timeout(REQUEST_TIMEOUT, request.read_line(&mut line)).await??;
        Ok(Self { flags: Flags::parse(serde_json::from_str(&line)?), connection })
    }

    /// Safe to cancel.
    pub async fn exited(&mut self) {
        let _ = tokio::io::copy(&mut self.connection, &mut sink()).await;
    }
}
