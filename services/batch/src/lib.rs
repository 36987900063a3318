//! Batches: one command or capture for each combination of a matrix.
//!
//! [`BatchFile`] reads the file into a [`Plan`] of [`Item`]s. A [`Folder`] is the only record of what
//! has run, and [`Survey`] and [`Status`] read it. [`submit`] hands items to Slurm or Kubernetes.
//! Nothing here starts a simulator or a command of the user's.

mod error;
mod file;
mod folder;
mod name;
mod plan;
mod status;
pub mod submit;
mod survey;
mod template;

pub use error::{Error, Result};
pub use file::BatchFile;
pub use folder::{
    Attempt, AttemptFolder, DISK_FULL, Folder, HEARTBEAT, ItemFolder, ItemResult, Lock, State,
    host_name, now,
};
pub use plan::{Item, MAX_ITEMS, Plan, Recipe, Work};
pub use status::{Failures, ItemStatus, Status, Timing};
pub use survey::{OnChange, Survey, SurveyOptions};
