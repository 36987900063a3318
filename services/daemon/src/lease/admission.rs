//! The rules on who may have a lease, or change a world without one.

/// Who uses one world.
#[derive(Debug)]
pub(super) struct Occupancy<L> {
    /// Each lease that is in force or being torn down, and whether it is exclusive.
    pub leases: Vec<(L, bool)>,
    pub has_unleased_change: bool,
}

/// What stands in the way.
#[derive(Debug, PartialEq)]
pub(super) enum Conflict<L> {
    Lease(L),
    UnleasedChange,
}

impl<L> Occupancy<L> {
    /// A change without a lease is admitted when a shared lease would be.
    pub(super) fn admit(self, exclusive: bool) -> Result<(), Conflict<L>> {
        if exclusive && self.has_unleased_change {
            return Err(Conflict::UnleasedChange);
        }
        let other = self.leases.into_iter().find(|(_, theirs)| exclusive || *theirs);
        other.map_or(Ok(()), |(lease, _)| Err(Conflict::Lease(lease)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum User {
        Shared,
        Exclusive,
        Unleased,
    }

    proptest! {
        #[test]
        fn an_exclusive_lease_is_always_alone_and_nothing_else_is_refused(
            events in prop::collection::vec(
                (prop::sample::select(&[User::Shared, User::Exclusive, User::Unleased][..]), 0..6_usize),
                1..60,
            ),
        ) {
            let mut users = Vec::new();
            for (user, leaver) in events {
                if leaver < users.len() {
                    users.remove(leaver);
                }
                let leases = users.iter().filter(|user| **user != User::Unleased);
                let occupancy = Occupancy {
                    leases: leases.map(|user| ((), *user == User::Exclusive)).collect(),
                    has_unleased_change: users.contains(&User::Unleased),
                };
                let admitted = occupancy.admit(user == User::Exclusive).is_ok();
                users.push(user);
                prop_assert_eq!(admitted, users.len() == 1 || !users.contains(&User::Exclusive));
                if !admitted {
                    users.pop();
                }
            }
        }
    }
}
