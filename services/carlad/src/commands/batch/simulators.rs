//! The pool that a batch runs on: a daemon's, or one of its own under a private daemon.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions, error_reason,
    v1::{self, launch_spec::Source},
};
use carlad_daemon::PrivatePool;
use carlad_launch::{AssignedGpus, Search, assigned_gpus, detect};
use clap::Args;
use tokio::{
    process::Command,
    time::{Instant, sleep},
};

use crate::{
    commands::run::fits_pool,
    common::Common,
    failure::Usage,
    launch_args::{LaunchArgs, SourceArgs, variables},
    local::{self, LocalDaemon},
    output::notify,
};

const OWN_POOL: &str = "batch";
/// Each attempt copies its log from the history as it ends, so few entries are needed.
const HISTORY_ENTRIES: u64 = 1000;
/// For a daemon that restarts, or a Service whose only pod replaces its simulator.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(300);
const DAEMON_INTERVAL: Duration = Duration::from_millis(500);
const CREDENTIALS: [&str; 6] = [
    "CARLAD_TOKEN",
    "CARLAD_TOKEN_FILE",
    "CARLAD_TLS_CA",
    "CARLAD_TLS_SERVER_NAME",
    "CARLAD_TLS_CERT",
    "CARLAD_TLS_KEY",
];

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("own_pool").multiple(true))]
pub struct SimulatorArgs {
    /// Lease from this pool [default: the daemon's first, unless options describe a server]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["install", "any_standin", "own_pool"])]
    pub pool: Option<String>,
    /// Spread the simulators over these Vulkan devices [default: those in CUDA_VISIBLE_DEVICES, or all]
    #[arg(long, value_name = "N,...", value_delimiter = ',', conflicts_with_all = ["gpu", "nullrhi"], group = "own_pool")]
    gpus: Vec<u32>,
    /// Replace a simulator after this many attempts
    #[arg(long, value_name = "N", group = "own_pool")]
    recycle_after_uses: Option<NonZeroU32>,
    /// Replace a simulator that holds more memory than this after an attempt
    #[arg(long, value_name = "MIB", group = "own_pool")]
    recycle_above_memory_mib: Option<NonZeroU32>,
    /// The user that the simulators run as, since CARLA refuses root
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

#[derive(Debug)]
pub struct Simulators {
    /// How many attempts may run at once.
    pub parallel: usize,
    /// Whether they are the stand-in, if the daemon tells.
    pub standin: Option<bool>,
    pool: String,
    daemon: ConnectOptions,
    local: Option<LocalDaemon>,
    /// What CUDA calls each Vulkan device, where the batch has several.
    cuda_names: BTreeMap<u32, String>,
}

impl SimulatorArgs {
    /// A daemon's pool, if the options ask for one or leave it open.
    pub async fn find_pool(&self, common: &Common) -> Result<Option<Simulators>> {
        let spec = self.launch.spec(&self.source)?;
        let recycles = self.recycle_after_uses.or(self.recycle_above_memory_mib).is_some();
        if !fits_pool(&spec, &self.source, self.pool.as_deref())?
            || recycles
            || !self.gpus.is_empty()
        {
            return Ok(None);
        }
        let pools = match common.client()?.leases().list_pools(v1::ListPoolsRequest {}).await {
            Err(status) if self.pool.is_none() && local::replaces_daemon(&status, common) => {
                return Ok(None);
            }
            reply => reply?.into_inner().pools,
        };
        let wanted = self.pool.as_deref().unwrap_or_default();
        match pools.iter().find(|pool| wanted.is_empty() || pool.name == wanted) {
            None if self.pool.is_none() => Ok(None),
            None => {
                Err(Usage(format!("the daemon has no pool {wanted:?}; see 'carlad lease pools'"))
                    .into())
            }
            Some(pool) => Ok(Some(Simulators {
                parallel: pool.size.max(1) as usize,
                pool: pool.name.clone(),
                standin: is_standin(&pool.name, common).await,
                daemon: common.connect_options(),
                local: None,
                cuda_names: BTreeMap::new(),
            })),
        }
    }

