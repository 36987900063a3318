//! The LAUNCH options, and the user's own variables, as a request.

use std::path::PathBuf;

use anyhow::Result;
use carlad_api::v1::{self, launch_spec, launch_spec::Source, restart_policy::When, ros_spec};
use carlad_launch::{
    Environment, Mode, Quality, ROOT_VARIABLES, Rmw, Search, VariableError, Variables,
    resolve_standin_switch,
};
use clap::{ArgGroup, Args, ValueEnum};

use crate::failure::Usage;

/// What to run.
#[derive(Debug, Default, Args)]
#[command(group = ArgGroup::new("any_standin").multiple(true))]
pub struct SourceArgs {
    /// A CARLA install or its launcher [default: CARLA_TARGET, CARLA_PACKAGE_ROOT, CARLA_UE4_ROOT,
    /// CARLA_UE58_ROOT, the working directory, then the daemon's own]
    #[arg(long, value_name = "PATH", conflicts_with = "any_standin")]
    pub install: Option<PathBuf>,
    /// Run the stand-in, which needs no GPU and is not CARLA
    #[arg(long, group = "any_standin")]
    pub standin: bool,
    /// Run the stand-in, with each NAME.xodr of this folder as the towns NAME and NAME_Opt
    #[arg(long, value_name = "DIR", group = "any_standin")]
    pub standin_maps: Option<PathBuf>,
    /// Run the stand-in with --standin-NAME, such as fps=20; may be repeated, and 'carlad standin
    /// --help' lists them
    #[arg(long = "standin-switch", value_name = "NAME[=VALUE]", group = "any_standin")]
    pub standin_switches: Vec<String>,
    /// The version that the stand-in speaks [default: 0.9.16]
    #[arg(long, requires = "any_standin", value_parser = ["0.9.15", "0.9.16", "0.10.0", "dev", "ue5-dev", "1.0"])]
    pub dialect: Option<String>,
}

impl SourceArgs {
    pub fn is_standin(&self) -> bool {
        self.standin || self.standin_maps.is_some() || !self.standin_switches.is_empty()
    }
}

/// How to run it.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Launch")]
pub struct LaunchArgs {
    /// auto (a cooked build, else the editor), package or editor [env: RUN_MODE, PACKAGED=1]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The map to have loaded, such as Town03
    #[arg(long)]
    pub map: Option<String>,
    /// The RPC port; the next two are used too [default: the first free, from 2000]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Open a window [env: WINDOW=1]
    #[arg(long, conflicts_with = "nullrhi")]
    pub window: bool,
    /// Run without a GPU, and so without cameras
    #[arg(long)]
    pub nullrhi: bool,
    /// The Vulkan device, as 'carlad doctor' lists them
    #[arg(long, value_name = "N")]
    pub gpu: Option<u32>,
    /// Low or Epic; on UE 5.8 also Medium or High
    #[arg(long, value_name = "Q")]
    pub quality: Option<Quality>,
    #[command(flatten)]
    pub ros: RosArgs,
}

