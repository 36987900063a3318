//! One vehicle's controls from frame to frame. It brakes when the stack's stop.

use carlad_api::v1::{self, actor::Detail};
use carlad_dataset::ros::world::forward_speed;

use super::{
    inbox::Command,
    speed::{Chassis, Controller},
};

pub const BRAKE: v1::VehicleControl = v1::VehicleControl {
    throttle: 0.0,
    steer: 0.0,
    brake: 1.0,
    hand_brake: false,
    reverse: false,
    manual_gear_shift: false,
    gear: 0,
};

pub struct Driver {
    chassis: Chassis,
    /// The command in force, and the simulated time at which it came.
    command: Option<(Command, f64)>,
    controller: Option<Controller>,
    /// The simulated time of the last call.
    time: Option<f64>,
    steer: f32,
    /// Whether its commands have stopped.
    pub is_braking: bool,
}

impl Driver {
    pub fn new(chassis: Chassis) -> Self {
        Self { chassis, command: None, controller: None, time: None, steer: 0.0, is_braking: false }
    }

    /// The control to set after the frame `of`, or `None` if the last one holds. A `timeout` of 0
    /// is none.
    pub fn control(
        &mut self,
        new: Option<Command>,
        actor: &v1::Actor,
        of: &v1::Bundle,
        timeout: f64,
    ) -> Option<Detail> {
        let now = of.time_seconds;
        let seconds = self.time.replace(now).map_or(of.delta_seconds, |last| (now - last).max(0.0));
        if let Some(new) = new {
            (self.command, self.is_braking) = (Some((new, now)), false);
        }
        let (command, since) = self.command?;
        // Half a step keeps rounding from deciding the frame.
        let is_stale =
            timeout > 0.0 && new.is_none() && now - since > timeout - of.delta_seconds / 2.0;
        let control = match command {
            _ if is_stale => return Some(self.brake(command)),
            Command::Walk(control) => return new.and(Some(Detail::WalkerControl(control))),
            Command::Pedals(control) => {
                self.controller = None;
                new.and(Some(control))?
            }
            Command::Goal(_) if new.is_none() && seconds == 0.0 => return None,
            Command::Goal(goal) => {
                let (speed, steer, chassis) = (forward_speed(actor), self.steer, self.chassis);
                // A vehicle that the physics has thrown off gives no number.
                let speed = if speed.is_finite() { speed } else { 0.0 };
                let controller =
                    self.controller.get_or_insert(Controller::new(speed, steer, chassis));
                controller.control(goal, speed, chassis, seconds, of.delta_seconds)
            }
        };
        self.steer = control.steer;
        Some(Detail::VehicleControl(control))
    }

    /// The steering stays, so that a vehicle in a curve keeps to its lane.
    fn brake(&mut self, last: Command) -> Detail {
        (self.command, self.controller, self.is_braking) = (None, None, true);
        match last {
            Command::Walk(walk) => {
                Detail::WalkerControl(v1::WalkerControl { speed: 0.0, jump: false, ..walk })
            }
            _ => Detail::VehicleControl(v1::VehicleControl { steer: self.steer, ..BRAKE }),
        }
    }
}
