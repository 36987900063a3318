//! The copy of a stored recording that the simulator plays.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use carlad_api::v1::ErrorReason;
use carlad_recording::{Reader, Sampling, Scene, Tracks, Width, resample, rewrite};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::plan::ReplayPlan;
use crate::{
    Error, Result,
    store::{Store, WorkFile},
};

/// CARLA can crash on a recording of about 2 GiB.
const RISKY_BYTES: u64 = 1800 << 20;

#[derive(Debug)]
pub(super) struct PlayedCopy {
    file: WorkFile,
    bytes: u64,
    /// Its actors from the beginning, until they are taken.
    pub scene: Option<Scene>,
    /// The original's tracks, if it is resampled, until they are taken.
    pub tracks: Option<Tracks>,
}

impl PlayedCopy {
    pub(super) async fn write(
        store: &Store,
        original: Arc<WorkFile>,
        plan: &ReplayPlan,
    ) -> Result<Self> {
        let ((file, opened), changes, sampling) =
            (store.scratch()?, plan.changes.clone(), plan.sampling);
        let mut sink = Sink { file: opened, abandoned: CancellationToken::new() };
        let _on_drop = sink.abandoned.clone().drop_guard();
        let writing = spawn_blocking(move || {
            let open = || Reader::open(original.path());
            let tracks = || open().map(Tracks::new);
            match sampling {
                Some(sampling) => resample(open()?, tracks()?, &mut sink, &changes, sampling)?,
                None => drop(rewrite(open()?, &mut sink, &changes)?),
            }
            let scene = Some(Scene::at(Reader::open(file.path())?, 0.0)?);
            let (bytes, tracks) =
                (sink.file.metadata()?.len(), sampling.map(|_| tracks()).transpose()?);
            Ok::<_, carlad_recording::Error>(Self { file, bytes, scene, tracks })
        });
        Ok(writing.await??)
    }

    /// What the simulator is to open.
    pub(super) fn path(&self) -> String {
        self.file.path().display().to_string()
    }

    pub(super) fn warning(&self) -> Option<String> {
        size_warning(self.bytes)
    }
}

/// Refuses a resampled copy whose positions alone would pass the limit on a recording's size.
pub(super) fn check_size(plan: &ReplayPlan, width: Width, limit: u64) -> Result<()> {
    let Some(Sampling { start, end, rate }) = plan.sampling else { return Ok(()) };
    let placed = plan.recorded_actors.iter().filter(|actor| actor.location.is_some());
    let seconds =
        placed.map(|actor| (actor.destroyed.min(end) - actor.created.max(start)).max(0.0));
    let position_bytes = if width == Width::F64 { 104.0 } else { 56.0 };
    let bytes = (seconds.sum::<f64>() * rate * position_bytes) as u64;
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "at {rate} Hz the recording would grow to over {bytes} bytes, and limits.upload_bytes is \
         {limit}; capture a shorter part, or at a lower rate"
    );
    Err(Error::new(ErrorReason::LimitReached, message))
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
