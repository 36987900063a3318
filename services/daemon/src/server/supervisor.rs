//! The task that owns one server: it works towards the desired state, one generation at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use carlad_api::v1::{self, history_entry::Outcome, server::State};
use carlad_launch::PortReservation;
use tokio::sync::watch;
use tracing::Instrument;

use super::{
    Context, Server, ServerSource, Status,
    desired::{Action, Desired, is_terminal},
    diagnosis,
    generation::{Ending, Generation},
    restarts::Restarts,
    status::Record,
};
use crate::{
    Result,
    descriptors::{self, Holder},
};

pub(super) struct Supervisor {
    pub context: Arc<Context>,
    pub id: String,
    pub status: watch::Sender<Status>,
    /// Kept through restarts, so that clients find the simulator where it was.
    pub ports: Option<PortReservation>,
    desired_states: watch::Receiver<Desired>,
    /// The serial of the desired state that it works towards.
    serial: u64,
}

/// What an earlier daemon left of a server that was meant to run.
enum Recovered {
    Running(Box<Generation>),
    Over(Ending),
}

impl Supervisor {
    /// A server that has never run.
    pub(super) fn create(context: &Arc<Context>, id: &str) -> Arc<Server> {
        let name = format!("servers/{id}");
        let view = v1::Server { name, state: State::Stopped.into(), ..Default::default() };
        let (supervisor, server) = Self::new(context, id, view, Action::Stop);
        supervisor.spawn(None);
        server
    }

    /// A server from the journal. What still runs of it is adopted before this returns.
    pub(super) fn resume(context: &Arc<Context>, id: &str, record: Record) -> Result<Arc<Server>> {
        let view = record.view.clone();
        let source = match view.spec.clone() {
            Some(spec) => ServerSource::Launch { spec, pool: view.pool.clone() },
            None => ServerSource::Attach(record.attachment.clone()),
        };
        let was_stopping = view.state() == State::Stopping;
        let terminal = is_terminal(&view) && record.process.is_none();
        let action = if terminal { Action::Stop } else { Action::Run(Box::new(source.clone())) };
        let (mut supervisor, server) = Self::new(context, id, view.clone(), action);
        let recovered = if terminal {
            None
        } else if view.restart_time.is_some() {
            Some(Recovered::Over(Ending::Unrequested(view.diagnosis, Duration::ZERO)))
        } else {
            Some(match Generation::adopt(&mut supervisor, &source, &record)? {
                Ok(generation) => Recovered::Running(Box::new(generation)),
                Err(diagnosis) => Recovered::Over(Ending::Unrequested(diagnosis, Duration::ZERO)),
            })
        };
        if was_stopping {
            server.stop(0)?;
        }
        supervisor.spawn(recovered.map(|recovered| (source, recovered)));
        Ok(server)
    }

    fn new(
        context: &Arc<Context>,
        id: &str,
        view: v1::Server,
        action: Action,
    ) -> (Self, Arc<Server>) {
        let (sender, desired_states) = watch::channel(Desired { serial: 0, action });
        let (status, receiver) = watch::channel(Status { view, ..Default::default() });
        let server = Server { id: id.into(), desired_states: sender, status: receiver };
        let context = context.clone();
        (
            Self { context, id: id.into(), status, ports: None, desired_states, serial: 0 },
            Arc::new(server),
        )
    }

    fn spawn(self, recovered: Option<(ServerSource, Recovered)>) {
        let span = tracing::info_span!(parent: None, "server", id = self.id);
        tokio::spawn(self.serve(recovered).instrument(span));
    }

    async fn serve(mut self, recovered: Option<(ServerSource, Recovered)>) {
        self.context.resumed.cancelled().await;
        if let Some((source, recovered)) = recovered {
            self.keep_running(&source, Some(recovered)).await;
        }
        loop {
            let desired = self.next_desired().await;
            self.serial = desired.serial;
            match desired.action {
                Action::Run(source) => self.keep_running(&source, None).await,
                Action::Stop => self.finish_stop().await,
                Action::Delete => {
                    self.finish_stop().await;
                    if self.status.borrow().group.is_none() {
                        return self.forget().await;
                    }
                }
                Action::Leave => return,
            }
        }
    }

    /// Waits for a newer desired state.
    pub(super) async fn next_desired(&self) -> Desired {
        let mut desired_states = self.desired_states.clone();
        let next = desired_states.wait_for(|desired| desired.serial > self.serial).await;
        next.map_or(Desired { serial: u64::MAX, action: Action::Leave }, |desired| desired.clone())
    }

    /// Runs generations until the policy gives up or the desired state changes.
    async fn keep_running(&mut self, source: &ServerSource, mut recovered: Option<Recovered>) {
        let mut restarts = match source {
            ServerSource::Launch { spec, .. } => {
                Restarts::new(spec.restart_policy).unwrap_or_default()
            }
            ServerSource::Attach(_) => Restarts::default(),
        };
        let mut count = recovered.as_ref().map_or(0, |_| self.status.borrow().view.restart_count);
        loop {
            let ending = match recovered.take() {
                Some(Recovered::Running(generation)) => {
                    let _descriptors = descriptors::reserve_anyway(Holder::Server);
                    generation.supervise(self, &restarts).await
                }
                Some(Recovered::Over(ending)) => ending,
                None => self.next_generation(source, count, &restarts).await,
            };
            let Ending::Unrequested(failure, up_for) = ending else { return };
            let failure = self.record_end(failure).await;
            let delay = restarts.next(failure.as_ref(), up_for);
            self.report_end(failure, delay).await;
            let Some(delay) = delay else { return };
            if tokio::time::timeout(delay, self.next_desired()).await.is_ok() {
                return;
            }
            count += 1;
        }
    }

