//! Turns a request into a launch, within what the operator allows.

use std::{path::PathBuf, sync::Arc, time::Duration};

use carlad_api::v1::{self, ErrorReason, check::Verdict, install, launch_spec, ros_spec};
use carlad_launch::{
    Check, Environment, Install, LaunchOptions, Mode, Plan, PlanError, PortAllocator, PortError,
    PortReservation, Ports, Quality, Rmw, Ros2, Search, Shape, Status, TrafficManagerPort, User,
    WindowSize,
};

use super::{
    attach::second_name,
    restarts::Restarts,
    standin,
    trust::{Author, Roots, check_host},
};
use crate::names::is_loopback;
use crate::{Config, Error, Result, config::without_tokens, names::seconds_or, ros::Ros};

const DEFAULT_ATTACH_TIMEOUT: Duration = Duration::from_secs(10);

/// Plans and checks starts. It needs no running daemon.
#[derive(Debug)]
pub struct Launcher {
    pub(super) ros: Ros,
    config: Arc<Config>,
    env: Environment,
    run_as: Option<User>,
    ports: PortAllocator,
}

/// A start that is allowed and well formed.
#[derive(Debug)]
pub(super) struct Launch {
    pub options: LaunchOptions,
    pub port: Option<u16>,
    pub timeout: Duration,
    install: Install,
    env: Environment,
}

impl Launcher {
    pub fn new(config: Arc<Config>) -> Result<Self> {
        let env = Environment::current()
            .map_err(|error| Error::storage("read the working directory", &error))?;
        let run_as = config.run_as.as_deref().map(User::lookup).transpose();
        let run_as = run_as.map_err(|error| Error::invalid(error.to_string()))?;
        // What a pool names is its own, also while one of its servers restarts.
        let slots = config.pools.iter().flat_map(|pool| pool.slots());
        let pooled: Vec<_> = slots.map(|slot| slot.spec).collect();
        let ports = pooled.iter().filter_map(|spec| port_number(spec.port).ok());
        let ports = PortAllocator::sparing(ports.filter(|port| *port != 0));
        let ros = Ros::new(config.ros.clone(), &config.state_dir, config.simulator_host())
            .sparing(pooled.iter().filter_map(|spec| spec.ros.as_ref()));
        Ok(Self { ros, config, env, run_as, ports })
    }

    /// The ROS domain that a start would be on, unless that is left to carlad.
    pub(crate) fn fixed_ros_domain(&self, spec: &v1::LaunchSpec) -> Option<u32> {
        self.ros.fixed_domain(spec.ros.as_ref()?).ok()?
    }

    /// What a start would run.
    pub fn describe(&self, spec: &v1::LaunchSpec) -> Result<v1::LaunchPlan> {
        self.plan_view(self.resolve(spec, Author::Caller)?)
    }

    /// Refuses the spec of a pool's server if its start would be refused.
    pub(crate) fn check_pooled(&self, spec: &v1::LaunchSpec) -> Result<()> {
        self.plan_view(self.resolve(spec, Author::Operator)?).map(drop)
    }

    fn plan_view(&self, mut launch: Launch) -> Result<v1::LaunchPlan> {
        let hidden = std::mem::take(&mut launch.options.extra_env);
        // Ports that are taken are for the checks to report.
        let ports = self.reserve("detect", &launch).map_or_else(
            |_| Ports { rpc: launch.port.unwrap_or(Ports::default().rpc), ..Ports::default() },
            |reservation| reservation.ports(),
        );
        let command = self.plan(&launch, ports)?.command;
        Ok(v1::LaunchPlan {
            install: Some(launch.install_view()),
            program: command.program.display().to_string(),
            arguments: command.args.iter().map(|argument| argument.display().to_string()).collect(),
            environment_names: hidden.into_keys().collect(),
            working_directory: command.cwd.display().to_string(),
            command_line: command.to_string(),
        })
    }

    /// Looks at each prerequisite of a start.
    pub async fn preflight(&self, spec: &v1::LaunchSpec) -> Result<Vec<v1::Check>> {
        let launch = self.resolve(spec, Author::Caller)?;
        let mut checks = self.checks(&launch).await;
        checks.push(carlad_launch::check_ports(&self.ports, launch.port));
        Ok(checks.into_iter().map(check_view).collect())
    }

