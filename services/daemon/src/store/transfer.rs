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
    Files, MESSAGE_BYTES, Store,
    catalog::{Draft, cannot_write, id_of},
};
use crate::{Error, Result};

/// What the first message of an upload announces.
#[derive(Clone, Debug)]
struct UploadHeader {
    id: String,
    size: u64,
    sha256: String,
}

impl Store {
    pub(crate) async fn upload(
        &self,
        chunks: impl Stream<Item = Result<v1::UploadRecordingRequest>>,
        limit: u64,
    ) -> Result<v1::Recording> {
        let mut chunks = pin!(chunks);
        let first = chunks.try_next().await?.unwrap_or_default();
        let header = UploadHeader::of(&first, limit)?;
        let header_copy = header.clone();
        if let Some(same) =
            self.files.run_blocking(move |files| header_copy.precheck(files)).await?
        {
            return Ok(same);
        }

        let mut draft = self.files.run_blocking(|files| Draft::begin(&files.work)).await?;
        let mut next = Some(first);
        while let Some(v1::UploadRecordingRequest { data, .. }) = next {
            if draft.size() + data.len() as u64 > header.size {
                return Err(header.mismatch("more bytes"));
            }
            let append = move || draft.write_all(&data).map(|()| draft);
            draft = spawn_blocking(append).await?.map_err(cannot_write)?;
            next = chunks.try_next().await?;
        }
        if draft.size() < header.size {
            return Err(header.mismatch(&format!("only {} bytes", draft.size())));
        }
        if draft.sha256() != header.sha256 {
            return Err(header.mismatch(&format!("bytes with the SHA-256 {}", draft.sha256())));
        }
        self.files.run_blocking(move |files| files.catalog.add(&header.id, &draft.verify()?)).await
    }

    pub(crate) async fn download(
        &self,
        name: &str,
    ) -> Result<impl Stream<Item = Result<v1::DownloadRecordingResponse>> + use<>> {
        let (recording, file) = self.read(name).await?;
        let download = Download { recording, file, digest: Sha256::new(), begun: false };
        let start = (download, self.reads.clone());
        Ok(stream::try_unfold(start, |(mut download, reads)| async move {
            let worker = reads.acquire().await;
            worker
                .run(move || Ok(download.next_chunk()?.map(|chunk| (chunk, (download, reads)))))
                .await
        }))
    }
}

impl UploadHeader {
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

    /// Checks the name and the free space before any data is sent. Returns an identical recording.
    fn precheck(&self, files: &Files) -> Result<Option<v1::Recording>> {
        let same = files.catalog.find_same(&self.id, &self.sha256)?;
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

    fn mismatch(&self, received: &str) -> Error {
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
    fn next_chunk(&mut self) -> Result<Option<v1::DownloadRecordingResponse>> {
        let name = &self.recording.name;
        let mut data = Vec::with_capacity(MESSAGE_BYTES);
        (Read::take(&self.file, MESSAGE_BYTES as u64).read_to_end(&mut data))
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
