//! Made-up installs, and a daemon that may start them.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
};

use carlad_api::v1::{self, launch_spec::Source};
use carlad_launch::{PortAllocator, Ports};
use nix::unistd::geteuid;

use super::{CARLAD, Daemon, Simulator};

/// A daemon whose installs lie in `installs`. `simulator` is more of that table's keys.
pub async fn host(simulator: &str) -> Daemon {
    let run_as = if geteuid().is_root() { "run_as = 'nobody'" } else { "" };
    let config = format!("installs = ['{{dir}}/installs']\n{run_as}\n[simulator]\n{simulator}");
    Daemon::with_config(&config).await
}

/// Writes a script by way of `sh`. A file that this process had open for writing could not be
/// run while another test's child, between fork and exec, holds the descriptor.
pub fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""];
    assert!(Command::new("sh").args(write).arg(path).arg(body).status().unwrap().success());
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

pub struct Install {
    pub root: PathBuf,
    call_log: PathBuf,
}

impl Install {
    /// An extracted release. `switches` are the stand-in's, as a shell reads them.
    pub fn package(daemon: &Daemon, name: &str, switches: &str) -> Self {
        Self::with_program(daemon, name, "CarlaUE4.sh", switches)
    }

    pub fn with_program(daemon: &Daemon, name: &str, program: &str, switches: &str) -> Self {
        // The build folder may be closed to the user that simulators run as.
        let binary = daemon.path("carlad");
        if !binary.exists() && fs::hard_link(CARLAD, &binary).is_err() {
            assert!(Command::new("cp").arg(CARLAD).arg(&binary).status().unwrap().success());
        }
        let (root, call_log) =
            (daemon.path("installs").join(name), daemon.path(&format!("{name}.jsonl")));
        // No `exec`: a signal to the script alone must not be enough.
        let body = format!(
            "'{}' standin '--standin-call-log={}' {switches} \"$@\"\nexit $?",
            binary.display(),
            call_log.display()
        );
        script(&root.join(program), &body);
        Self { root, call_log }
    }

    pub fn spec(&self) -> v1::LaunchSpec {
        let source = Some(Source::Install(self.root.display().to_string()));
        v1::LaunchSpec { source, nullrhi: true, ..Default::default() }
    }

    pub fn simulator(&self, server: &v1::Server) -> Simulator {
        Simulator::of(server, self.call_log.clone())
    }

    pub async fn start(&self, daemon: &Daemon, id: &str) -> (v1::Server, Simulator) {
        self.start_with(daemon, id, self.spec()).await
    }

    pub async fn start_with(
        &self,
        daemon: &Daemon,
        id: &str,
        spec: v1::LaunchSpec,
    ) -> (v1::Server, Simulator) {
        let server = daemon.start_server(id, spec).await.unwrap();
        let simulator = self.simulator(&server);
        (server, simulator)
    }

    /// Returns once the simulator's ports are open, which is before it is ready.
    pub async fn begin(
        &self,
        daemon: &Daemon,
        id: &str,
        spec: v1::LaunchSpec,
    ) -> (v1::Server, Simulator) {
        let request =
            v1::StartServerRequest { server_id: id.into(), spec: Some(spec), no_wait: true };
        daemon.servers().start_server(request).await.unwrap();
        let server = daemon.server_once(id, |server| server.pid != 0).await;
        let simulator = self.simulator(&server);
        crate::support::until("its ports are open", async || !simulator.events().is_empty()).await;
        (server, simulator)
    }
}

/// The first of six free ports, far from those that daemons pick, so that they stay free.
pub fn spare_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    loop {
        let block = (std::process::id() % 3000) as u16 + NEXT.fetch_add(1, Ordering::Relaxed);
        let port = 10_000 + block % 3000 * 6;
        if [port, port + 3]
            .iter()
            .all(|port| PortAllocator::default().reserve("test", Some(*port)).is_ok())
        {
            return port;
        }
    }
}

pub fn can_bind(rpc: u16) -> bool {
    Ports { rpc, ..Ports::default() }.can_bind()
}

pub fn cause(server: &v1::Server) -> v1::diagnosis::Cause {
    server.diagnosis.as_ref().unwrap().cause()
}
