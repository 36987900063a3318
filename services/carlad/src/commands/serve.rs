//! `carlad serve`.

use std::{fs, io::IsTerminal, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use carlad_daemon::Config;
use carlad_launch::Environment;
use clap::Args;
use tracing_subscriber::EnvFilter;

use crate::{cli::Common, launch_args::install_from_variables, output::Output, signals};

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// Where to listen; port 0 picks a free one [default: 127.0.0.1:50051]
    #[arg(long, value_name = "ADDR", env = "CARLAD_LISTEN")]
    listen: Option<SocketAddr>,
    /// Holds the journal, logs and recordings [default: ~/.local/state/carlad]
    #[arg(long, value_name = "DIR", env = "CARLAD_STATE_DIR")]
    state_dir: Option<PathBuf>,
    /// A folder that requests may start CARLA from; the first is the default [env: CARLA_TARGET]
    #[arg(long, value_name = "PATH")]
    install: Vec<PathBuf>,
    /// The user that simulators run as, since CARLA refuses root
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
    /// Leave simulators running at shutdown, for the next daemon to adopt
    #[arg(long)]
    keep_servers: bool,
    /// A TOML configuration file
    #[arg(long, value_name = "FILE", env = "CARLAD_CONFIG")]
    config: Option<PathBuf>,
}

impl ServeArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let config = self.into_config()?;
        log_to_stderr(common.json);
        let stop = signals::termination()?;
        let listening = carlad_daemon::listen(config).await?;
        let address = listening.address();
        Output::line(if common.json {
            serde_json::json!({ "listening": address }).to_string()
        } else {
            format!("carlad is listening on {address}")
        })?;
        Ok(listening.serve(stop).await?)
    }

    /// A flag beats the environment, which beats the file.
    fn into_config(self) -> Result<Config> {
        let mut config = match &self.config {
            Some(path) => {
                let read =
                    || Ok::<_, anyhow::Error>(Config::from_toml(&fs::read_to_string(path)?)?);
                read()
                    .with_context(|| format!("cannot use the configuration {}", path.display()))?
            }
            None => Config::default(),
        };
        config.listen = self.listen.unwrap_or(config.listen);
        config.state_dir = self.state_dir.unwrap_or(config.state_dir);
        config.run_as = self.run_as.or(config.run_as);
        config.keep_servers |= self.keep_servers;
        if self.install.is_empty() {
            config.installs.splice(..0, install_from_variables(&Environment::current()?));
        } else {
            config.installs = self.install;
        }
        Ok(config)
    }
}

fn log_to_stderr(json: bool) {
    let filter = EnvFilter::try_from_env("CARLAD_LOG").unwrap_or_else(|_| "info".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        // Reporting a failed write to standard error there would panic, on a full disk for one.
        .log_internal_errors(false);
    if json { logs.json().init() } else { logs.init() }
}
