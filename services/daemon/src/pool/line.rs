//! Serves a pool's callers in order.
//!
//! Nothing is handed to a waiter. Each takes its lease inside its own call, so one that goes away
//! takes nothing.

use std::{
    collections::VecDeque,
    future::pending,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use carlad_api::v1::{self, ErrorReason, acquire_lease_request::Target};
use tokio::time::timeout;

use super::{
    Pool,
    peers::{Offer, Peers},
};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{Wish, lapse_unless_confirmed},
};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

/// One call for a lease. It leaves the line when dropped.
struct Caller<'a> {
    daemon: &'a Daemon,
    pool: &'a Pool,
    peers: Option<&'a Peers>,
    request: v1::AcquireLeaseRequest,
    wish: Wish,
    number: u64,
}

/// Leases a server of the pool, here or from a peer, waiting up to `patience` for one.
pub(crate) async fn acquire(
    daemon: &Daemon,
    pool: &Pool,
    request: &v1::AcquireLeaseRequest,
    wish: Wish,
    patience: Option<Duration>,
) -> Result<v1::Lease> {
    let began = Instant::now();
    let target = Some(Target::Pool(pool.name.clone()));
    let caller = Caller {
        daemon,
        pool,
        peers: daemon.pools.peers.as_ref().filter(|_| !request.local_only),
        request: v1::AcquireLeaseRequest { target, ..request.clone() },
        wish: Wish { exclusive: true, ..wish },
        number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
    };
    let serving = timeout(patience.unwrap_or(Duration::MAX), caller.serve());
    let served = daemon.closed.run_until_cancelled(serving).await;
    drop(caller);
    let lease = match served {
        Some(Ok(Err(error))) => return Err(error),
        Some(Ok(Ok(Some(lease)))) => lease,
        _ if daemon.leases.is_closed() => return Err(Error::shutting_down()),
        _ => return Err(exhausted(&pool.view(daemon), request.no_wait)),
    };
    daemon.metrics.waited(&pool.name, began.elapsed());
    Ok(lease)
}

impl Caller<'_> {
    /// `None` if nothing is free and the caller will not wait.
    async fn serve(&self) -> Result<Option<v1::Lease>> {
        if let Some(peers) = self.peers
            && let Some(lease) = peers.repeat_of(&self.wish.request_id).await
        {
            return Ok(Some(lease));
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
    fn take(&self) -> Result<Option<v1::Lease>> {
        let leases = &self.daemon.leases;
        let mut line = self.pool.line.lock();
        if let Some(lease) = leases.repeat_of(&self.wish.request_id) {
            if !self.request.provisional {
                // The first try may have come through a peer, and be about to lapse.
                lease.keep_alive()?;
            }
            return Ok(Some(lease.view()));
        }
        if leases.is_closed() {
            return if self.peers.is_some() { Ok(None) } else { Err(Error::shutting_down()) };
        }
        let ahead = line.iter().position(|number| *number == self.number).unwrap_or(line.len());
        if ahead >= self.pool.slots.len() {
            return Ok(None);
        }
        let free = self.pool.free(self.daemon);
        let Some(server) = free.get(ahead) else { return Ok(None) };
        let lease = match leases.grant_managed(server, self.wish.clone()) {
            Ok(lease) => lease,
            // Either changed in this very moment, and the news of it is on its way.
            Err(_) if server.simulator().is_err() || leases.is_closed() => return Ok(None),
            Err(error) => return Err(error),
        };
        self.leave(&mut line);
        tracing::info!(lease = lease.id, server = server.id, holder = self.wish.holder, "leased");
        let view = lease.view();
        if self.request.provisional {
            lapse_unless_confirmed(lease);
        }
        Ok(Some(view))
    }

    fn join(&self) -> Result<()> {
        let limit = self.daemon.config.limits.waiters;
        let mut line = self.pool.line.lock();
        if line.len() >= limit {
            let message = format!(
                "{limit} callers wait for the pool {:?}, which is the limit; retry later, or raise \
                 limits.waiters",
                self.pool.name
            );
            return Err(Error::new(ErrorReason::LimitReached, message));
        }
        line.push_back(self.number);
        Ok(())
    }

    fn leave(&self, line: &mut VecDeque<u64>) {
        if let Some(place) = line.iter().position(|number| *number == self.number) {
            line.remove(place);
            self.pool.news.send_replace(());
        }
    }

    async fn wait_here(&self) -> Result<v1::Lease> {
        let mut news = self.pool.news.subscribe();
        loop {
            if let Some(lease) = self.take()? {
                return Ok(lease);
            }
            if self.daemon.pools.peers.is_none()
                && let Some(failure) = self.pool.lasting_failure(self.daemon)
            {
                let pool = &self.pool.name;
                return Err(
                    failure.followed_by(&format!("(no server of the pool {pool:?} starts)"))
                );
            }
            let _ = news.changed().await;
        }
    }

    /// Only the first in line asks. That keeps the order, and bounds the load on the cluster.
    async fn ask_peers(&self) -> Offer<'_> {
        let Some(peers) = self.peers else { return pending().await };
        let mut news = self.pool.news.subscribe();
        while self.pool.line.lock().front() != Some(&self.number) {
            let _ = news.changed().await;
        }
        peers.keep_asking(&self.request).await
    }

    async fn accept(&self, offer: Offer<'_>) -> Option<v1::Lease> {
        let lease = offer.confirm().await?;
        tracing::info!(lease = lease.name, peer = lease.daemon_address, "leased from a peer");
        self.daemon.metrics.forwarded.inc();
        Some(lease)
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.leave(&mut self.pool.line.lock());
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
