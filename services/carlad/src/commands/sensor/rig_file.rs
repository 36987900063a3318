//! Reads the file that `--rig` names.

use std::path::Path;

use anyhow::{Context, Result};
use carlad_api::v1;

use crate::output::notify;

/// `parent` replaces the file's. Says on standard error what it leaves out.
pub fn read(path: &Path, parent: Option<v1::ActorSelector>) -> Result<v1::Rig> {
    let mut notes = Vec::new();
    let rig = carlad_dataset::rig::read(path, parent, &mut notes);
    notes.iter().for_each(|note| notify(format!("note: {note}")));
    rig.with_context(|| format!("cannot use the rig {}", path.display()))
}
