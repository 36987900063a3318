//! A substitution as a line of text.

use std::fmt;

use crate::v1::{Substitution, substitution::Reason};

impl fmt::Display for Substitution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { recorded_blueprint, blueprint, actor_count, .. } = self;
        let why = match self.reason() {
            Reason::Renamed => "renamed",
            Reason::Nearest => "nearest in kind and size",
            Reason::Requested | Reason::Unspecified => "as requested",
        };
        let actors = if *actor_count == 1 { "actor" } else { "actors" };
        write!(f, "{blueprint} for {recorded_blueprint} ({why}, {actor_count} {actors})")
    }
}