#[derive(Debug, Default, Args)]
pub struct RosArgs {
    /// Use native ROS 2, and wait for its topics [env: ROS2=1]
    #[arg(long)]
    ros2: bool,
    /// fastdds (the default), cyclonedds or zenoh [env: RMW]
    #[arg(long)]
    rmw: Option<Rmw>,
    /// 0 to 232, or auto to pick a free one [env: ROS_DOMAIN_ID]
    #[arg(long, value_name = "N", value_parser = parse_domain)]
    ros_domain_id: Option<ros_spec::Domain>,
    /// Whether READY needs /carla/map [default: unless the build is known to lack it]
    #[arg(long, value_name = "NEED")]
    ros_map_topic: Option<RosMap>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum RosMap {
    Required,
    Waived,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Restart {
    Never,
    OnFailure,
    Always,
}

impl From<Restart> for When {
    fn from(restart: Restart) -> Self {
        match restart {
            Restart::Never => Self::Never,
            Restart::OnFailure => Self::OnFailure,
            Restart::Always => Self::Always,
        }
    }
}

fn parse_domain(text: &str) -> Result<ros_spec::Domain, &'static str> {
    match text.parse() {
        Ok(id) => Ok(ros_spec::Domain::DomainId(id)),
        Err(_) if text == "auto" => Ok(ros_spec::Domain::AutoDomain(true)),
        Err(_) => Err("give a number from 0 to 232, or auto"),
    }
}

/// The user's variables. A bad one is a mistake of usage.
pub fn variables() -> Result<(Environment, Variables)> {
    let env = Environment::current()?;
    let variables = Variables::read(&env).map_err(usage_error)?;
    Ok((env, variables))
}

fn usage_error(error: VariableError) -> Usage {
    Usage(error.to_string())
}

/// The install that the user's variables name.
pub fn install_from_variables(env: &Environment) -> Option<PathBuf> {
    ROOT_VARIABLES.into_iter().find_map(|name| env.get(name)).map(Into::into)
}

impl LaunchArgs {
    /// The spec has no source if nothing names an install and the working directory holds none.
    pub fn spec(&self, source: &SourceArgs) -> Result<v1::LaunchSpec> {
        let (env, variables) = variables()?;
        let mut search =
            Search { mode: self.mode.or(variables.mode).unwrap_or_default(), ..Search::default() };
        search.path = source.install.clone().or_else(|| install_from_variables(&env));
        // The daemon may be on another host, so a path that is not found here is still sent.
        let found = carlad_launch::detect(&search, &env).ok().filter(|_| !source.is_standin());
        let path = search
            .path
            .map(|path| env.resolve(&path))
            .or_else(|| Some(found.as_ref()?.root.clone()));
        let text = |path: PathBuf| path.display().to_string();
        let window = self.window || (variables.window && !self.nullrhi);
        let display =
            env.get("DISPLAY").filter(|_| window).map(|display| display.display().to_string());
        let mode = match search.mode {
            Mode::Auto => launch_spec::Mode::Unspecified,
            Mode::Package => launch_spec::Mode::Package,
            Mode::Editor => launch_spec::Mode::Editor,
        };
        Ok(v1::LaunchSpec {
            source: if source.is_standin() {
                Some(Source::Standin(v1::StandinSpec {
                    dialect: source.dialect.clone().unwrap_or_default(),
                }))
            } else {
                path.map(text).map(Source::Install)
            },
            standin_maps: (source.standin_maps.as_ref())
                .map(|folder| text(env.resolve(folder)))
                .unwrap_or_default(),
            standin_switches: (source.standin_switches.iter())
                .map(|switch| resolve_standin_switch(switch, &env))
                .collect(),
            mode: mode.into(),
            engine_root: found
                .and_then(|install| install.engine_root)
                .map(text)
                .unwrap_or_default(),
            map: self.map.clone().unwrap_or_default(),
            port: self.port.unwrap_or_default().into(),
            window,
            display: display.unwrap_or_default(),
            nullrhi: self.nullrhi,
            gpu: self.gpu,
            quality: self.quality.map(|quality| quality.to_string()).unwrap_or_default(),
            ros: self.ros.spec()?,
            ..Default::default()
        })
    }
}

impl RosArgs {
    pub fn spec(&self) -> Result<Option<v1::RosSpec>> {
        let (env, variables) = variables()?;
        if !(self.ros2 || variables.ros2) {
            if self.rmw.is_some() || self.ros_domain_id.is_some() || self.ros_map_topic.is_some() {
                return Err(
                    Usage("the ROS 2 options do nothing without --ros2; add it".into()).into()
                );
            }
            return Ok(None);
        }
        let rmw = self.rmw.map_or_else(|| Variables::rmw(&env), |rmw| Ok(Some(rmw)));
        let rmw = match rmw.map_err(usage_error)?.unwrap_or_default() {
            Rmw::FastDds => ros_spec::Rmw::Fastdds,
            Rmw::CycloneDds => ros_spec::Rmw::Cyclonedds,
            Rmw::Zenoh => ros_spec::Rmw::Zenoh,
        };
        let map_topic = match self.ros_map_topic {
            None => ros_spec::MapTopic::Unspecified,
            Some(RosMap::Required) => ros_spec::MapTopic::Required,
            Some(RosMap::Waived) => ros_spec::MapTopic::Waived,
        };
        let domain = match self.ros_domain_id {
            None => {
                Variables::ros_domain_id(&env).map_err(usage_error)?.map(ros_spec::Domain::DomainId)
            }
            given => given,
        };
        Ok(Some(v1::RosSpec { rmw: rmw.into(), domain, map_topic: map_topic.into() }))
    }
}
