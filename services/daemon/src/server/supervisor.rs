//! The task that owns one server: it serves the latest order, one generation after another.

use std::{
    fs,
    sync::Arc,
    time::{Duration, SystemTime},
};

use carlad_api::v1::{self, server::State};
use carlad_launch::PortReservation;
use tokio::sync::watch;
use tracing::Instrument;

use super::{
    Context, Server, Source, Status, diagnosis,
    generation::{Ending, Generation},
    orders::{Action, Order, is_at_rest},
    restarts::Restarts,
    status::Record,
};
use crate::Result;

pub(super) struct Supervisor {
    pub context: Arc<Context>,
    pub id: String,
    pub status: watch::Sender<Status>,
    /// Kept through restarts, so that clients find the simulator where it was.
    pub ports: Option<PortReservation>,
    orders: watch::Receiver<Order>,
    /// The serial of the order in hand.
    serial: u64,
}

/// What an earlier daemon left of a server that was meant to run.
enum Inherited {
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
            Some(spec) => Source::Launch { spec, pool: view.pool.clone() },
            None => Source::Attach(record.attachment.clone()),
        };
        let was_stopping = view.state() == State::Stopping;
        let at_rest = is_at_rest(&view) && record.process.is_none();
        let action = if at_rest { Action::Stop } else { Action::Run(Box::new(source.clone())) };
        let (mut supervisor, server) = Self::new(context, id, view.clone(), action);
        let inherited = if at_rest {
            None
        } else if view.restart_time.is_some() {
            Some(Inherited::Over(Ending::Unasked(view.diagnosis, Duration::ZERO)))
        } else {
            Some(match Generation::adopt(&mut supervisor, &source, &record)? {
                Ok(generation) => Inherited::Running(Box::new(generation)),
                Err(diagnosis) => Inherited::Over(Ending::Unasked(diagnosis, Duration::ZERO)),
            })
        };
        if was_stopping {
            server.stop(0)?;
        }
        supervisor.spawn(inherited.map(|inherited| (source, inherited)));
        Ok(server)
    }

    fn new(
        context: &Arc<Context>,
        id: &str,
        view: v1::Server,
        action: Action,
    ) -> (Self, Arc<Server>) {
        let (order_sender, orders) = watch::channel(Order { serial: 0, action });
        let (status, receiver) = watch::channel(Status { view, ..Default::default() });
        let server = Server { id: id.into(), orders: order_sender, status: receiver };
        let context = context.clone();
        (Self { context, id: id.into(), status, ports: None, orders, serial: 0 }, Arc::new(server))
    }

    fn spawn(self, inherited: Option<(Source, Inherited)>) {
        let span = tracing::info_span!(parent: None, "server", id = self.id);
        tokio::spawn(self.serve(inherited).instrument(span));
    }

    async fn serve(mut self, inherited: Option<(Source, Inherited)>) {
        if let Some((source, inherited)) = inherited {
            self.keep_running(&source, Some(inherited)).await;
        }
        loop {
            let order = self.next_order().await;
            self.serial = order.serial;
            match order.action {
                Action::Run(source) => self.keep_running(&source, None).await,
                Action::Stop => self.rest().await,
                Action::Delete => {
                    self.rest().await;
                    if self.status.borrow().group.is_none() {
                        return self.forget();
                    }
                }
                Action::Leave => return,
            }
        }
    }

    /// Waits for an order after the one in hand.
    pub(super) async fn next_order(&self) -> Order {
        let mut orders = self.orders.clone();
        let next = orders.wait_for(|order| order.serial > self.serial).await;
        next.map_or(Order { serial: u64::MAX, action: Action::Leave }, |order| order.clone())
    }

    /// Runs generations until the policy gives up or another order comes.
    async fn keep_running(&mut self, source: &Source, mut inherited: Option<Inherited>) {
        let mut restarts = match source {
            Source::Launch { spec, .. } => Restarts::new(spec.restart_policy).unwrap_or_default(),
            Source::Attach(_) => Restarts::default(),
        };
        let mut count = inherited.as_ref().map_or(0, |_| self.status.borrow().view.restart_count);
        loop {
            let ending = match inherited.take() {
                Some(Inherited::Running(generation)) => generation.live(self, &restarts).await,
                Some(Inherited::Over(ending)) => ending,
                None => self.next_generation(source, count, &restarts).await,
            };
            let Ending::Unasked(failure, up_for) = ending else { return };
            let delay = restarts.next(failure.as_ref(), up_for);
            self.report_end(failure, delay);
            let Some(delay) = delay else { return };
            if tokio::time::timeout(delay, self.next_order()).await.is_ok() {
                return;
            }
            count += 1;
        }
    }

    async fn next_generation(
        &mut self,
        source: &Source,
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
                Source::Launch { spec, pool } => {
                    (view.spec, view.pool) = (Some(spec.clone()), pool.clone())
                }
                Source::Attach(_) => view.attached = true,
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
            return Ending::Unasked(Some(stuck), Duration::ZERO);
        }
        match Generation::begin(self, source).await {
            Ok(generation) => generation.live(self, restarts).await,
            Err(refusal) => {
                let failure = diagnosis::refused(&refusal);
                self.publish(|status| status.refusal = Some(refusal));
                Ending::Unasked(Some(failure), Duration::ZERO)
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

    fn report_end(&mut self, failure: Option<v1::Diagnosis>, restart_in: Option<Duration>) {
        if restart_in.is_none() {
            self.ports = None;
        }
        self.publish_for_good(|status| {
            let view = &mut status.view;
            view.restart_time = restart_in.map(|delay| (SystemTime::now() + delay).into());
            view.pid = status.group.as_ref().map_or(0, |_| view.pid);
            if let Some(failure) = failure {
                view.set_state(State::Failed);
                view.state_detail.clone_from(&failure.summary);
                view.diagnosis = Some(v1::Diagnosis { generation: view.generation, ..failure });
            } else {
                view.set_state(State::Stopped);
                view.state_detail = "the simulator exited by itself, with status 0".into();
            }
        });
    }

    /// Serves an order to stop. A generation has ended its processes by now, unless they are stuck.
    async fn rest(&mut self) {
        if let Err(stuck) = self.end_group(Duration::ZERO).await {
            self.report_end(Some(stuck), None);
            return self.publish(|status| status.served = self.serial);
        }
        self.ports = None;
        let deleting = self.orders.borrow().action == Action::Delete;
        self.publish_for_good(|status| {
            status.view.set_state(State::Stopped);
            status.view.state_detail.clear();
            status.view.restart_time = None;
            // Whoever deletes waits for the supervisor to end.
            if !deleting {
                status.served = self.serial;
                status.last_stop = Some((self.serial, status.view.clone().into()));
            }
        });
    }

    fn forget(self) {
        if let Err(error) = fs::remove_dir_all(self.folder()) {
            tracing::debug!(%error, "no logs were removed");
        }
        self.context.journal.remove::<Record>(&self.id);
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

    /// Journals a change before anyone can see it.
    pub(super) fn publish_for_good(&self, change: impl FnOnce(&mut Status)) {
        self.publish(|status| {
            change(status);
            self.context.journal.note(&self.id, &Record::of(status));
        });
    }
}
