//! What the threads share, and starting them.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::call_log::{CallLog, Event};
use crate::game;
use crate::life::{Life, Stage, print};
use crate::maps::Maps;
use crate::net::accept;
use crate::net::rpc::{self, Job, Rpc};
use crate::net::streams::{self, Streams};
use crate::options::{self, Flags, Switches};
use crate::remote::Remote;

/// Why a stand-in did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("{0}")]
    Usage(String),
    #[error("cannot open a port: {0}")]
    Bind(io::Error),
    #[error("cannot write the call log: {0}; give --standin-call-log a writable path")]
    CallLog(io::Error),
    #[error("{0}")]
    Maps(String),
    #[error("the stand-in ended before it opened its ports")]
    Ended,
}

#[derive(Debug)]
pub(crate) struct Server {
    pub switches: Switches,
    pub flags: Flags,
    pub maps: Maps,
    pub life: Arc<Life>,
    pub log: CallLog,
    pub rpc: Rpc,
    pub streams: Streams,
    pub rpc_port: u16,
    pub streaming_port: u16,
}

impl Server {
    /// Where a recording lives: a bare name is under the `Saved` folder, and anything else is taken as given.
    pub fn recording_path(&self, name: &str) -> PathBuf {
        if name.contains(['/', '\\', ':']) {
            return name.into();
        }
        let home = || std::env::home_dir().unwrap_or_else(std::env::temp_dir);
        self.switches
            .saved
            .clone()
            .unwrap_or_else(|| home().join(".config/carlad-standin/Saved"))
            .join(name)
    }

    fn crash_as_configured(&self) {
        self.life.crash(&self.switches.crash_output.join("\n"), self.switches.crash_status);
    }
}

pub(crate) fn start(
    life: Arc<Life>,
    switches: Switches,
    flags: Flags,
) -> Result<Arc<Server>, StartError> {
    let log = CallLog::open(switches.call_log.as_deref()).map_err(StartError::CallLog)?;
    let maps = Maps::new(&switches).map_err(StartError::Maps)?;
    let first_map = maps.first(&flags).map_err(StartError::Maps)?;
    if switches.crash_after == Some(Duration::ZERO) {
        life.crash(&switches.crash_output.join("\n"), switches.crash_status);
    }
    if !life.sleep(switches.port_delay) {
        return Err(StartError::Ended);
    }
    switches.hold.iter().for_each(|stage| life.hold(*stage));

    let [rpc, streaming, secondary] = flags.ports().map(|port| {
        let listener = TcpListener::bind((switches.bind, port))?;
        Ok((listener.local_addr()?.port(), listener))
    });
    let (rpc_port, rpc) = rpc.map_err(StartError::Bind)?;
    let (streaming_port, streaming) = streaming.map_err(StartError::Bind)?;
    let (_, secondary) = secondary.map_err(StartError::Bind)?;
    log.write(Event::Listening { pid: std::process::id(), rpc_port });

    let (sender, jobs) = mpsc::channel();
    let server = Arc::new(Server {
        rpc: Rpc::new(sender, flags.rpc_threads()),
        streams: Streams::new(switches.build, log.clone()),
        switches,
        flags,
        maps,
        life,
        log,
        rpc_port,
        streaming_port,
    });
    accept(&server, rpc, rpc::serve);
    accept(&server, streaming, streams::serve);
    accept(&server, secondary, serve_secondary);
    after(&server, server.switches.hang_after, |server| server.life.hold(Stage::Game));
    after(&server, server.switches.crash_after, Server::crash_as_configured);
    after(&server, (server.switches.log_flood > 0).then_some(Duration::ZERO), flood);
    game::spawn(Arc::clone(&server), first_map, jobs);
    Ok(server)
}

/// Serves the third port, where CARLA takes any connection for a secondary server.
fn serve_secondary(server: &Arc<Server>, socket: Arc<TcpStream>) {
    server.log.write(Event::SecondaryConnect);
    server.rpc.queue(Job::SecondaryConnected);
    let _ = io::copy(&mut &*socket, &mut io::sink());
}

fn after(server: &Arc<Server>, delay: Option<Duration>, action: fn(&Server)) {
    let Some(delay) = delay else { return };
    let server = Arc::clone(server);
    thread::spawn(move || server.life.sleep(delay).then(|| action(&server)));
}

fn flood(server: &Server) {
    let lines = vec![streams::invalid_session(7); 1000].join("\n");
    for _ in (0..server.switches.log_flood)
        .step_by(lines.len() + 1)
        .take_while(|_| server.life.is_running())
    {
        print(&lines);
    }
    server.log.write(Event::Flooded);
}

/// A stand-in inside this process, for tests. Dropping it, or a crash, closes its sockets as a dying process would.
#[derive(Debug)]
pub struct Standin(Arc<Server>);

impl Standin {
    /// Takes the arguments of [`run`](crate::run) and returns once the ports are open, which is before the episode is
    /// ready. The ports are free ones unless the arguments name some.
    pub fn start<S: Into<String>>(args: impl IntoIterator<Item = S>) -> Result<Self, StartError> {
        let args =
            args.into_iter().map(Into::into).chain(["-carla-world-port=0".to_owned()]).collect();
        let (switches, flags) =
            options::parse(args).map_err(|usage| StartError::Usage(usage.to_string()))?;
        start(Arc::default(), switches, flags).map(Self)
    }

    pub fn rpc_port(&self) -> u16 {
        self.0.rpc_port
    }

    pub fn remote(&self) -> Remote {
        Remote::new(self.0.rpc_port)
    }
}

impl Drop for Standin {
    fn drop(&mut self) {
        self.0.life.end(0);
    }
}