    /// Whether this host has the CARLA that a pool of the batch's own would start.
    pub fn check_install(&self) -> Result<()> {
        let mut spec = self.launch.spec(&self.source)?;
        local::config_for(&mut spec, None)?;
        if let Some(Source::Install(path)) = spec.source {
            let search = Search { path: Some(path.into()), ..Search::default() };
            detect(&search, &variables()?.0).map_err(carlad_daemon::Error::from)?;
        }
        Ok(())
    }

    /// Starts `parallel` simulators, by default one for each GPU, but no more than `most`.
    pub async fn start_pool(&self, parallel: Option<u16>, most: usize) -> Result<Simulators> {
        let mut spec = self.launch.spec(&self.source)?;
        let mut config = local::config_for(&mut spec, self.run_as.clone())?;
        (config.history.dir, config.history.entries) = (None, HISTORY_ENTRIES);

        let mut gpus = Vec::from_iter(self.gpus.iter().copied().chain(spec.gpu));
        let found = match assigned_gpus(&variables()?.0).await {
            Ok(found) if !spec.nullrhi => found,
            Err(error) if !spec.nullrhi && gpus.is_empty() => return Err(error.into()),
            _ => AssignedGpus::default(),
        };
        if gpus.is_empty() {
            gpus.extend(found.gpus.iter().map(|gpu| gpu.index));
            if found.is_guess {
                notify(
                    "warning: without vulkaninfo, carlad assumes that Vulkan counts the GPUs as nvidia-smi does",
                );
            }
        }
        let named = found.gpus.into_iter().filter(|_| gpus.len() > 1);
        let cuda_names = named.filter_map(|gpu| Some((gpu.index, gpu.cuda_name?))).collect();
        let parallel = parallel.map_or(gpus.len().max(1), usize::from).min(most);
        config.add_pool(PrivatePool {
            name: OWN_POOL.into(),
            spec,
            size: parallel as u16,
            gpus,
            recycle_after_uses: self.recycle_after_uses,
            recycle_above_memory_mib: self.recycle_above_memory_mib,
        });
        let local = LocalDaemon::start(config).await?;
        let (pool, daemon) = (OWN_POOL.into(), local.options.clone());
        let standin = Some(self.source.is_standin());
        Ok(Simulators { parallel, standin, pool, daemon, local: Some(local), cuda_names })
    }
}

impl Simulators {
    pub fn with_parallel(self, parallel: Option<u16>) -> Self {
        Self { parallel: parallel.map_or(self.parallel, Into::into), ..self }
    }

    pub fn local(&self) -> Option<&LocalDaemon> {
        self.local.as_ref()
    }

    /// Tells a process of `carlad batch attempt` where to lease.
    pub fn point(&self, attempt: &mut Command) {
        attempt.env("CARLAD_ADDR", &self.daemon.address);
        attempt.arg(format!("--pool={}", self.pool));
        attempt.args(
            self.cuda_names.iter().map(|(index, name)| format!("--cuda-name={index}={name}")),
        );
        for name in CREDENTIALS.into_iter().filter(|_| self.local.is_some()) {
            attempt.env_remove(name);
        }
    }

    pub fn daemon(&self) -> &ConnectOptions {
        &self.daemon
    }

    pub async fn close(self) -> Result<()> {
        match self.local {
            Some(local) => local.stop().await,
            None => Ok(()),
        }
    }
}

async fn is_standin(pool: &str, common: &Common) -> Option<bool> {
    let listed =
        common.client().ok()?.servers().list_servers(v1::ListServersRequest::default()).await;
    let server = listed.ok()?.into_inner().servers.into_iter().find(|it| it.pool == pool)?;
    Some(matches!(server.spec?.source?, Source::Standin(_)))
}

/// Returns when the daemon answers, or has had its time.
pub async fn wait_for_daemon(daemon: &ConnectOptions) {
    let deadline = Instant::now() + DAEMON_TIMEOUT;
    // A new connection each time, which a Service sends to a pod that is ready.
    while let Ok(client) = Client::new(daemon)
        && let Err(status) = client.leases().list_pools(v1::ListPoolsRequest {}).await
        && error_reason(&status).is_none()
        && Instant::now() < deadline
    {
        sleep(DAEMON_INTERVAL).await;
    }
}
