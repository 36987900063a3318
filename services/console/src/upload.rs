//! Takes a file from the browser to the daemon's store.

use std::io;

use carlad_api::{Client, Upload, recording_id, v1};
use http::Request;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tonic::Status;

/// The daemon's default limit.
const MAX_BYTES: u64 = 16 << 30;

/// The query is the file's name. The daemon wants the checksum first, which a browser cannot
/// compute without holding the whole file, so the file passes through a temporary one.
pub(crate) async fn receive(
    client: &Client,
    request: Request<Incoming>,
) -> Result<v1::Recording, Status> {
    let name = percent_decode_str(request.uri().query().unwrap_or_default()).decode_utf8_lossy();
    let (recording_id, mut body) = (recording_id(&name), request.into_body());
    let size_bytes =
        body.size_hint().exact().filter(|size| *size <= MAX_BYTES).ok_or_else(|| {
            Status::invalid_argument(
                "the console takes files of up to 16 GiB; use 'carlad recording upload'",
            )
        })?;
    let cannot_keep = |error: io::Error| {
        Status::internal(format!("the console cannot keep the file: {error}; check its TMPDIR"))
    };
    let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(cannot_keep)?);
    let mut digest = Sha256::new();
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| Status::cancelled(format!("the upload broke off: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        digest.update(&data);
        file.write_all(&data).await.map_err(cannot_keep)?;
    }
    file.flush().await.and(file.rewind().await).map_err(cannot_keep)?;
    Upload { recording_id, size_bytes, sha256: hex::encode(digest.finalize()) }
        .send(client, file)
        .await
}
