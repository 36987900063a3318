//! Where the simulator comes from: a pool, the running daemon, or a daemon in this process.

use std::{ffi::OsStr, net::SocketAddr, path::Path, process, time::Duration};

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions,
    v1::{self, acquire_lease_request::Target, launch_spec},
};
use clap::Args;

use crate::{
    commands::leasing::{HeldLease, lease_from_pool, say},
    common::Common,
    failure::{Usage, is_no_daemon},
    launch_args::{LaunchArgs, SourceArgs},
    local::{self, LocalDaemon},
};

#[derive(Debug, Args)]
pub struct SimulatorArgs {
    /// Lease from this pool [default: the daemon's first, unless options describe a server]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["install", "standin"])]
    pool: Option<String>,
    /// How long to wait for a simulator [default: the daemon's limit for a start; none for a pool]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The user that the simulator runs as, when no daemon runs
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    launch: LaunchArgs,
}

impl SimulatorArgs {
    pub fn spec(&self) -> Result<v1::LaunchSpec> {
        self.launch.spec(&self.source)
    }

    /// Whether a pool's server fits. It can load any map, but its other options are fixed.
    fn fits_pool(&self, spec: &v1::LaunchSpec) -> bool {
        let v1::LaunchSpec { source, engine_root, map, .. } = spec.clone();
        let named = self.source.install.is_some() || self.source.standin;
        !named && *spec == v1::LaunchSpec { source, engine_root, map, ..Default::default() }
    }
}

pub struct Provider {
    daemon: ConnectOptions,
    local: Option<LocalDaemon>,
    pool: Option<String>,
    spec: v1::LaunchSpec,
    timeout: Option<Duration>,
}

impl Provider {
    pub async fn choose(simulator: &SimulatorArgs, common: &Common) -> Result<Self> {
        let mut spec = simulator.spec()?;
        let fits_pool = simulator.fits_pool(&spec);
        if simulator.pool.is_some() && !fits_pool {
            let advice = "a pool's servers are already running, so of the launch options and \
                          their variables only --map can apply; drop the others, or --pool";
            return Err(Usage(advice.into()).into());
        }
        spec.start_timeout_seconds = simulator.timeout.unwrap_or_default().into();
        let timeout = simulator.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        let daemon = common.connect_options();
        let mut provider =
            Self { daemon, local: None, pool: simulator.pool.clone(), spec, timeout };
        if provider.pool.is_some() {
            return Ok(provider);
        }
        match common.client()?.leases().list_pools(v1::ListPoolsRequest {}).await {
            Ok(reply) if fits_pool => {
                provider.pool = reply.into_inner().pools.into_iter().next().map(|pool| pool.name);
            }
            Ok(_) => {}
            Err(status) if is_no_daemon(&status) && is_this_host(&common.addr) => {
                // Naming the working directory gets the error that lists what was looked for.
                let here = std::env::current_dir()?.display().to_string();
                provider.spec.source.get_or_insert(launch_spec::Source::Install(here));
                let config = local::config_for(&provider.spec, simulator.run_as.clone());
                let local = provider.local.insert(LocalDaemon::start(config).await?);
                provider.daemon = local.options.clone();
            }
            Err(status) => return Err(status.into()),
        }
        Ok(provider)
    }

    pub async fn lease(&self, program: &OsStr) -> Result<HeldLease> {
        let program = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let holder = format!("carlad run {program:.50} (pid {})", process::id());
        let held = match &self.pool {
            Some(pool) => {
                let held = lease_from_pool(&self.daemon, pool, holder, self.timeout).await?;
                held.load_map(&self.spec.map).await?;
                held
            }
            None => {
                say("starting a simulator");
                let target = Some(Target::Launch(self.spec.clone()));
                let request = v1::AcquireLeaseRequest { target, holder, ..Default::default() };
                let lease =
                    Client::new(&self.daemon)?.leases().acquire_lease(request).await?.into_inner();
                HeldLease::hold(lease, &self.daemon).await?
            }
        };
        say(&held.describe().await?);
        Ok(held)
    }

    pub async fn close(self) -> Result<()> {
        match self.local {
            Some(local) => local.stop().await,
            None => Ok(()),
        }
    }
}

/// Someone who names a remote daemon does not want a simulator here when it is down.
fn is_this_host(address: &str) -> bool {
    address.starts_with("localhost:")
        || address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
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
