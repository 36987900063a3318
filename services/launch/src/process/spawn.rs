//! Starting a group so that no crash of ours can lose track of it.

use std::error::Error;
use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use rustix::net::SendFlags;

use super::child::{self, Image, STEPS};
use super::{Identity, MARK_VARIABLE, ProcessGroup, User, boot_id, table};
use crate::{Command, Ports, log};

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone, Debug)]
pub struct SpawnOptions {
    /// The file that standard output and error are appended to. A pipe would break when we die.
    pub output: PathBuf,
    pub run_as: Option<User>,
    /// Kill the group when its handle is dropped or this process ends, even by SIGKILL.
    pub die_with_parent: bool,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    #[error("cannot open {path} for the output: {error}")]
    Output { path: PathBuf, error: io::Error },
    #[error("cannot create a process: {0}")]
    Fork(#[from] io::Error),
    #[error("cannot record the process, so it was not started: {0}")]
    Record(BoxError),
    #[error("cannot {step} {program}: {error}")]
    Exec { step: &'static str, program: PathBuf, error: io::Error },
}

impl ProcessGroup {
    /// Starts a program as the leader of a new session, and blocks until it runs.
    ///
    /// The child is held before exec while `record` stores its identity. If that fails, or this
    /// process dies first, the program never runs.
    pub fn spawn<E: Into<BoxError>>(
        command: &Command,
        options: &SpawnOptions,
        record: impl FnOnce(&Identity) -> Result<(), E>,
    ) -> Result<Self, SpawnError> {
        Self::spawn_on(None, command, options, record)
    }

    /// [`Self::spawn`] for a program that will bind `ports`. No carlad picks them while it runs,
    /// even if this process has died.
    pub fn spawn_on<E: Into<BoxError>>(
        ports: Option<Ports>,
        command: &Command,
        options: &SpawnOptions,
        record: impl FnOnce(&Identity) -> Result<(), E>,
    ) -> Result<Self, SpawnError> {
        let port_claims = ports.map(Ports::claims_for_simulator).unwrap_or_default();
        let output = log::open_for_append(&options.output)
            .map_err(|error| SpawnError::Output { path: options.output.clone(), error })?;
        let stdin = File::open("/dev/null")?;
        let (handshake, child_handshake) = UnixStream::pair()?;
        let lifeline = options.die_with_parent.then(io::pipe).transpose()?;
        let (reader, writer) =
            lifeline.map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer))).unzip();
        let mark = fs::read_to_string("/proc/sys/kernel/random/uuid")?.trim().to_owned();
        let user = options.run_as.as_ref().filter(|user| !user.is_current());

        let held = Held(child::fork_held(&Image {
            argv: c_strings(
                [command.program.as_os_str()]
                    .into_iter()
                    .chain(command.args.iter().map(AsRef::as_ref)),
            )?,
            envp: environment(command, user, &mark)?,
            cwd: CString::new(command.cwd.as_os_str().as_bytes()).map_err(io::Error::from)?,
            user,
            stdin: stdin.as_raw_fd(),
            output: output.as_raw_fd(),
            handshake: child_handshake.as_raw_fd(),
            lifeline: reader.as_ref().map(AsRawFd::as_raw_fd),
            port_claims: port_claims.each_ref().map(|claim| claim.as_ref().map(AsRawFd::as_raw_fd)),
        })?);
        drop(child_handshake);
        if let Some(reader) = &reader {
            child::arm_lifeline(reader, held.0)?;
        }
        let leader =
            table::stat(held.0)?.ok_or_else(|| io::Error::other("the child is not in /proc"))?;
        let identity =
            Identity { pid: held.0, start_time: leader.starttime, boot_id: boot_id()?, mark };
        let main = table::pidfd(&leader)?
            .ok_or_else(|| io::Error::other("the child was reaped by someone else"))?;
        record(&identity).map_err(|error| SpawnError::Record(error.into()))?;
        release(handshake, command)?;
        std::mem::forget(held);
        Ok(Self::new(identity, (leader, main), true, writer))
    }
}

/// A child that is removed unless its start succeeds.
struct Held(i32);

impl Drop for Held {
    fn drop(&mut self) {
        // It is unreaped, so the pid is still its own; neither call can fail for another reason.
        let _ = kill(Pid::from_raw(self.0), Signal::SIGKILL);
        let _ = waitpid(Pid::from_raw(self.0), None);
    }
}

/// Lets the child go on. Its exec closes the socket, or else it says there what failed.
fn release(mut handshake: UnixStream, command: &Command) -> Result<(), SpawnError> {
    let sent = rustix::net::send(&handshake, &[1], SendFlags::NOSIGNAL);
    let mut report = Vec::new();
    let read = handshake.read_to_end(&mut report);
    if let [step, errno] = report.as_chunks().0 {
        return Err(SpawnError::Exec {
            step: STEPS[u32::from_ne_bytes(*step) as usize],
            program: command.program.clone(),
            error: io::Error::from_raw_os_error(i32::from_ne_bytes(*errno)),
        });
    }
    sent.map_err(io::Error::from)?;
    read?;
    Ok(())
}

fn environment(command: &Command, user: Option<&User>, mark: &str) -> io::Result<Vec<CString>> {
    let mut vars = command.vars_over(user.into_iter().flat_map(User::login_vars));
    vars.insert(MARK_VARIABLE.into(), mark.into());
    c_strings(vars.into_iter().map(|(name, value)| [name, value].join(OsStr::new("="))))
}

fn c_strings(texts: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Vec<CString>> {
    texts.map(|text| Ok(CString::new(text.as_ref().as_bytes())?)).collect()
}
