//! One item's folder, and the rule for when the item has ended.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Attempt, AttemptFolder, State, disk, host_name, now};
use crate::error::cannot;
use crate::{Item, Plan, Recipe, Result};

/// `result.json`. All but the times are those of the last attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ItemResult {
    pub name: String,
    pub state: State,
    pub cause: String,
    pub detail: String,
    pub exit_status: Option<u8>,
    pub standin: Option<bool>,
    pub start_time: Option<String>,
    pub end_time: Option<String>,
    /// How long the command ran, in all attempts together.
    pub seconds: f64,
    pub values: BTreeMap<String, String>,
    pub recipe: Recipe,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug)]
pub struct ItemFolder(PathBuf);

impl ItemFolder {
    pub(super) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn out(&self) -> PathBuf {
        self.0.join("out")
    }

    fn item_file(&self) -> PathBuf {
        self.0.join("item.json")
    }

    fn result_file(&self) -> PathBuf {
        self.0.join("result.json")
    }

    fn attempts_folder(&self) -> PathBuf {
        self.0.join("attempts")
    }

    /// `None` before its first attempt.
    pub fn item(&self) -> Result<Option<Item>> {
        disk::read(&self.item_file())
    }

    /// An [`ItemResult`], or some of its fields. `None` until the item has ended.
    pub(crate) fn result<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        disk::read(&self.result_file())
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.result_file().exists()
    }

    pub fn attempt(&self, number: u32) -> AttemptFolder {
        AttemptFolder::at(self.attempts_folder().join(number.to_string()))
    }

    pub(crate) fn attempts(&self) -> Result<Vec<AttemptFolder>> {
        let numbers = disk::numbers_in(&self.attempts_folder())?;
        Ok(numbers.into_iter().map(|number| self.attempt(number)).collect())
    }

    /// Another host that is at work on the item, as far as the folder tells.
    pub fn running_elsewhere(&self) -> Result<Option<String>> {
        let running = self.attempts()?.pop().and_then(|last| last.running());
        Ok(running.map(|it| it.host).filter(|host| *host != host_name() && !self.has_ended()))
    }

    pub fn begin_attempt(&self, item: &Item) -> Result<AttemptFolder> {
        let attempts = self.attempts_folder();
        [&self.out(), &attempts].into_iter().try_for_each(|folder| disk::make_folders(folder))?;
        if self.item()?.is_none_or(|earlier| earlier.recipe != item.recipe) {
            disk::write(&self.item_file(), item)?;
        }
        let number = disk::next_number(&attempts)?;
        let folder = self.attempt(number);
        fs::create_dir(folder.path()).map_err(cannot("make", folder.path()))?;
        let (state, host, start_time) = (State::Running, host_name(), Some(now()));
        folder.write(&Attempt { number, state, host, start_time, ..Attempt::default() })?;
        Ok(folder)
    }

    /// Returns the result, and writes it first if the attempts call for one. No attempt may be running.
    pub fn settle(&self, plan: &Plan, item: &Item) -> Result<Option<ItemResult>> {
        if let Some(result) = self.result()? {
            return Ok(Some(result));
        }
        let folders = self.attempts()?;
        let mut attempts = Vec::from_iter(folders.iter().map(AttemptFolder::read));
        for (folder, attempt) in folders.iter().zip(&mut attempts) {
            if attempt.state == State::Running {
                (attempt.state, attempt.detail) = (State::Interrupted, "carlad was killed".into());
                folder.write(attempt)?;
            }
        }
        let first =
            folders.iter().rposition(|it| it.earlier_result().exists()).map_or(0, |it| it + 1);
        let Some(last) = final_attempt(&attempts[first..], plan).cloned() else { return Ok(None) };
        let result = ItemResult {
            name: item.name.clone(),
            state: last.state,
            cause: last.cause,
            detail: last.detail,
            exit_status: last.exit_status,
            standin: last.standin,
            start_time: attempts[0].start_time.clone(),
            end_time: last.end_time,
            seconds: (attempts.iter().map(|it| it.seconds).sum::<f64>() * 1e3).round() / 1e3,
            values: item.values.clone(),
            recipe: item.recipe.clone(),
            attempts,
        };
        disk::write(&self.result_file(), &result)?;
        disk::sync(self.0.parent().unwrap_or(&self.0))?;
        Ok(Some(result))
    }

    /// Takes the result back in one step, which gives the item new budgets.
    pub(crate) fn reopen(&self) -> Result<()> {
        let last = self.attempts()?.pop().unwrap_or_else(|| self.attempt(1));
        disk::make_folders(last.path())?;
        let result = self.result_file();
        fs::rename(&result, last.earlier_result()).map_err(cannot("move", &result))
    }
}

/// The attempt that has ended the item, if one has.
fn final_attempt<'a>(attempts: &'a [Attempt], plan: &Plan) -> Option<&'a Attempt> {
    let counted = || attempts.iter().filter(|it| it.state == State::Done || it.state.is_failure());
    let last = counted().next_back()?;
    let of_simulator = |attempt: &Attempt| attempt.state == State::SimulatorFailed;
    let budget = if of_simulator(last) { plan.retries } else { plan.command_retries };
    let used = counted().filter(|it| of_simulator(it) == of_simulator(last)).count();
    Some(last).filter(|_| last.state == State::Done || !last.retryable || used > budget as usize)
}
