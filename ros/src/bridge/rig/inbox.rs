//! What the stack has asked for since the last frame. The latest message of each kind counts.

use carlad_api::v1;
use carlad_dataset::rig::Objects;
use tokio::sync::watch;

use super::speed::Goal;

#[derive(Clone, Copy)]
pub enum Command {
    Pedals(v1::VehicleControl),
    Goal(Goal),
    Walk(v1::WalkerControl),
}

/// A velocity and a turn rate in the vehicle's own frame, in CARLA's axes and units.
pub type Velocities = (v1::Vector3, v1::Vector3);

#[derive(Default)]
pub struct Inputs {
    pub command: Option<Command>,
    /// The latest stamp among the commands since the last frame was published. One without a
    /// stamp counts as the latest of all.
    pub answer: Option<u64>,
    pub pose: Option<v1::Pose>,
    pub velocities: Option<Velocities>,
    /// Whether the manual control takes the place of the others.
    pub is_manual: bool,
}

#[derive(Default)]
pub struct Pending {
    /// By the vehicle's index.
    pub inputs: Vec<Inputs>,
    /// With only the fields that the message has.
    pub weather: Option<v1::Weather>,
    pub is_paused: bool,
    /// The frames to run at once, paused or not.
    pub steps: u32,
}

#[derive(Clone)]
pub struct Inbox(watch::Sender<Pending>);

impl Inbox {
    pub fn new(objects: &Objects) -> Self {
        let inputs = objects.vehicles.iter().map(|_| Inputs::default()).collect();
        Self(watch::Sender::new(Pending { inputs, ..Pending::default() }))
    }

    /// Changes it, and wakes the session.
    pub fn put(&self, change: impl FnOnce(&mut Pending)) {
        self.0.send_modify(change);
    }

    /// Reads or changes it, and wakes nobody.
    pub fn with<T>(&self, work: impl FnOnce(&mut Pending) -> T) -> T {
        let mut result = None;
        self.0.send_if_modified(|pending| {
            result = Some(work(pending));
            false
        });
        result.expect("the closure has run")
    }

    pub fn subscribe(&self) -> watch::Receiver<Pending> {
        self.0.subscribe()
    }

    pub fn take_command(&self, vehicle: usize) -> Option<Command> {
        self.with(|pending| pending.inputs[vehicle].command.take())
    }
}

impl Inputs {
    pub fn command(&mut self, command: Command, stamp: u64, is_manual: bool) {
        if is_manual == self.is_manual {
            self.command = Some(command);
            self.answer = self.answer.max(Some(if stamp == 0 { u64::MAX } else { stamp }));
        }
    }
}