    async fn next_generation(
        &mut self,
        source: &ServerSource,
        count: u32,
        restarts: &Restarts,
    ) -> Ending {
        self.publish(|status| {
            let mut view = v1::Server {
                name: status.view.name.clone(),
                state: State::Starting.into(),
                generation: status.view.generation + 1,
                diagnosis: status.view.diagnosis.take().filter(|_| count > 0),
                restart_count: count,
                start_time: Some(SystemTime::now().into()),
                ..Default::default()
            };
            match source {
                ServerSource::Launch { spec, pool } => {
                    (view.spec, view.pool) = (Some(spec.clone()), pool.clone())
                }
                ServerSource::Attach(_) => view.attached = true,
            }
            // A group that outlived SIGKILL stays on record, so that no start loses sight of it.
            *status = Status {
                view,
                served: self.serial,
                last_stop: status.last_stop.take(),
                group: status.group.take(),
                ..Default::default()
            };
        });
        if let Err(stuck) = self.end_group(Duration::ZERO).await {
            return Ending::Unrequested(Some(stuck), Duration::ZERO);
        }
        let begin = async {
            Ok((descriptors::reserve(Holder::Server)?, Generation::begin(self, source).await?))
        };
        match begin.await {
            Ok((_descriptors, generation)) => generation.supervise(self, restarts).await,
            Err(refusal) => {
                let failure = diagnosis::refused(&refusal);
                self.publish(|status| status.refusal = Some(refusal));
                Ending::Unrequested(Some(failure), Duration::ZERO)
            }
        }
    }

    /// Ends whatever runs of the process group.
    pub(super) async fn end_group(&self, grace: Duration) -> Result<(), v1::Diagnosis> {
        let Some(group) = self.status.borrow().group.clone() else { return Ok(()) };
        group.stop(grace).await.map_err(|error| diagnosis::unstoppable(&error))?;
        self.publish(|status| (status.group, status.view.pid) = (None, 0));
        Ok(())
    }

    /// Completes the diagnosis of a generation that ended unasked, and adds it to the history.
    async fn record_end(&self, failure: Option<v1::Diagnosis>) -> Option<v1::Diagnosis> {
        let view = self.status.borrow().view.clone();
        if view.restart_time.is_some() {
            // An earlier daemon has done so.
            return failure;
        }
        let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Exited };
        self.add_to_history(outcome, failure.map(|it| diagnosis::complete(it, &view))).await
    }

    async fn report_end(&mut self, failure: Option<v1::Diagnosis>, restart_in: Option<Duration>) {
        if restart_in.is_none() {
            self.ports = None;
        }
        self.publish_durably(|status| {
            let view = &mut status.view;
            view.restart_time = restart_in.map(|delay| (SystemTime::now() + delay).into());
            view.pid = status.group.as_ref().map_or(0, |_| view.pid);
            if let Some(failure) = failure {
                view.set_state(State::Failed);
                view.state_detail.clone_from(&failure.summary);
                view.diagnosis = Some(v1::Diagnosis { generation: view.generation, ..failure });
                status.failed_at = Some(Instant::now());
            } else {
                view.set_state(State::Stopped);
                view.state_detail = "the simulator exited by itself, with status 0".into();
            }
        })
        .await;
        self.context.delete_surplus_failures();
    }

    /// Completes a stop. A generation has ended its processes by now, unless they are stuck.
    async fn finish_stop(&mut self) {
        if let Err(stuck) = self.end_group(Duration::ZERO).await {
            let stuck = self.record_end(Some(stuck)).await;
            self.report_end(stuck, None).await;
            return self.publish(|status| status.served = self.serial);
        }
        self.ports = None;
        let deleting = self.desired_states.borrow().action == Action::Delete;
        self.publish_durably(|status| {
            status.view.set_state(State::Stopped);
            status.view.state_detail.clear();
            status.view.restart_time = None;
            // Whoever deletes waits for the supervisor to end.
            if !deleting {
                status.served = self.serial;
                status.last_stop = Some((self.serial, status.view.clone().into()));
            }
        })
        .await;
    }

    async fn forget(self) {
        if let Err(error) = tokio::fs::remove_dir_all(self.folder()).await {
            tracing::debug!(%error, "no logs were removed");
        }
        self.context.journal.remove::<Record>(&self.id);
        self.context.journal.flush().await;
        self.context.table.lock().servers.remove(&self.id);
        self.context.changes.send_replace(());
    }

    pub(super) fn publish(&self, change: impl FnOnce(&mut Status)) {
        self.status.send_modify(|status| {
            let before = status.view.state();
            change(status);
            let v1::Server { generation, state_detail: detail, .. } = &status.view;
            if status.view.state() != before {
                tracing::info!(generation, detail, "{}", status.view.state().as_str_name());
            }
        });
        self.context.changes.send_replace(());
    }

    /// Journals a change before anyone can see it. Nothing else may publish meanwhile.
    pub(super) async fn publish_durably(&self, change: impl FnOnce(&mut Status)) {
        let mut next = self.status.borrow().clone();
        change(&mut next);
        self.context.journal.note(&self.id, &Record::of(&next));
        self.context.journal.flush().await;
        self.publish(|status| *status = next);
    }
}
