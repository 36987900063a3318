//! When a pool's server gets a new process instead of a reloaded world.

use serde::{Deserialize, Serialize};

use super::{Lease, Leases};
use crate::{journal::Entry, server::Server};

/// How many leases one generation has served, under its server's ID.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Uses {
    generation: u64,
    count: u32,
    /// A reset may be repeated, also by the next daemon, and must count once.
    last_lease: String,
}

impl Entry for Uses {
    const KIND: &'static str = "uses";
}

impl Leases {
    pub(super) fn recover_uses(&self) {
        self.table.lock().uses.extend(self.journal.take::<Uses>());
    }

    /// Counts a lease that is ending, and gives the cause if its server is due to be recycled.
    pub(super) async fn count_use(&self, lease: &Lease) -> Option<&'static str> {
        let status = lease.server.status();
        let pool = self.config.pool(&status.view.pool)?;
        if pool.recycle_after_uses.is_some_and(|limit| self.uses(lease) >= limit.get()) {
            return Some("USES");
        }
        let limit = u64::from(pool.recycle_above_memory_mib?.get()) << 20;
        (status.report().await.usage?.memory_bytes > limit).then_some("MEMORY")
    }

    fn uses(&self, lease: &Lease) -> u32 {
        let (id, generation) = (&lease.server.id, lease.grant().generation);
        let mut table = self.table.lock();
        let uses = table.uses.entry(id.clone()).or_default();
        if uses.generation != generation {
            *uses = Uses { generation, ..Uses::default() };
        }
        uses.count = uses.count.saturating_add(u32::from(uses.last_lease != lease.id));
        uses.last_lease.clone_from(&lease.id);
        self.journal.note(id, uses);
        uses.count
    }

    /// For a server that is deleted, as the next of its name counts its generations from 1.
    pub(crate) fn forget_uses(&self, server_id: &str) {
        self.table.lock().uses.remove(server_id);
        self.journal.remove::<Uses>(server_id);
    }

    /// Requests a new process in place of this generation.
    pub(crate) fn recycle(&self, server: &Server, generation: u64, cause: &'static str) {
        tracing::info!(server = server.id, cause, "recycling");
        self.counters.restarting(&server.id, cause);
        // It is refused only if this generation is over anyway.
        let _ = self.servers.restart(&server.id, generation);
    }
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Uses>();
}
