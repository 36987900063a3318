//! Where a recorder writes: to the store, or to a file that stays on the simulator's host.

use carlad_api::v1::{self, ErrorReason};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    lease::Guard,
    simulator::Simulator,
    store::{SavedTake, Store, id_of, name_of, secret_name},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Target {
    /// Written to a file named after `take`, and saved as `id`.
    Store { id: String, take: String },
    /// A file in the simulator's `Saved` folder.
    OnServer { name: String },
}

impl Target {
    pub(crate) fn in_store(name: &str) -> Result<Self> {
        Ok(Self::Store { id: id_of(name)?, take: secret_name() })
    }

    pub(crate) fn on_server(name: &str) -> Result<Self> {
        Ok(Self::OnServer { name: id_of(name)? })
    }

    /// Whether its names, which become file names, are plain.
    pub(super) fn is_valid(&self) -> bool {
        match self {
            Self::Store { id, take } => {
                id_of(id).is_ok() && id_of(take).is_ok_and(|it| it == *take)
            }
            Self::OnServer { name } => id_of(name).is_ok(),
        }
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
    pub(super) async fn check(&self, store: &Store) -> Result<()> {
        let Self::Store { id, .. } = self else { return Ok(()) };
        store.check_take(id).await
    }

    /// Starts the simulator's recorder. Returns the path of a file that stays on the server.
    pub(super) async fn begin(
        &self,
        store: &Store,
        guard: &Guard,
        additional_data: bool,
    ) -> Result<String> {
        let client = guard.client()?;
        let take = match self {
            Self::OnServer { name } => {
                return Ok(client.start_recorder(name, additional_data).await?);
            }
            Self::Store { take, .. } => take,
        };
        let path = store.create_take(take)?;
        match client.start_recorder(&path.to_string_lossy(), additional_data).await {
            Ok(_) if store.is_take_begun(take)? => Ok(String::new()),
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

    /// Fails with `RecorderFailed` if there is nothing to save. Any other failure may pass.
    pub(super) async fn save(
        &self,
        store: &Store,
        simulator: Option<&Simulator>,
    ) -> Result<SavedTake> {
        match (self, simulator) {
            (Self::Store { id, take }, _) => store.save_take(take, id).await?.ok_or_else(no_frames),
            (Self::OnServer { name }, Some(simulator)) => ask_server(simulator, name).await,
            (Self::OnServer { .. }, None) => Err(Error::new(
                ErrorReason::RecorderFailed,
                "the file cannot be checked without its server; fetch it from there and repair it",
            )),
        }
    }

    pub(super) fn discard(&self, store: &Store) {
        if let Self::Store { take, .. } = self {
            store.discard_take(take);
        }
    }
}

async fn ask_server(simulator: &Simulator, name: &str) -> Result<SavedTake> {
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
    Ok(SavedTake { recording: String::new(), frames, duration, cut_off: false })
}

fn no_frames() -> Error {
    Error::new(
        ErrorReason::RecorderFailed,
        "the recorder wrote no whole frame; a synchronous world records only when it is ticked",
    )
}
