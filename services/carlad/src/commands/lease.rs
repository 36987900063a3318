//! `carlad lease`.

use std::time::Duration;

use anyhow::Result;
use carlad_api::{
    error_reason,
    v1::{
        self, ErrorReason,
        acquire_lease_request::Target,
        history_entry::Kind,
        lease::{EndReason, State},
    },
};
use clap::{Args, Subcommand};
use tonic::Request;

use super::{
    history::{Source, entry_id},
    leasing::warn_of_failing_pool,
    server::describe::diagnosis_fields,
};
use crate::{
    common::Common,
    local,
    output::{fields, to_the_second},
};

#[derive(Debug, Args)]
pub struct LeaseArgs {
    #[command(subcommand)]
    command: LeaseCommand,
}

#[derive(Debug, Subcommand)]
enum LeaseCommand {
    /// Lease a server of a pool, or a named one
    Acquire(AcquireArgs),
    /// Show one lease, also one that has ended
    Get { name: String },
    /// Give a lease its whole lifetime again
    Renew { name: String },
    /// End a lease: stop its streams, destroy its actors, restore the settings
    Release { name: String },
    /// List who holds what
    List {
        /// Only this server's leases
        server: Option<String>,
    },
    /// List the daemon's pools
    Pools,
}

#[derive(Debug, Args)]
struct AcquireArgs {
    /// The pool to lease from [default: the daemon's first]
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Lease this server instead of one from a pool
    #[arg(long, value_name = "NAME", conflicts_with = "pool")]
    server: Option<String>,
    /// Shut other clients out of the named server, as a pool's lease always does
    #[arg(long)]
    exclusive: bool,
    /// How long the lease lives without 'carlad lease renew'
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    ttl: u32,
    /// Who holds it, for others to read
    #[arg(long, value_name = "TEXT")]
    holder: Option<String>,
    /// Give up after waiting this long for the pool [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Give up at once if the pool has nothing free
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl LeaseArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (client, output) = (common.client()?, common.output());
        let mut leases = client.leases();
        match self.command {
            LeaseCommand::Acquire(args) => {
                let pool = args.server.is_none().then(|| args.pool.clone().unwrap_or_default());
                let acquiring =
                    async { Ok(leases.acquire_lease(args.into_request()).await?.into_inner()) };
                let lease = match pool {
                    Some(pool) => warn_of_failing_pool(&client, &pool, acquiring).await?,
                    None => acquiring.await?,
                };
                output.show(&lease, describe)
            }
            LeaseCommand::Get { name } => output.show(&get(name, common).await?, in_full),
            LeaseCommand::Renew { name } => {
                let lease = leases.keep_lease_alive(v1::KeepLeaseAliveRequest { name }).await?;
                output.show(lease.get_ref(), describe)
            }
            LeaseCommand::Release { name } => {
                let lease = leases.release_lease(v1::ReleaseLeaseRequest { name }).await?;
                output.show(lease.get_ref(), |lease| {
                    format!("{} is over, as {}", lease.name, lease.end_detail)
                })
            }
            LeaseCommand::List { server } => {
                let server = server.unwrap_or_default();
                let mut request = v1::ListLeasesRequest { server, ..Default::default() };
                let mut all = Vec::new();
                loop {
                    let page = leases.list_leases(request.clone()).await?.into_inner();
                    all.extend(page.leases);
                    request.page_token = page.next_page_token;
                    if request.page_token.is_empty() {
                        break;
                    }
                }
                output.table(&all, ["NAME", "STATE", "SERVER", "OWNS", "HOLDER"], lease_row)
            }
            LeaseCommand::Pools => {
                let pools = leases.list_pools(v1::ListPoolsRequest {}).await?.into_inner().pools;
                let heading = ["NAME", "SIZE", "READY", "FREE", "LEASED", "WAITING", "DETAIL"];
                output.table(&pools, heading, pool_row)
            }
        }
    }
}

