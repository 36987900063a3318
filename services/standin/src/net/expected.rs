//! Subscriptions that clients have begun. A frame waits for them, as a real server's slow frames let them arrive.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::life::lock;

/// A client that asks for a token and never subscribes delays one frame by this much.
const MAX_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Expected {
    streams: Mutex<HashSet<u32>>,
    changed: Condvar,
}

impl Expected {
    pub fn add(&self, stream: u32) {
        lock(&self.streams).insert(stream);
    }

    pub fn remove(&self, stream: u32) {
        lock(&self.streams).remove(&stream);
        self.changed.notify_all();
    }

    pub fn wait(&self) {
        let waited =
            self.changed.wait_timeout_while(lock(&self.streams), MAX_WAIT, |it| !it.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.clear();
    }
}
