//! Commands that run for a while, with or without a daemon.

use std::process::Stdio;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines},
    net::TcpSocket,
    process::{Child, ChildStdout, Command},
};

use super::{Daemon, Ran, carlad, soon, until};

/// A port of the test's own on which nothing listens, a folder for temporary files, and a state folder.
pub struct NoDaemon {
    pub socket: TcpSocket,
    pub folder: TempDir,
    pub state: TempDir,
}

impl NoDaemon {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self { socket, folder: tempfile::tempdir().unwrap(), state: tempfile::tempdir().unwrap() }
    }

    pub fn point(&self, command: &mut Command) {
        command.env("CARLAD_ADDR", self.socket.local_addr().unwrap().to_string());
        command.env("XDG_STATE_HOME", self.state.path());
        command.env("TMPDIR", self.folder.path()).current_dir(&self.folder);
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = carlad();
        self.point(command.args(args));
        command
    }
}

/// A `carlad run` in progress, whose command the test talks to.
pub struct Running {
    pub child: Child,
    pub lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    pub fn script(daemon: &Daemon, options: &[&str], script: &str) -> Self {
        Self::start(daemon.command(&[&["run"], options, &["--", "sh", "-c", script]].concat()))
    }

    pub async fn line(&mut self) -> String {
        soon(self.lines.next_line()).await.unwrap().expect("the command printed no more")
    }

    pub async fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// With the output that `line` has not read. The command's input stays open meanwhile.
    pub async fn finish(mut self) -> Ran {
        let _input = self.child.stdin.take();
        let mut out = String::new();
        soon(self.lines.into_inner().read_to_string(&mut out)).await.unwrap();
        let output = soon(self.child.wait_with_output()).await.unwrap();
        Ran { code: output.status.code(), out, err: String::from_utf8(output.stderr).unwrap() }
    }
}

pub fn is_gone(pid: &str) -> bool {
    let stat = procfs::process::Process::new(pid.parse().unwrap()).and_then(|it| it.stat());
    stat.map_or(true, |stat| stat.state == 'Z')
}

pub async fn gone(pid: &str) {
    until("the process is gone", async || is_gone(pid)).await;
}
