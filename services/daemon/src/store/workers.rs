//! Limits how many blocking threads one kind of work takes at once.

use std::sync::Arc;

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
};

use crate::Result;

#[derive(Debug)]
pub(super) struct Workers(Arc<Semaphore>);

/// The right to one thread.
#[derive(Debug)]
pub(super) struct Worker(OwnedSemaphorePermit);

impl Workers {
    pub(super) fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    /// Callers are served in order.
    pub(super) async fn acquire(&self) -> Worker {
        Worker(self.0.clone().acquire_owned().await.expect("the semaphore is never closed"))
    }
}

impl Worker {
    /// The worker is free when the work has ended, even if the caller left earlier.
    pub(super) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        spawn_blocking(move || {
            let _permit = self.0;
            work()
        })
        .await?
    }
}
