//! What the commands share that take a simulator for themselves.

mod held;
mod messages;
mod queue;

pub use self::{
    held::{HeldLease, Loss},
    messages::say,
    queue::lease_from_pool,
};
