//! The `[slurm]` table, the scripts that it gives, and Slurm's commands.

use std::path::Path;
use std::process::Command;

use super::arrays::{self, Array};
use super::{DEFAULT_PARALLEL, tool};
use crate::error::cannot;
use crate::file::keys::Keys;
use crate::{Error, Plan, Result};

/// Keys that become the option of `sbatch` with their name.
const OPTION_KEYS: [&str; 10] = [
    "account",
    "constraint",
    "cpus_per_task",
    "exclude",
    "gpus",
    "gres",
    "mem",
    "partition",
    "qos",
    "time",
];
/// carlad finds and orders its jobs by these, or they would keep `sbatch` from doing its part.
const RESERVED: [&str; 8] =
    ["array", "cluster", "clusters", "dependency", "job-name", "test-only", "wait", "wrap"];
const DEFAULT_MAX_ARRAY_SIZE: usize = 1001;
/// A job in any other state may still run, also after a preemption.
const FINAL_STATES: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

#[derive(Debug)]
pub struct Slurm {
    pub(super) items_per_task: u32,
    parallel: u32,
    /// 0 asks Slurm.
    max_array_size: u32,
    /// How a node starts carlad.
    carlad: Option<Vec<String>>,
    /// As they stand after `#SBATCH`.
    options: Vec<String>,
    names_gpu: bool,
}

impl Slurm {
    pub(crate) fn read(mut keys: Keys) -> Result<Self> {
        let (mut options, mut names_gpu) = (Vec::new(), false);
        let more = keys.take::<Vec<String>>("options", r#"a list such as ["--nice=100"]"#)?;
        let mut all = Vec::from_iter(more.into_iter().flatten().map(|option| ("options", option)));
        for key in OPTION_KEYS {
            all.extend(
                keys.text(key)?.map(|value| (key, format!("--{}={value}", key.replace('_', "-")))),
            );
        }
        for (key, option) in all {
            names_gpu |= option.starts_with("--gres") || option.starts_with("--gpus");
            options.extend(directive(&option).map_err(|problem| keys.invalid(key, problem))?);
        }
        let slurm = Self {
            items_per_task: keys.count("items_per_task", 1)?,
            parallel: keys.count("parallel", DEFAULT_PARALLEL)?,
            max_array_size: keys.count("max_array_size", 0)?,
            carlad: keys.command("carlad")?,
            options,
            names_gpu,
        };
        keys.finish().map(|()| slurm)
    }

    /// If not, the tasks may run in a container, with other programs and paths than this host.
    pub fn runs_this_binary(&self) -> bool {
        self.carlad.is_none()
    }

    pub(super) fn arrays(&self, name: &str, tasks: usize) -> Vec<Array> {
        let max_size = match self.max_array_size {
            0 => max_array_size().unwrap_or(DEFAULT_MAX_ARRAY_SIZE),
            given => given as usize,
        };
        arrays::split(name, tasks, self.parallel as usize, max_size)
    }

    pub(super) fn script(
        &self,
        Array { name, first, count, parallel, follows }: &Array,
        plan: &Plan,
        submission: &Path,
        options: &[String],
        needs_gpu: bool,
    ) -> Result<String> {
        let gpu = (needs_gpu && !self.names_gpu).then(|| "--gres=gpu:1".into());
        let logs = submission.display().to_string().replace('%', "%%");
        let output = directive(&format!("--output={logs}/{name}_%a.log"))
            .map_err(|problem| Error::Invalid(format!("--out: {problem}")))?;
        let defaults = ["--requeue".into(), "--open-mode=append".into()].into_iter().chain(output);
        let own = [format!("--job-name={name}"), format!("--array=0-{}%{parallel}", count - 1)];
        let directives = defaults.chain(gpu).chain(self.options.clone()).chain(own);
        let directives = String::from_iter(directives.map(|option| format!("#SBATCH {option}\n")));

        let here = std::env::current_dir().map_err(cannot("find", Path::new(".")))?;
        let this = std::env::current_exe().map_err(cannot("find", Path::new("carlad")))?;
        let mut words = self.carlad.clone().unwrap_or_else(|| vec![this.display().to_string()]);
        words.extend(["batch".into(), "task".into(), submission.display().to_string()]);
        words.extend_from_slice(options);
        let order =
            if *follows { "# It is submitted to start after the array before it.\n" } else { "" };
        Ok(format!(
            "#!/bin/sh\n{directives}\n{order}\
             # Each task starts a simulator of its own, and takes up to {} of the items. Each runs\n\
             # {}\n\
             cd {} || exit\n\
             exec {} --index \"$(({first} + SLURM_ARRAY_TASK_ID))\"\n",
            self.items_per_task,
            plan.work,
            quoted(&[here.display().to_string()]),
            quoted(&words),
        ))
    }
}

/// An option as `sbatch` reads it in a script. One with an empty value is left out.
fn directive(option: &str) -> Result<Option<String>, String> {
    let (name, value) = option.split_once('=').map_or((option, None), |it| (it.0, Some(it.1)));
    let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match (name.strip_prefix("--").filter(|word| !word.is_empty() && is_word(word)), value) {
        (None, _) => Err(format!("write {option:?} as --NAME or --NAME=VALUE")),
        (Some(word), _) if RESERVED.contains(&word) => Err(format!("a batch cannot have {name}")),
        (_, None) => Ok(Some(name.into())),
        (_, Some("")) => Ok(None),
        (_, Some(value)) if value.contains(|c: char| c.is_control() || "\"\\".contains(c)) => {
            Err(format!("{value:?} has a character that a script cannot give to sbatch"))
        }
        (_, Some(value)) if value.contains([' ', '#', '\'']) => {
            Ok(Some(format!("{name}=\"{value}\"")))
        }
        _ => Ok(Some(option.into())),
    }
}

/// For `sh`. No word holds a NUL, which alone cannot be quoted.
fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default()
}

