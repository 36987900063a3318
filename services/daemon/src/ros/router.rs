//! Checks for the Zenoh router, and runs it. Without one, peers find nothing and report no error.

use std::{
    convert::Infallible,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use carlad_api::v1::ErrorReason;
use carlad_launch::{Command, Environment, OutputLog, ProcessGroup, SpawnOptions};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{Mutex, watch},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::RosConfig;
use crate::config::without_tokens;
use crate::error::{Error, Result};

const LOG_BYTES: u64 = 4 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
const START_POLL: Duration = Duration::from_millis(50);
const RESTART_PAUSE: Duration = Duration::from_secs(1);
const STOP_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Router {
    config: Arc<RosConfig>,
    log: PathBuf,
    supervisor: Mutex<Option<JoinHandle<()>>>,
    /// Why the configured router last ended.
    failure: watch::Sender<String>,
    stopping: CancellationToken,
}

impl Router {
    pub fn new(config: Arc<RosConfig>, state_dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            config,
            log: state_dir.join("zenoh-router.log"),
            supervisor: Mutex::default(),
            failure: watch::Sender::default(),
            stopping: CancellationToken::new(),
        })
    }

    /// Returns once a router answers. The configured one is started if none does, and from then on
    /// whenever none does.
    pub async fn ensure(self: &Arc<Self>) -> Result<()> {
        let refuse = |detail: String| {
            let address = &self.config.zenoh_router;
            Error::new(
                ErrorReason::PreflightFailed,
                format!("no Zenoh router answers at {address}: {detail}"),
            )
        };
        let failure = self.failure.subscribe();
        if !self.config.zenoh_router_command.is_empty() {
            self.supervisor
                .lock()
                .await
                .get_or_insert_with(|| tokio::spawn(self.clone().supervise()));
        }
        let deadline = Instant::now() + self.config.timeout;
        while let Err(error) = self.handshake().await {
            if self.config.zenoh_router_command.is_empty() {
                return Err(refuse(format!(
                    "{error}; run `ros2 run rmw_zenoh_cpp rmw_zenohd`, or set `zenoh_router_command` under [ros]"
                )));
            }
            let cause = match failure.has_changed() {
                Ok(true) => failure.borrow().clone(),
                _ if Instant::now() >= deadline => error.to_string(),
                _ => {
                    sleep(START_POLL).await;
                    continue;
                }
            };
            return Err(refuse(format!(
                "{cause}; check `zenoh_router_command` and {}",
                self.log.display()
            )));
        }
        Ok(())
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        if let Some(supervisor) = self.supervisor.lock().await.take()
            && let Err(error) = supervisor.await
        {
            tracing::error!(%error, "the Zenoh router's supervisor failed");
        }
    }

    /// Begins Zenoh's handshake, since any program could hold the port.
    async fn handshake(&self) -> io::Result<()> {
        const INIT: u8 = 0x01;
        const INIT_ACK: u8 = 0x21;
        const CLOSE: u8 = 0x03;
        // The length, INIT, protocol version 9, "a client with an id of one byte", and that id.
        const HELLO: [u8; 6] = [4, 0, INIT, 9, 0x02, 1];
        let exchange = async {
            let mut socket = TcpStream::connect(&self.config.zenoh_router).await?;
            socket.write_all(&HELLO).await?;
            let _length = socket.read_u16_le().await?;
            socket.read_u8().await
        };
        // The high bits are flags. A router of another version says so with CLOSE.
        match timeout(HANDSHAKE_TIMEOUT, exchange).await?? {
            header if header & 0x3f == INIT_ACK || header & 0x1f == CLOSE => Ok(()),
            _ => Err(io::Error::other("the program on that port does not speak Zenoh")),
        }
    }

    async fn supervise(self: Arc<Self>) {
        while !self.stopping.is_cancelled() {
            if self.handshake().await.is_err()
                && let Err(error) = self.run().await
            {
                tracing::warn!(%error, "the Zenoh router is down");
                self.failure.send_replace(error.to_string());
            }
            self.stopping.run_until_cancelled(sleep(RESTART_PAUSE)).await;
        }
    }

    /// Runs the router until the daemon stops; any other end is an error.
    async fn run(&self) -> io::Result<()> {
        let Some((program, args)) = self.config.zenoh_router_command.split_first() else {
            return Ok(());
        };
        let mut env = without_tokens(Environment::current()?);
        for (name, value) in &self.config.environment {
            env = env.with(name, value);
        }
        let path = env.find_program(program).unwrap_or_else(|| env.resolve(Path::new(program)));
        let command = Command::new(path, args, &env);
        let _bounded = OutputLog::open(&self.log, LOG_BYTES)?;
        let options =
            SpawnOptions { output: self.log.clone(), run_as: None, die_with_parent: true };
        let spawn = move || ProcessGroup::spawn(&command, &options, |_| Ok::<_, Infallible>(()));
        let group = tokio::task::spawn_blocking(spawn).await?.map_err(io::Error::other)?;
        let exit = self.stopping.run_until_cancelled(group.wait()).await;
        group.stop(STOP_GRACE).await?;
        exit.map_or(Ok(()), |exit| Err(io::Error::other(format!("{program} ended with {exit}"))))
    }
}
