//! What is left to do in a folder.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{Error, Folder, Item, ItemFolder, Lock, Plan, Recipe, Result, State};

#[derive(Clone, Copy, Debug, Default)]
pub struct SurveyOptions {
    pub retry_failed: bool,
    /// Without it, a done item that ran differently is a refusal, and any other starts anew.
    pub on_change: Option<OnChange>,
    /// Whether the items will run on the stand-in, if that is known.
    pub standin: Option<bool>,
}

/// What becomes of an item that has ended with another recipe, or on another kind of simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    Rerun,
    Keep,
}

/// Items are indexes of the plan.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// Those that were started before come last, as one may be what ended that run.
    pub to_do: Vec<usize>,
    pub done: usize,
    pub done_on_standin: usize,
    pub failed: usize,
    /// With a task that is waiting or running.
    pub submitted: usize,
    /// Of those to do, the ones that start anew as they would now run differently.
    pub changed: Vec<usize>,
    /// How many folders belong to no item of the plan.
    pub strays: usize,
    reopened: Vec<usize>,
    /// Done, but killed before their results were written.
    unsettled: Vec<usize>,
}

/// What an item's folder says of its earlier runs.
#[derive(Deserialize)]
struct Earlier {
    /// `None` if it has not ended.
    state: Option<State>,
    recipe: Recipe,
    standin: Option<bool>,
}

impl Earlier {
    fn read(place: &ItemFolder) -> Result<Option<Self>> {
        if let Some(result) = place.result()? {
            return Ok(Some(result));
        }
        let Some(Item { recipe, .. }) = place.item()? else { return Ok(None) };
        let attempts = Vec::from_iter(place.attempts()?.iter().map(|folder| folder.read()));
        let state = attempts.last().map(|last| last.state).filter(|state| *state == State::Done);
        Ok(Some(Self { state, recipe, standin: attempts.iter().rev().find_map(|it| it.standin) }))
    }

    fn difference(&self, item: &Item, standin: Option<bool>) -> Option<String> {
        match self.standin.zip(standin) {
            Some((true, false)) => Some("it ran on the stand-in, which is not CARLA".into()),
            Some((false, true)) => Some("it ran on CARLA, not on the stand-in".into()),
            _ => (item.recipe != self.recipe).then(|| item.recipe.difference(&self.recipe)),
        }
    }
}

impl Survey {
    /// Changes nothing. `submitted` has the items to leave to their tasks.
    pub fn of(
        plan: &Plan,
        folder: &Folder,
        submitted: &HashMap<String, Recipe>,
        options: SurveyOptions,
    ) -> Result<Self> {
        let earlier_plan = folder.plan()?;
        let keeps = options.on_change == Some(OnChange::Keep);
        let mut survey = Self { strays: folder.item_folder_count(), ..Self::default() };
        let (mut started, mut changed_done, mut example) = (Vec::new(), 0, None);
        for (index, item) in plan.items().enumerate() {
            let place = folder.item(&item.name);
            survey.strays = survey.strays.saturating_sub(usize::from(place.path().exists()));
            if let Some(recipe) = submitted.get(&item.name).filter(|_| !place.has_ended()) {
                if *recipe != item.recipe && !keeps {
                    return Err(Error::Refused(format!(
                        "the batch has changed since {} was submitted; run 'carlad batch cancel' \
                         first, or add --changed keep to let its task go on",
                        item.name
                    )));
                }
                survey.submitted += 1;
                continue;
            }
            let Some(earlier) = Earlier::read(&place)? else {
                survey.to_do.push(index);
                continue;
            };
            let is_done = earlier.state == Some(State::Done);
            survey.unsettled.extend((is_done && !place.has_ended()).then_some(index));
            // An item that runs again must not mix two recipes in its output.
            let is_kept = keeps && (is_done || earlier.state.is_some() && !options.retry_failed);
            match (earlier.state, earlier.difference(&item, options.standin).filter(|_| !is_kept)) {
                (Some(State::Done), None) => {
                    survey.done += 1;
                    survey.done_on_standin += usize::from(earlier.standin == Some(true));
                }
                (Some(State::Done), Some(difference)) if options.on_change.is_none() => {
                    changed_done += 1;
                    example.get_or_insert((difference, item.name));
                }
                // Its task would run it once more if it were requeued.
                _ if submitted.contains_key(&item.name) => survey.submitted += 1,
                (_, Some(_)) => survey.changed.push(index),
                (Some(_), None) if options.retry_failed => survey.reopened.push(index),
                (Some(_), None) => survey.failed += 1,
                (None, None) => started.push(index),
            }
        }
        if let Some((difference, name)) = example {
            return Err(Error::Invalid(format!(
                "the batch has changed for {changed_done} of the items that are done, such as {name}: \
                 {difference}\n  add --changed rerun to set their folders aside and run them again, or \
                 --changed keep to keep their results"
            )));
        }
        if let Some(earlier) = earlier_plan.filter(|it| it.keys() != plan.keys())
            && survey.strays > 0
            && options.on_change.is_none()
        {
            return Err(Error::Invalid(format!(
                "the items in this folder have the keys {:?}, and those of the batch file have {:?}, so \
                 all are new\n  choose another --out, or add --changed rerun to run them here",
                earlier.keys(),
                plan.keys()
            )));
        }
        survey.to_do.extend(survey.changed.iter().chain(&survey.reopened).chain(&started));
        Ok(survey)
    }

    /// Refuses if another host seems to be at work here, which the lock may not show.
    pub fn check_alone(&self, plan: &Plan, folder: &Folder) -> Result<()> {
        for name in self.to_do.iter().chain(&self.unsettled).map(|index| plan.item(*index).name) {
            if let Some(host) = folder.item(&name).running_elsewhere()? {
                return Err(Error::Refused(format!(
                    "{host} is running {name}; wait for it, or for a minute if that host is down"
                )));
            }
        }
        Ok(())
    }

    /// Records the plan, and clears the way for the items to do.
    pub fn prepare(&self, plan: &Plan, folder: &Folder, _lock: &Lock) -> Result<()> {
        folder.write_plan(plan)?;
        for place in self.unsettled.iter().map(|index| folder.item(&plan.item(*index).name)) {
            place.item()?.map(|as_it_ran| place.settle(plan, &as_it_ran)).transpose()?;
        }
        self.changed.iter().try_for_each(|index| folder.set_aside(&plan.item(*index).name))?;
        self.reopened.iter().try_for_each(|index| folder.item(&plan.item(*index).name).reopen())
    }
}
