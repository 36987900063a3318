//! What the next daemon needs to finish a replay: whether it runs, and which actors are its own.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, replay::State};
use carlad_wire::ActorId;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::sleep};

use super::{
    Replay,
    cast::{Claim, Roll},
    job::Work,
    scene::Switches,
};
use crate::{
    Error, Result,
    journal::{Entry, Journal, protobuf},
    simulator::Simulator,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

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
}

/// Keeps a replay's record in the journal for as long as there is something to clean up.
#[derive(Debug)]
pub(super) struct Ledger {
    journal: Arc<Journal>,
    record: Record,
}

impl Ledger {
    pub(super) fn open(journal: Arc<Journal>, record: Record) -> Result<Self> {
        journal.put(&record.view.uid, &record)?;
        Ok(Self { journal, record })
    }

    /// The live actors that the replay brought.
    pub(super) fn actors(&self) -> &Roll {
        &self.record.claim.actors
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
    pub(super) fn settle(&mut self, actors: Roll) {
        (self.record.running, self.record.claim) = (false, Claim::closed(actors));
        if self.actors().is_empty() {
            self.journal.remove::<Record>(&self.record.view.uid);
        } else {
            self.update_journal();
        }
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
    over(Ledger { journal, record }, simulator, "the daemon was restarted".into())
}

fn over(ledger: Ledger, simulator: Arc<Simulator>, state_detail: String) -> Arc<Replay> {
    let mut view = v1::Replay { state_detail, ..ledger.record.view.clone() };
    view.set_state(if ledger.record.running { State::Failed } else { State::Stopped });
    Arc::new(Replay {
        simulator,
        episode: ledger.record.episode,
        request_id: String::new(),
        info: None,
        view: watch::Sender::new(view),
        clock: Default::default(),
        work: Work { running: None, ledger }.into(),
    })
}

/// Stops a replayer that nobody follows, and removes the actors that are not to stay. It goes on
/// trying for as long as the simulator may come back.
pub(super) async fn wind_up(replay: &Replay) {
    replay.simulator.connected().await;
    while try_to_wind_up(replay).await.is_err() && !replay.simulator.has_ended() {
        sleep(RETRY_PAUSE).await;
    }
}

async fn try_to_wind_up(replay: &Replay) -> Result<()> {
    let mut work = replay.work.lock().await;
    let Record { running, ends_with_daemon, .. } = work.ledger.record;
    if running && replay.is_in_its_world(&mut work).await? {
        let client = replay.simulator.client()?;
        client.stop_replayer(true).await?;
        Switches::DEFAULT.set(&client).await?;
        let (live, _) = replay.simulator.actors().await?;
        let own = work.ledger.record.claim.among(&live);
        work.ledger.settle(own);
    }
    drop(work);
    if ends_with_daemon { replay.remove_actors().await } else { Ok(()) }
}

#[test]
fn the_released_entry_opens() {
    crate::journal::released::assert_opens_whole::<Record>();
}
