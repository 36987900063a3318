//! Makes the state folder, and keeps other local users out of it.

use std::{io, path::PathBuf};

use super::{
    folder::Folder,
    permissions::{
        PRIVATE_FILE, PRIVATE_FOLDER, is_state_file, tighten_files, tighten_folder, tighten_root,
        tighten_store,
    },
};
use crate::Config;

/// Returns its absolute path. Others may pass through it, as a simulator's user must reach the
/// store, but can read nothing.
pub(crate) fn make_state_folder(config: &Config) -> io::Result<PathBuf> {
    let state = Folder::root(&config.state_dir)?;
    tighten_root(&state);
    tighten_folder(&Folder::root(&state.path().join("servers"))?, PRIVATE_FOLDER);
    tighten_files(&state, state.names()?.iter().filter(|name| is_state_file(name)), PRIVATE_FILE);
    if let Ok(history) = state.child("history") {
        tighten_folder(&history, PRIVATE_FOLDER);
    }
    // A store from before `recordings_dir` was set still holds its recordings.
    if config.recordings_dir.is_some()
        && let Ok(unused) = state.child("recordings")
    {
        tighten_store(&unused);
    }
    Ok(state.path().into())
}