impl AcquireArgs {
    fn into_request(self) -> Request<v1::AcquireLeaseRequest> {
        let pool = Target::Pool(self.pool.unwrap_or_default());
        let mut request = Request::new(v1::AcquireLeaseRequest {
            target: Some(self.server.map_or(pool, Target::Server)),
            exclusive: self.exclusive,
            ttl_seconds: self.ttl.into(),
            holder: self.holder.unwrap_or_default(),
            no_wait: self.no_wait,
            ..Default::default()
        });
        if let Some(seconds) = self.timeout {
            request.set_timeout(Duration::from_secs(seconds.into()));
        }
        request
    }
}

fn describe(lease: &v1::Lease) -> String {
    let v1::Endpoint { host, rpc_port, traffic_manager_port, .. } =
        lease.endpoint.clone().unwrap_or_default();
    let traffic_manager = Some(traffic_manager_port).filter(|port| *port != 0);
    fields([
        ("lease", lease.name.clone()),
        ("server", lease.server.clone()),
        ("address", format!("{host}:{rpc_port}")),
        ("tm port", traffic_manager.map(|port| port.to_string()).unwrap_or_default()),
        ("ros domain", lease.ros.as_ref().map(|ros| ros.domain_id.to_string()).unwrap_or_default()),
        ("daemon", lease.daemon_address.clone()),
        (
            "expires",
            match lease.ttl_seconds {
                0.0 => "with the call that carries it".into(),
                _ => format!("in {:.0} s, unless it is renewed", lease.remaining_seconds),
            },
        ),
    ])
}

/// A lease that the daemon no longer knows, or that had no daemon, may be in the history.
async fn get(name: String, common: &Common) -> Result<v1::Lease> {
    let request = v1::GetLeaseRequest { name: name.clone() };
    let status = match common.client()?.leases().get_lease(request).await {
        Ok(lease) => return Ok(lease.into_inner()),
        Err(status) => status,
    };
    if error_reason(&status) != Some(ErrorReason::LeaseNotFound)
        && !local::replaces_daemon(&status, common)
    {
        return Err(status.into());
    }
    let request =
        v1::ListHistoryRequest { lease: name, kind: Kind::Lease.into(), ..Default::default() };
    let found = Source::choose(common).await?.list(request, 1).await;
    let entry = found.ok().and_then(|mut entries| entries.pop()).ok_or(status)?;
    Ok(v1::Lease {
        state: State::Ended.into(),
        end_reason: EndReason::from_str_name(entry.outcome().as_str_name())
            .unwrap_or_default()
            .into(),
        name: entry.lease,
        server: entry.server,
        generation: entry.generation,
        holder: entry.holder,
        pool: entry.pool,
        create_time: entry.start_time,
        end_detail: entry.detail,
        diagnosis: entry.diagnosis,
        history_entry: entry.name,
        ..Default::default()
    })
}

fn in_full(lease: &v1::Lease) -> String {
    let is_active = lease.state() == State::Active;
    let names = fields([("lease", lease.name.clone()), ("server", lease.server.clone())]);
    let mut lines = vec![
        ("state", lease.state().as_str_name().into()),
        ("holder", lease.holder.clone()),
        ("pool", lease.pool.clone()),
        ("owns", if is_active { owns(lease).into() } else { String::new() }),
        ("began", to_the_second(lease.create_time)),
        ("ended as", lease.end_detail.clone()),
        ("history", entry_id(&lease.history_entry).into()),
    ];
    lines.extend(lease.diagnosis.iter().flat_map(diagnosis_fields));
    format!("{}\n{}", if is_active { describe(lease) } else { names }, fields(lines))
}

fn owns(lease: &v1::Lease) -> &'static str {
    match (lease.exclusive, lease.owns_clock) {
        (true, _) => "server",
        (false, true) => "clock",
        (false, false) => "-",
    }
}

fn lease_row(lease: &v1::Lease) -> [String; 5] {
    [&lease.name, lease.state().as_str_name(), &lease.server, owns(lease), &lease.holder]
        .map(Into::into)
}

fn pool_row(pool: &v1::Pool) -> [String; 7] {
    let v1::Pool {
        name, size, ready_count, free_count, leased_count, waiting_count, detail, ..
    } = pool;
    let [size, ready, free, leased, waiting] =
        [size, ready_count, free_count, leased_count, waiting_count].map(ToString::to_string);
    [name.clone(), size, ready, free, leased, waiting, detail.clone()]
}
