//! What the simulator says about ROS 2. Releases say nothing, so silence proves nothing.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ros2Notice {
    Enabled,
    UnknownMiddleware,
    MiddlewareNotBuilt,
    NotBuilt,
    SwitchIgnored,
    /// ROS 2 is on, but in the default domain.
    DomainOutOfRange,
}

impl Ros2Notice {
    /// Whether the server runs on without ROS 2.
    pub fn is_disabled(self) -> bool {
        !matches!(self, Self::Enabled | Self::DomainOutOfRange)
    }

    /// `None` if all is well.
    pub fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Enabled => None,
            Self::UnknownMiddleware | Self::MiddlewareNotBuilt => {
                Some("choose an --rmw that the log line lists, or rebuild CARLA with this one")
            }
            Self::NotBuilt => Some("rebuild CARLA with ROS 2, or use a release that has it"),
            Self::SwitchIgnored => {
                Some("check that the launcher passes its arguments on to the simulator")
            }
            Self::DomainOutOfRange => Some("use a domain from 0 to 232"),
        }
    }
}

/// What a line of output says about ROS 2, if anything.
pub fn ros2_notice(line: &str) -> Option<Ros2Notice> {
    let (_, message) = line.split_once("ROS2: ")?;
    [
        ("enabled with middleware", Ros2Notice::Enabled),
        ("unrecognized --rmw value", Ros2Notice::UnknownMiddleware),
        ("is not compiled into this binary", Ros2Notice::MiddlewareNotBuilt),
        ("extension not build", Ros2Notice::NotBuilt),
        // Despite its wording, this is printed when the switch was not seen.
        ("ROS2 enabled...", Ros2Notice::SwitchIgnored),
        ("is out of range", Ros2Notice::DomainOutOfRange),
    ]
    .into_iter()
    .find_map(|(text, notice)| message.contains(text).then_some(notice))
}
