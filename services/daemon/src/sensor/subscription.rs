//! A sensor's connection, and the spare one that is opened when it falls silent.
//!
//! Silence may also mean a slow link or a slow simulator. So the first connection stays open, and
//! whichever delivers first is kept.

use std::{
    future::pending,
    sync::{Arc, Weak},
    time::Duration,
};

use carlad_wire::{
    Result, Subscription, Token,
    stream::{Buffers, Message},
};
use tokio::{sync::mpsc, time::timeout};

use crate::simulator::Simulator;

/// How long the stop of a sensor waits to learn the world's mode.
const SETTINGS_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Connections {
    current: Subscription,
    /// How many messages have come on the current connection.
    received: u64,
    spare: Option<Subscription>,
    offered: mpsc::Receiver<Subscription>,
}

/// Where a sensor's stream is. It opens connections for those who do not read them.
#[derive(Clone, Debug)]
pub(super) struct Source {
    simulator: Weak<Simulator>,
    token: Token,
    offer: mpsc::Sender<Subscription>,
}

impl Source {
    pub(super) async fn subscribe(&self) -> Option<Subscription> {
        self.simulator.upgrade()?.client().ok()?.subscribe(self.token).await.ok()
    }

    /// Returns whether it could.
    pub(super) async fn open_spare(&self) -> bool {
        self.subscribe().await.is_some_and(|spare| self.offer.try_send(spare).is_ok())
    }

    /// False as well if the simulator does not say.
    pub(super) async fn is_asynchronous(&self) -> bool {
        let Some(Ok(client)) = self.simulator.upgrade().map(|it| it.client()) else { return false };
        matches!(timeout(SETTINGS_TIMEOUT, client.settings()).await, Ok(Ok(it)) if !it.synchronous_mode)
    }
}

impl Connections {
    pub(super) fn new(
        simulator: &Arc<Simulator>,
        token: Token,
        current: Subscription,
    ) -> (Self, Source) {
        let (offer, offered) = mpsc::channel(1);
        let source = Source { simulator: Arc::downgrade(simulator), token, offer };
        (Self { current, received: 0, spare: None, offered }, source)
    }

    /// In place of a connection that the simulator has closed.
    pub(super) fn replace(&mut self, subscription: Subscription) {
        (self.current, self.received, self.spare) = (subscription, 0, None);
    }

    pub(super) fn received(&self) -> u64 {
        self.received
    }

    /// As [`Subscription::next_into`].
    pub(super) async fn next(&mut self, buffers: &dyn Buffers) -> Result<Option<Message>> {
        loop {
            let on_spare = async {
                match &mut self.spare {
                    Some(spare) => spare.next_into(buffers).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Some(spare) = self.offered.recv() => self.spare = Some(spare),
                next = self.current.next_into(buffers) => {
                    (self.received, self.spare) = (self.received + 1, None);
                    return next;
                }
                next = on_spare => {
                    if let (Some(spare), Ok(Some(_))) = (self.spare.take(), &next) {
                        (self.current, self.received) = (spare, 1);
                        return next;
                    }
                }
            }
        }
    }
}
