//! Asks other daemons for a lease. Each stays the only authority over its servers.
//!
//! A peer grants provisionally, and we confirm once the caller is sure to get the lease. So a
//! reply that is lost, or comes too late, ties up a server for seconds and not for its lifetime.

use std::{collections::VecDeque, net::SocketAddr, sync::Arc, time::Duration};

use carlad_api::{
    Client, ConnectOptions, error_reason,
    v1::{self, ErrorReason},
};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{
    net::lookup_host,
    time::{Instant, sleep, timeout},
};
use tonic::{Request, Response, Status, metadata::MetadataValue};

use crate::{Config, Token};

/// Marks a call as one daemon's to another.
pub(crate) const PEER_HEADER: &str = "carlad-peer";

const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const LOOKUP_INTERVAL: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
/// Random, so that daemons do not fall into step.
const PAUSE_MILLIS: std::ops::Range<u64> = 150..450;
const REMEMBERED: usize = 1024;

#[derive(Clone, Debug)]
struct Peer {
    address: SocketAddr,
    /// As the configuration spells it.
    host: String,
}

/// Where a caller's `request_id` was granted.
#[derive(Clone, Debug)]
struct Forwarded {
    request_id: String,
    peer: Peer,
    lease: String,
}

#[derive(Debug)]
pub(super) struct Peers {
    config: Arc<Config>,
    /// With the time of the lookup.
    known: Mutex<Option<(Instant, Vec<Peer>)>>,
    forwarded: Mutex<VecDeque<Forwarded>>,
    last_warning: Mutex<Option<Instant>>,
}

/// A provisional lease.
pub(super) struct Offer<'a> {
    peers: &'a Peers,
    grant: Forwarded,
    client: Client,
    /// Whether dropping this gives the lease back. One that a retry can find must stay.
    releases: bool,
}

impl Peers {
    pub(super) fn new(config: Arc<Config>) -> Self {
        let (known, forwarded, last_warning) = Default::default();
        Self { config, known, forwarded, last_warning }
    }

