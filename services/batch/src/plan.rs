//! A batch file with its matrix written out. Items are made on demand, so a plan stays small.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{name, template};

pub const MAX_ITEMS: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// That of the batch file. Commands run in it.
    pub directory: PathBuf,
    pub work: Work,
    pub map: Option<String>,
    pub retries: u32,
    pub command_retries: u32,
    pub time_limit_seconds: Option<f64>,
    pub(crate) matrix: Vec<Axis>,
    /// The SHA-256 of each rig file, by its path.
    pub(crate) rigs: BTreeMap<String, String>,
}

/// Words with placeholders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Command(Vec<String>),
    Capture { recording: String, rig: String, options: Vec<String> },
}

/// One key of the matrix. Only a CSV has several columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    pub name: String,
    pub values: BTreeMap<String, String>,
    pub recipe: Recipe,
}

/// All but its values that decides what an item makes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    pub work: Work,
    pub map: Option<String>,
    pub rig_sha256: Option<String>,
}

impl Plan {
    pub fn item_count(&self) -> usize {
        self.matrix.iter().fold(1, |count, axis| count.saturating_mul(axis.rows.len()))
    }

    /// The last key in the alphabet varies fastest.
    pub fn item(&self, mut index: usize) -> Item {
        let mut values = BTreeMap::new();
        for Axis { columns, rows } in self.matrix.iter().rev() {
            values.extend(columns.iter().cloned().zip(rows[index % rows.len()].iter().cloned()));
            index /= rows.len();
        }
        let recipe = Recipe { work: self.work.clone(), map: self.map.clone(), rig_sha256: None };
        let mut item = Item { name: name::of(&values), values, recipe };
        item.recipe.rig_sha256 = item.rig().and_then(|rig| self.rigs.get(&rig).cloned());
        item
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        (0..self.item_count()).map(|index| self.item(index))
    }

    /// The names of the values, in order.
    pub fn keys(&self) -> Vec<&str> {
        let mut keys =
            Vec::from_iter(self.matrix.iter().flat_map(|it| &it.columns).map(|it| &**it));
        keys.sort_unstable();
        keys
    }
}

impl Item {
    /// Fills in the item's values, and those in `more`.
    pub fn expand(&self, word: &str, more: &[(&str, &str)]) -> String {
        template::expand(word, |key| match more.iter().find(|(name, _)| *name == key) {
            Some((_, value)) => Some((*value).into()),
            None if key == "item" => Some(self.name.clone()),
            None => self.values.get(key).cloned(),
        })
    }

    pub(crate) fn rig(&self) -> Option<String> {
        let Work::Capture { rig, .. } = &self.recipe.work else { return None };
        Some(self.expand(rig, &[]))
    }
}

impl Recipe {
    /// What sets it apart from an earlier one.
    pub(crate) fn difference(&self, earlier: &Self) -> String {
        if self.work != earlier.work {
            format!("it ran {}", earlier.work)
        } else if self.map != earlier.map {
            format!("its map was {}", earlier.map.as_deref().unwrap_or("not given"))
        } else {
            "its rig file has changed since".into()
        }
    }
}

impl Work {
    /// The key of the batch file that a capture's option came from.
    pub fn key_of_option(option: &str) -> String {
        format!("capture.{}", template::key(option.split('=').next().unwrap_or_default()))
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Command(words) => write!(f, "{words:?}"),
            Self::Capture { recording, rig, options } => {
                write!(f, "a capture of {recording:?} with the rig {rig:?} and {options:?}")
            }
        }
    }
}
