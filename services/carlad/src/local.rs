//! A daemon inside this process, for commands that must work with none running.

use std::{
    fs::Permissions,
    net::Ipv4Addr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_api::{
    Client, ConnectOptions,
    v1::{self, launch_spec::Source},
};
use carlad_daemon::Config;
use carlad_launch::{Environment, Mode, Search, detect};
use tempfile::TempDir;
use tokio::{sync::oneshot, task::JoinHandle};

/// A configuration that allows what the user's own spec names.
pub fn config_for(spec: &v1::LaunchSpec, run_as: Option<String>) -> Config {
    let mut config = Config::default();
    if let Some(Source::Install(path)) = &spec.source {
        config.installs.push(path.into());
        // Links inside the user's own install may lead anywhere.
        let engine_root = Some(PathBuf::from(&spec.engine_root));
        for mode in [Mode::Package, Mode::Editor] {
            let search = Search { path: Some(path.into()), mode, engine_root: engine_root.clone() };
            if let Ok(install) = detect(&search, &Environment::new("/")) {
                config.installs.extend(install.project.into_iter().chain([install.program]));
            }
        }
    }
    config
        .installs
        .extend(Some(PathBuf::from(&spec.engine_root)).filter(|root| root != Path::new("")));
    config.run_as = run_as;
    config
}

/// Its servers die with this process, however that ends.
#[derive(Debug)]
pub struct LocalDaemon {
    pub options: ConnectOptions,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<carlad_daemon::Result<()>>,
    _state: TempDir,
}

impl LocalDaemon {
    pub async fn start(mut config: Config) -> Result<Self> {
        // A simulator under --run-as must be able to reach the recordings inside.
        let state = tempfile::Builder::new()
            .prefix("carlad-")
            .permissions(Permissions::from_mode(0o711))
            .tempdir();
        let state = state.context("cannot make a temporary folder; check TMPDIR")?;
        config.state_dir = state.path().into();
        config.listen = (Ipv4Addr::LOCALHOST, 0).into();
        config.ephemeral = true;
        let listening = carlad_daemon::listen(config).await?;
        let options = ConnectOptions::new(listening.address().to_string());
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(listening.serve(async { stopped.await.unwrap_or_default() }));
        Ok(Self { options, stop, serving, _state: state })
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.options)?)
    }

    /// Returns when its leases are torn down and its servers have gone.
    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        Ok(self.serving.await??)
    }
}
