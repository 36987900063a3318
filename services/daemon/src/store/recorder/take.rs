//! The file that a simulator records to, and how it becomes a recording.

use std::{
    fs,
    io::{self, Read, Write},
    sync::Arc,
};

use carlad_api::v1::{self, ErrorReason};
use carlad_recording::{Reader, Repaired, repair};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    names::fresh_id,
    simulator::Simulator,
    store::{
        Files,
        shelf::{Draft, MAX_ID_BYTES, cannot_write, name_of, taken},
    },
};

/// What a take holds until a simulator opens it.
const UNTOUCHED: &[u8] = b"waiting for a simulator";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Target {
    /// Written to a file named after `take`, and saved as `id`.
    Store { id: String, take: String },
    /// A file in the simulator's `Saved` folder.
    OnServer { name: String },
}

/// What a finished file holds.
#[derive(Debug)]
pub(super) struct Kept {
    pub recording: String,
    pub frames: u64,
    pub duration: f64,
    /// Whether the file went on past the last whole frame.
    pub cut_off: bool,
}

impl Target {
    pub(super) fn in_store(id: String) -> Self {
        Self::Store { id, take: fresh_id() }
    }

    pub(super) fn id(&self) -> &str {
        match self {
            Self::Store { id, .. } => id,
            Self::OnServer { name } => name,
        }
    }

    pub(super) fn view(&self) -> v1::Recorder {
        match self {
            Self::Store { id, .. } => v1::Recorder { recording: name_of(id), ..Default::default() },
            Self::OnServer { name } => v1::Recorder {
                server_path: name.clone(),
                skipped_checks: vec!["that the file ends with a whole frame".into()],
                ..Default::default()
            },
        }
    }

    /// Refuses what is sure to fail, before the world is touched.
    pub(super) async fn check(&self, files: &Arc<Files>) -> Result<()> {
        let Self::Store { id, .. } = self.clone() else { return Ok(()) };
        let check = move |files: &Files| {
            files.check_reach()?;
            files.shelf.find(&id)?.map_or(Ok(()), |_| Err(taken(&id)))
        };
        files.off_thread(check).await
    }

    /// Starts the simulator's recorder. Returns the path of a file that stays on the server.
    pub(super) async fn begin(
        &self,
        files: &Files,
        simulator: &Simulator,
        additional_data: bool,
    ) -> Result<String> {
        let client = simulator.client()?;
        let file = match self {
            Self::OnServer { name } => {
                return Ok(client.start_recorder(name, additional_data).await?);
            }
            Self::Store { take, .. } => file_name(take),
        };
        // An attached simulator's user is unknown, so anyone may write; but nobody can list the
        // folder to learn the name, or put another file in this one's place.
        let made = files.takes.create(&file, 0o666);
        made.and_then(|mut file| file.write_all(UNTOUCHED)).map_err(cannot_write)?;
        let path = files.takes.path().join(&file);
        match client.start_recorder(&path.to_string_lossy(), additional_data).await {
            Ok(_) if !is_untouched(files, &file).map_err(cannot_write)? => Ok(String::new()),
            Ok(_) | Err(carlad_wire::Error::RecorderCannotWrite { .. }) => {
                let message = format!(
                    "no file appeared at {}: the simulator cannot write there; share the store \
                     with it under that path, or record to a file on the server",
                    path.display()
                );
                Err(Error::new(ErrorReason::StoreNotShared, message))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Fails with `RecorderFailed` if there is nothing to keep. Any other failure may pass.
    pub(super) async fn keep(
        &self,
        files: &Arc<Files>,
        simulator: Option<&Simulator>,
    ) -> Result<Kept> {
        match (self.clone(), simulator) {
            (Self::Store { id, take }, _) => {
                files.off_thread(move |files| shelve(files, &id, &take)).await
            }
            (Self::OnServer { name }, Some(simulator)) => ask_server(simulator, &name).await,
            (Self::OnServer { .. }, None) => Err(Error::new(
                ErrorReason::RecorderFailed,
                "the file cannot be checked without its server; fetch it from there and repair it",
            )),
        }
    }

    pub(super) fn discard(&self, files: &Files) {
        if let Self::Store { take, .. } = self {
            let _ = fs::remove_file(files.takes.entry(&file_name(take)));
        }
    }
}

fn file_name(take: &str) -> String {
    format!("{take}.log")
}

fn is_untouched(files: &Files, file: &str) -> io::Result<bool> {
    let mut start = Vec::new();
    files.takes.read(file)?.take(UNTOUCHED.len() as u64).read_to_end(&mut start)?;
    Ok(start == UNTOUCHED)
}

/// Copies the whole frames, so that no simulator ever holds a stored file open for writing.
fn shelve(files: &Files, id: &str, take: &str) -> Result<Kept> {
    let source = files.takes.read(&file_name(take)).map_err(|error| {
        let message =
            format!("the recorder's file is gone or was replaced ({error}); record again");
        Error::new(ErrorReason::RecorderFailed, message)
    })?;
    let mut draft = Draft::begin(&files.work)?;
    let repaired = match Reader::new(source).and_then(|reader| repair(reader, &mut draft)) {
        Ok(repaired) => repaired,
        Err(carlad_recording::Error::Io(error)) => return Err(cannot_write(error)),
        Err(_) => return Err(no_frames()),
    };
    let sealed = draft.seal()?;
    let recording = files.shelf.add(id, &sealed).or_else(|error| match error.reason() {
        ErrorReason::RecordingExists | ErrorReason::NotAllowed => {
            let stem = &id[..id.len().min(MAX_ID_BYTES - take.len() - 1)];
            files.shelf.add(&format!("{stem}-{take}"), &sealed)
        }
        _ => Err(error),
    })?;
    let Repaired { frames, duration, fault, .. } = repaired;
    Ok(Kept { recording: recording.name, frames, duration, cut_off: fault.is_some() })
}

async fn ask_server(simulator: &Simulator, name: &str) -> Result<Kept> {
    let text = match simulator.client()?.recording_info(name, false).await {
        Err(carlad_wire::Error::Recording(_)) => return Err(no_frames()),
        text => text?,
    };
    let footer = |label| text.lines().rev().find_map(|line| line.strip_prefix(label));
    let frames = footer("Frames: ").and_then(|count| count.trim().parse().ok());
    let duration = footer("Duration: ").and_then(|rest| rest.split(' ').next()?.parse().ok());
    let (frames @ 1.., duration) = frames.zip(duration).unwrap_or((0, 0.0)) else {
        return Err(no_frames());
    };
    Ok(Kept { recording: String::new(), frames, duration, cut_off: false })
}

fn no_frames() -> Error {
    Error::new(
        ErrorReason::RecorderFailed,
        "the recorder wrote no whole frame; a synchronous world records only when it is ticked",
    )
}
