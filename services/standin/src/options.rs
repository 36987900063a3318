//! The command line: CARLA's flags, read as Unreal reads them, and the stand-in's own switches.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use crate::catalogue::Catalogue;
use crate::dialect::Build;
use crate::life::Stage;

const CARLA_FLAGS: &str = "\
CARLA's flags (any other is ignored, as CARLA ignores it):
  -carla-rpc-port=N        also -world-port, -carla-port, -carla-world-port [default: 2000]
  -carla-streaming-port=N  [default: RPC + 1]
  -carla-secondary-port=N  [default: RPC + 2]
  -RPCThreads=N            [default: 2]
  -nullrhi                 no renderer: a camera crashes the server
  MAP -game                boot this map; without -game it is ignored, as a package ignores it
  --ros2  --rmw=NAME  --ros-domain-id=N";

/// A test double that speaks CARLA's protocols. It is not CARLA.
#[derive(Debug, Parser)]
#[command(name = "carlad standin", no_binary_name = true, args_override_self = true, after_help = CARLA_FLAGS)]
// A value in an argument of its own would be taken for one of CARLA's.
#[command(mut_args = |arg| { let valued = arg.get_action().takes_values(); arg.require_equals(valued) })]
pub(crate) struct Switches {
    /// The CARLA build to imitate
    #[arg(long = "standin-dialect", value_name = "DIALECT", default_value = "0.9.16")]
    pub build: Build,
    /// Which vehicles and walkers there are
    #[arg(
        long = "standin-catalogue",
        env = "CARLAD_STANDIN_CATALOGUE",
        default_value = "extended"
    )]
    pub catalogue: Catalogue,
    /// Serve each NAME.xodr in this folder as the maps NAME and NAME_Opt, in place of the built-in town
    #[arg(long = "standin-maps", value_name = "DIR")]
    pub maps: Option<PathBuf>,
    /// The address to listen on; 0.0.0.0 opens the ports and DDS to the network
    #[arg(long = "standin-bind", value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub bind: Ipv4Addr,
    /// Where recordings with a bare name go [default: ~/.config/carlad-standin/Saved]
    #[arg(long = "standin-saved", value_name = "FOLDER")]
    pub saved: Option<PathBuf>,
    /// Append every connection, call and subscription to this file, as JSON lines
    #[arg(long = "standin-call-log", value_name = "FILE")]
    pub call_log: Option<PathBuf>,
    /// Frames a second in asynchronous mode
    #[arg(long = "standin-fps", value_name = "N", default_value = "60", value_parser = clap::value_parser!(u32).range(1..))]
    pub fps: u32,
    /// Run each camera and plain lidar once, and send that data again and again
    #[arg(long = "standin-ready-made-frames")]
    pub ready_made_frames: bool,
    /// The maps have no weather, as on UE5 when a map lacks its weather actor
    #[arg(long = "standin-no-weather")]
    pub no_weather: bool,
    /// Sensors of this blueprint never send anything; may be repeated
    #[arg(long = "standin-silent-sensor", value_name = "BLUEPRINT")]
    pub silent_sensors: Vec<String>,
    /// Time that each picture waits for the renderer
    #[arg(long = "standin-render-time", value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub render_time: Duration,
    /// Time that each synchronous frame takes while a Traffic Manager runs; faster frames can deadlock it
    #[arg(long = "standin-traffic-frame-time", value_name = "SECONDS", default_value = "0.003", value_parser = seconds)]
    pub traffic_frame_time: Duration,
    /// set_actor_collisions succeeds, but does not give an actor its collision back
    #[arg(long = "standin-collision-stays-off")]
    pub collision_stays_off: bool,
    /// Actors report boxes as CARLA can: a two-wheeler's has no width, and a turned prop's is distorted
    #[arg(long = "standin-faulty-boxes")]
    pub faulty_boxes: bool,
    /// Each map has parked vehicles and a bin, which are no actors
    #[arg(long = "standin-scenery")]
    pub scenery: bool,
    /// List no maps, as some UE5 packages do, though they load
    #[arg(long = "standin-unlisted-maps")]
    pub unlisted_maps: bool,

    /// Time before the ports open
    #[arg(long = "standin-port-delay", value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub port_delay: Duration,
    /// Time from open ports to the first episode
    #[arg(long = "standin-boot-time", value_name = "SECONDS", default_value = "0.05", value_parser = seconds)]
    pub boot_time: Duration,
    /// Time for which a map load blocks the game thread
    #[arg(long = "standin-map-load-time", value_name = "SECONDS", default_value = "0.05", value_parser = seconds)]
    pub map_load_time: Duration,
    /// Time before a subscription to a sensor takes effect [default: the next frame waits for it]
    #[arg(long = "standin-subscribe-delay", env = "CARLAD_STANDIN_SUBSCRIBE_DELAY", value_name = "SECONDS", value_parser = seconds)]
    pub subscribe_delay: Option<Duration>,
    /// Stop at this stage until `standin_release` is called; may be repeated
    #[arg(long = "standin-hold", value_name = "STAGE")]
    pub hold: Vec<Stage>,
    /// Hang the game thread this long after the ports open
    #[arg(long = "standin-hang-after", value_name = "SECONDS", value_parser = seconds)]
    pub hang_after: Option<Duration>,
    /// Crash this long after the ports open; 0 crashes before they do
    #[arg(long = "standin-crash-after", value_name = "SECONDS", value_parser = seconds)]
    pub crash_after: Option<Duration>,
    /// A line that the crash prints; may be repeated
    #[arg(long = "standin-crash-output", value_name = "TEXT")]
    pub crash_output: Vec<String>,
    /// The crash's exit status; 139 is a real segmentation fault
    #[arg(long = "standin-crash-status", value_name = "N", default_value = "139")]
    pub crash_status: u8,
    /// Under -quality-level=Low, a map load ends in a crash, as it can on CARLA 0.9
    #[arg(long = "standin-low-quality-crash")]
    pub low_quality_crash: bool,
    /// Ignore SIGTERM, however often it comes
    #[arg(long = "standin-ignore-sigterm")]
    pub ignore_sigterm: bool,
    /// End a requested exit with a segmentation fault
    #[arg(long = "standin-segfault-on-sigterm")]
    pub segfault_on_sigterm: bool,
    /// Print this much noise, as fast as it is taken
    #[arg(long = "standin-log-flood", value_name = "BYTES", default_value = "0")]
    pub log_flood: usize,

    /// Act as a build without ROS 2
    #[arg(long = "standin-ros-not-built")]
    pub ros_not_built: bool,
    /// Create the ROS 2 publishers but never write to them
    #[arg(long = "standin-ros-no-data")]
    pub ros_no_data: bool,
    /// Have no /carla/map publisher
    #[arg(long = "standin-ros-no-map")]
    pub ros_no_map: bool,
    /// Pad the text on /carla/map to this size
    #[arg(long = "standin-ros-map-size", value_name = "BYTES", default_value = "0")]
    pub ros_map_size: usize,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// CARLA's own flags. As in Unreal, case does not matter and the first of a repeated flag wins.
