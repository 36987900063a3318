//! The order of a teardown: cancel every guard, wait for them all, and only then undo.
//!
//! Each lease has one [`Teardown`], and each world has one for the changes made without a lease.

use std::{collections::HashSet, fmt::Debug, sync::Arc};

use carlad_wire::{ActorId, Settings};
use parking_lot::Mutex;
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use super::Guard;
use crate::Result;

/// Where a step comes in a teardown. Within a stage, steps run in the order of their registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// What the daemon reads from the world. A lease that is handed over runs only this.
    Streams,
    /// What the simulator writes about the world. It runs only when the owner ends for good.
    Output,
    Actors,
    Settings,
}

/// One thing that a teardown undoes. It must be in the journal before it is needed.
#[tonic::async_trait]
pub(crate) trait Undo<G: Sync = Guard>: Debug + Send + Sync {
    fn stage(&self) -> Stage;

    /// Safe to repeat. After the simulator has ended it runs once more, to drop its records.
    async fn undo(&self, guard: &G) -> Result<Undone>;

    /// What is still in the world, for a message.
    fn remains(&self) -> Option<String> {
        None
    }

    /// True once no later teardown needs this step.
    fn is_finished(&self) -> bool {
        false
    }
}

/// What a teardown reports to the lease's holder.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Undone {
    pub destroyed: u32,
    pub settings_restored: bool,
}

/// What a lease had before a call, which the teardown after that call leaves.
#[derive(Debug, Default)]
pub(crate) struct Kept {
    pub(super) actors: HashSet<ActorId>,
    /// `None` unless the lease had the clock.
    pub(super) settings: Option<Settings>,
}

/// What makes a guard: the next teardown cancels it, and waits until it is dropped.
#[derive(Clone, Debug)]
pub(super) struct Permit {
    pub cancelled: CancellationToken,
    _tracked: TaskTrackerToken,
}

#[derive(Debug)]
pub(super) struct Teardown<G: Sync = Guard> {
    /// Held throughout a teardown.
    running: tokio::sync::Mutex<()>,
    /// Cancelled when the owner ends for good.
    closed: CancellationToken,
    /// A child of `closed`, which each teardown cancels and replaces.
    cancel: Mutex<CancellationToken>,
    permits: TaskTracker,
    steps: Mutex<Vec<Arc<dyn Undo<G>>>>,
}

impl<G: Sync> Teardown<G> {
    pub(super) fn new() -> Self {
        let (closed, permits) = (CancellationToken::new(), TaskTracker::new());
        // A closed tracker still gives tokens. Its `wait` returns whenever none is out.
        permits.close();
        let cancel = closed.child_token().into();
        Self { running: Default::default(), closed, cancel, permits, steps: Mutex::default() }
    }

    /// Waits for a teardown that is under way. After [`Self::close`], a permit comes cancelled.
    pub(super) async fn admit(&self) -> Permit {
        let _idle = self.closed.run_until_cancelled(self.running.lock()).await;
        self.admit_now()
    }

    /// For an owner that is torn down only after it is closed, or that is not in use yet.
    pub(super) fn admit_now(&self) -> Permit {
        Permit { _tracked: self.permits.token(), cancelled: self.cancellation() }
    }

    /// What the next teardown cancels, without making it wait.
    pub(super) fn cancellation(&self) -> CancellationToken {
        self.cancel.lock().clone()
    }

    /// Cancels every permit, the later ones too.
    pub(super) fn close(&self) {
        self.closed.cancel();
    }

    /// Does nothing if the step is registered already.
    pub(super) fn register(&self, step: Arc<dyn Undo<G>>) {
        let mut steps = self.steps.lock();
        steps.retain(|known| !known.is_finished());
        if !steps.iter().any(|known| Arc::ptr_eq(known, &step)) {
            let place = steps.partition_point(|known| known.stage() <= step.stage());
            steps.insert(place, step);
        }
    }

    /// Runs the steps of the chosen stages, each even if an earlier one failed. Returns the first
    /// failure. `guard` gives the steps their way to the world.
    pub(super) async fn run(
        &self,
        chosen: impl Fn(Stage) -> bool,
        guard: impl FnOnce(Permit) -> G,
    ) -> Result<Undone> {
        let _running = self.running.lock().await;
        self.cancellation().cancel();
        self.permits.wait().await;
        *self.cancel.lock() = self.closed.child_token();

        let cancelled = CancellationToken::new();
        let guard = guard(Permit { cancelled, _tracked: self.permits.token() });
        let steps = self.steps.lock().clone();
        let (mut total, mut failure) = (Undone::default(), None);
        for step in steps.iter().filter(|step| chosen(step.stage())) {
            match step.undo(&guard).await {
                Ok(undone) => {
                    total.destroyed += undone.destroyed;
                    total.settings_restored |= undone.settings_restored;
                }
                Err(error) => drop(failure.get_or_insert(error)),
            }
        }
        self.steps.lock().retain(|step| !step.is_finished());
        failure.map_or(Ok(total), Err)
    }

