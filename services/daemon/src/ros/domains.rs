//! Which of our servers is on which ROS domain.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The domains that `auto` picks from. 0 is everyone's default, and from 102 on DDS ports fall
/// among Linux's ephemeral ones.
pub(super) const AUTOMATIC: RangeInclusive<u32> = 1..=101;

#[derive(Clone, Debug, Default)]
pub(super) struct Domains(Arc<Mutex<Table>>);

#[derive(Debug, Default)]
struct Table {
    held: Vec<(u32, String)>,
    /// Each domain's last server, so that a restarted one returns to where its subscribers are.
    last_holder: BTreeMap<u32, String>,
}

/// Records that a server uses a domain, until it is dropped.
#[derive(Debug)]
pub(super) struct Reservation {
    domains: Domains,
    pub domain_id: u32,
    server_id: String,
}

impl Domains {
    pub fn reserve(&self, server_id: &str, domain_id: u32) -> Reservation {
        self.insert(&mut self.table(), server_id, domain_id)
    }

    /// Takes a domain that no other server holds and that is not in `avoid`.
    pub fn reserve_free(&self, server_id: &str, avoid: &[u32]) -> Option<Reservation> {
        let mut table = self.table();
        let domain_id = table.free(server_id, avoid)?;
        Some(self.insert(&mut table, server_id, domain_id))
    }

    /// What a new server would get.
    pub fn next_free(&self, avoid: &[u32]) -> Option<u32> {
        self.table().free("", avoid)
    }

    fn insert(&self, table: &mut Table, server_id: &str, domain_id: u32) -> Reservation {
        table.held.push((domain_id, server_id.into()));
        table.last_holder.insert(domain_id, server_id.into());
        Reservation { domains: self.clone(), domain_id, server_id: server_id.into() }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn others(&self, server_id: &str, domain_id: u32) -> Vec<String> {
        let others =
            self.held.iter().filter(|(domain, id)| *domain == domain_id && id != server_id);
        others.map(|(_, id)| id.clone()).collect()
    }

    /// Prefers the server's own last domain, then an unused one, then one that another has left.
    fn free(&self, server_id: &str, avoid: &[u32]) -> Option<u32> {
        AUTOMATIC
            .filter(|domain| !avoid.contains(domain) && self.others(server_id, *domain).is_empty())
            .min_by_key(|domain| match self.last_holder.get(domain) {
                Some(holder) if holder == server_id => 0,
                None => 1,
                Some(_) => 2,
            })
    }
}

impl Reservation {
    /// The other servers on this domain.
    pub fn other_servers(&self) -> Vec<String> {
        self.domains.table().others(&self.server_id, self.domain_id)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let held = &mut self.domains.table().held;
        let ours =
            |(domain, id): &(u32, String)| *domain == self.domain_id && *id == self.server_id;
        if let Some(index) = held.iter().position(ours) {
            held.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restarted_server_gets_its_domain_back() {
        let domains = Domains::default();
        let pick = |id| domains.reserve_free(id, &[2]).unwrap();
        assert_eq!(pick("a").domain_id, 1);
        let b = pick("b");
        assert_eq!((b.domain_id, pick("a").domain_id), (3, 1));
        assert_eq!(domains.next_free(&[2]), Some(4));
    }

    #[test]
    fn domains_run_out_and_come_back() {
        let domains = Domains::default();
        let mut all: Vec<_> =
            AUTOMATIC.map(|n| domains.reserve_free(&format!("s{n}"), &[]).unwrap()).collect();
        assert!(domains.reserve_free("late", &[]).is_none());
        all.remove(41);
        assert_eq!(domains.reserve_free("late", &[]).unwrap().domain_id, 42);
    }
}
