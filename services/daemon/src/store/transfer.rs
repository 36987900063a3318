//! Uploads and downloads.

use std::{
    fs::File,
    io::{Read, Write},
    pin::pin,
};

use carlad_api::v1::{self, ErrorReason};
use futures::{Stream, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::{
    Files, Store,
    shelf::{Draft, cannot_write, id_of},
};
use crate::{Error, Result};

const PIECE_BYTES: u64 = 1 << 20;

/// What the first message of an upload announces.
#[derive(Clone, Debug)]
struct Promise {
    id: String,
    size: u64,
    sha256: String,
}

impl Store {
    pub(crate) async fn upload(
        &self,
        pieces: impl Stream<Item = Result<v1::UploadRecordingRequest>>,
        limit: u64,
    ) -> Result<v1::Recording> {
        let mut pieces = pin!(pieces);
        let first = pieces.try_next().await?.unwrap_or_default();
        let promise = Promise::of(&first, limit)?;
        let early = promise.clone();
        if let Some(same) = self.files.off_thread(move |files| early.admit(files)).await? {
            return Ok(same);
        }

        let mut draft = self.files.off_thread(|files| Draft::begin(&files.work)).await?;
        let mut next = Some(first);
        while let Some(v1::UploadRecordingRequest { data, .. }) = next {
            if draft.size() + data.len() as u64 > promise.size {
                return Err(promise.broken("more bytes"));
            }
            let append = move || draft.write_all(&data).map(|()| draft);
            draft = spawn_blocking(append).await?.map_err(cannot_write)?;
            next = pieces.try_next().await?;
        }
        if draft.size() < promise.size {
            return Err(promise.broken(&format!("only {} bytes", draft.size())));
        }
        if draft.sha256() != promise.sha256 {
            return Err(promise.broken(&format!("bytes with the SHA-256 {}", draft.sha256())));
        }
        self.files.off_thread(move |files| files.shelf.add(&promise.id, &draft.seal()?)).await
    }

    pub(crate) async fn download(
        &self,
        name: &str,
    ) -> Result<impl Stream<Item = Result<v1::DownloadRecordingResponse>> + use<>> {
        let (recording, file) = self.read(name).await?;
        let download = Download { recording, file, digest: Sha256::new(), begun: false };
        Ok(stream::try_unfold(download, |mut download| async move {
            spawn_blocking(move || Ok(download.next_piece()?.map(|piece| (piece, download))))
                .await?
        }))
    }
}

impl Promise {
    fn of(first: &v1::UploadRecordingRequest, limit: u64) -> Result<Self> {
        let (id, size) = (id_of(&first.recording_id)?, first.size_bytes);
        if first.sha256.len() != 64 || !first.sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::invalid("give the file's sha256, as 64 hexadecimal digits"));
        }
        if size > limit {
            let message = format!(
                "the file has {size} bytes, and the limit is {limit}; raise limits.upload_bytes"
            );
            return Err(Error::new(ErrorReason::LimitReached, message));
        }
        Ok(Self { id, size, sha256: first.sha256.to_ascii_lowercase() })
    }

    /// Answers what can be answered before any byte travels.
    fn admit(&self, files: &Files) -> Result<Option<v1::Recording>> {
        let same = files.shelf.find_same(&self.id, &self.sha256)?;
        let free = files.root.free_bytes().map_err(cannot_write)?;
        if same.is_none() && self.size > free {
            let message = format!(
                "the file has {} bytes, and the store has room for {free}; delete some recordings",
                self.size
            );
            return Err(Error::new(ErrorReason::DiskFull, message));
        }
        Ok(same)
    }

    fn broken(&self, received: &str) -> Error {
        let Self { size, sha256, .. } = self;
        let message = format!(
            "the upload announced {size} bytes with the SHA-256 {sha256}, but brought {received}; \
             nothing was stored, so send it again once the file no longer changes"
        );
        Error::new(ErrorReason::ChecksumMismatch, message)
    }
}

struct Download {
    recording: v1::Recording,
    file: File,
    digest: Sha256,
    begun: bool,
}

impl Download {
    fn next_piece(&mut self) -> Result<Option<v1::DownloadRecordingResponse>> {
        let name = &self.recording.name;
        let mut data = Vec::with_capacity(PIECE_BYTES as usize);
        (Read::take(&self.file, PIECE_BYTES).read_to_end(&mut data))
            .map_err(|error| Error::storage(format_args!("read {name}"), &error))?;
        if data.is_empty() {
            if hex::encode(self.digest.finalize_reset()) == self.recording.sha256 {
                return Ok(None);
            }
            let message = format!("{name} has changed on disk; delete it and upload it again");
            return Err(Error::new(ErrorReason::ChecksumMismatch, message));
        }
        self.digest.update(&data);
        let recording = (!self.begun).then(|| self.recording.clone());
        self.begun = true;
        Ok(Some(v1::DownloadRecordingResponse { recording, data: data.into() }))
    }
}
