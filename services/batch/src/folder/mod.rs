//! A batch's folder, which is the only record of what has run.
//!
//! ```text
//! batch.json                      the plan of the latest run or submission
//! items/NAME/item.json            the values and the recipe
//! items/NAME/out/                 the command's own
//! items/NAME/attempts/N/          attempt.json, output.log and simulator.log
//! items/NAME/result.json          appears when the item ends
//! replaced/NAME/N/                an item's folder from before its recipe changed
//! submissions/N/                  what was handed to an engine
//! ```

mod attempt;
pub(crate) mod disk;
mod item;
mod lock;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::attempt::{Attempt, AttemptFolder, DISK_FULL, HEARTBEAT, State, host_name, now};
pub use self::item::{ItemFolder, ItemResult};
pub use self::lock::Lock;
use crate::error::cannot;
use crate::{Error, Plan, Result};

const MANIFEST: &str = "batch.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

#[derive(Serialize, Deserialize)]
struct Manifest<P> {
    format_version: u32,
    plan: P,
}

impl Folder {
    /// It need not exist.
    pub fn at(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(cannot("find", path))?;
        let resolved = absolute.ancestors().find_map(|existing| {
            let rest = absolute.strip_prefix(existing).ok()?;
            Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
        });
        match resolved.unwrap_or(absolute) {
            path if path.to_str().is_some() => Ok(Self(path)),
            path => Err(Error::Invalid(format!("the path {path:?} is not UTF-8; choose another"))),
        }
    }

    /// Whether a batch has run in that folder.
    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn item(&self, name: &str) -> ItemFolder {
        ItemFolder::at(self.0.join("items").join(name))
    }

    /// `None` if no batch has run here.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let path = self.0.join(MANIFEST);
        let version = disk::read::<Manifest<serde::de::IgnoredAny>>(&path)?;
        if version.is_some_and(|it| it.format_version > FORMAT_VERSION) {
            return Err(Error::Refused(format!(
                "a newer carlad wrote {}; upgrade",
                path.display()
            )));
        }
        Ok(disk::read::<Manifest<Plan>>(&path)?.map(|manifest| manifest.plan))
    }

    pub(crate) fn write_plan(&self, plan: &Plan) -> Result<()> {
        disk::write(&self.0.join(MANIFEST), &Manifest { format_version: FORMAT_VERSION, plan })
    }

    pub(crate) fn item_folder_count(&self) -> usize {
        fs::read_dir(self.0.join("items")).map_or(0, Iterator::count)
    }

    /// Moves an item's folder out of the way, so that the item starts anew.
    pub(crate) fn set_aside(&self, name: &str) -> Result<()> {
        let (from, earlier) = (self.item(name), self.0.join("replaced").join(name));
        disk::make_folders(&earlier)?;
        let to = earlier.join(disk::next_number(&earlier)?.to_string());
        fs::rename(from.path(), to).map_err(cannot("move", from.path()))
    }
}