    /// Refuses a start that would certainly fail, and otherwise gives its warnings.
    pub(super) async fn admit(&self, launch: &Launch) -> Result<Vec<String>> {
        let checks = self.checks(launch).await;
        let with = |status| {
            let found = checks.iter().filter(move |check| check.status == status);
            found.map(|check| format!("{}: {}", check.detail, check.remedy)).collect::<Vec<_>>()
        };
        match with(Status::Fail).as_slice() {
            [] => Ok(with(Status::Warn)),
            failed => Err(Error::new(ErrorReason::PreflightFailed, failed.join("; "))),
        }
    }

    async fn checks(&self, launch: &Launch) -> Vec<Check> {
        carlad_launch::doctor(&launch.install, &launch.options, self.run_as(), &launch.env).await
    }

    pub(super) fn resolve(&self, spec: &v1::LaunchSpec, author: Author) -> Result<Launch> {
        Restarts::new(spec.restart_policy)?;
        let install = self.install(spec, author)?;
        let quality = non_empty(&spec.quality).map(str::parse).transpose();
        let options = LaunchOptions {
            map: non_empty(&spec.map).map(Into::into),
            window: spec.window.then(WindowSize::default),
            nullrhi: spec.nullrhi,
            gpu: spec.gpu,
            quality: quality.map_err(|error| Error::invalid(format!("the quality {error}")))?,
            ros2: spec.ros.as_ref().map(|ros| self.ros_flags(ros)).transpose()?,
            extra_args: self.config.simulator.arguments.clone(),
            extra_env: self.config.simulator.environment.clone(),
        };
        options.validate(&install)?;
        let mut env = without_tokens(self.env.clone());
        if let Some(display) = non_empty(&spec.display) {
            env = env.with("DISPLAY", local_display(display)?);
        }
        let port = Some(spec.port).filter(|port| *port != 0).map(port_number).transpose()?;
        let port = port.map(Ports::check_range).transpose().map_err(port_error)?;
        Ok(Launch { options, port, timeout: self.start_timeout(spec)?, install, env })
    }

    fn install(&self, spec: &v1::LaunchSpec, author: Author) -> Result<Install> {
        if let Some(launch_spec::Source::Standin(v1::StandinSpec { dialect })) = &spec.source {
            let arguments = standin::arguments(spec, dialect, author, &self.config, &self.env)?;
            return Ok(Install::standin(&self.config.program, arguments));
        }
        standin::check_unused(spec)?;
        let path = match &spec.source {
            Some(launch_spec::Source::Install(path)) if !path.is_empty() => path.into(),
            _ => self.config.installs.first().cloned().ok_or_else(|| {
                Error::new(
                    ErrorReason::InstallNotFound,
                    "this daemon knows no CARLA install; start it with --install or CARLA_TARGET, \
                     or ask for the stand-in: --standin, 'standin = true' in a pool, or pytest's \
                     --carlad-standin",
                )
            })?,
        };
        let path = self.env.resolve(&path);
        let engine_root = non_empty(&spec.engine_root).map(PathBuf::from);
        let roots = Roots::new(&self.config.installs, &self.env);
        roots.check_path(&path)?;
        if let Some(engine_root) = &engine_root {
            roots.check_path(&self.env.resolve(engine_root))?;
        }
        let mode = match spec.mode() {
            launch_spec::Mode::Unspecified => Mode::Auto,
            launch_spec::Mode::Package => Mode::Package,
            launch_spec::Mode::Editor => Mode::Editor,
        };
        let install =
            carlad_launch::detect(&Search { path: Some(path), mode, engine_root }, &self.env)?;
        roots.check_install(&install)?;
        Ok(install)
    }

    fn ros_flags(&self, spec: &v1::RosSpec) -> Result<Ros2> {
        self.ros.validate(spec)?;
        let rmw = match spec.rmw() {
            ros_spec::Rmw::Unspecified | ros_spec::Rmw::Fastdds => Rmw::FastDds,
            ros_spec::Rmw::Cyclonedds => Rmw::CycloneDds,
            ros_spec::Rmw::Zenoh => Rmw::Zenoh,
        };
        Ok(Ros2 { rmw, domain_id: self.ros.domain_hint(spec) })
    }

    pub(super) fn start_timeout(&self, spec: &v1::LaunchSpec) -> Result<Duration> {
        let default = self.config.simulator.start_timeout;
        seconds_or("start_timeout_seconds", spec.start_timeout_seconds, default)
    }

