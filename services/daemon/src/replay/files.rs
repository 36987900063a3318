//! A stored recording, and the copy of it that the simulator plays.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use carlad_recording::{Reader, Scene, Tracks, resample, rewrite};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::plan::ReplayPlan;
use crate::{
    Result,
    store::{Store, WorkFile},
};

/// CARLA can crash on a recording of about 2 GiB.
const RISKY_BYTES: u64 = 1800 << 20;

#[derive(Debug)]
pub(super) struct Files {
    original: Arc<WorkFile>,
    copy: WorkFile,
    copy_bytes: u64,
    /// The actors of the copy, from its beginning, until they are taken.
    pub scene: Option<Scene>,
}

impl Files {
    pub(super) async fn new(
        store: &Store,
        original: Arc<WorkFile>,
        plan: &ReplayPlan,
    ) -> Result<Self> {
        let ((copy, file), changes, sampling) =
            (store.scratch()?, plan.changes.clone(), plan.sampling);
        let mut sink = Sink { file, abandoned: CancellationToken::new() };
        let _on_drop = sink.abandoned.clone().drop_guard();
        let writing = spawn_blocking(move || {
            let open = || Reader::open(original.path());
            match sampling {
                Some(sampling) => {
                    resample(open()?, Tracks::new(open()?), &mut sink, &changes, sampling)?
                }
                None => drop(rewrite(open()?, &mut sink, &changes)?),
            }
            let copy_bytes = sink.file.metadata()?.len();
            let scene = Some(Scene::at(Reader::open(copy.path())?, 0.0)?);
            Ok::<_, carlad_recording::Error>(Self { original, copy, copy_bytes, scene })
        });
        Ok(writing.await??)
    }

    /// For a plan that has changed.
    pub(super) async fn copy_again(self, store: &Store, plan: &ReplayPlan) -> Result<Self> {
        drop(self.copy);
        Self::new(store, self.original, plan).await
    }

    /// What the simulator is to open.
    pub(super) fn path(&self) -> String {
        self.copy.path().display().to_string()
    }

    pub(super) async fn tracks(&self) -> Result<Tracks> {
        let original = self.original.clone();
        Ok(spawn_blocking(move || Reader::open(original.path()).map(Tracks::new)).await??)
    }

    pub(super) fn warning(&self) -> Option<String> {
        size_warning(self.copy_bytes)
    }
}

/// Ends the writing of a copy for which nobody waits any more.
struct Sink {
    file: File,
    abandoned: CancellationToken,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.abandoned.is_cancelled() {
            return Err(io::Error::other("the play was cancelled"));
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn size_warning(bytes: u64) -> Option<String> {
    let gibibytes = bytes as f64 / f64::from(1 << 30);
    (bytes >= RISKY_BYTES).then(|| {
        format!(
            "the recording, as it is played, has {gibibytes:.1} GiB, and CARLA can crash on one of \
             about 2 GiB; record or capture it in shorter parts"
        )
    })
}

#[test]
fn a_recording_near_two_gibibytes_gets_a_warning() {
    assert_eq!(size_warning(1 << 30), None);
    assert!(size_warning(1950 << 20).unwrap().contains("has 1.9 GiB"));
}
