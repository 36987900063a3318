//! `carlad recording`.

mod describe;
mod files;
mod filter;
mod plot;
mod queries;
mod record;
mod transfer;

use std::path::PathBuf;

use anyhow::Result;
use carlad_api::v1;
use clap::{Args, Subcommand};
use indicatif::HumanBytes;

pub use self::plot::PictureFile;
pub use self::{
    files::NewFile,
    transfer::{download, resolve},
};
use crate::common::Common;

#[derive(Debug, Args)]
pub struct RecordingArgs {
    #[command(subcommand)]
    command: RecordingCommand,
}

#[derive(Debug, Subcommand)]
enum RecordingCommand {
    #[command(flatten)]
    Query(queries::Query),
    /// Record a server's world into the store
    #[command(subcommand)]
    Record(record::Record),
    /// Add a file to the daemon's store
    Upload {
        file: PathBuf,
        /// Its name in the store [default: the file's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Fetch a recording from the daemon's store
    Download {
        name: String,
        /// Where to write it [default: its name, in this folder]
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Replace a different file that is already there
        #[arg(long)]
        force: bool,
    },
    /// List the daemon's store
    List,
    /// Remove a recording from the daemon's store
    Delete { name: String },
}

impl RecordingArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let output = common.output();
        match self.command {
            RecordingCommand::Query(query) => query.run(output),
            RecordingCommand::Record(record) => record.run(common).await,
            RecordingCommand::Upload { file, name } => {
                let recording = transfer::upload(&common.client()?, &file, name).await?;
                output.show(&recording, |recording| recording.name.clone())
            }
            RecordingCommand::Download { name, out, force } => {
                let (recording, path) = download(&common.client()?, name, out, force).await?;
                output.show(&recording, |_| path.display().to_string())
            }
            RecordingCommand::List => list(common).await,
            RecordingCommand::Delete { name } => {
                let request = v1::DeleteRecordingRequest { name: name.clone() };
                common.client()?.recordings().delete_recording(request).await?;
                output.show(&(), |()| format!("deleted {name}"))
            }
        }
    }
}

async fn list(common: &Common) -> Result<()> {
    let mut service = common.client()?.recordings();
    let (mut request, mut all) = (v1::ListRecordingsRequest::default(), Vec::new());
    loop {
        let page = service.list_recordings(request.clone()).await?.into_inner();
        all.extend(page.recordings);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    common.output().table(&all, ["NAME", "MAP", "DURATION", "SIZE", "CREATED"], |recording| {
        let cut = if recording.cut_off { ", cut off" } else { "" };
        let created = recording.create_time.map(|mut time| {
            time.nanos = 0;
            time.to_string()
        });
        [
            recording.name.clone(),
            recording.map.clone(),
            format!("{:.2} s{cut}", recording.duration_seconds),
            HumanBytes(recording.size_bytes).to_string(),
            created.unwrap_or_default(),
        ]
    })
}
