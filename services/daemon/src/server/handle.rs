//! One server, as its callers see it: they place orders and wait on its status.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, server::State};
use tokio::sync::watch;

use super::{
    Status,
    orders::{Order, Request},
};
use crate::{Error, Result, simulator::Simulator};

#[derive(Debug)]
pub(crate) struct Server {
    pub id: String,
    pub(super) orders: watch::Sender<Order>,
    /// Closes when the supervisor ends.
    pub(super) status: watch::Receiver<Status>,
}

/// An order in the supervisor's hands. It is carried out whether or not anyone waits.
#[derive(Debug)]
pub(crate) struct Ticket {
    order: Order,
    status: watch::Receiver<Status>,
}

impl Server {
    pub(crate) fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Status> {
        self.status.clone()
    }

    /// The simulator, if its world answers.
    pub(crate) fn simulator(&self) -> Result<Arc<Simulator>> {
        let status = self.status.borrow();
        let answers =
            matches!(status.view.state(), State::Ready | State::Degraded | State::WaitingForRos);
        status.simulator.clone().filter(|_| answers).ok_or_else(|| status.not_ready())
    }

    /// Whether an order is waiting that the status does not show yet.
    pub(crate) fn is_changing(&self) -> bool {
        let ordered = self.orders.borrow().serial;
        self.status.borrow().served < ordered
    }

    /// Generation 0 is whichever runs.
    pub(crate) fn stop(&self, generation: u64) -> Result<Ticket> {
        self.request(Request::Stop { generation })
    }

    pub(super) fn request(&self, request: Request) -> Result<Ticket> {
        let mut taken = Err(Error::shutting_down());
        self.orders.send_if_modified(|order| {
            let status = self.status.borrow();
            let ruling = order.rule(request, &status.view, status.served);
            let changed = matches!(ruling, Ok(Some(_)));
            taken = ruling.map(|action| {
                if let Some(action) = action {
                    *order = Order { serial: order.serial + 1, action };
                }
                order.clone()
            });
            changed
        });
        Ok(Ticket { order: taken?, status: self.watch() })
    }
}

impl Ticket {
    /// Waits until a start is under way, or a stop is done.
    pub(crate) async fn served(self) -> Result<v1::Server> {
        let status = self.wait(|_| true).await?;
        match status.view.state() {
            State::Failed => Err(status.not_ready()),
            _ => Ok(status.report()),
        }
    }

    pub(crate) async fn ready(self) -> Result<v1::Server> {
        let status = self.wait(Status::is_decided).await?;
        match status.view.state() {
            State::Ready => Ok(status.report()),
            _ => Err(status.not_ready()),
        }
    }

    async fn wait(mut self, done: impl Fn(&Status) -> bool) -> Result<Status> {
        let serial = self.order.serial;
        let answer = self.status.wait_for(|status| status.served >= serial && done(status)).await;
        let answer = answer.map(|status| status.clone()).ok();
        // If the supervisor ends first, its last status is the answer.
        let status = answer.unwrap_or_else(|| self.status.borrow().clone());
        if let Some((_, view)) = status.last_stop.as_ref().filter(|(stop, _)| *stop == serial) {
            return Ok(Status { view: v1::Server::clone(view), ..Default::default() });
        }
        if status.served > serial && self.order.action.is_undone_in(&status.view) {
            let message = format!(
                "another call started {} anew meanwhile; get it again and decide anew",
                status.view.name
            );
            return Err(Error::new(ErrorReason::StaleGeneration, message));
        }
        Ok(status)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Source, orders::Action},
        *,
    };

    /// The answer to order 1, when order 2 has made the server READY on Town02.
    async fn overtaken(action: Action) -> Result<(), ErrorReason> {
        let spec = Some(v1::LaunchSpec { map: "Town02".into(), ..Default::default() });
        let view = v1::Server { state: State::Ready.into(), spec, ..Default::default() };
        let (_sender, status) = watch::channel(Status { view, served: 2, ..Default::default() });
        let ticket = Ticket { order: Order { serial: 1, action }, status };
        ticket.served().await.map(drop).map_err(|error| error.reason())
    }

    #[tokio::test]
    async fn an_overtaken_order_is_done_only_if_it_wanted_the_same() {
        let run = |map: &str| {
            let spec = v1::LaunchSpec { map: map.into(), ..Default::default() };
            Action::Run(Box::new(Source::Launch { spec, pool: String::new() }))
        };
        assert_eq!(overtaken(run("Town02")).await, Ok(()));
        assert_eq!(overtaken(run("Town01")).await, Err(ErrorReason::StaleGeneration));
        assert_eq!(overtaken(Action::Stop).await, Err(ErrorReason::StaleGeneration));
    }

    #[tokio::test]
    async fn a_stop_that_was_done_is_answered_whatever_came_next() {
        let in_state = |state: State| v1::Server { state: state.into(), ..Default::default() };
        let last_stop = Some((1, in_state(State::Stopped).into()));
        let now =
            Status { view: in_state(State::Ready), served: 2, last_stop, ..Default::default() };
        let (_sender, status) = watch::channel(now);
        let ticket = Ticket { order: Order { serial: 1, action: Action::Stop }, status };
        assert_eq!(ticket.served().await, Ok(in_state(State::Stopped)));
    }
}
