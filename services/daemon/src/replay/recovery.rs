//! What the next daemon needs to finish a replay: whether it runs, and which actors are its own.

use std::{sync::Arc, time::SystemTime};

use carlad_api::v1::{self, replay::State};
use carlad_wire::{Actor, ActorId};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{
    Replay,
    handle::Work,
    matching::{ActorSet, Claim},
};
use crate::{
    Error, Result,
    journal::{Entry, Journal, protobuf},
    simulator::Simulator,
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    /// As it began.
    #[serde(with = "protobuf")]
    pub view: v1::Replay,
    /// Orders the replays of one server.
    pub began: SystemTime,
    pub episode: u64,
    /// Whether its actors go with a lease that will not outlive this daemon.
    pub ends_with_daemon: bool,
    /// The highest id in the recording, from which the simulator's ids may count on.
    pub highest_id: ActorId,
    pub running: bool,
    pub claim: Claim,
}

impl Entry for Record {
    const KIND: &'static str = "replay";

    fn is_valid(&self, id: &str) -> bool {
        self.view.uid == id
    }
}

/// Keeps a replay's record in the journal for as long as there is something to clean up.
#[derive(Debug)]
pub(super) struct JournalRow {
    journal: Arc<Journal>,
    record: Record,
}

impl JournalRow {
    pub(super) async fn open(journal: Arc<Journal>, record: Record) -> Result<Self> {
        journal.put(&record.view.uid, &record).await?;
        Ok(Self { journal, record })
    }

    /// The live actors that the replay brought.
    pub(super) fn actors(&self) -> &ActorSet {
        &self.record.claim.actors
    }

    /// Whether the replayer may be running it.
    pub(super) fn is_running(&self) -> bool {
        self.record.running
    }

    pub(super) fn ends_with_daemon(&self) -> bool {
        self.record.ends_with_daemon
    }

    pub(super) fn update(&mut self, claim: Claim) {
        if claim != self.record.claim {
            self.record.claim = claim;
            self.update_journal();
        }
    }

    /// For a start with an unknown outcome: a failed replay, of which nothing is to stay.
    pub(super) fn abandon(mut self, simulator: Arc<Simulator>, cause: &Error) -> Arc<Replay> {
        self.record.ends_with_daemon = true;
        self.update_journal();
        over(self, simulator, format!("its start failed: {cause}"))
    }

    /// The replayer has stopped, and left these.
    pub(super) fn settle(&mut self, actors: ActorSet) {
        (self.record.running, self.record.claim) = (false, Claim::closed(actors));
        if self.actors().is_empty() {
            self.journal.remove::<Record>(&self.record.view.uid);
        } else {
            self.update_journal();
        }
    }

    /// As [`Self::settle`] for a replayer that ran while nobody watched.
    pub(super) fn settle_among(&mut self, live: &[Actor]) {
        self.settle(self.record.claim.among(live));
    }

    fn update_journal(&self) {
        self.journal.note(&self.record.view.uid, &self.record);
    }
}

/// An earlier daemon's replay, as one that is over. Nobody knows how far it got.
pub(super) fn recover(
    journal: Arc<Journal>,
    record: Record,
    simulator: Arc<Simulator>,
) -> Arc<Replay> {
    simulator.saw_new_actor(record.highest_id);
    over(JournalRow { journal, record }, simulator, "the daemon was restarted".into())
}

fn over(journal_row: JournalRow, simulator: Arc<Simulator>, state_detail: String) -> Arc<Replay> {
    let mut view = v1::Replay { state_detail, ..journal_row.record.view.clone() };
    view.set_state(if journal_row.record.running { State::Failed } else { State::Stopped });
    Arc::new(Replay {
        simulator,
        episode: journal_row.record.episode,
        request_id: String::new(),
        view: watch::Sender::new(view),
        clock: Default::default(),
        collisions: Default::default(),
        work: Work { running: None, journal_row }.into(),
    })
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Record>();
}
