//! Replays as jobs.
//!
//! CARLA's replayer reports errors as successful text, never reports progress or an end, and
//! leaves its actors behind. [`Replays::check`] checks first and [`Replays::start`] starts it; from
//! there a [`Replay`] works out the rest from the frames of the world.

mod checks;
mod clear;
mod clock;
mod collision;
mod copy;
mod ending;
mod handle;
mod history;
mod map;
mod matching;
mod options;
mod plan;
mod progress;
mod recovery;
mod start;
mod substitute;
mod summary;
mod timeline;
mod tracker;
mod weather;
mod window;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

pub use self::weather::check_weather;
pub(crate) use self::{
    checks::Checked,
    clear::interrupt_holder_scripts,
    handle::Replay,
    history::History,
    options::{PlayOptions, ReplaySource},
    summary::Summary,
    weather::WeatherChoice,
    window::Window,
};
use self::{recovery::Record, weather::RestoreWeather};
use crate::{
    Config,
    journal::Journal,
    lease::Leases,
    names::server_of,
    server::{Server, Servers},
    store::Store,
};

#[derive(Debug)]
pub(crate) struct Replays {
    config: Arc<Config>,
    journal: Arc<Journal>,
    leases: Leases,
    store: Arc<Store>,
    /// By the server's ID.
    histories: Mutex<HashMap<String, Arc<History>>>,
}

impl Replays {
    pub(crate) fn new(
        config: Arc<Config>,
        journal: Arc<Journal>,
        leases: Leases,
        store: Arc<Store>,
    ) -> Self {
        Self { config, journal, leases, store, histories: Mutex::default() }
    }

    /// Takes over an earlier daemon's replays. Their clocks are lost, so none goes on.
    pub(crate) fn recover(&self, servers: &Servers) {
        RestoreWeather::recover(&self.journal, servers, &self.leases);
        let mut records = self.journal.take::<Record>();
        records.sort_by_key(|(_, record)| record.began);
        let mut unfinished = HashMap::<_, (Arc<History>, Vec<_>)>::new();
        for (uid, record) in records {
            let view = &record.view;
            let found = servers.find_generation(server_of(&view.name, "replay"), view.generation);
            let Some((server, simulator)) = found else {
                self.journal.remove::<Record>(&uid);
                continue;
            };
            let guard = self.leases.recovered_guard(&simulator, &view.lease);
            let replay = recovery::recover(self.journal.clone(), record, simulator);
            let history = self.history(&server);
            history.add(&guard, replay.clone());
            let (_, left) = unfinished.entry(server.id.clone()).or_insert((history, Vec::new()));
            left.push((replay, guard));
        }
        for (history, left) in unfinished.into_values() {
            // Nothing else knows the history yet, so its turn is free, and no play can come first.
            let turn = history.turn.clone().try_lock_owned().ok().map(Arc::new);
            for (replay, guard) in left {
                let turn = turn.clone();
                tokio::spawn(async move {
                    replay.clean_up(&guard).await;
                    drop(turn);
                });
            }
        }
    }

    /// The replays of a server, through all of its generations.
    pub(crate) fn history(&self, server: &Arc<Server>) -> Arc<History> {
        let mut histories = self.histories.lock();
        histories.retain(|_, history| history.server.strong_count() > 0);
        let new = || Arc::new(History::new(server));
        let history = histories.entry(server.id.clone()).or_insert_with(new);
        if !history.server.ptr_eq(&Arc::downgrade(server)) {
            *history = new();
        }
        history.clone()
    }
}
