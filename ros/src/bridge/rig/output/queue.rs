//! A thread that publishes, behind a short queue, so that a slow subscriber holds up nothing else.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use parking_lot::{Condvar, Mutex};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// Its thread ends with the process.
pub struct Queue<T> {
    shared: Arc<Shared<T>>,
    capacity: usize,
    /// Whether a wait for it has run out, and it has not caught up since.
    is_behind: AtomicBool,
}

struct Shared<T> {
    items: Mutex<VecDeque<T>>,
    added: Condvar,
    emptied: Notify,
}

impl<T: Send + 'static> Queue<T> {
    pub fn new(capacity: usize, mut publish: impl FnMut(T) + Send + 'static) -> Self {
        let shared = Arc::new(Shared {
            items: Mutex::default(),
            added: Condvar::new(),
            emptied: Notify::new(),
        });
        let queue = Self { shared: shared.clone(), capacity, is_behind: false.into() };
        thread::spawn(move || {
            loop {
                publish(shared.take());
            }
        });
        queue
    }

    /// Returns the oldest item if that had to make room.
    pub fn push(&self, item: T) -> Option<T> {
        let mut items = self.shared.items.lock();
        items.push_back(item);
        self.shared.added.notify_one();
        if items.len() > self.capacity { items.pop_front() } else { None }
    }

    /// Waits until the last item is being published. One that is behind is not waited for.
    pub async fn wait_for_room(&self, deadline: Instant) {
        let is_empty = || self.shared.items.lock().is_empty();
        if !self.is_behind.load(Ordering::Relaxed) {
            while !is_empty() && timeout_at(deadline, self.shared.emptied.notified()).await.is_ok()
            {
            }
        }
        self.is_behind.store(!is_empty(), Ordering::Relaxed);
    }
}

impl<T> Shared<T> {
    fn take(&self) -> T {
        let mut items = self.items.lock();
        loop {
            if let Some(item) = items.pop_front() {
                self.emptied.notify_one();
                return item;
            }
            self.added.wait(&mut items);
        }
    }
}
