//! A dataset's files, as the writes that make them.

use std::collections::BTreeMap;

use bytes::Bytes;
use carlad_api::v1::FileWrite;
use serde::{Deserialize, Serialize};

/// Well under gRPC's default receive limit of 4 MiB.
const PIECE_BYTES: usize = 1 << 20;

/// Not exported, so only this crate implements a format.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Files {
    #[serde(skip)]
    pending: Vec<FileWrite>,
    /// The lengths of the files that grow from frame to frame.
    growing: BTreeMap<String, u64>,
    size: u64,
}

impl Files {
    /// Writes a file that never changes afterwards.
    pub(crate) fn create(&mut self, path: &str, data: Bytes) {
        self.write(path, 0, data);
    }

    pub(crate) fn append(&mut self, path: &str, data: Bytes) {
        let length = self.growing.entry(path.into()).or_default();
        let offset = std::mem::replace(length, *length + data.len() as u64);
        self.write(path, offset, data);
    }

    fn write(&mut self, path: &str, offset: u64, data: Bytes) {
        self.size += data.len() as u64;
        let pieces = (offset..).step_by(PIECE_BYTES).zip(data.chunks(PIECE_BYTES));
        self.pending.extend(pieces.map(|(offset, piece)| FileWrite {
            path: path.into(),
            offset,
            data: data.slice_ref(piece),
        }));
    }

    /// The writes since the last call.
    pub(crate) fn take(&mut self) -> Vec<FileWrite> {
        std::mem::take(&mut self.pending)
    }

    /// Ends each growing file with `trailer`, which the next append replaces.
    pub(crate) fn trailers(&self, trailer: &Bytes) -> Vec<FileWrite> {
        let write = |(path, offset): (&String, &u64)| FileWrite {
            path: path.clone(),
            offset: *offset,
            data: trailer.clone(),
        };
        self.growing.iter().map(write).collect()
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }
}
