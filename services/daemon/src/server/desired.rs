//! What callers want of a server, and how each request is decided.
//!
//! Only the latest desired state counts: the supervisor works towards it, whatever it was doing.

use carlad_api::v1::{self, ErrorReason, server::State};

use crate::{Error, Result};

/// Where a server's simulator comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ServerSource {
    Launch { spec: v1::LaunchSpec, pool: String },
    Attach(v1::AttachServerRequest),
}

impl ServerSource {
    /// A retry may have another timeout than the first try.
    fn same_simulator(&self, other: &Self) -> bool {
        let timeless = |source: &Self| {
            let mut source = source.clone();
            match &mut source {
                Self::Launch { spec, .. } => spec.start_timeout_seconds = 0.0,
                Self::Attach(request) => request.timeout_seconds = 0.0,
            }
            source
        };
        timeless(self) == timeless(other)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    Run(Box<ServerSource>),
    Stop,
    Delete,
    /// The daemon exits and leaves the simulator to the next one.
    Leave,
}

impl Action {
    /// Whether a later request has made the server run when, or as, this one did not want.
    pub(super) fn is_undone_in(&self, view: &v1::Server) -> bool {
        match (self, view.spec.clone()) {
            (Self::Run(source), Some(spec)) => {
                !source.same_simulator(&ServerSource::Launch { spec, pool: view.pool.clone() })
            }
            (Self::Run(source), None) => matches!(**source, ServerSource::Launch { .. }),
            (Self::Stop, _) => view.state() != State::Stopped,
            (Self::Delete | Self::Leave, _) => false,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Desired {
    /// Rises with each change, so that a caller can tell when its own has been served.
    pub serial: u64,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(super) enum Request {
    Start(Box<ServerSource>),
    Restart { generation: u64 },
    Stop { generation: u64 },
    Delete,
    Leave,
}

/// Whether nothing runs, and nothing will until it is asked for.
pub(crate) fn is_terminal(view: &v1::Server) -> bool {
    matches!(view.state(), State::Stopped | State::Failed) && view.restart_time.is_none()
}

impl Desired {
    /// The action to take next, or `None` if this one already covers the request.
    pub(super) fn decide(
        &self,
        request: Request,
        view: &v1::Server,
        served: u64,
    ) -> Result<Option<Action>> {
        let name = &view.name;
        let pending = served < self.serial;
        match (request, &self.action) {
            // Only a delete that met a stuck process is served and still here.
            (Request::Delete, Action::Delete) if !pending => Ok(Some(Action::Delete)),
            (Request::Delete | Request::Stop { .. } | Request::Leave, Action::Delete)
            | (Request::Leave, Action::Leave) => Ok(None),
            (_, Action::Delete) => Err(Error::new(
                ErrorReason::ServerNotReady,
                format!("{name} is being deleted; try again when it has gone"),
            )),
            (_, Action::Leave) => Err(Error::shutting_down()),
            (Request::Delete, _) => Ok(Some(Action::Delete)),
            (Request::Leave, Action::Stop) => Ok(None),
            (Request::Leave, _) => Ok(Some(Action::Leave)),

            (Request::Start(wanted), Action::Run(running)) if pending || !is_terminal(view) => {
                if wanted.same_simulator(running) {
                    return Ok(None);
                }
                Err(Error::new(
                    ErrorReason::ServerExists,
                    format!("{name} runs with other options; stop it first, or use another name"),
                ))
            }
            (Request::Start(wanted), _) => Ok(Some(Action::Run(wanted))),

            (Request::Restart { .. }, Action::Run(_)) if pending => Ok(None),
            (Request::Restart { generation }, Action::Run(_))
                if generation != 0 && generation == view.generation.saturating_sub(1) =>
            {
                Ok(None)
            }
            (Request::Restart { generation }, _) => {
                check_generation(view, generation)?;
                let spec = view.spec.clone().ok_or_else(|| {
                    let message = match view.attached {
                        true => format!("{name} is attached; restart it where it was started"),
                        false => format!("the options of {name} are lost; start it with them"),
                    };
                    Error::new(ErrorReason::ServerNotManaged, message)
                })?;
                Ok(Some(Action::Run(Box::new(ServerSource::Launch {
                    spec,
                    pool: view.pool.clone(),
                }))))
            }

            (Request::Stop { generation }, action) => {
                check_generation(view, generation)?;
                let failed_to_stop = !pending && view.state() == State::Failed;
                Ok((*action != Action::Stop || failed_to_stop).then_some(Action::Stop))
            }
        }
    }
}

fn check_generation(view: &v1::Server, wanted: u64) -> Result<()> {
    if wanted == 0 || wanted == view.generation {
        return Ok(());
    }
    Err(Error::new(
        ErrorReason::StaleGeneration,
        format!(
            "{} is at generation {}, not {wanted}; get it again and decide anew",
            view.name, view.generation
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(map: &str) -> Box<ServerSource> {
        let spec = v1::LaunchSpec { map: map.into(), ..Default::default() };
        Box::new(ServerSource::Launch { spec, pool: String::new() })
    }

    /// Decides on a request to generation 3 of a server whose desired action is `action`.
    fn decide(
        request: Request,
        action: Action,
        state: State,
        pending: bool,
    ) -> Result<Option<Action>> {
        let spec = Some(v1::LaunchSpec { map: "Town01".into(), ..Default::default() });
        let view = v1::Server { state: state.into(), generation: 3, spec, ..Default::default() };
        Desired { serial: 7, action }.decide(request, &view, if pending { 6 } else { 7 })
    }

    fn on_ready(request: Request) -> Result<Option<Action>, ErrorReason> {
        decide(request, Action::Run(source("Town01")), State::Ready, false).map_err(|e| e.reason())
    }

    #[test]
    fn a_repeated_start_joins_and_a_different_one_is_refused() {
        assert_eq!(on_ready(Request::Start(source("Town01"))), Ok(None));
        assert_eq!(on_ready(Request::Start(source("Town02"))), Err(ErrorReason::ServerExists));
    }

    #[test]
    fn a_failed_server_starts_anew_once() {
        let start = |pending| {
            let running = Action::Run(source("Town01"));
            decide(Request::Start(source("Town01")), running, State::Failed, pending)
        };
        assert_eq!(start(false), Ok(Some(Action::Run(source("Town01")))));
        assert_eq!(start(true), Ok(None));
    }

    #[test]
    fn a_generation_makes_a_restart_safe_to_retry() {
        let restart = |generation| on_ready(Request::Restart { generation });
        assert_eq!(restart(3), Ok(Some(Action::Run(source("Town01")))));
        assert_eq!(restart(2), Ok(None));
        assert_eq!(restart(1), Err(ErrorReason::StaleGeneration));
    }

    #[test]
    fn a_stale_stop_leaves_the_new_generation_running() {
        assert_eq!(on_ready(Request::Stop { generation: 2 }), Err(ErrorReason::StaleGeneration));
        assert_eq!(on_ready(Request::Stop { generation: 0 }), Ok(Some(Action::Stop)));
    }

    #[test]
    fn leaving_does_not_undo_a_stop() {
        assert_eq!(decide(Request::Leave, Action::Stop, State::Stopping, true), Ok(None));
    }
}