    pub(super) fn remains(&self) -> Vec<String> {
        self.steps.lock().iter().filter_map(|step| step.remains()).collect()
    }

    /// Drops the steps, since they may refer to their owner.
    pub(super) fn clear(&self) {
        self.steps.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use proptest::prelude::*;
    use tokio::time::sleep;

    use super::*;
    use crate::Error;

    const STAGES: [Stage; 4] = [Stage::Streams, Stage::Output, Stage::Actors, Stage::Settings];

    /// The changes that are in a world, and how many are being made.
    #[derive(Debug, Default)]
    struct Model {
        changes: Vec<usize>,
        busy: usize,
    }

    /// The stages that one teardown has run so far.
    type Log = Mutex<Vec<Stage>>;

    #[derive(Debug)]
    struct Step {
        number: usize,
        stage: Stage,
        failures_left: Mutex<u32>,
        world: Arc<Mutex<Model>>,
    }

    #[tonic::async_trait]
    impl Undo<Log> for Step {
        fn stage(&self) -> Stage {
            self.stage
        }

        async fn undo(&self, log: &Log) -> Result<Undone> {
            assert!(log.lock().last() <= Some(&self.stage), "a step ran out of order");
            log.lock().push(self.stage);
            sleep(Duration::from_secs(1)).await;
            assert_eq!(self.world.lock().busy, 0, "a step ran beside a change");
            let mut failures = self.failures_left.lock();
            if *failures > 0 {
                *failures -= 1;
                return Err(Error::shutting_down());
            }
            self.world.lock().changes.retain(|number| *number != self.number);
            Ok(Undone::default())
        }

        fn remains(&self) -> Option<String> {
            self.world.lock().changes.contains(&self.number).then(|| self.number.to_string())
        }
    }

    /// A change that begins at `start`, and cannot be cut short for `length` seconds.
    #[derive(Clone, Debug)]
    struct Change {
        start: u64,
        length: u64,
        stage: usize,
        failures: u32,
    }

    async fn check(changes: Vec<Change>, teardowns: Vec<u64>, end: u64) {
        let (teardown, world) = (&Teardown::<Log>::new(), &Arc::<Mutex<Model>>::default());
        let wait = |seconds| sleep(Duration::from_secs(seconds));
        let run = || teardown.run(|_| true, |_| Log::default());
        let changing = changes.iter().enumerate().map(|(number, change)| async move {
            wait(change.start).await;
            let permit = teardown.admit().await;
            if permit.cancelled.is_cancelled() {
                return;
            }
            world.lock().busy += 1;
            wait(change.length).await;
            let (stage, failures_left) = (STAGES[change.stage], change.failures.into());
            teardown.register(Arc::new(Step {
                number,
                stage,
                failures_left,
                world: world.clone(),
            }));
            world.lock().changes.push(number);
            world.lock().busy -= 1;
            // Work that would go on for ever, unless it is cancelled.
            permit.cancelled.cancelled().await;
        });
        let earlier = teardowns.iter().map(|start| async move {
            wait(*start).await;
            let _ = run().await;
        });
        let last = async {
            wait(end).await;
            teardown.close();
            // A step fails at most twice, and the failure of one holds up no other.
            for _ in 0..2 {
                let failed = run().await.is_err();
                assert_eq!(teardown.remains().len(), world.lock().changes.len());
                assert!(failed || teardown.remains().is_empty());
            }
            run().await.unwrap();
        };
        let all = async { tokio::join!(join_all(changing), join_all(earlier), last) };
        tokio::time::timeout(Duration::from_secs(3600), all).await.unwrap();
        assert_eq!(world.lock().changes, [0; 0]);
    }

    proptest! {
        #[test]
        fn no_change_runs_beside_a_teardown_or_outlives_the_last(
            changes in prop::collection::vec(
                (0..30_u64, 0..10_u64, 0..4_usize, 0..3_u32).prop_map(
                    |(start, length, stage, failures)| Change { start, length, stage, failures },
                ),
                0..12,
            ),
            teardowns in prop::collection::vec(0..30_u64, 0..4),
            end in 0..30_u64,
        ) {
            crate::lease::on_paused_time(check(changes, teardowns, end));
        }
    }
}
