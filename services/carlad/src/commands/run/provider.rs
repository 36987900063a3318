//! Where the simulator comes from: a pool, the running daemon, or a daemon in this process.

use std::time::Duration;

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions, error_metadata, error_reason,
    v1::{self, ErrorReason, acquire_lease_request::Target, diagnosis::Cause},
};
use clap::Args;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::record::Record;
use crate::{
    commands::leasing::{HeldLease, Loss, lease_from_pool, say},
    common::Common,
    failure::{self, Usage},
    launch_args::{LaunchArgs, SourceArgs},
    local::{self, LocalDaemon},
};

/// Longer than a lease that nobody holds lives, and than its server then takes to stop.
const PORT_TIMEOUT: Duration = Duration::from_secs(60);
const PORT_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct SimulatorArgs {
    /// Lease from this pool [default: the daemon's first, unless options describe a server]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["install", "any_standin"])]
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
}

/// Whether a pool's server fits. It can load any map, but its other options are fixed.
pub fn fits_pool(
    spec: &v1::LaunchSpec,
    source: &SourceArgs,
    pool: Option<&str>,
) -> Result<bool, Usage> {
    let named = source.install.is_some() || source.is_standin();
    let v1::LaunchSpec { source, engine_root, map, .. } = spec.clone();
    let fits = !named && *spec == v1::LaunchSpec { source, engine_root, map, ..Default::default() };
    if pool.is_some() && !fits {
        let advice = "a pool's servers are already running, so of the launch options and their \
                      variables only --map can apply; drop the others, or --pool";
        return Err(Usage(advice.into()));
    }
    Ok(fits)
}

pub struct Provider<'a> {
    common: &'a Common,
    record: &'a Record<'a>,
    daemon: ConnectOptions,
    local: Option<LocalDaemon>,
    pool: Option<String>,
    spec: v1::LaunchSpec,
    timeout: Option<Duration>,
}

impl<'a> Provider<'a> {
    pub async fn choose(
        simulator: &SimulatorArgs,
        common: &'a Common,
        record: &'a Record<'a>,
    ) -> Result<Self> {
        let mut spec = simulator.spec()?;
        let fits_pool = fits_pool(&spec, &simulator.source, simulator.pool.as_deref())?;
        spec.start_timeout_seconds = simulator.timeout.unwrap_or_default().into();
        let timeout = simulator.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        let (daemon, pool) = (common.connect_options(), simulator.pool.clone());
        let mut provider = Self { common, record, daemon, local: None, pool, spec, timeout };
        if provider.pool.is_some() {
            return Ok(provider);
        }
        match common.client()?.leases().list_pools(v1::ListPoolsRequest {}).await {
            Ok(reply) if fits_pool => {
                provider.pool = reply.into_inner().pools.into_iter().next().map(|pool| pool.name);
            }
            Ok(_) => {}
            Err(status) if local::replaces_daemon(&status, common) => {
                let config = local::config_for(&mut provider.spec, simulator.run_as.clone())?;
                let local = provider.local.insert(LocalDaemon::start(config).await?);
                record.set_private_state(local.state_dir().into());
                provider.daemon = local.options.clone();
            }
            Err(status) => return Err(status.into()),
        }
        Ok(provider)
    }

    pub fn of_pool(pool: &str, map: &str, common: &'a Common, record: &'a Record<'a>) -> Self {
        let (daemon, pool) = (common.connect_options(), Some(pool.into()));
        let spec = v1::LaunchSpec { map: map.into(), ..Default::default() };
        Self { common, record, daemon, local: None, pool, spec, timeout: None }
    }

    /// What the run's options ask for.
    pub fn spec(&self) -> &v1::LaunchSpec {
        &self.spec
    }

    pub fn has_pool(&self) -> bool {
        self.pool.is_some()
    }

    /// Of the spec, only the map applies to a pool's server.
    pub async fn lease(&self, spec: v1::LaunchSpec) -> Result<HeldLease, (anyhow::Error, Loss)> {
        let held = match self.acquire(&spec).await {
            Ok(held) => held,
            Err(error) => return Err(self.failed_start(error).await),
        };
        self.record.lease_began(&held);
        let prepared = async {
            held.load_map(if self.has_pool() { &spec.map } else { "" }).await?;
            held.describe().await
        };
        let error = match prepared.await {
            Ok(description) => {
                say(&description);
                return Ok(held);
            }
            Err(error) => error,
        };
        held.vacate().await;
        let (name, daemon) = (held.lease.name.clone(), held.daemon.clone());
        let loss = held.release().await;
        self.record.lease_ended(&name, &daemon).await;
        match loss {
            Some(loss) => Err((error, loss)),
            None => Err(self.failed_start(error).await),
        }
    }

    /// Waits until no server of the daemon has this port. If one keeps it, the next start says so.
    pub async fn wait_for_port(&self, port: u16) {
        let has_port = |server: &v1::Server| {
            let asked = server.spec.as_ref().map(|spec| spec.port);
            let given = server.endpoint.as_ref().map(|endpoint| endpoint.rpc_port);
            [asked, given].contains(&Some(port.into()))
        };
        let wait = async {
            let mut servers = Client::new(&self.daemon)?.servers();
            let request = v1::ListServersRequest::default;
            while servers.list_servers(request()).await?.get_ref().servers.iter().any(has_port) {
                sleep(PORT_INTERVAL).await;
            }
            anyhow::Ok(())
        };
        let _ = timeout(PORT_TIMEOUT, wait).await;
    }

    async fn acquire(&self, spec: &v1::LaunchSpec) -> Result<HeldLease> {
        let holder = self.record.holder();
        let mut request =
            v1::AcquireLeaseRequest { holder, runs_command: true, ..Default::default() };
        if let Some(pool) = &self.pool {
            return lease_from_pool(&self.daemon, pool, request, self.timeout).await;
        }
        say("starting a simulator");
        request.target = Some(Target::Launch(spec.clone()));
        let lease = Client::new(&self.daemon)?.leases().acquire_lease(request).await?.into_inner();
        HeldLease::hold(lease, &self.daemon).await
    }

    async fn failed_start(&self, error: anyhow::Error) -> (anyhow::Error, Loss) {
        let status = error.downcast_ref::<Status>();
        let diagnosis = match status.and_then(|status| error_metadata(status, "history_entry")) {
            Some(entry) => self.record.start_failed(entry, &self.daemon).await,
            None => None,
        };
        let retryable = match &diagnosis {
            // Whatever had the GPU's memory may have ended since.
            Some(diagnosis) => diagnosis.retryable || diagnosis.cause() == Cause::OutOfVideoMemory,
            // A lease ends at once if its simulator fails just after the grant.
            None => matches!(
                status.and_then(error_reason),
                Some(ErrorReason::ServerFailed | ErrorReason::LeaseEnded)
            ),
        };
        let explanation = failure::describe(&error, self.common);
        (error, Loss { explanation, retryable, diagnosis })
    }

    pub async fn close(self) -> Result<()> {
        match self.local {
            Some(local) => local.stop().await,
            None => Ok(()),
        }
    }
}
