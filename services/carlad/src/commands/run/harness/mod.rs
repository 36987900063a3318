//! For a command that starts its own simulator from `$CARLA_ROOT/CarlaUE4.sh`.
//!
//! The command's `CARLA_ROOT` is a folder of links to the real install, with carlad in place of
//! the launcher. That `launcher` hands its `flags` to `carlad run`, and stays until it is killed.

mod flags;
mod folder;
mod forward;
mod launcher;

use std::{
    os::{linux::net::SocketAddrExt, unix::net},
    path::{Path, PathBuf},
};

use anyhow::Result;
use carlad_api::v1::install::Shape;
use carlad_launch::Descendants;
use tokio::{net::UnixListener, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    folder::RootFolder,
    forward::Forward,
    launcher::{Launcher, main},
};
use crate::{
    commands::leasing::{HeldLease, say},
    local,
};

/// The command's `CARLA_ROOT`, until this is dropped.
pub struct CarlaRoot {
    folder: RootFolder,
    launchers: mpsc::UnboundedReceiver<Launcher>,
    _listening: AbortOnDropHandle<()>,
}

impl CarlaRoot {
    /// `None` where there is no install on this host. If it cannot be made, that is only a warning,
    /// as most commands do not need it.
    pub async fn make(held: &HeldLease, descendants: Descendants) -> Option<Self> {
        let real = match local::variable("CARLA_ROOT") {
            Some(named) => named.canonicalize().ok(),
            None => match held.server().await.ok()?.install? {
                install if install.shape() == Shape::Standin => None,
                install => Some(Path::new(&install.root).canonicalize().ok()?),
            },
        };
        let made = Self::over(real, descendants);
        made.inspect_err(|error| say(&format!("warning: CARLA_ROOT is left as it is: {error}")))
            .ok()
    }

    fn over(real: Option<PathBuf>, descendants: Descendants) -> Result<Self> {
        // An abstract socket, as TMPDIR can be longer than a socket's path.
        let name = format!("carlad/run/{:016x}", fastrand::u64(..));
        let listener = net::UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        let (listener, (sender, launchers)) =
            (UnixListener::from_std(listener)?, mpsc::unbounded_channel());
        let folder = RootFolder::make(real, &name)?;
        let listening = tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                if let Ok(launcher) = Launcher::accept(connection, &descendants).await {
                    let _ = sender.send(launcher);
                }
            }
        });
        Ok(Self { folder, launchers, _listening: AbortOnDropHandle::new(listening) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn folder(&self) -> RootFolder {
        self.folder.clone()
    }

    /// Safe to cancel.
    pub async fn next_launcher(&mut self) -> Option<Launcher> {
        self.launchers.recv().await
    }
}

impl Drop for CarlaRoot {
    fn drop(&mut self) {
        self.folder.remove();
    }
}
