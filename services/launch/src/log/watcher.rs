//! One thread and one inotify instance for all logs, as a user may have only 128 instances.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use super::Store;

/// The pause between reads of inotify, so that many small writes make one event.
const PAUSE: Duration = Duration::from_millis(1);

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { inotify: None, logs: Vec::new() });

struct Registry {
    inotify: Option<Arc<Inotify>>,
    logs: Vec<(WatchDescriptor, Arc<Store>)>,
}

/// Has a store trimmed, and its followers woken, after each write until this is dropped.
#[derive(Debug)]
pub(super) struct Watch(WatchDescriptor, Arc<Store>);

pub(super) fn watch(path: &Path, store: &Arc<Store>) -> io::Result<Watch> {
    let mut registry = registry();
    let inotify = match &registry.inotify {
        Some(inotify) => inotify,
        None => registry.inotify.insert(start()?),
    };
    let descriptor = inotify.add_watch(path, AddWatchFlags::IN_MODIFY)?;
    registry.logs.push((descriptor, store.clone()));
    Ok(Watch(descriptor, store.clone()))
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.logs.retain(|(_, store)| !Arc::ptr_eq(store, &self.1));
        if let Some(inotify) = &registry.inotify
            && registry.logs.iter().all(|(descriptor, _)| *descriptor != self.0)
        {
            // It fails only if the kernel has removed the watch already.
            let _ = inotify.rm_watch(self.0);
        }
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start() -> io::Result<Arc<Inotify>> {
    let inotify = Inotify::init(InitFlags::IN_CLOEXEC).map_err(|errno| {
        io::Error::other(format!(
            "cannot watch files ({errno}): raise fs.inotify.max_user_instances"
        ))
    })?;
    let inotify = Arc::new(inotify);
    let events = inotify.clone();
    thread::Builder::new().name("log-watcher".into()).spawn(move || run(&events))?;
    Ok(inotify)
}

fn run(inotify: &Inotify) {
    loop {
        let events = match inotify.read_events() {
            Ok(events) => events,
            Err(Errno::EINTR) => continue,
            Err(error) => return tracing::error!(%error, "logs are no longer watched"),
        };
        let overflowed =
            events.iter().any(|event| event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW));
        let written: HashSet<_> = events.iter().map(|event| event.wd).collect();
        let logs = registry().logs.clone();
        for (_, store) in
            logs.into_iter().filter(|(descriptor, _)| overflowed || written.contains(descriptor))
        {
            if let Err(error) = store.trim() {
                tracing::warn!(%error, "cannot trim a log");
            }
            store.changed.send_modify(|_| {});
        }
        thread::sleep(PAUSE);
    }
}
