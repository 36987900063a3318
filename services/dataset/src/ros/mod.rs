//! Measurements and ground truth as serialised ROS 2 messages, in ROS axes. It needs no ROS.
//!
//! The bridge and the MCAP format both get their messages from here.

pub mod axes;
mod bag;
mod camera;
mod cdr;
pub mod names;
mod sensor;
pub mod world;

pub(crate) use self::bag::{Bag, MAP_OBJECTS_TOPIC};
pub use self::{
    bag::Message,
    sensor::{Part, SensorTopics},
};

/// Where messages of one type are published.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topic {
    /// With its leading slash.
    pub name: String,
    /// `package/Type`.
    pub kind: &'static str,
    /// Whether its last message also reaches a late subscriber.
    pub is_latched: bool,
}

impl Topic {
    /// One that is not latched.
    pub fn new(name: impl Into<String>, kind: &'static str) -> Self {
        Self { name: name.into(), kind, is_latched: false }
    }

    /// The same, latched.
    #[must_use]
    pub fn latched(self) -> Self {
        Self { is_latched: true, ..self }
    }

    /// The type as ROS 2 spells it: `package/msg/Type`.
    pub fn full_kind(&self) -> String {
        self.kind.replace('/', "/msg/")
    }
}
