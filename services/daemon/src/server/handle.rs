//! One server, as its callers see it: they make requests and wait on its status.

use std::sync::Arc;

use carlad_api::v1::{self, ErrorReason, server::State};
use tokio::sync::watch;

use super::{
    Status,
    desired::{Desired, Request},
};
use crate::{Error, Result, simulator::Simulator};

#[derive(Debug)]
pub(crate) struct Server {
    pub id: String,
    pub(super) desired_states: watch::Sender<Desired>,
    /// Closes when the supervisor ends.
    pub(super) status: watch::Receiver<Status>,
}

/// A request that the supervisor has accepted. It is carried out whether or not anyone waits.
#[derive(Debug)]
pub(crate) struct PendingRequest {
    desired: Desired,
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

    /// Whether a request is waiting that the status does not show yet.
    pub(crate) fn is_changing(&self) -> bool {
        let wanted = self.desired_states.borrow().serial;
        self.status.borrow().served < wanted
    }

    /// Generation 0 is whichever runs.
    pub(crate) fn stop(&self, generation: u64) -> Result<PendingRequest> {
        self.request(Request::Stop { generation })
    }

    pub(crate) fn delete(&self) -> Result<PendingRequest> {
        self.request(Request::Delete)
    }

    pub(super) fn request(&self, request: Request) -> Result<PendingRequest> {
        let mut taken = Err(Error::shutting_down());
        self.desired_states.send_if_modified(|desired| {
            let status = self.status.borrow();
            let decision = desired.decide(request, &status.view, status.served);
            let changed = matches!(decision, Ok(Some(_)));
            taken = decision.map(|action| {
                if let Some(action) = action {
                    *desired = Desired { serial: desired.serial + 1, action };
                }
                desired.clone()
            });
            changed
        });
        Ok(PendingRequest { desired: taken?, status: self.watch() })
    }
}

impl PendingRequest {
    /// Waits until a start is under way, or a stop is done.
    pub(crate) async fn served(self) -> Result<v1::Server> {
        let status = self.wait(|_| true).await?;
        match status.view.state() {
            State::Failed => Err(status.not_ready()),
            _ => Ok(status.report().await),
        }
    }

    pub(crate) async fn ready(self) -> Result<v1::Server> {
        let status = self.wait(Status::is_decided).await?;
        match status.view.state() {
            State::Ready => Ok(status.report().await),
            _ => Err(status.not_ready()),
        }
    }

    async fn wait(mut self, done: impl Fn(&Status) -> bool) -> Result<Status> {
        let serial = self.desired.serial;
        let answer = self.status.wait_for(|status| status.served >= serial && done(status)).await;
        let answer = answer.map(|status| status.clone()).ok();
        // If the supervisor ends first, its last status is the answer.
        let status = answer.unwrap_or_else(|| self.status.borrow().clone());
        if let Some((_, view)) = status.last_stop.as_ref().filter(|(stop, _)| *stop == serial) {
            return Ok(Status { view: v1::Server::clone(view), ..Default::default() });
        }
        if status.served > serial && self.desired.action.is_undone_in(&status.view) {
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
        super::{ServerSource, desired::Action},
        *,
    };

    /// The answer to request 1, when request 2 has made the server READY on Town02.
    async fn overtaken(action: Action) -> Result<(), ErrorReason> {
        let spec = Some(v1::LaunchSpec { map: "Town02".into(), ..Default::default() });
        let view = v1::Server { state: State::Ready.into(), spec, ..Default::default() };
        let (_sender, status) = watch::channel(Status { view, served: 2, ..Default::default() });
        let pending = PendingRequest { desired: Desired { serial: 1, action }, status };
        pending.served().await.map(drop).map_err(|error| error.reason())
    }

    #[tokio::test]
    async fn an_overtaken_request_is_done_only_if_it_wanted_the_same() {
        let run = |map: &str| {
            let spec = v1::LaunchSpec { map: map.into(), ..Default::default() };
            Action::Run(Box::new(ServerSource::Launch { spec, pool: String::new() }))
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
        let pending =
            PendingRequest { desired: Desired { serial: 1, action: Action::Stop }, status };
        assert_eq!(pending.served().await, Ok(in_state(State::Stopped)));
    }
}
