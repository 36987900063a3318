//! A `carlad serve` of the test's own.

use std::{
    fs::{self, File, Permissions},
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};

use carlad_api::{
    Client, ConnectOptions,
    v1::{self, acquire_lease_request::Target, launch_spec::Source, server::State},
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tonic::Status;

use super::{Ran, Simulator, TIMEOUT, carlad, carlad_after, ran, soon};

/// Derefs to its client. Dropping it shuts it down, which stops its servers.
pub struct Daemon {
    pub options: ConnectOptions,
    client: Client,
    child: Child,
    pub folder: TempDir,
}

pub fn standin(dialect: &str) -> v1::LaunchSpec {
    let source = Source::Standin(v1::StandinSpec { dialect: dialect.into() });
    v1::LaunchSpec { source: Some(source), ..Default::default() }
}

impl Daemon {
    pub async fn start() -> Self {
        Self::with_config("").await
    }

    /// `{dir}` in the TOML stands for the test's folder.
    pub async fn with_config(config: &str) -> Self {
        Self::after_shell("", config).await
    }

    /// A daemon that a shell starts after these commands, such as `ulimit -n 100`.
    pub async fn after_shell(commands: &str, config: &str) -> Self {
        // Open to all, as simulators may run as another user.
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let config = config.replace("{dir}", folder.path().to_str().unwrap());
        fs::write(folder.path().join("carlad.toml"), config).unwrap();
        let (child, address) = spawn(&folder, commands).await;
        let options = ConnectOptions::new(address);
        Self { client: Client::new(&options).unwrap(), options, child, folder }
    }

    /// A daemon with one READY stand-in named `sim`, which keeps a call log.
    /// `switches` are more of the stand-in's, such as `--standin-fps=5`.
    pub async fn with_standin(dialect: &str, switches: &[&str]) -> (Self, Simulator) {
        let arguments = [&["--standin-call-log={dir}/calls.jsonl"], switches].concat();
        let daemon = Self::with_config(&format!("[simulator]\narguments = {arguments:?}")).await;
        let server = daemon.start_server("sim", standin(dialect)).await.unwrap();
        let simulator = Simulator::of(&server, daemon.path("calls.jsonl"));
        (daemon, simulator)
    }

    /// Changes the credentials that this test's client uses.
    pub fn reconnect(&mut self, change: impl FnOnce(&mut ConnectOptions)) {
        change(&mut self.options);
        self.client = Client::new(&self.options).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("daemon.log")).unwrap()
    }

    pub fn journal(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("state/journal.sqlite")).unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap() as i32)
    }

    /// The running processes, other than the daemon, whose arguments name this test's folder.
    pub fn leftover_processes(&self) -> Vec<i32> {
        let folder = self.folder.path().to_str().unwrap();
        let ours = |process: &procfs::process::Process| {
            process.cmdline().is_ok_and(|words| words.iter().any(|word| word.contains(folder)))
        };
        procfs::process::all_processes()
            .unwrap()
            .flatten()
            .filter(ours)
            .map(|process| process.pid)
            .collect()
    }

    /// Sends a signal, and waits for the daemon to exit.
    pub async fn end(&mut self, signal: Signal) {
        self.status_after(signal).await;
    }

    /// Sends a signal, and returns the daemon's exit status.
    pub async fn status_after(&mut self, signal: Signal) -> ExitStatus {
        kill(self.pid(), signal).unwrap();
        soon(self.child.wait()).await.unwrap()
    }

    /// Starts the next daemon on the same state folder.
    pub async fn start_again(&mut self) {
        let (child, address) = spawn(&self.folder, "").await;
        self.child = child;
        self.reconnect(|options| options.address = address);
    }

    pub async fn kill_and_restart(&mut self) {
        self.end(Signal::SIGKILL).await;
        self.start_again().await;
    }

    /// The command line, pointed at this daemon and run in the test's folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = carlad();
        command.args(args).env("CARLAD_ADDR", &self.options.address).current_dir(&self.folder);
        command
    }

    pub async fn cli(&self, args: &[&str]) -> Ran {
        ran(&mut self.command(args)).await
    }

    pub async fn start_server(&self, id: &str, spec: v1::LaunchSpec) -> Result<v1::Server, Status> {
        let request =
            v1::StartServerRequest { server_id: id.into(), spec: Some(spec), no_wait: false };
        Ok(soon(self.servers().start_server(request)).await?.into_inner())
    }

    pub async fn attach(&self, id: &str, port: u16) -> Result<v1::Server, Status> {
        let request = v1::AttachServerRequest {
            server_id: id.into(),
            port: port.into(),
            timeout_seconds: TIMEOUT.as_secs_f64() / 2.0,
            ..Default::default()
        };
        Ok(self.servers().attach_server(request).await?.into_inner())
    }

    pub async fn stop_server(&self, name: &str) -> v1::Server {
        let request = v1::StopServerRequest { name: name.into(), generation: 0 };
        soon(self.servers().stop_server(request)).await.unwrap().into_inner()
    }

    pub async fn server(&self, name: &str) -> v1::Server {
        let request = v1::GetServerRequest { name: name.into() };
        self.servers().get_server(request).await.unwrap().into_inner()
    }

    pub async fn server_once(
        &self,
        name: &str,
        wanted: impl Fn(&v1::Server) -> bool,
    ) -> v1::Server {
        let request = v1::WatchServerRequest { name: name.into() };
        let mut changes = self.servers().watch_server(request).await.unwrap().into_inner();
        loop {
            let server = soon(changes.message()).await.unwrap().unwrap();
            if wanted(&server) {
                return server;
            }
        }
    }

    pub async fn server_in(&self, name: &str, state: State) -> v1::Server {
        self.server_once(name, |server| server.state() == state).await
    }

    /// The name of a shared lease that outlasts any test.
    pub async fn lease(&self, server: &str) -> String {
        self.try_lease(server, false).await.unwrap().name
    }

    pub async fn try_lease(&self, server: &str, exclusive: bool) -> Result<v1::Lease, Status> {
        let target = Some(Target::Server(server.into()));
        let request = v1::AcquireLeaseRequest {
            target,
            exclusive,
            ttl_seconds: 3600.0,
            ..Default::default()
        };
        Ok(self.leases().acquire_lease(request).await?.into_inner())
    }

    pub async fn release(&self, lease: &str) -> v1::Lease {
        let request = v1::ReleaseLeaseRequest { name: lease.into() };
        soon(self.leases().release_lease(request)).await.unwrap().into_inner()
    }

    /// Waits until the lease's teardown is done.
    pub async fn lease_ended(&self, name: &str) -> v1::Lease {
        super::eventually("the lease ends", async || {
            let lease = self.leases().get_lease(v1::GetLeaseRequest { name: name.into() }).await;
            Some(lease.unwrap().into_inner())
                .filter(|lease| lease.state() == v1::lease::State::Ended)
        })
        .await
    }

    /// Spawns a car with this role at the first free spawn point.
    pub async fn spawn_car(&self, lease: &str, role: &str) -> v1::Actor {
        let request = v1::SpawnActorRequest {
            lease: lease.into(),
            blueprint: super::CAR.into(),
            attributes: [("role_name".into(), role.into())].into(),
            pose: None,
        };
        self.world().spawn_actor(request).await.unwrap().into_inner()
    }
}

async fn spawn(folder: &TempDir, shell_commands: &str) -> (Child, String) {
    let log_path = folder.path().join("daemon.log");
    let log = File::options().create(true).append(true).open(&log_path).unwrap();
    let mut serve = if shell_commands.is_empty() { carlad() } else { carlad_after(shell_commands) };
    serve.args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--state-dir",
        "state",
        "--config",
        "carlad.toml",
    ]);
    serve.current_dir(folder).env("HOME", folder.path());
    let mut child = serve.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let greeting =
        soon(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await.unwrap();
    let greeting = greeting.unwrap_or_else(|| panic!("{}", fs::read_to_string(log_path).unwrap()));
    (child, greeting.rsplit(' ').next().unwrap().into())
}

impl Deref for Daemon {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let deadline = Instant::now() + TIMEOUT;
        if self.child.id().is_some() {
            for signal in [Signal::SIGTERM, Signal::SIGCONT] {
                kill(self.pid(), signal).unwrap();
            }
            while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