#[derive(Debug)]
pub(crate) struct Flags(Vec<String>);

/// Splits a command line. Only our own switches can be wrong: CARLA ignores what it cannot read.
pub(crate) fn parse(args: Vec<String>) -> Result<(Switches, Flags), clap::Error> {
    let (ours, carlas): (Vec<_>, _) = args
        .into_iter()
        .partition(|arg| arg.starts_with("--standin-") || arg == "--help" || arg == "-h");
    Ok((Switches::try_parse_from(ours)?, Flags(carlas)))
}

impl Flags {
    fn flags(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|arg| arg.starts_with('-')).map(|arg| arg.trim_start_matches('-'))
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags().any(|flag| flag.eq_ignore_ascii_case(name))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        let mut pairs = self.flags().filter_map(|flag| flag.split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The RPC, streaming and secondary ports. An RPC port of 0 lets the system choose all three.
    pub fn ports(&self) -> [u16; 3] {
        let port = |name| self.value(name)?.parse::<u16>().ok();
        let spellings = ["world-port", "carla-port", "carla-rpc-port", "carla-world-port"];
        let rpc = spellings.into_iter().find_map(port).unwrap_or(2000);
        let after = |step| if rpc == 0 { 0 } else { rpc.wrapping_add(step) };
        [
            rpc,
            port("carla-streaming-port").unwrap_or(after(1)),
            port("carla-secondary-port").unwrap_or(after(2)),
        ]
    }

    pub fn rpc_threads(&self) -> usize {
        self.value("RPCThreads").and_then(|count| count.parse().ok()).unwrap_or(2)
    }

    /// The arguments that may name a map to boot. Only the editor (`-game`) looks at them.
    pub fn map_arguments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|arg| self.has("game") && !arg.starts_with('-'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Flags {
        parse(line.split(' ').map(String::from).collect()).expect("a valid command line").1
    }

    #[test]
    fn ports_follow_carlas_precedence() {
        assert_eq!(flags("CarlaUE4 -nosound --what").ports(), [2000, 2001, 2002]);
        assert_eq!(flags("-carla-rpc-port=3000 -world-port=4000").ports(), [4000, 4001, 4002]);
        assert_eq!(flags("--Carla-Port=3000 -carla-streaming-port=0").ports(), [3000, 0, 3002]);
    }

    #[test]
    fn a_misspelt_switch_of_ours_is_refused() {
        assert!(parse(vec!["--standin-dialekt=dev".into()]).is_err());
        assert!(parse(vec!["--standin-boot-time=-1".into()]).is_err());
    }
}
