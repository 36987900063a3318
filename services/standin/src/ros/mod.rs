//! CARLA's native ROS 2 output, as far as readiness looks at it: `/clock` and `/carla/map`.

#[cfg(feature = "ros2")]
mod dds;

use crate::life::print;
use crate::options::{Flags, Switches};
use crate::server::Server;

const MIDDLEWARES: &str = "Available: FastDDS, CycloneDDS. ROS2 is DISABLED for this session.";

/// The publishers, if ROS 2 is on.
#[derive(Default)]
pub(crate) struct Ros {
    #[cfg(feature = "ros2")]
    publishers: Option<dds::Publishers>,
}

#[cfg(feature = "ros2")]
impl Ros {
    pub fn start(server: &Server) -> Self {
        let Some(domain) = announce(server) else { return Self::default() };
        let publishers = dds::Publishers::new(server, domain);
        Self {
            publishers: publishers
                .inspect_err(|error| print(&format!("ERROR: cannot start DDS: {error}")))
                .ok(),
        }
    }

    pub fn publish_clock(&self, elapsed: f64) {
        self.publishers.iter().for_each(|publishers| publishers.clock(elapsed));
    }

    pub fn publish_map(&mut self, open_drive: &str) {
        self.publishers.iter_mut().for_each(|publishers| publishers.map(open_drive));
    }
}

#[cfg(not(feature = "ros2"))]
impl Ros {
    pub fn start(server: &Server) -> Self {
        announce(server);
        Self::default()
    }

    pub fn publish_clock(&self, _elapsed: f64) {}

    pub fn publish_map(&mut self, _open_drive: &str) {}
}

/// Prints what CARLA would, and gives the domain to publish on.
fn announce(server: &Server) -> Option<u16> {
    let built = cfg!(feature = "ros2") && !server.switches.ros_not_built;
    let (domain, lines) =
        decide(&server.switches, &server.flags, built, std::env::var("ROS_DOMAIN_ID").ok());
    lines.iter().for_each(|line| print(&format!("LogCarla: ROS2: {line}")));
    domain
}

fn decide(
    switches: &Switches,
    flags: &Flags,
    built: bool,
    variable: Option<String>,
) -> (Option<u16>, Vec<String>) {
    let off = |line: String| (None, vec![line]);
    if !switches.build.reads_ros_flags() {
        // A release prints no engine log. Like ue5-dev, it knows neither --rmw nor a domain.
        return ((built && flags.has("ros2") && switches.build.has_ros()).then_some(0), Vec::new());
    }
    if !flags.has("ros2") {
        // CARLA's own wording for "off".
        return off("ROS2 enabled...".into());
    }
    if !built {
        return off("ROS2 extension not build...".into());
    }
    let rmw = flags.value("rmw").unwrap_or("fastdds");
    match rmw {
        "fastdds" | "cyclonedds" => {}
        "zenoh" => {
            return off(format!("--rmw='{rmw}' is not compiled into this binary. {MIDDLEWARES}"));
        }
        _ => return off(format!("unrecognized --rmw value '{rmw}'. {MIDDLEWARES}")),
    }
    let valid = |text: &str| text.parse::<u16>().ok().filter(|domain| *domain <= 232);
    let flag = flags.value("ros-domain-id");
    let mut lines = Vec::new();
    if let Some(text) = flag.filter(|text| valid(text).is_none()) {
        lines.push(format!(
            "--ros-domain-id={text} is out of range [0, 232]; using the default domain."
        ));
    }
    lines.push(format!("enabled with middleware '{rmw}'."));
    (flag.and_then(valid).or(variable.as_deref().and_then(valid)).or(Some(0)), lines)
}

#[cfg(test)]
mod tests {
    fn decide(line: &str) -> (Option<u16>, String) {
        let (switches, flags) =
            crate::options::parse(line.split(' ').map(String::from).collect()).expect("valid");
        let (domain, lines) = super::decide(&switches, &flags, true, Some("9".into()));
        (domain, lines.join("\n"))
    }

    #[test]
    fn only_development_builds_follow_the_domain() {
        assert_eq!(decide("--standin-dialect=0.9.15 --ros2").0, None);
        assert_eq!(decide("--ros2 --ros-domain-id=5 --rmw=nonsense"), (Some(0), String::new()));
        assert_eq!(decide("--standin-dialect=dev --ros2 --ros-domain-id=5").0, Some(5));
        assert_eq!(decide("--standin-dialect=ue5-dev -ros2 -ros-domain-id=5").0, Some(0));
        assert_eq!(decide("--standin-dialect=1.0 -ros2 -ros-domain-id=5").0, Some(5));
        assert_eq!(decide("--standin-dialect=dev -ros2").0, Some(9));
    }

    #[test]
    fn a_bad_middleware_turns_ros_off_and_says_so() {
        let (domain, log) = decide("--standin-dialect=dev --ros2 --rmw=FastDDS");
        assert_eq!(domain, None);
        assert!(log.starts_with("unrecognized --rmw value 'FastDDS'"), "{log}");
    }
}
