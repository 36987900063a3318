//! One try: get a simulator, run the command, end its processes, and judge who failed.

use std::{future::pending, time::Duration};

use anyhow::Result;
use tokio::time::sleep;

use super::{
    command::{Invocation, Job},
    harness::CarlaRoot,
    outcome::Outcome,
    provider::Provider,
    reaper::Reaper,
    record::Record,
    signal_listener::SignalListener,
    simulators::{BUSY_TIMEOUT, CommandEnd, Simulators},
};
use crate::commands::leasing::{HeldLease, say};

pub struct Attempt<'a, J> {
    pub job: &'a J,
    pub provider: &'a Provider<'a>,
    pub record: &'a Record<'a>,
    pub reaper: &'a mut Reaper,
    pub signals: &'a mut SignalListener,
}

impl<J: Job> Attempt<'_, J> {
    pub async fn run(&mut self, number: u32) -> Outcome {
        self.record.begin_attempt(number);
        let outcome = tokio::select! {
            leased = self.provider.lease(self.provider.spec().clone()) => leased
                .map_err(|(error, loss)| Outcome::NoSimulator(error, loss.into())),
            signal = self.signals.termination() => Err(Outcome::Interrupted(signal)),
        };
        let outcome = match outcome {
            Ok(held) => self.run_on(held, number).await.unwrap_or_else(Outcome::Error),
            Err(outcome) => outcome,
        };
        self.record.end_attempt(&outcome);
        outcome
    }

    async fn run_on(&mut self, held: HeldLease, number: u32) -> Result<Outcome> {
        let mut invocation = self.job.invocation(&held, number).await;
        let root = match self.job.keeps_carla_root() {
            true => None,
            false => CarlaRoot::make(&held, self.reaper.descendants()).await,
        };
        root.iter().for_each(|root| invocation.set_variable("CARLA_ROOT", root.path()));
        self.record.set_carla_root(root.as_ref().map(CarlaRoot::folder));
        let mut simulators = Simulators::new(self.provider, self.record, held, root).await;

        let outcome = self.run_command(invocation, &mut simulators).await;
        let max_wait = match &outcome {
            Ok(Outcome::Exited(status)) if !status.success() => Some(Duration::ZERO),
            Ok(Outcome::Exited(_) | Outcome::TimedOut(_)) => Some(BUSY_TIMEOUT),
            _ => None,
        };
        let has_exited = matches!(outcome, Ok(Outcome::Exited(_) | Outcome::AskedToEnd(_)));
        let succeeded = matches!(&outcome, Ok(Outcome::Exited(status)) if status.success());
        let is_gone = self.reaper.end_all(has_exited).await;
        let end = CommandEnd { max_wait, is_gone, failed: !succeeded };
        self.job.command_ended();
        let (all_answered, job) = (simulators.all_answered(), self.job);
        let report_done = async {
            all_answered.await;
            succeeded.then(|| job.done());
            pending().await
        };
        // The daemon finishes a release that we do not wait for.
        let late_loss = tokio::select! {
            biased;
            // The simulator may not be judged then, so the run cannot count as done.
            _ = self.signals.termination() => return outcome.map(Outcome::asked_to_end),
            loss = simulators.release(end) => loss,
            never = report_done => never,
        };
        // A command often notices a crash before the daemon does, and some then exit with 0.
        let Some(loss) = late_loss else { return outcome };
        say(&loss.explanation);
        Ok(Outcome::Lost(loss.into(), outcome?.command_status()))
    }

    /// Passes signals on until the command exits, or must be ended: once its lease is lost, it
    /// might reach someone else's simulator on the same port.
    async fn run_command(
        &mut self,
        invocation: Invocation,
        simulators: &mut Simulators<'_>,
    ) -> Result<Outcome> {
        self.reaper.start(invocation).await?;
        self.record.command_started();
        let mut time_is_up = Box::pin(time_is_up(self.job.time_limit()));
        loop {
            tokio::select! {
                biased;
                status = self.reaper.exited() => {
                    let outcome = Outcome::Exited(status?);
                    let was_asked = self.signals.is_terminating();
                    return Ok(if was_asked { outcome.asked_to_end() } else { outcome });
                }
                received = self.signals.next() => if !J::FORWARDS_SIGNALS && self.signals.is_terminating() {
                    return Ok(Outcome::Interrupted(received.signal));
                } else if !received.from_terminal {
                    self.reaper.signal(received.signal);
                },
                loss = simulators.lost() => {
                    say(&loss.explanation);
                    return Ok(Outcome::Lost(loss.into(), None));
                }
                limit = &mut time_is_up => {
                    say(&format!("ending the command, as its time limit of {limit:?} is reached"));
                    return Ok(Outcome::TimedOut(limit));
                }
            }
        }
    }
}

async fn time_is_up(limit: Option<Duration>) -> Duration {
    let Some(limit) = limit else { return pending().await };
    sleep(limit).await;
    limit
}
