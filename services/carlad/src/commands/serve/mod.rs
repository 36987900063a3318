//! `carlad serve`.

mod log;
mod systemd;

use std::{net::SocketAddr, path::PathBuf, process, thread};

use anyhow::Result;
use carlad_daemon::{Config, Token};
use carlad_launch::Environment;
use clap::Args;

use crate::{
    common::Common, launch_args::install_from_variables, local::variable, output::Output, signals,
};

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// Where to listen; port 0 picks a free one [default: 127.0.0.1:50051]
    #[arg(long, value_name = "ADDR", env = "CARLAD_LISTEN")]
    listen: Option<SocketAddr>,
    /// Holds the journal, logs and recordings [default: ~/.local/state/carlad]
    #[arg(long, value_name = "DIR", env = "CARLAD_STATE_DIR")]
    state_dir: Option<PathBuf>,
    /// Holds the history [default: history in the state folder]
    #[arg(long, value_name = "DIR", env = "CARLAD_HISTORY_DIR")]
    history_dir: Option<PathBuf>,
    /// A folder that requests may start CARLA from; the first is the default [env: CARLA_TARGET]
    #[arg(long, value_name = "PATH")]
    install: Vec<PathBuf>,
    /// A folder that requests may have the stand-in read maps from; may be repeated
    #[arg(long, value_name = "DIR")]
    standin_maps: Vec<PathBuf>,
    /// Let requests name any folder of maps, as Python's local_daemon does
    #[arg(long, hide = true, env = "CARLAD_PRIVATE")]
    private: bool,
    /// The user that simulators run as, since CARLA refuses root
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
    /// Leave simulators running at shutdown, for the next daemon to adopt
    #[arg(long)]
    keep_servers: bool,
    /// A TOML configuration file
    #[arg(long, value_name = "FILE", env = "CARLAD_CONFIG")]
    config: Option<PathBuf>,
    /// A file with the token that callers must send [env: CARLAD_TOKEN, CARLAD_TOKEN_FILE]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A file with a second token, which may only look [env: CARLAD_VIEWER_TOKEN, CARLAD_VIEWER_TOKEN_FILE]
    #[arg(long, value_name = "FILE")]
    viewer_token_file: Option<PathBuf>,
    /// Listen off loopback with neither a token nor mutual TLS
    #[arg(long)]
    insecure: bool,
    /// Also serve health alone here, without TLS or token
    #[arg(long, value_name = "ADDR", env = "CARLAD_HEALTH_LISTEN")]
    health_listen: Option<SocketAddr>,
    /// Serve Prometheus metrics here, at /metrics
    #[arg(long, value_name = "ADDR", env = "CARLAD_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
    /// What leases call this daemon [default: the host's name]
    #[arg(long, env = "CARLAD_NAME")]
    name: Option<String>,
    /// The name or address under which clients and peers reach this host
    #[arg(long, value_name = "HOST", env = "CARLAD_ADVERTISE_HOST")]
    advertise_host: Option<String>,
    /// How long a shutdown waits for leases to end; a second signal cuts it short [default: 0]
    #[arg(long, value_name = "SECONDS", env = "CARLAD_DRAIN_SECONDS")]
    drain_seconds: Option<u32>,
}

impl ServeArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let outcome = self.serve(common).await;
        log::flush();
        if outcome.is_err() {
            // The error is printed next, and that blocks if nobody reads standard error.
            thread::spawn(|| {
                thread::sleep(log::FLUSH_TIMEOUT);
                process::exit(1)
            });
        }
        outcome
    }

    async fn serve(self, common: &Common) -> Result<()> {
        let config = self.into_config()?;
        log::start(common.json)?;
        let stop = signals::termination()?;
        let systemd = systemd::Notifier::new(&config);
        let listening = carlad_daemon::listen(config).await?;
        systemd.ready();
        let address = listening.address();
        let greeting = if common.json {
            let (health, metrics) = (listening.health_address(), listening.metrics_address());
            serde_json::json!({ "listening": address, "health": health, "metrics": metrics })
                .to_string()
        } else {
            format!("carlad is listening on {address}")
        };
        // Standard output may block too. Whoever reads this line finds the earlier ones in the log.
        thread::spawn(move || {
            log::flush();
            if let Err(error) = Output::line(greeting) {
                tracing::warn!(%error, "cannot print the address");
            }
        });
        let drain = listening.drain();
        let drained = async {
            stop.await;
            // The handlers are in place by now, so listening again does not fail.
            let Ok(again) = signals::termination() else { return };
            systemd.stopping();
            tokio::select! {
                () = drain => {}
                () = again => {}
            }
        };
        Ok(listening.serve(drained).await?)
    }

    /// A flag beats the environment, which beats the file.
    fn into_config(self) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let (token, file) = given_token(self.token_file, "CARLAD_TOKEN")?;
        (config.token, config.token_file) = (token, file.or(config.token_file));
        let (token, file) = given_token(self.viewer_token_file, "CARLAD_VIEWER_TOKEN")?;
        (config.viewer_token, config.viewer_token_file) =
            (token, file.or(config.viewer_token_file));
        config.insecure |= self.insecure;
        config.health_listen = self.health_listen.or(config.health_listen);
        config.metrics_listen = self.metrics_listen.or(config.metrics_listen);
        config.name = self.name.unwrap_or(config.name);
        config.advertise_host = self.advertise_host.or(config.advertise_host);
        config.drain_seconds = self.drain_seconds.unwrap_or(config.drain_seconds);
        config.listen = self.listen.unwrap_or(config.listen);
        config.state_dir = self.state_dir.unwrap_or(config.state_dir);
        config.history.dir = self.history_dir.or(config.history.dir);
        config.run_as = self.run_as.or(config.run_as);
        config.keep_servers |= self.keep_servers;
        config.private = self.private;
        if !self.standin_maps.is_empty() {
            config.standin_maps = self.standin_maps;
        }
        if self.install.is_empty() {
            config.installs.splice(..0, install_from_variables(&Environment::current()?));
        } else {
            config.installs = self.install;
        }
        Ok(config)
    }
}

/// The token in the variable `name`, unless the flag names a file, and the file of the flag or of
/// the variable `NAME_FILE`.
fn given_token(flag: Option<PathBuf>, name: &str) -> Result<(Option<Token>, Option<PathBuf>)> {
    let token = variable(name).filter(|_| flag.is_none());
    let token = token.map(|token| Token::new(&token.to_string_lossy())).transpose()?;
    Ok((token, flag.or(variable(&format!("{name}_FILE")))))
}