    /// Where an attached simulator is, and how long to wait for it.
    pub(super) fn attach_target(
        &self,
        request: &v1::AttachServerRequest,
    ) -> Result<(v1::Endpoint, Duration)> {
        let host = non_empty(&request.host).unwrap_or("127.0.0.1");
        check_host(host, &self.config.attach_hosts)?;
        if let Some(ros) = &request.ros {
            self.ros.validate(ros)?;
            if ros.domain == Some(ros_spec::Domain::AutoDomain(true)) {
                return Err(Error::invalid(
                    "a running simulator has its ROS domain; name that one",
                ));
            }
        }
        let port =
            if request.port == 0 { Ports::default().rpc } else { port_number(request.port)? };
        if let Some(holder) = self.ports.holder(port).filter(|_| is_loopback(host)) {
            return Err(second_name(&format!("port {port}"), &holder));
        }
        let endpoint =
            v1::Endpoint { host: host.into(), rpc_port: port.into(), ..Default::default() };
        Ok((
            endpoint,
            seconds_or("timeout_seconds", request.timeout_seconds, DEFAULT_ATTACH_TIMEOUT)?,
        ))
    }

    pub(super) fn reserve(&self, server_id: &str, launch: &Launch) -> Result<PortReservation> {
        self.ports.reserve(server_id, launch.port).map_err(port_error)
    }

    pub(crate) fn lend_traffic_manager_port(&self, server_id: &str) -> Result<TrafficManagerPort> {
        self.ports.lend_traffic_manager_port(server_id).map_err(port_error)
    }

    pub(super) fn plan(&self, launch: &Launch, ports: Ports) -> Result<Plan> {
        Ok(carlad_launch::plan(&launch.install, &launch.options, ports, &launch.env)?)
    }

    pub(super) fn environment(&self) -> &Environment {
        &self.env
    }

    /// The quality that a server of this spec runs at.
    pub(super) fn quality(&self, spec: &v1::LaunchSpec) -> Option<Quality> {
        let extra_args = self.config.simulator.arguments.clone();
        let quality = spec.quality.parse().ok();
        LaunchOptions { quality, extra_args, ..Default::default() }.effective_quality()
    }

    pub(crate) fn ports(&self) -> &PortAllocator {
        &self.ports
    }

    /// The user that simulators run as, if that is configured.
    pub(crate) fn run_as(&self) -> Option<&User> {
        self.run_as.as_ref()
    }
}

impl Launch {
    pub(super) fn install_view(&self) -> v1::Install {
        let shape = match self.install.shape {
            Shape::Package => install::Shape::Package,
            Shape::Dist => install::Shape::Dist,
            Shape::Editor => install::Shape::Editor,
            Shape::Standin => {
                return v1::Install { shape: install::Shape::Standin.into(), ..Default::default() };
            }
        };
        v1::Install {
            shape: shape.into(),
            root: self.install.root.display().to_string(),
            engine: self.install.engine.to_string().to_uppercase(),
            version: self.install.version.clone().unwrap_or_default(),
        }
    }
}

fn check_view(check: Check) -> v1::Check {
    let verdict = match check.status {
        Status::Pass => Verdict::Pass,
        Status::Warn => Verdict::Warn,
        Status::Fail => Verdict::Fail,
    };
    let Check { name, detail, remedy, .. } = check;
    v1::Check { subject: name.into(), verdict: verdict.into(), finding: detail, remedy }
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn port_number(port: u32) -> Result<u16> {
    port.try_into().map_err(|_| Error::invalid(format!("{port} is no port; the highest is 65535")))
}

fn port_error(error: PortError) -> Error {
    match error {
        PortError::OutOfRange(_) => Error::invalid(error.to_string()),
        _ => Error::new(ErrorReason::PortUnavailable, error.to_string()),
    }
}

/// A display on another host would let a caller have the simulator connect anywhere.
fn local_display(display: &str) -> Result<&str> {
    let number = display.strip_prefix("localhost").unwrap_or(display).strip_prefix(':');
    if number.is_some_and(|number| number.split('.').all(|part| part.parse::<u16>().is_ok())) {
        return Ok(display);
    }
    Err(Error::invalid(format!("{display:?} is no display of this host; give one such as :1")))
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        Self::invalid(error.to_string())
    }
}
