//! Takes over the leases of an earlier daemon.
//!
//! An exclusive one goes on, since its holder talks to the simulator directly. Any other is torn
//! down.

use std::{future::ready, sync::Arc};

use carlad_api::v1::lease::EndReason;
use futures::FutureExt;
use tokio::time::Instant;

use super::{
    Guard, Lease, Leases,
    change::lease_of,
    handle::Parts,
    host_lock::HostLock,
    record::{OwnedActor, Record, Row},
    state::LeaseState,
};
use crate::{Result, names::listing, simulator::Simulator};

impl Leases {
    /// Lists the leases in the journal. None ends before [`Self::resume`], so that features can
    /// register what they have to undo.
    pub(crate) fn recover(&self) {
        self.recover_dedicated();
        self.recover_uses();
        for mut record in Record::recover_all(&self.journal) {
            let grant = record.grant.clone();
            let found = self.servers.find_generation(&grant.server_id, grant.generation);
            let Some((server, simulator)) = found else {
                self.discard_record(&record);
                continue;
            };
            let mut table = self.table.lock();
            let world = self.world(&mut table, &simulator);
            // A newer lease has the world: one of this daemon, whose row outlived the lease, or an
            // exclusive one that another daemon has granted meanwhile.
            let admitted = table
                .admit(&world, grant.exclusive)
                .and_then(|()| if grant.exclusive { HostLock::take(&simulator) } else { Ok(None) });
            let is_stale = admitted.is_err();
            record.grant.exclusive &= !is_stale;
            let lease = Lease::new(Parts {
                granted: self.granted_view(&record, &server),
                state: LeaseState::new(grant.ttl, false, Instant::now()),
                host_lock: admitted.ok().flatten(),
                traffic_port: self.recovered_traffic_port(&grant),
                journalled: ready(Ok(())).boxed().shared(),
                record,
                server,
                world: world.clone(),
            });
            if lease.record.settings().is_some()
                && (is_stale || world.take_clock(&lease.record).is_err())
            {
                lease.record.set_settings(None);
            }
            table.live.insert(lease.id.clone(), lease);
        }
    }

    /// Drops a lease whose generation is over, or whose server the journal has lost.
    fn discard_record(&self, record: &Record) {
        let (server, actors) = (&record.grant.server_id, record.actors());
        if self.servers.get(server).is_err() && (!actors.is_empty() || record.settings().is_some())
        {
            let actors = listing(actors.iter().map(|actor| actor.id));
            tracing::error!(
                lease = record.id,
                server,
                actors,
                "the journal has lost this lease's server; if its simulator still runs, the \
                 lease's actors and settings are still in its world"
            );
        }
        self.add_lost_to_history(record);
        record.remove();
    }

    /// A guard for work that an earlier daemon began under this lease, or under none.
    pub(crate) fn recovered_guard(&self, simulator: &Arc<Simulator>, lease: &str) -> Guard {
        match self.find(lease).filter(|lease| Arc::ptr_eq(&lease.simulator, simulator)) {
            Some(lease) => lease.guard_with(lease.teardown.admit_now()),
            None => self.background_guard(simulator),
        }
    }

    /// Lets the recovered leases go on, or ends them.
    pub(crate) fn resume(&self) {
        for lease in self.list() {
            let grant = lease.grant();
            if grant.exclusive && grant.ttl.is_some() && !lease.record.is_ending() {
                tokio::spawn(destroy_sensors(self.recovered_guard(&lease.simulator, &lease.id)));
            } else {
                lease.end(EndReason::DaemonStopped, "the daemon was restarted");
            }
            self.spawn_keeper(lease);
        }
        self.discard_unclaimed();
        self.clean_up_after_lost_leases();
    }

    /// A lease whose row is lost may have been on any server that has none now.
    fn clean_up_after_lost_leases(&self) {
        let (mut lost, leased) = (self.journal.unreadable::<Row>(), self.leased_servers());
        let actor_keys = self.journal.unreadable::<OwnedActor>();
        let owners = actor_keys.iter().filter_map(|key| Some(key.split_once('/')?.0));
        // A lease that goes on is exclusive, and its end reloads the map.
        lost.extend(owners.filter(|id| self.active(id).is_err()).map(String::from));
        if lost.is_empty() && !self.journal.was_damaged() {
            return;
        }
        for server in self.servers.list() {
            let status = server.status();
            let Some(simulator) = status.simulator else { continue };
            if !status.view.pool.is_empty() && !leased.contains(&server.id) {
                self.recycle(&server, simulator.generation, "JOURNAL_DAMAGED");
            } else {
                // In an attached world, a lease that is not known here may be another daemon's.
                let all_unknown = self.journal.was_damaged() && simulator.is_launched();
                let (leases, lost) = (self.clone(), lost.clone());
                let is_lost = move |id: &str| {
                    lost.iter().any(|lost| lost == id) || (all_unknown && leases.find(id).is_none())
                };
                tokio::spawn(destroy_marked(self.background_guard(&simulator), is_lost));
            }
        }
    }
}

/// The subscriptions did not outlive the daemon, so the lease's sensors serve no one.
async fn destroy_sensors(guard: Guard) {
    let actors = guard.lease().map(|lease| lease.record.actors()).unwrap_or_default();
    let sensors = actors.iter().filter(|owned| owned.blueprint.starts_with("sensor."));
    let ids: Vec<_> = sensors.map(|owned| owned.id).collect();
    let destroy = || async { guard.change().await?.destroy_own(&ids).await };
    let _ = guard.retry("the removal of an earlier daemon's sensors", destroy).await;
}

async fn destroy_marked(guard: Guard, is_lost: impl Fn(&str) -> bool) {
    let destroy = || async {
        let mut change = guard.change().await?;
        let (mut actors, _) = guard.simulator().actors().await?;
        actors.retain(|actor| lease_of(actor).is_some_and(&is_lost));
        if !actors.is_empty() {
            let server = &guard.simulator().name;
            tracing::warn!(server, "removing the actors of a lease that the journal has lost");
        }
        change.destroy(actors).await
    };
    let _: Result<()> = guard.retry("the removal of a lost lease's actors", destroy).await;
}
