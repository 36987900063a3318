//! Measurements and ground truth as serialised ROS 2 messages, in ROS axes. It needs no ROS.

mod axes;
mod cdr;
mod messages;
mod names;

pub use self::messages::{Message, of_reading, of_truth};
pub(crate) use self::names::check_distinct;
