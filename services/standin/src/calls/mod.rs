//! The calls that run on the game thread: each one's argument count in each build, and what it does.

mod actors;
mod boxes;
mod episode;
mod physics;
mod rays;
mod recording;
mod signals;
mod vehicles;

use carlad_wire::rpc::VoidReply;
use rmpv::Value;

use crate::dialect::Build;
use crate::game::Game;
use crate::net::call::{Call, Refusal, Reply, failure, success};
use crate::net::encode;

/// Why a call failed: rpclib could not read it, or CARLA said no.
#[derive(Debug)]
pub(crate) enum Failure {
    Rpc(Refusal),
    Carla(String),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Rpc(refusal)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Carla(message)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// A call's handler, by the shape of its reply.
#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// `Response<T>`.
    Returns(fn(&mut Game, &Call) -> Outcome<Value>),
    /// `Response<void>`.
    Does(fn(&mut Game, &Call) -> Outcome),
    /// The batch command with this index, called alone.
    Command(u8),
    Batch,
}

/// For calls whose effect the stand-in has no way to show, such as debug drawing.
const NO_EFFECT: Method = Method::Does(|_, _| Ok(()));
/// For lists of things that its maps do not have.
const EMPTY_LIST: Method = Method::Returns(|_, _| value([0u8; 0]));

fn value(value: impl serde::Serialize) -> Outcome<Value> {
    Ok(encode(value))
}

fn set<T>(place: &mut T, value: T) -> Outcome {
    *place = value;
    Ok(())
}

pub(crate) fn find(build: Build, call: &Call) -> Result<Method, Refusal> {
    let tables = [
        episode::method,
        rays::method,
        boxes::method,
        actors::method,
        vehicles::method,
        signals::method,
        recording::method,
    ];
    let (count, method) =
        tables.iter().find_map(|table| table(build, &call.method)).ok_or(Refusal::UnknownMethod)?;
    call.takes(count).map(|_| method)
}

impl Game {
    fn require_episode(&self) -> Outcome {
        if self.has_episode() { Ok(()) } else { Err(Failure::Carla("episode not ready".into())) }
    }
}

pub(crate) fn answer(game: &mut Game, call: &Call) -> Reply {
    let ready = game.require_episode();
    let void = |outcome| Ok(encode(VoidReply(carlas_verdict(outcome)?)));
    match find(game.server.switches.build, call)? {
        Method::Returns(run) => {
            Ok(carlas_verdict(ready.and_then(|()| run(game, call)))?.map_or_else(failure, success))
        }
        Method::Does(run) => void(ready.and_then(|()| run(game, call))),
        Method::Command(index) => {
            void(ready.and_then(|()| actors::single_command(&mut game.world, index, call)))
        }
        Method::Batch => actors::batch(game, call),
    }
}

fn carlas_verdict<T>(outcome: Outcome<T>) -> Result<Result<T, String>, Refusal> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failure::Carla(message)) => Ok(Err(message)),
        Err(Failure::Rpc(refusal)) => Err(refusal),
    }
}
