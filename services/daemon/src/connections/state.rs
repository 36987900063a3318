//! What a connection is used for, and which one gives way to a new one.

use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    /// Health or metrics, without credentials. It does not protect its connection from eviction.
    Public,
    Short,
    /// It may stay open for as long as its caller likes.
    Long,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    /// One of its calls had valid credentials.
    pub authenticated: bool,
    pub long_calls: usize,
    calls: usize,
    /// When it was accepted, or its last call ended.
    last_used: Instant,
}

impl State {
    pub(super) fn new(now: Instant) -> Self {
        Self { authenticated: false, long_calls: 0, calls: 0, last_used: now }
    }

    pub(super) fn begin(&mut self, kind: CallKind) {
        self.authenticated |= kind != CallKind::Public;
        self.long_calls += usize::from(kind == CallKind::Long);
        self.calls += 1;
    }

    pub(super) fn end(&mut self, kind: CallKind, now: Instant) {
        self.long_calls -= usize::from(kind == CallKind::Long);
        self.calls -= 1;
        self.last_used = now;
    }

    /// `None` while a call is open.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        (self.calls == 0).then_some(self.last_used)
    }
}

/// Picks among connections, each with whether a reply is still on its way over the link.
///
/// The oldest one without credentials goes first. But those may keep a quarter of the places, or
/// else new callers would evict each other before their first call. Then the longest idle one goes.
pub(super) fn pick_to_close<K: Copy>(
    connections: impl Iterator<Item = (K, State, bool)>,
    limit: usize,
) -> Option<K> {
    let (mut unauthenticated, mut idle) = (Vec::new(), Vec::new());
    for (key, state, sending) in connections {
        if !state.authenticated {
            unauthenticated.push((key, state.last_used));
        } else if state.calls == 0 && !sending {
            idle.push((key, state.last_used));
        }
    }
    let group =
        if idle.is_empty() || unauthenticated.len() > limit / 4 { unauthenticated } else { idle };
    group.into_iter().min_by_key(|(_, last_used)| *last_used).map(|(key, _)| key)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Picks from a full table, oldest first: `u` is unauthenticated, `w` a watch of health, `i`
    /// idle, `c` in a call, and `s` still sending a reply.
    fn pick(table: &str) -> Option<usize> {
        let start = Instant::now();
        let connections = table.chars().enumerate().map(|(index, letter)| {
            let time = start + Duration::from_secs(index as u64);
            let mut state = State::new(time);
            match letter {
                'u' => {}
                'w' => state.begin(CallKind::Public),
                _ => state.begin(CallKind::Short),
            }
            if "is".contains(letter) {
                state.end(CallKind::Short, time);
            }
            (index, state, letter == 's')
        });
        pick_to_close(connections, table.len())
    }

    #[test]
    fn the_oldest_without_credentials_goes_before_an_idle_one() {
        assert_eq!(pick("icuu"), Some(2));
        assert_eq!(pick("icwu"), Some(2));
    }

    #[test]
    fn a_new_caller_outlasts_an_idle_one() {
        assert_eq!(pick("ciiu"), Some(1));
        assert_eq!(pick("cccu"), Some(3));
    }

    #[test]
    fn one_with_a_call_or_a_reply_under_way_never_goes() {
        assert_eq!(pick("cscs"), None);
    }
}
