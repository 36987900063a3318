//! One server, as its callers see it: they place orders and wait on its status.

use std::sync::Arc;

use carlad_api::v1::{self, server::State};
use tokio::sync::watch;

use super::{
    Status,
    orders::{Order, Request},
};
use crate::{Result, simulator::Simulator};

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
    serial: u64,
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
    pub(crate) fn restart(&self, generation: u64) -> Result<Ticket> {
        self.request(Request::Restart { generation })
    }

    /// Generation 0 is whichever runs.
    pub(crate) fn stop(&self, generation: u64) -> Result<Ticket> {
        self.request(Request::Stop { generation })
    }

    pub(super) fn request(&self, request: Request) -> Result<Ticket> {
        let mut serial = Ok(0);
        self.orders.send_if_modified(|order| {
            let status = self.status.borrow();
            let ruling = order.rule(request, &status.view, status.served);
            let changed = matches!(ruling, Ok(Some(_)));
            serial = ruling.map(|action| {
                if let Some(action) = action {
                    *order = Order { serial: order.serial + 1, action };
                }
                order.serial
            });
            changed
        });
        Ok(Ticket { serial: serial?, status: self.watch() })
    }
}

impl Ticket {
    /// Waits until a start is under way, or a stop is done.
    pub(crate) async fn served(self) -> Result<v1::Server> {
        let status = self.wait(|_| true).await;
        match status.view.state() {
            State::Failed => Err(status.not_ready()),
            _ => Ok(status.report()),
        }
    }

    pub(crate) async fn ready(self) -> Result<v1::Server> {
        let status = self.wait(Status::is_decided).await;
        match status.view.state() {
            State::Ready => Ok(status.report()),
            _ => Err(status.not_ready()),
        }
    }

    async fn wait(mut self, done: impl Fn(&Status) -> bool) -> Status {
        // If the supervisor ends first, its last status is the answer.
        let _ = self.status.wait_for(|status| status.served >= self.serial && done(status)).await;
        self.status.borrow().clone()
    }
}
