//! Moves recordings between this machine and the daemon's store.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use carlad_api::{
    Client, Upload, error_reason, recording_id,
    v1::{self, ErrorReason},
};
use carlad_recording::Reader;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};

use super::files::{self, NewFile};
use crate::signals::termination;

/// Leaves room for a checksum within the store's limit on names.
const MAX_STEM: usize = 80;

/// The name of the recording that a FILE argument means: a local file, which is uploaded under a
/// name made from its content, or else a recording in the store.
pub async fn resolve(client: &Client, file: &Path) -> Result<String> {
    if file.try_exists().unwrap_or(true) {
        let local = LocalFile::open(file).await?;
        let mut stem = recording_id(&file.file_stem().unwrap_or_default().to_string_lossy());
        stem.truncate(MAX_STEM);
        let id = format!("{stem}-{}.log", &local.sha256[..16]);
        return Ok(local.send(client, id).await?.name);
    }
    let request = v1::GetRecordingRequest { name: file.to_string_lossy().into() };
    match client.recordings().get_recording(request).await {
        Ok(recording) => Ok(recording.into_inner().name),
        Err(status) => match error_reason(&status) {
            Some(ErrorReason::RecordingNotFound | ErrorReason::InvalidRequest) => bail!(
                "{} is neither a file here nor a recording in the store; check the path, or see \
                 'carlad recording list'",
                file.display()
            ),
            _ => Err(status.into()),
        },
    }
}

pub async fn upload(client: &Client, file: &Path, name: Option<String>) -> Result<v1::Recording> {
    let own_name = || recording_id(&file.file_name().unwrap_or_default().to_string_lossy());
    LocalFile::open(file).await?.send(client, name.unwrap_or_else(own_name)).await
}

struct LocalFile {
    file: File,
    size: u64,
    sha256: String,
}

impl LocalFile {
    async fn open(path: &Path) -> Result<Self> {
        let path = path.to_owned();
        let read = move || {
            let (file, shown) = (files::open(&path)?, path.display());
            ensure!(file.metadata()?.is_file(), "{shown} cannot be read twice; save it to a file");
            // Refuses a file that is no recording before it is uploaded.
            Reader::open(&path).with_context(|| shown.to_string())?;
            let (size, sha256) =
                files::checksum(&file).with_context(|| format!("cannot read {shown}"))?;
            Ok(Self { file, size, sha256 })
        };
        tokio::task::spawn_blocking(read).await?
    }

    async fn send(self, client: &Client, recording_id: String) -> Result<v1::Recording> {
        let Self { file, size, sha256 } = self;
        let bar = progress("uploading", size);
        let content = bar.wrap_async_read(tokio::fs::File::from_std(file));
        let stored = Upload { recording_id, size_bytes: size, sha256 }.send(client, content).await;
        bar.finish_and_clear();
        Ok(stored?)
    }
}

pub async fn download(
    client: &Client,
    name: String,
    out: Option<PathBuf>,
    force: bool,
) -> Result<(v1::Recording, PathBuf)> {
    let path = out.unwrap_or_else(|| name.rsplit('/').next().unwrap_or_default().into());
    let interrupted = termination()?;
    tokio::select! {
        recording = fetch(client, name, &path, force) => Ok((recording?, path.clone())),
        () = interrupted => bail!("interrupted; nothing was written"),
    }
}

async fn fetch(client: &Client, name: String, path: &Path, force: bool) -> Result<v1::Recording> {
    let request = v1::DownloadRecordingRequest { name };
    let mut pieces = client.recordings().download_recording(request).await?.into_inner();
    let mut next = pieces.message().await?;
    let recording = next.as_ref().and_then(|first| first.recording.clone());
    let recording = recording.context("the daemon sent no recording")?;
    if !force && path.is_file() {
        let (_, sha256) = files::checksum(&files::open(path)?)?;
        ensure!(
            sha256 == recording.sha256,
            "{} is a different file; give another --out, or replace it with --force",
            path.display()
        );
        return Ok(recording);
    }

    let (copy, mut digest) = (NewFile::begin(path)?, Sha256::new());
    let bar = progress("downloading", recording.size_bytes);
    while let Some(v1::DownloadRecordingResponse { data, .. }) = next {
        digest.update(&data);
        copy.file().write_all(&data).with_context(|| format!("cannot write {}", path.display()))?;
        bar.inc(data.len() as u64);
        next = pieces.message().await?;
    }
    let intact = hex::encode(digest.finalize()) == recording.sha256;
    ensure!(intact, "the download does not match its checksum, and was dropped; try again");
    copy.finish()?;
    Ok(recording)
}

/// Shows only on a terminal.
fn progress(doing: &'static str, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {bytes}/{total_bytes}");
    ProgressBar::new(bytes)
        .with_style(style.expect("the template is valid"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