/// Without the variables that would override our options, or hide jobs.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    let starts = [
        "SQUEUE_",
        "SCANCEL_",
        "SBATCH_JOB_NAME",
        "SBATCH_ARRAY_INX",
        "SBATCH_WAIT",
        "SBATCH_CLUSTERS",
    ];
    for (name, _) in std::env::vars_os() {
        if starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            command.env_remove(name);
        }
    }
    command
}

/// The lower of `MaxArraySize` and the scheduler's `max_array_tasks`. `None` if Slurm does not tell.
fn max_array_size() -> Option<usize> {
    let config = tool::run(command("scontrol").args(["show", "config"]), "").ok()?;
    let limit = |key: &str| {
        let value = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        value.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(limit).filter(|size| *size > 0).min()
}

/// Returns the job's id.
pub(super) fn submit(script: &str, after: Option<String>) -> Result<String> {
    let mut sbatch = command("sbatch");
    sbatch.arg("--parsable").args(after.map(|id| format!("--dependency=afterany:{id}")));
    let printed = tool::run(&mut sbatch, script)?;
    Ok(printed.lines().last().unwrap_or_default().split(';').next().unwrap_or_default().into())
}

pub(super) fn active_tasks(arrays: &[Array]) -> Result<Vec<usize>> {
    let mut tasks = Vec::new();
    // A command line takes only so many names.
    for some in arrays.chunks(1000) {
        let names = Vec::from_iter(some.iter().map(|array| &*array.name)).join(",");
        let options = ["--all", "--array", "--noheader", "--states=all", "--format=%j %K %T"];
        let listed = tool::run(command("squeue").args(options).arg(format!("--name={names}")), "")?;
        for line in listed.lines() {
            let [name, index, state] = Vec::from_iter(line.split_whitespace())[..] else {
                continue;
            };
            let Some(array) = some.iter().find(|array| array.name == name) else { continue };
            match index.parse::<usize>() {
                _ if FINAL_STATES.contains(&state) => {}
                Ok(index) => tasks.push(array.first + index),
                Err(_) => tasks.extend(array.first..array.first + array.count),
            }
        }
    }
    Ok(tasks)
}

/// From the last, as the end of an array lets the one that follows it start.
pub(super) fn cancel(arrays: &[Array]) -> Result<()> {
    arrays.iter().rev().try_for_each(|array| {
        tool::run(command("scancel").args(["--quiet", &format!("--name={}", array.name)]), "")
            .map(drop)
    })
}
