//! Hands items to Slurm or Kubernetes, a few to each task.
//!
//! A submission is recorded before its engine hears of it, under job names of its own. So the engine
//! can always be asked which items are in its hands, and no task needs a lock.

mod arrays;
mod job;
mod kubernetes;
mod slurm;
mod tool;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::job::Kubernetes;
pub use self::slurm::Slurm;
use crate::error::cannot;
use crate::folder::disk;
use crate::{Error, Folder, Lock, Plan, Recipe, Result};

/// A task's exit status when each of its items has ended, but not each as done.
pub const ITEMS_FAILED: u8 = 10;
const DEFAULT_PARALLEL: u32 = 10;
const RECORD: &str = "submission.json";
/// A file that says that the engine need not be asked again.
const ENDED: &str = "ended";

#[derive(Clone, Copy, Debug)]
pub enum Engine<'a> {
    Slurm {
        settings: &'a Slurm,
        /// Options of `carlad batch run` for each task's simulator.
        options: &'a [String],
        needs_gpu: bool,
    },
    Kubernetes(&'a Kubernetes),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Submission {
    #[serde(skip)]
    path: PathBuf,
    jobs: Jobs,
    /// For each task, its items as indexes of the plan.
    tasks: Vec<Vec<usize>>,
    /// As it was then, since the batch file may change while tasks wait.
    plan: Plan,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Jobs {
    Slurm(Vec<arrays::Array>),
    Kubernetes(kubernetes::Job),
}

/// A submission that is ready to be sent.
#[derive(Debug)]
pub struct Draft {
    submission: Submission,
    /// Each job's script or manifest.
    texts: Vec<String>,
}

impl Draft {
    /// Writes nothing, and needs no engine.
    pub fn new(plan: &Plan, items: &[usize], folder: &Folder, engine: Engine) -> Result<Self> {
        let all = folder.path().join("submissions");
        let path = all.join(disk::next_number(&all)?.to_string());
        let name = format!("carlad-{:010x}", fastrand::u64(..1 << 40));
        let each = match engine {
            Engine::Slurm { settings, .. } => settings.items_per_task,
            Engine::Kubernetes(settings) => settings.items_per_task,
        };
        let tasks = Vec::from_iter(items.chunks(each as usize).map(<[_]>::to_vec));
        let (jobs, texts) = match engine {
            Engine::Slurm { settings, options, needs_gpu } => {
                let arrays = settings.arrays(&name, tasks.len());
                let script = |array| settings.script(array, plan, &path, options, needs_gpu);
                let scripts = arrays.iter().map(script).collect::<Result<_>>()?;
                (Jobs::Slurm(arrays), scripts)
            }
            Engine::Kubernetes(settings) => {
                let manifest = settings.manifest(&name, tasks.len(), plan, &path)?;
                (Jobs::Kubernetes(settings.job(name)), vec![manifest])
            }
        };
        Ok(Self { submission: Submission { path, jobs, tasks, plan: plan.clone() }, texts })
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub fn task_count(&self) -> usize {
        self.submission.tasks.len()
    }

    pub fn path(&self) -> &Path {
        &self.submission.path
    }

    /// Tells `on_sent` the engine's name for each job. Those that were sent stay if a later one fails.
    pub fn send(mut self, lock: &Lock, mut on_sent: impl FnMut(String)) -> Result<()> {
        // An `sbatch` that outlives us may still add a job, so nobody may ask the engine before then.
        let _shared = lock.share_with_children().map_err(cannot("lock", self.path()))?;
        if let Jobs::Kubernetes(job) = &mut self.submission.jobs {
            job.fix_cluster(&self.texts[0])?;
        }
        let Submission { path, jobs, .. } = &self.submission;
        disk::make_folders(path)?;
        disk::write(&path.join(RECORD), &self.submission)?;
        let keep = |name: String, text: &str| {
            let file = path.join(name);
            fs::write(&file, text).map_err(cannot("write", &file))
        };
        match jobs {
            Jobs::Slurm(arrays) => {
                let mut last = None;
                for (array, script) in arrays.iter().zip(&self.texts) {
                    keep(format!("{}.sh", array.name), script)?;
                    let id = slurm::submit(script, last.filter(|_| array.follows))?;
                    on_sent(id.clone());
                    last = Some(id);
                }
            }
            Jobs::Kubernetes(job) => {
                keep("job.json".into(), &self.texts[0])?;
                on_sent(job.create(&self.texts[0])?);
            }
        }
        Ok(())
    }
}

impl Submission {
    /// Takes a folder in `submissions`.
    pub fn open(path: &Path) -> Result<Self> {
        let missing = || {
            let advice = "the batch's folder must have the same path on every node";
            Error::Refused(format!("{} holds no submission; {advice}", path.display()))
        };
        Ok(Self { path: path.into(), ..disk::read(&path.join(RECORD))?.ok_or_else(missing)? })
    }

    /// Those whose tasks may still wait or run.
    fn unended(folder: &Folder) -> Result<impl Iterator<Item = Result<Self>>> {
        let all = folder.path().join("submissions");
        let paths = disk::numbers_in(&all)?.into_iter().map(move |it| all.join(it.to_string()));
        let unended = paths.filter(|path| path.join(RECORD).exists() && !path.join(ENDED).exists());
        Ok(unended.map(|path| Self::open(&path)))
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn folder(&self) -> Result<Folder> {
        Folder::at(self.path.ancestors().nth(2).unwrap_or(&self.path))
    }

    pub fn items_of(&self, task: usize) -> Option<&[usize]> {
        self.tasks.get(task).map(|items| &items[..])
    }

    /// Asks the engine which tasks wait or run.
    fn active_tasks(&self, folder: &Folder) -> Result<Vec<usize>> {
        let asked = match &self.jobs {
            Jobs::Slurm(arrays) => slurm::active_tasks(arrays),
            Jobs::Kubernetes(job) => job.active_tasks(self.tasks.len()),
        };
        let has_ended = |index: &usize| folder.item(&self.plan.item(*index).name).has_ended();
        match asked {
            Err(_) if self.tasks.iter().flatten().all(has_ended) => Ok(Vec::new()),
            Err(error) => Err(Error::Refused(format!(
                "cannot tell whether submitted tasks still run: {error}\n  if none does, make the file {}",
                self.path.join(ENDED).display()
            ))),
            Ok(tasks) => Ok(tasks),
        }
    }
}

/// The items whose tasks wait or run, with what those will run. With the lock, it notes the
/// submissions that have ended.
pub fn submitted_items(folder: &Folder, lock: Option<&Lock>) -> Result<HashMap<String, Recipe>> {
    let mut recipes = HashMap::new();
    for submission in Submission::unended(folder)? {
        let submission = submission?;
        let tasks = submission.active_tasks(folder)?;
        if tasks.is_empty() && lock.is_some() {
            let ended = submission.path.join(ENDED);
            fs::write(&ended, "").map_err(cannot("write", &ended))?;
        }
        let items = tasks.into_iter().filter_map(|task| submission.items_of(task)).flatten();
        let items = items.map(|index| submission.plan.item(*index));
        recipes.extend(items.map(|item| (item.name, item.recipe)));
    }
    Ok(recipes)
}

/// Tells the engines to end every task, and does not wait. Returns how many there were.
pub fn cancel(folder: &Folder, _lock: &Lock) -> Result<usize> {
    let mut count = 0;
    for submission in Submission::unended(folder)? {
        let submission = submission?;
        let active = submission.active_tasks(folder)?.len();
        match &submission.jobs {
            _ if active == 0 => {}
            Jobs::Slurm(arrays) => slurm::cancel(arrays)?,
            Jobs::Kubernetes(job) => job.delete()?,
        }
        count += active;
    }
    Ok(count)
}
