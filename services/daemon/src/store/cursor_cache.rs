//! Keeps the cursors of open queries between two batches, within a budget of memory.

use std::{any::Any, collections::BTreeMap, marker::PhantomData, sync::Arc};

use parking_lot::Mutex;

/// This many cursors fit however large they are, so that one huge query cannot evict all others.
const MIN_CURSORS: usize = 4;

#[derive(Debug)]
pub(super) struct CursorCache {
    budget: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Oldest first.
    entries: BTreeMap<u64, Entry>,
    next_key: u64,
    bytes: usize,
}

#[derive(Debug)]
struct Entry {
    cursor: Box<dyn Any + Send>,
    bytes: usize,
}

/// A cursor in the cache, unless it was evicted. Dropping this frees it.
pub(super) struct Cached<C> {
    cache: Arc<CursorCache>,
    key: u64,
    _cursor: PhantomData<fn() -> C>,
}

impl CursorCache {
    pub(super) fn new(budget: usize) -> Arc<Self> {
        Arc::new(Self { budget, state: Mutex::default() })
    }

    /// Evicts the cursors that have been idle longest, until this one fits.
    pub(super) fn insert<C: Any + Send>(self: &Arc<Self>, cursor: C, bytes: usize) -> Cached<C> {
        let bytes = bytes.min(self.budget / MIN_CURSORS);
        // Declared first, so that they are freed after the lock is released.
        let mut evicted = Vec::new();
        let mut state = self.state.lock();
        state.bytes += bytes;
        while state.bytes > self.budget
            && let Some((_, oldest)) = state.entries.pop_first()
        {
            state.bytes -= oldest.bytes;
            evicted.push(oldest);
        }
        let key = state.next_key;
        state.next_key += 1;
        state.entries.insert(key, Entry { cursor: Box::new(cursor), bytes });
        Cached { cache: self.clone(), key, _cursor: PhantomData }
    }

    fn remove(&self, key: u64) -> Option<Entry> {
        let mut state = self.state.lock();
        state.entries.remove(&key).inspect(|entry| state.bytes -= entry.bytes)
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.state.lock().entries.len()
    }
}

impl<C: Any> Cached<C> {
    pub(super) fn take(self) -> Option<C> {
        Some(*self.cache.remove(self.key)?.cursor.downcast().ok()?)
    }
}

impl<C> Drop for Cached<C> {
    fn drop(&mut self) {
        self.cache.remove(self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept_of(sizes: &[usize]) -> Vec<usize> {
        let cache = CursorCache::new(100);
        let cached = sizes.iter().enumerate().map(|(index, &bytes)| cache.insert(index, bytes));
        Vec::from_iter(cached).into_iter().filter_map(Cached::take).collect()
    }

    #[test]
    fn the_oldest_cursors_make_room() {
        assert_eq!(kept_of(&[10, 10, 20, 20, 20, 20, 15]), [2, 3, 4, 5, 6]);
    }

    #[test]
    fn a_few_cursors_of_any_size_fit() {
        assert_eq!(kept_of(&[1000; 6]), [2, 3, 4, 5]);
    }

    #[test]
    fn a_dropped_cursor_frees_its_room() {
        let cache = CursorCache::new(100);
        let first = cache.insert("first", 25);
        for _ in 0..10 {
            drop(cache.insert("brief", 25));
        }
        assert_eq!((cache.len(), first.take()), (1, Some("first")));
    }
}
