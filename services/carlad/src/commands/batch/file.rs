//! The batch file and the folder, as `run` and `submit` take them.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use carlad_batch::{
    BatchFile, Error, Folder, Item, OnChange, Plan, Recipe, Survey, SurveyOptions, Work,
};
use clap::{Args, FromArgMatches, ValueEnum, error::ContextKind};

use crate::{
    commands::{capture::CaptureArgs, run::check_exists},
    failure::Usage,
    output::notify,
    text::counted,
};

#[derive(Debug, Args)]
pub struct FileArgs {
    /// The batch file
    file: PathBuf,
    /// The batch's folder. With the same one again, only what is unfinished runs
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Also run the items that have failed, with new budgets
    #[arg(long)]
    retry_failed: bool,
    /// What to do with items that ran with another command, map or kind of simulator [default: refuse if one is done]
    #[arg(long, value_name = "WHAT")]
    changed: Option<Changed>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Changed {
    /// Move their folders to DIR/replaced, and run them again
    Rerun,
    /// Keep the results of those that have ended
    Keep,
}

impl FileArgs {
    /// `map` is that of the options, for a file that names none.
    pub fn open(&self, map: &Option<String>) -> Result<(BatchFile, Folder)> {
        let folder = Folder::at(&self.out)?;
        let mut file = BatchFile::open(&self.file, &folder)?;
        file.plan.map = file.plan.map.or(map.clone());
        check_captures(&file.plan)
            .map_err(|error| Usage(format!("cannot use {}: {error:#}", self.file.display())))?;
        let unused = file.unused_keys().join(", ");
        if !unused.is_empty() {
            notify(format!(
                "note: no placeholder names {unused}, so those values only tell items apart"
            ));
        }
        Ok((file, folder))
    }

    /// Says what it found that the user may not expect.
    pub fn survey(
        &self,
        plan: &Plan,
        folder: &Folder,
        submitted: &HashMap<String, Recipe>,
        standin: Option<bool>,
    ) -> Result<Survey> {
        let on_change = self.changed.map(|changed| match changed {
            Changed::Rerun => OnChange::Rerun,
            Changed::Keep => OnChange::Keep,
        });
        let options = SurveyOptions { retry_failed: self.retry_failed, on_change, standin };
        let survey = Survey::of(plan, folder, submitted, options)?;
        survey.check_alone(plan, folder)?;
        if !survey.changed.is_empty() {
            let items = counted(survey.changed.len(), "item");
            notify(format!(
                "note: the batch has changed for {items}; each starts anew, and its folder moves to 'replaced'"
            ));
        }
        if survey.done_on_standin > 0 && standin != Some(true) {
            let items = counted(survey.done_on_standin, "done item");
            notify(format!("note: {items} ran on the stand-in, which is not CARLA"));
        }
        if survey.strays > 0 {
            let folders = counted(survey.strays, "folder");
            notify(format!(
                "note: 'items' keeps {folders} whose values the batch file no longer has"
            ));
        }
        Ok(survey)
    }
}

/// A program with a placeholder is looked for only when its item runs.
pub fn check_program(plan: &Plan) -> Result<(), Usage> {
    match &plan.work {
        Work::Command(words) if !words[0].contains('{') => {
            check_exists(words[0].as_ref(), &plan.directory)
                .map_err(|error| Usage(format!("command: {error}")))
        }
        _ => Ok(()),
    }
}

/// The arguments of `carlad capture` for an item. Each path starts at `directory`.
pub fn capture_words(item: &Item, server: &str, directory: &Path, out: &Path) -> Vec<String> {
    let Work::Capture { recording, rig, options } = &item.recipe.work else { return Vec::new() };
    let [recording, rig] = [recording, rig].map(|path| directory.join(item.expand(path, &[])));
    let mut words = Vec::from_iter(options.iter().map(|option| item.expand(option, &[])));
    words.extend([format!("--rig={}", rig.display()), format!("--out={}", out.display())]);
    words.extend(["--resume".into(), "--".into(), server.into(), recording.display().to_string()]);
    words
}

fn check_captures(plan: &Plan) -> Result<()> {
    let Work::Capture { recording, rig, .. } = &plan.work else { return Ok(()) };
    let mut parser = CaptureArgs::augment_args(clap::Command::new("capture").no_binary_name(true));
    let (mut rigs, mut recordings) = (HashSet::new(), HashSet::new());
    for item in plan.items() {
        let words = capture_words(&item, "server", &plan.directory, Path::new("out"));
        let matches = parser.try_get_matches_from_mut(words).map_err(option_error)?;
        let capture = CaptureArgs::from_arg_matches(&matches)?;
        capture.check(rigs.insert(item.expand(rig, &[]))).context("capture")?;
        capture
            .weather()
            .map_or(Ok(()), carlad_daemon::check_weather)
            .context("capture.weather")?;
        let path = item.expand(recording, &[]);
        if recordings.insert(path.clone()) {
            let opened = carlad_recording::Reader::open(plan.directory.join(&path));
            opened.with_context(|| format!("capture.recording: cannot use {path}"))?;
        }
    }
    Ok(())
}

/// Names the key in place of the option.
fn option_error(error: clap::Error) -> Error {
    let text = |kind| error.get(kind).map(ToString::to_string);
    let option = text(ContextKind::InvalidArg).unwrap_or_default();
    let key = Work::key_of_option(option.split([' ', '[']).next().unwrap_or_default());
    let problem = match (error.kind(), text(ContextKind::SuggestedArg)) {
        (clap::error::ErrorKind::UnknownArgument, Some(nearest)) => {
            format!("there is no such key; did you mean {}?", Work::key_of_option(&nearest))
        }
        (clap::error::ErrorKind::UnknownArgument, None) => {
            "there is no such key; 'carlad capture --help' lists the options".into()
        }
        _ => error.to_string().lines().next().unwrap_or_default().replace("error: ", ""),
    };
    Error::in_key(&key, problem)
}
