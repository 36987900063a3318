//! The connections behind a [`WorldFeed`](super::WorldFeed): when one is opened, and when closed.
//!
//! If one of exactly two subscribers leaves while frames follow each other closely, CARLA may mute
//! the other: it sends nothing more, and leaves the connection open. It notices a close only at a
//! later frame. So a connection is closed only while the world runs slowly by itself, and a second
//! one is opened when the first falls silent.

use std::{sync::Arc, time::Duration};

use carlad_wire::{Client, WorldStates};
use futures::future::select_all;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    ReadClient, Simulator,
    feed::{Publisher, StateReader, closed},
};
use crate::Error;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// After this many checks without a frame, a connection may be muted.
const SILENT_CHECKS: u32 = 3;
/// The most frames a second at which a close was never seen to mute another subscriber.
const SAFE_RATE: f64 = 500.0;
/// Two are enough: neither is ever the only one left when another client leaves.
const MOST_CONNECTIONS: usize = 2;

pub(super) struct Subscriptions {
    /// Any other reference to it is a feed in use.
    reader: Arc<StateReader>,
    publisher: Arc<Mutex<Publisher>>,
    link: watch::Receiver<Option<Client>>,
    end: watch::Receiver<Option<Error>>,
    /// The oldest first, and never none.
    connections: Vec<Connection>,
    checked: Checked,
    silent_checks: u32,
}

struct Connection {
    /// The simulator's wall clock at the last frame that came on it.
    reached: Arc<Mutex<Option<f64>>>,
    /// Always drains the socket, since a stalled reader freezes a synchronous world. It ends with
    /// an error, or with `None` if the simulator closed the connection.
    task: AbortOnDropHandle<Option<Error>>,
}

/// Where the feed was at a check.
struct Checked {
    at: Instant,
    frames: u64,
    reached: Option<f64>,
}

impl Connection {
    fn drain(mut states: WorldStates, publisher: &Arc<Mutex<Publisher>>) -> Self {
        let reached = Arc::<Mutex<_>>::default();
        let (own, publisher) = (reached.clone(), publisher.clone());
        let task = tokio::spawn(async move {
            loop {
                match states.next().await {
                    Ok(Some(frame)) => {
                        *own.lock() = Some(frame.state.header.platform_time);
                        publisher.lock().publish(frame);
                    }
                    Ok(None) | Err(carlad_wire::Error::Closed { .. }) => return None,
                    Err(error) => return Some(error.into()),
                }
            }
        });
        Self { reached, task: AbortOnDropHandle::new(task) }
    }

    fn reached(&self) -> Option<f64> {
        *self.reached.lock()
    }
}

impl Subscriptions {
    pub(super) fn spawn(
        simulator: &Simulator,
        first: WorldStates,
        reader: Arc<StateReader>,
        publisher: Publisher,
    ) {
        let publisher = Arc::new(Mutex::new(publisher));
        let subscriptions = Self {
            connections: vec![Connection::drain(first, &publisher)],
            reader,
            publisher,
            link: simulator.link.subscribe(),
            end: simulator.end.subscribe(),
            checked: Checked { at: Instant::now(), frames: 0, reached: None },
            silent_checks: 0,
        };
        tokio::spawn(subscriptions.run());
    }

    async fn run(mut self) {
        loop {
            let ends = select_all(self.connections.iter_mut().map(|it| &mut it.task));
            tokio::select! {
                (end, index, _) = ends => {
                    if let Err(error) = self.replace(index, end.ok().flatten()).await {
                        return self.publisher.lock().fail(error);
                    }
                }
                () = self.reader.doubted.notified() => self.subscribe().await,
                () = sleep(CHECK_INTERVAL) => {
                    if !self.check().await {
                        continue;
                    }
                    self.connections.truncate(1);
                    // This fails if a feed is in use, and otherwise keeps one from being made.
                    match Arc::try_unwrap(self.reader) {
                        Ok(_) => return,
                        Err(reader) => self.reader = reader,
                    }
                }
            }
        }
    }

    /// Carries on without a connection that has ended, as ue5-dev ends one that stalls.
    async fn replace(&mut self, index: usize, fault: Option<Error>) -> Result<(), Error> {
        let had_worked = self.connections.remove(index).reached().is_some();
        fault.map_or(Ok(()), Err)?;
        if self.connections.is_empty() && had_worked {
            self.subscribe().await;
        }
        if self.connections.is_empty() { Err(closed()) } else { Ok(()) }
    }

    /// Returns whether there may be a connection to close, and it is safe to do so now.
    async fn check(&mut self) -> bool {
        let (frames, reached) = self.publisher.lock().progress();
        let before =
            std::mem::replace(&mut self.checked, Checked { at: Instant::now(), frames, reached });
        self.drop_muted(before.reached);

        let in_use = Arc::strong_count(&self.reader) > 1;
        let rate = (frames - before.frames) as f64 / before.at.elapsed().as_secs_f64();
        if self.end.borrow().is_some() {
            // Nothing can be asked any more, and nothing may stay for good.
            return rate <= SAFE_RATE;
        }
        if frames > before.frames {
            self.silent_checks = 0;
            let has_surplus = !in_use || self.connections.len() > 1;
            return has_surplus && rate <= SAFE_RATE && self.is_asynchronous().await;
        }
        self.silent_checks += 1;
        if self.silent_checks.is_multiple_of(SILENT_CHECKS) {
            // Nothing that only reads tells whether a synchronous world is being ticked.
            let is_alone =
                matches!(&self.connections[..], [only] if in_use || only.reached().is_some());
            if is_alone || (in_use && self.is_asynchronous().await) {
                self.subscribe().await;
            }
        }
        false
    }

    /// Drops the connections that lack a frame which a newer one has had since the last check. The
    /// simulator has forgotten them, so their close harms nobody.
    fn drop_muted(&mut self, reached: Option<f64>) {
        let up_to_date = self.connections.iter().position(|it| it.reached() >= reached);
        self.connections.drain(..up_to_date.unwrap_or(0));
    }

    /// A failure is left for the next check to meet.
    async fn subscribe(&mut self) {
        let Some(client) = self.client() else { return };
        let Ok(states) = client.world_states().await else { return };
        self.connections.push(Connection::drain(states, &self.publisher));
        self.connections.drain(..self.connections.len().saturating_sub(MOST_CONNECTIONS));
    }

    async fn is_asynchronous(&self) -> bool {
        let Some(client) = self.client() else { return false };
        client.settings().await.is_ok_and(|settings| !settings.synchronous_mode)
    }

    /// Without a deadline, since each call that is given up holds a thread of the simulator.
    fn client(&self) -> Option<ReadClient> {
        self.link.borrow().as_ref().map(|client| ReadClient(client.without_deadline()))
    }
}
