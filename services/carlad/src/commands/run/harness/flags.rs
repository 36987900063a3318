//! CARLA's flags on a launcher's command line, read as Unreal reads them.

use carlad_api::v1;

use crate::commands::leasing::say;

const DEFAULT_PORT: u16 = 2000;
/// In CARLA's order of precedence.
const PORT_FLAGS: [&str; 4] = ["world-port", "carla-port", "carla-rpc-port", "carla-world-port"];
/// What carlad passes itself, or what has no effect off screen.
const IMPLIED_FLAGS: [&str; 11] = [
    "renderoffscreen",
    "nosound",
    "vulkan",
    "opengl",
    "windowed",
    "resx",
    "resy",
    "carla-server",
    "carla-streaming-port",
    "carla-secondary-port",
    "prefernvidia",
];

#[derive(Debug, PartialEq)]
pub struct Flags {
    pub port: u16,
    gpu: Option<u32>,
    is_low: bool,
    nullrhi: bool,
    ros2: bool,
    /// What a request to the daemon cannot carry.
    ignored: Vec<String>,
}

impl Flags {
    pub fn parse(mut args: Vec<String>) -> Self {
        // The first of a repeated flag wins, and a flag without a value has the empty one.
        let mut take = |name: &str| {
            let mut found = args.extract_if(.., |arg| split(arg).0.eq_ignore_ascii_case(name));
            let first = found.next();
            found.for_each(drop);
            first.map(|arg| split(&arg).1.to_owned())
        };
        let ports = PORT_FLAGS.map(&mut take);
        IMPLIED_FLAGS.into_iter().for_each(|flag| drop(take(flag)));
        Self {
            port: ports.iter().flatten().find_map(|port| port.parse().ok()).unwrap_or(DEFAULT_PORT),
            gpu: take("graphicsadapter").and_then(|index| index.parse().ok()),
            is_low: take("quality-level").is_some_and(|quality| quality == "Low"),
            nullrhi: take("nullrhi").is_some(),
            ros2: take("ros2").is_some(),
            ignored: args,
        }
    }

    /// The run's spec with what these flags add. An option of the run itself wins.
    pub fn over(&self, run: &v1::LaunchSpec) -> v1::LaunchSpec {
        let mut spec = run.clone();
        // Harnesses pass 0 where their user has chosen nothing.
        spec.gpu = spec.gpu.or(self.gpu.filter(|index| *index != 0));
        spec.nullrhi |= self.nullrhi && !spec.window;
        if self.is_low && spec.quality.is_empty() {
            spec.quality = "Low".into();
        }
        spec.ros = spec.ros.or(self.ros2.then(Default::default));
        spec
    }

    pub fn warn_of_ignored(&self) {
        if !self.ignored.is_empty() {
            say(&format!(
                "warning: the launcher's {} is not passed on; put what you need into \
                 simulator.arguments in the configuration",
                self.ignored.join(" ")
            ));
        }
    }
}

fn split(arg: &str) -> (&str, &str) {
    let flag = arg.trim_start_matches('-');
    flag.split_once('=').unwrap_or((flag, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Flags {
        Flags::parse(line.split_whitespace().map(Into::into).collect())
    }

    #[test]
    fn the_port_follows_carlas_precedence_and_unknown_flags_are_listed() {
        assert_eq!(parse("").port, 2000);
        let flags = parse("-carla-rpc-port=3000 --World-Port=4000 -world-port=1 -nosound -fps=20");
        assert_eq!((flags.port, flags.ignored), (4000, vec!["-fps=20".into()]));
    }

    #[test]
    fn the_runs_own_options_win() {
        let (flags, plain) = (parse("-graphicsadapter=2 -quality-level=Low"), Default::default());
        let chosen = v1::LaunchSpec { gpu: Some(1), quality: "Epic".into(), ..Default::default() };
        assert_eq!(flags.over(&chosen), chosen);
        let asked = flags.over(&plain);
        assert_eq!((asked.gpu, asked.quality.as_str()), (Some(2), "Low"));
        assert_eq!(parse("-graphicsadapter=0 -quality-level=low").over(&plain), plain);
    }
}
