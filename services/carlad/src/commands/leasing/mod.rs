//! What the commands share that take a simulator for themselves.

mod held;
mod messages;
mod queue;

pub use self::{
    held::{GameThread, HeldLease, Loss},
    messages::say,
    queue::{lease_from_pool, warn_of_failing_pool},
};
