//! The files in `takes/`, which simulators record to, and how one becomes a recording.

use std::{
    fs,
    io::{Read, Write},
    path::PathBuf,
};

use carlad_api::v1::ErrorReason;
use carlad_recording::{Reader, Repaired, repair};

use super::{
    Files, Store,
    catalog::{Draft, MAX_ID_BYTES, cannot_write, taken},
    permissions::WRITABLE_FILE,
};
use crate::{Error, Result};

/// What a take holds until a simulator opens it.
const UNTOUCHED: &[u8] = b"waiting for a simulator";

/// What a finished take holds.
#[derive(Debug)]
pub(crate) struct SavedTake {
    /// Its name in the store.
    pub recording: String,
    pub frames: u64,
    pub duration: f64,
    /// Whether the file went on past the last whole frame.
    pub cut_off: bool,
}

impl Store {
    /// Refuses a take that could not be written, or not be saved as `id`.
    pub(crate) async fn check_take(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        let check = move |files: &Files| {
            files.check_run_as_access()?;
            files.catalog.find(&id)?.map_or(Ok(()), |_| Err(taken(&id)))
        };
        self.files.run_blocking(check).await
    }

    /// Makes the file, and returns its path for the simulator.
    pub(crate) fn create_take(&self, take: &str) -> Result<PathBuf> {
        // An attached simulator's user is unknown, so anyone may write; but nobody can list the
        // folder to learn the name, or put another file in this one's place.
        let made = self.files.takes.create(&file_name(take), WRITABLE_FILE);
        made.and_then(|mut file| file.write_all(UNTOUCHED)).map_err(cannot_write)?;
        Ok(self.files.takes.path().join(file_name(take)))
    }

    /// Whether a simulator has opened the file.
    pub(crate) fn is_take_begun(&self, take: &str) -> Result<bool> {
        let (file, mut start) = (self.files.takes.read(&file_name(take)), Vec::new());
        let read = file.and_then(|file| file.take(UNTOUCHED.len() as u64).read_to_end(&mut start));
        read.map(|_| start != UNTOUCHED).map_err(cannot_write)
    }

    /// Saves the take as `id`, or under a longer name if that is taken by now. `None` if it has no
    /// whole frame.
    pub(crate) async fn save_take(&self, take: &str, id: &str) -> Result<Option<SavedTake>> {
        let (take, id) = (take.to_owned(), id.to_owned());
        self.files.run_blocking(move |files| save(files, &id, &take)).await
    }

    pub(crate) fn discard_take(&self, take: &str) {
        let _ = fs::remove_file(self.files.takes.entry(&file_name(take)));
    }
}

fn file_name(take: &str) -> String {
    format!("{take}.log")
}

/// Copies the whole frames, so that no simulator ever holds a stored file open for writing.
fn save(files: &Files, id: &str, take: &str) -> Result<Option<SavedTake>> {
    let source = files.takes.read(&file_name(take)).map_err(|error| {
        let message =
            format!("the recorder's file is gone or was replaced ({error}); record again");
        Error::new(ErrorReason::RecorderFailed, message)
    })?;
    let mut draft = Draft::begin(&files.work)?;
    let repaired = match Reader::new(source).and_then(|reader| repair(reader, &mut draft)) {
        Ok(repaired) => repaired,
        Err(carlad_recording::Error::Io(error)) => return Err(cannot_write(error)),
        Err(_) => return Ok(None),
    };
    let verified = draft.verify()?;
    let recording = files.catalog.add(id, &verified).or_else(|error| match error.reason() {
        ErrorReason::RecordingExists | ErrorReason::NotAllowed => {
            let suffix = take.get(..16).unwrap_or(take);
            let stem = &id[..id.len().min(MAX_ID_BYTES - suffix.len() - 1)];
            files.catalog.add(&format!("{stem}-{suffix}"), &verified)
        }
        _ => Err(error),
    })?;
    let Repaired { frames, duration, fault, .. } = repaired;
    Ok(Some(SavedTake { recording: recording.name, frames, duration, cut_off: fault.is_some() }))
}
