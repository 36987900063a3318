//! `carlad detect` and `carlad doctor`, which start nothing and need no daemon.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use carlad_api::v1::{self, check::Verdict};
use carlad_daemon::Launcher;
use clap::Args;

use crate::{
    common::Common,
    launch_args::{LaunchArgs, SourceArgs},
    local,
    output::fields,
};

#[derive(Debug, Args)]
pub struct InspectArgs {
    /// A CARLA install or its launcher [default: CARLA_TARGET, CARLA_PACKAGE_ROOT, CARLA_UE4_ROOT,
    /// CARLA_UE58_ROOT, the working directory, the configuration's, then CARLA_ROOT]
    path: Option<PathBuf>,
    /// The user that the simulator would run as
    #[arg(long, value_name = "USER", env = "CARLAD_RUN_AS")]
    run_as: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
}

impl InspectArgs {
    fn spec(&self) -> Result<v1::LaunchSpec> {
        self.launch.spec(&SourceArgs { install: self.path.clone(), ..Default::default() })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub async fn checks(self) -> Result<Vec<v1::Check>> {
        let mut spec = self.spec()?;
        Ok(launcher(&mut spec, self.run_as)?.preflight(&spec).await?)
    }
}

fn launcher(spec: &mut v1::LaunchSpec, run_as: Option<String>) -> Result<Launcher> {
    Ok(Launcher::new(local::config_for(spec, run_as)?.into())?)
}

pub fn detect(args: InspectArgs, common: &Common) -> Result<()> {
    show_plan(args.spec()?, common)
}

pub fn show_plan(mut spec: v1::LaunchSpec, common: &Common) -> Result<()> {
    let plan = launcher(&mut spec, None)?.describe(&spec)?;
    common.output().show(&plan, |plan| {
        let install = plan.install.clone().unwrap_or_default();
        fields([
            ("shape", install.shape().as_str_name().to_lowercase()),
            ("engine", install.engine),
            ("version", install.version),
            ("root", install.root),
            ("directory", plan.working_directory.clone()),
            ("command", plan.command_line.clone()),
        ])
    })
}

pub async fn doctor(args: InspectArgs, common: &Common) -> Result<ExitCode> {
    let checks = args.checks().await?;
    for check in &checks {
        common.output().show(check, |check| {
            let v1::Check { subject, finding, remedy, .. } = check;
            let remedy =
                if remedy.is_empty() { String::new() } else { format!("\n{:20}-> {remedy}", "") };
            format!("{}  {subject:<14}{finding}{remedy}", check.verdict().as_str_name())
        })?;
    }
    let failed = checks.iter().any(|check| check.verdict() == Verdict::Fail);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