    pub(super) async fn keep_asking(&self, request: &v1::AcquireLeaseRequest) -> Offer<'_> {
        loop {
            if let Some(offer) = self.ask(request).await {
                return offer;
            }
            sleep(Duration::from_millis(fastrand::u64(PAUSE_MILLIS))).await;
        }
    }

    /// Asks a random sample, one after another so that no two of them grant.
    pub(super) async fn ask(&self, request: &v1::AcquireLeaseRequest) -> Option<Offer<'_>> {
        let request = v1::AcquireLeaseRequest {
            no_wait: true,
            local_only: true,
            provisional: true,
            ..request.clone()
        };
        let mut sample = self.lookup().await;
        fastrand::shuffle(&mut sample);
        sample.truncate(self.config.peers.sample);
        for peer in sample {
            let Some(client) = self.client(&peer) else { continue };
            let mut call = Request::new(request.clone());
            call.metadata_mut().insert(PEER_HEADER, MetadataValue::from_static("1"));
            if let Some(lease) = self.answer(&peer, client.leases().acquire_lease(call)).await {
                let request_id = request.request_id;
                let releases = request_id.is_empty();
                let grant = Forwarded { request_id, peer, lease: lease.name };
                return Some(Offer { peers: self, grant, client, releases });
            }
        }
        None
    }

    /// The lease that a peer granted for this `request_id`, if it is still in force.
    pub(super) async fn repeat_of(&self, request_id: &str) -> Option<v1::Lease> {
        let grant = self.forwarded.lock().iter().rfind(|it| it.request_id == request_id)?.clone();
        self.renew(&self.client(&grant.peer)?, &grant).await
    }

    async fn renew(&self, client: &Client, grant: &Forwarded) -> Option<v1::Lease> {
        let request = v1::KeepLeaseAliveRequest { name: grant.lease.clone() };
        let mut lease = self.answer(&grant.peer, client.leases().keep_lease_alive(request)).await?;
        if lease.daemon_address.is_empty() {
            lease.daemon_address = grant.peer.address.to_string();
        }
        Some(lease)
    }

    async fn answer(
        &self,
        peer: &Peer,
        call: impl Future<Output = Result<Response<v1::Lease>, Status>>,
    ) -> Option<v1::Lease> {
        use ErrorReason::{LeaseEnded, PoolExhausted, ShuttingDown};
        let problem = match timeout(CALL_TIMEOUT, call).await {
            Ok(Ok(lease)) => return Some(lease.into_inner()),
            Ok(Err(status)) => match error_reason(&status) {
                Some(PoolExhausted | ShuttingDown | LeaseEnded) => return None,
                _ => status.message().into(),
            },
            Err(_) => format!("no answer within {CALL_TIMEOUT:?}"),
        };
        self.warn(&peer.address.to_string(), &problem);
        None
    }

    async fn lookup(&self) -> Vec<Peer> {
        let cached = self.known.lock().clone();
        if let Some((_, peers)) = cached.filter(|(when, _)| when.elapsed() < LOOKUP_INTERVAL) {
            return peers;
        }
        let found = join_all(self.config.peers.addresses.iter().map(|name| self.resolve(name)));
        let mut peers = found.await.concat();
        let own = [Some(self.config.listen.to_string()), self.config.advertised_address()];
        peers.retain(|peer| !own.contains(&Some(peer.address.to_string())));
        *self.known.lock() = Some((Instant::now(), peers.clone()));
        peers
    }

    async fn resolve(&self, name: &str) -> Vec<Peer> {
        let host = name.rsplit_once(':').map_or(name, |(host, _)| host).trim_matches(['[', ']']);
        let found = timeout(LOOKUP_INTERVAL, lookup_host(name)).await;
        let found = found.unwrap_or_else(|late| Err(late.into()));
        let found = found.inspect_err(|error| self.warn(name, &error.to_string()));
        found.into_iter().flatten().map(|address| Peer { address, host: host.into() }).collect()
    }

    /// A connection lasts for one exchange, so that a large cluster is no full mesh.
    fn client(&self, peer: &Peer) -> Option<Client> {
        let Config { token, tls, peers, .. } = &*self.config;
        let mut options = ConnectOptions::new(peer.address.to_string());
        options.token = token.as_ref().map(Token::expose);
        options.tls_server_name = Some(peers.tls_server_name.as_ref().unwrap_or(&peer.host).into());
        options.tls_ca.clone_from(&peers.tls_ca);
        if let Some(tls) = tls {
            options.tls_ca.get_or_insert(tls.client_ca.as_ref().unwrap_or(&tls.cert).clone());
            if tls.client_ca.is_some() {
                (options.tls_cert, options.tls_key) =
                    (Some(tls.cert.clone()), Some(tls.key.clone()));
            }
        }
        Client::new(&options).inspect_err(|error| self.warn(&peer.host, &error.to_string())).ok()
    }

    fn warn(&self, peer: &str, problem: &str) {
        let mut last_warning = self.last_warning.lock();
        if last_warning.is_none_or(|when| when.elapsed() > WARNING_INTERVAL) {
            *last_warning = Some(Instant::now());
            tracing::warn!(peer, problem, "cannot ask a peer");
        }
    }
}

impl Offer<'_> {
    pub(super) async fn confirm(mut self) -> Option<v1::Lease> {
        if !self.grant.request_id.is_empty() {
            let mut forwarded = self.peers.forwarded.lock();
            if forwarded.len() == REMEMBERED {
                forwarded.pop_front();
            }
            forwarded.push_back(self.grant.clone());
        }
        let lease = self.peers.renew(&self.client, &self.grant).await?;
        self.releases = false;
        Some(lease)
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        if self.releases {
            let mut leases = self.client.leases();
            let request = v1::ReleaseLeaseRequest { name: self.grant.lease.clone() };
            // The teardown goes on whether or not we wait for it.
            tokio::spawn(async move { timeout(CALL_TIMEOUT, leases.release_lease(request)).await });
        }
    }
}
