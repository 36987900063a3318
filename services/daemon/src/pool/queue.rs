//! Serves a pool's callers in order.
//!
//! Nothing is handed to a waiter. Each takes its lease inside its own call, so one that goes away
//! takes nothing.

use std::{
    collections::VecDeque,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target};
use tokio::time::timeout;

use super::{
    Pool, Pools,
    peers::{Offer, Peers},
};
use crate::{
    Error, Result,
    lease::{Lease, LeaseRequest},
};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

enum Granted {
    Here(Arc<Lease>),
    ByPeer(Box<v1::Lease>),
}

/// One call for a lease. It leaves the queue when dropped.
struct Caller<'a> {
    all: &'a Pools,
    pool: &'a Pool,
    peers: Option<&'a Peers>,
    request: v1::AcquireLeaseRequest,
    wanted: LeaseRequest,
    number: u64,
}

impl Pools {
    /// Leases a server of the pool, here or from a peer, waiting up to `limit` for one. `request`
    /// is the caller's own, which peers get too.
    pub(crate) async fn acquire(
        &self,
        name: &str,
        request: &v1::AcquireLeaseRequest,
        limit: Option<Duration>,
    ) -> Result<v1::Lease> {
        let (began, wanted, pool) = (Instant::now(), LeaseRequest::of(request)?, self.get(name)?);
        let target = Some(Target::Pool(pool.name.clone()));
        let caller = Caller {
            all: self,
            pool,
            peers: self.peers.as_ref().filter(|_| !request.local_only),
            request: v1::AcquireLeaseRequest { target, ..request.clone() },
            wanted: LeaseRequest { exclusive: true, provisional: request.provisional, ..wanted },
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
        };
        let served = timeout(limit.unwrap_or(Duration::MAX), caller.serve()).await;
        drop(caller);
        let lease = match served {
            Ok(Ok(Some(Granted::Here(lease)))) => {
                lease.journalled().await.map(|()| lease.view())?
            }
            Ok(Ok(Some(Granted::ByPeer(lease)))) => *lease,
            Ok(Err(error)) => return Err(error),
            _ if self.leases.is_closed() => return Err(Error::shutting_down()),
            _ => return Err(exhausted(&pool.view(self), request.no_wait)),
        };
        self.counters.waited(&pool.name, began.elapsed());
        Ok(lease)
    }
}

impl Caller<'_> {
    /// `None` if nothing is free and the caller will not wait.
    async fn serve(&self) -> Result<Option<Granted>> {
        if let Some(peers) = self.peers
            && let Some(lease) = peers.repeat_of(&self.wanted.request_id).await
        {
            return Ok(Some(Granted::ByPeer(lease.into())));
        }
        if let Some(lease) = self.take()? {
            return Ok(Some(lease));
        }
        if self.request.no_wait {
            let Some(peers) = self.peers else { return Ok(None) };
            let Some(offer) = peers.ask(&self.request).await else { return Ok(None) };
            return Ok(self.accept(offer).await);
        }
        self.join()?;
        loop {
            let offer = tokio::select! {
                biased;
                lease = self.wait_here() => return lease.map(Some),
                offer = self.ask_peers() => offer,
            };
            if let Some(lease) = self.accept(offer).await {
                return Ok(Some(lease));
            }
        }
    }

    /// Leases a server if more are free than callers stand ahead.
    fn take(&self) -> Result<Option<Granted>> {
        let leases = &self.all.leases;
        let mut queue = self.pool.queue.lock();
        if let Some(lease) = leases.repeat_of(&self.wanted.request_id) {
            if !self.request.provisional {
                // The first try may have come through a peer, and be about to lapse.
                lease.keep_alive()?;
            }
            return Ok(Some(Granted::Here(lease)));
        }
        if leases.is_closed() {
            return if self.peers.is_some() { Ok(None) } else { Err(Error::shutting_down()) };
        }
        let ahead = queue.iter().position(|number| *number == self.number).unwrap_or(queue.len());
        if ahead >= self.pool.slots.len() {
            return Ok(None);
        }
        for server in self.pool.free(self.all).iter().skip(ahead) {
            let lease = match leases.grant_managed(server, self.wanted.clone()) {
                Ok(lease) => lease,
                // Another daemon on this host has attached the simulator, and leased it.
                Err(error) if error.reason() == ErrorReason::ServerLeased => continue,
                // Either has just changed, and the queue is about to be woken.
                Err(_) if server.simulator().is_err() || leases.is_closed() => return Ok(None),
                Err(error) => return Err(error),
            };
            self.leave(&mut queue);
            let holder = &self.wanted.holder;
            tracing::info!(lease = lease.id, server = server.id, holder, "leased");
            return Ok(Some(Granted::Here(lease)));
        }
        Ok(None)
    }

    fn join(&self) -> Result<()> {
        let limit = self.all.config.limits.waiters;
        let mut queue = self.pool.queue.lock();
        if queue.len() >= limit {
            let message = format!(
                "{limit} callers wait for the pool {:?}, which is the limit; retry later, or raise \
                 limits.waiters",
                self.pool.name
            );
            return Err(Error::new(ErrorReason::LimitReached, message));
        }
        queue.push_back(self.number);
        Ok(())
    }

    fn leave(&self, queue: &mut VecDeque<u64>) {
        if let Some(place) = queue.iter().position(|number| *number == self.number) {
            queue.remove(place);
            self.pool.wake.send_replace(());
        }
    }

    async fn wait_here(&self) -> Result<Granted> {
        let mut wake = self.pool.wake.subscribe();
        loop {
            if let Some(lease) = self.take()? {
                return Ok(lease);
            }
            if self.all.peers.is_none()
                && let Some(failure) = self.pool.permanent_failure(self.all)
            {
                let pool = &self.pool.name;
                return Err(
                    failure.followed_by(&format!("(no server of the pool {pool:?} starts)"))
                );
            }
            let _ = wake.changed().await;
        }
    }

    /// Only the first in the queue asks. That keeps the order, and bounds the load on the cluster.
    async fn ask_peers(&self) -> Offer<'_> {
        let Some(peers) = self.peers else { return pending().await };
        let mut wake = self.pool.wake.subscribe();
        while self.pool.queue.lock().front() != Some(&self.number) {
            let _ = wake.changed().await;
        }
        peers.keep_asking(&self.request).await
    }

    async fn accept(&self, offer: Offer<'_>) -> Option<Granted> {
        let mut lease = offer.confirm().await?;
        if let Some(failure) = self.pool.why_none_starts(self.all) {
            let (pool, daemon) = (&self.pool.name, &self.all.config.name);
            let warning = format!(
                "a peer granted this lease, as no server of the pool {pool:?} starts on {daemon}: \
                 {failure}"
            );
            tracing::warn!("{warning}");
            lease.warnings.push(warning);
        }
        tracing::info!(lease = lease.name, peer = lease.daemon_address, "leased from a peer");
        self.all.counters.forwarded.inc();
        Some(Granted::ByPeer(lease.into()))
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.leave(&mut self.pool.queue.lock());
    }
}

fn exhausted(pool: &v1::Pool, no_wait: bool) -> Error {
    let v1::Pool { name, size, ready_count, leased_count, waiting_count, detail, .. } = pool;
    let advice = if no_wait { "wait in line" } else { "allow a longer deadline" };
    let message = format!(
        "the pool {name:?} has no free server (size {size}, ready {ready_count}, leased \
         {leased_count}, waiting {waiting_count}); {advice}, release a lease, or raise the pool's \
         size. {detail}"
    );
    Error::new(ErrorReason::PoolExhausted, message.trim_end())
}
