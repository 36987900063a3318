//! Sends a file to a daemon's recording store.

use tokio::io::AsyncRead;
use tokio_stream::StreamExt;
use tokio_util::io::ReaderStream;
use tonic::Status;

use crate::{Client, v1};

const PIECE_BYTES: usize = 1 << 20;
const MAX_ID_BYTES: usize = 128;

/// A recording that is about to be uploaded.
#[derive(Clone, Debug)]
pub struct Upload {
    /// Its ID in the store, such as one from [`recording_id`].
    pub recording_id: String,
    /// The length of the whole file.
    pub size_bytes: u64,
    /// The SHA-256 of the whole file, in hexadecimal.
    pub sha256: String,
}

/// A file's name, reduced to the characters and the length that the store accepts.
pub fn recording_id(file_name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
    let name = file_name.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
    let name = if name.is_empty() { "recording" } else { name };
    name.chars().take(MAX_ID_BYTES).map(|c| if allowed(c) { c } else { '_' }).collect()
}

impl Upload {
    /// A read that fails ends the stream early, which the daemon refuses.
    pub async fn send(
        self,
        client: &Client,
        content: impl AsyncRead + Send + 'static,
    ) -> Result<v1::Recording, Status> {
        let Self { recording_id, size_bytes, sha256 } = self;
        let first =
            v1::UploadRecordingRequest { recording_id, size_bytes, sha256, ..Default::default() };
        let pieces = ReaderStream::with_capacity(content, PIECE_BYTES)
            .map_while(Result::ok)
            .map(|data| v1::UploadRecordingRequest { data, ..Default::default() });
        let requests = tokio_stream::once(first).chain(pieces);
        Ok(client.recordings().upload_recording(requests).await?.into_inner())
    }
}
