//! What the user may choose about a rig file.

use carlad_api::v1;

use super::Pose;

/// Choices that override a rig file, or settle what it leaves open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Replaces the file's parent or vehicle. The role of one of several vehicles also chooses it.
    pub parent: Option<v1::ActorSelector>,
    /// Keeps this vehicle of the file, and leaves out the sensors of the others.
    pub vehicle: Option<String>,
    /// The axes of every pose. `None` goes by the file's shape.
    pub axes: Option<Axes>,
}

/// The axes that a file's poses are written in. Both have x forward and z up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Axes {
    /// y and yaw to the right, pitch up.
    Carla,
    /// y and yaw to the left, pitch down.
    Ros,
}

impl Axes {
    /// The pose in CARLA's axes. Subtracting keeps a zero from becoming -0.
    pub(super) fn to_carla(self, pose: Pose) -> Pose {
        match self {
            Self::Carla => pose,
            Self::Ros => {
                Pose { y: 0.0 - pose.y, pitch: 0.0 - pose.pitch, yaw: 0.0 - pose.yaw, ..pose }
            }
        }
    }

    /// Tells the user that these axes were assumed, and how to get the others.
    pub(super) fn assumed(self) -> String {
        let (used, other) = match self {
            Self::Carla => ("CARLA's, with y to the right", "ros"),
            Self::Ros => ("ROS's, with y to the left", "carla"),
        };
        format!(
            "the file does not show its axes, so carlad took them for {used}; \
             --rig-axes {other} turns y, pitch and yaw the other way"
        )
    }
}
