//! A daemon runs on Linux, so a client on another system is never on its host.

use std::io;

use crate::v1::{self, StepLoopRequest, step_loop_response::Event};

#[derive(Debug)]
pub(super) enum Channel {}

impl Channel {
    pub(super) async fn connect(_: &v1::Channel) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) async fn send(&mut self, _: StepLoopRequest) -> io::Result<()> {
        match *self {}
    }

    pub(super) async fn receive(&mut self) -> io::Result<Option<Event>> {
        match *self {}
    }
}
