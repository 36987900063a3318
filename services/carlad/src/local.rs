//! A daemon inside this process, for commands that must work with none running.

use std::{
    env,
    fs::{File, Permissions},
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_api::{
    Client, ConnectOptions,
    v1::{self, launch_spec::Source},
};
use carlad_daemon::{Config, Token};
use carlad_launch::{Environment, Mode, Search, detect};
use tempfile::TempDir;
use tokio::{sync::oneshot, task::JoinHandle};
use tonic::Status;

use crate::{common::Common, failure::is_no_daemon, launch_args::install_from_variables};

/// This binary, also after an upgrade has replaced its file.
pub const THIS_PROGRAM: &str = "/proc/self/exe";
const STATE_PREFIX: &str = "carlad-";

/// A path in a variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

/// Whether to work without the daemon that gave this failure. Someone who names a remote daemon
/// does not want a simulator or a history of this host when it is down.
pub fn replaces_daemon(status: &Status, common: &Common) -> bool {
    is_no_daemon(status) && is_this_host(&common.addr)
}

fn is_this_host(address: &str) -> bool {
    address.starts_with("localhost:")
        || address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
}

/// The file and the folders that `carlad serve` would take from the user's variables.
pub fn user_config() -> Result<Config> {
    let file = variable("CARLAD_CONFIG").map(|file| Config::load(&file));
    let mut config = file.transpose()?.unwrap_or_default();
    config.state_dir = variable("CARLAD_STATE_DIR").unwrap_or(config.state_dir);
    config.history.dir = variable("CARLAD_HISTORY_DIR").or(config.history.dir);
    Ok(config)
}

/// The user's configuration for a private daemon, allowing what the spec names. A spec without a
/// source gets the configuration's first install, or else `CARLA_ROOT`.
pub fn config_for(spec: &mut v1::LaunchSpec, run_as: Option<String>) -> Result<Config> {
    let mut config = user_config()?.into_private();
    let default = config.installs.first().cloned().or_else(|| variable("CARLA_ROOT"));
    spec.source =
        spec.source.take().or(default.map(|it| Source::Install(it.display().to_string())));
    check_unnamed_install(spec)?;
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
    config.allowed_switches.clone_from(&spec.standin_switches);
    config.run_as = run_as.or(config.run_as);
    Ok(config)
}

/// Refuses a variable's path or the working directory here, where the error can say which it was.
fn check_unnamed_install(spec: &v1::LaunchSpec) -> Result<()> {
    let env = Environment::current()?;
    let by_variable = install_from_variables(&env).map(|path| env.resolve(&path));
    if spec.source == by_variable.map(|path| Source::Install(path.display().to_string())) {
        let mode = spec.mode().as_str_name().parse().unwrap_or(Mode::Auto);
        detect(&Search { mode, ..Search::default() }, &env).map_err(carlad_daemon::Error::from)?;
    }
    Ok(())
}

/// Its servers die with this process, however that ends.
#[derive(Debug)]
pub struct LocalDaemon {
    pub options: ConnectOptions,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<carlad_daemon::Result<()>>,
    state: TempDir,
}

impl LocalDaemon {
    /// Takes a configuration from [`config_for`].
    pub async fn start(mut config: Config) -> Result<Self> {
        // A simulator under --run-as must be able to reach the recordings inside.
        let state = tempfile::Builder::new()
            .prefix(STATE_PREFIX)
            .permissions(Permissions::from_mode(0o711))
            .tempdir();
        let state = state.context("cannot make a temporary folder; check TMPDIR")?;
        config.state_dir = state.path().into();
        let listening = carlad_daemon::listen(config).await?;
        let options = ConnectOptions::new(listening.address().to_string());
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(listening.serve(async { stopped.await.unwrap_or_default() }));
        Ok(Self { options, stop, serving, state })
    }

    /// The same, but other users of this host cannot call it.
    pub async fn start_with_token(mut config: Config) -> Result<Self> {
        let token = carlad_console::Secret::random()?.into_text();
        config.token = Some(Token::new(&token)?);
        let mut daemon = Self::start(config).await?;
        daemon.options.token = Some(token);
        Ok(daemon)
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.options)?)
    }

    pub fn state_dir(&self) -> &Path {
        self.state.path()
    }

    /// Removes the state folder of one that was killed. Leaves any other path alone, also a running
    /// daemon's.
    pub fn remove_abandoned(state: &Path) {
        let is_ours = state.parent() == Some(&env::temp_dir())
            && state
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(STATE_PREFIX.as_bytes()))
            && File::open(state.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok());
        if is_ours {
            let _ = std::fs::remove_dir_all(state);
        }
    }

    /// Returns when its leases are torn down and its servers have gone.
    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        Ok(self.serving.await??)
    }
}

#[cfg(test)]
mod tests {
    use super::is_this_host;

    #[test]
    fn only_a_missing_daemon_on_this_host_is_replaced_by_a_local_one() {
        assert!(["127.0.0.1:50051", "[::1]:50051", "localhost:1"].into_iter().all(is_this_host));
        assert!(!["192.0.2.1:50051", "localhost.example:1"].into_iter().any(is_this_host));
    }
}
