//! Receives a capture's stream, and writes it to the disk.

use anyhow::{Context, Result, anyhow, ensure};
use carlad_api::{
    Client,
    v1::{self, capture_response::Event},
};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::{block_in_place, yield_now},
};

use super::writer::{DatasetWriter, MANIFEST};

/// Writes a whole dataset with a progress bar. An error says what is on the disk. `tell` gets the
/// progress of each checkpoint before its files are written.
pub async fn capture(
    client: &Client,
    request: v1::CaptureRequest,
    mut writer: DatasetWriter,
    interrupted: impl Future<Output = ()>,
    mut tell: impl FnMut(&v1::CaptureProgress),
) -> Result<v1::CaptureProgress> {
    // With a handler, a limit on file sizes fails a write instead of killing the process.
    let _size_limit = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} frames  {msg}  {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let (mut written, needs_recipe) = (None, request.options.as_ref().is_some_and(needs_recipe));
    let receive = async {
        let mut events = client.sensors().capture(request).await?.into_inner();
        let mut writes = Vec::new();
        while let Some(message) = events.message().await? {
            match message.event {
                Some(Event::Write(write)) => writes.push(write),
                // No wait lies within a frame's writes, so an interruption falls between frames.
                Some(Event::Checkpoint(v1::Checkpoint { closing, progress })) => {
                    let progress = progress.unwrap_or_default();
                    if needs_recipe && written.is_none() {
                        check_recipe(&closing)?;
                    }
                    if written
                        .as_ref()
                        .is_none_or(|before: &v1::CaptureProgress| before.doubts != progress.doubts)
                        || progress.complete
                    {
                        bar.suspend(|| tell(&progress));
                    }
                    block_in_place(|| writer.commit(&std::mem::take(&mut writes), closing))?;
                    let progress = written.insert(progress);
                    bar.set_length(progress.planned_frame_count);
                    bar.set_position(progress.frame_count);
                    bar.set_message(HumanBytes(progress.size_bytes).to_string());
                    // Behind a slow disk the next message is always there, and Ctrl-C would wait.
                    yield_now().await;
                }
                None => {}
            }
        }
        anyhow::Ok(())
    };
    let outcome = tokio::select! {
        biased;
        () = interrupted => Err(anyhow!("interrupted")),
        outcome = receive => outcome,
    };
    let Some(progress) = written else {
        return outcome.and(Err(anyhow!("the daemon sent no dataset")));
    };
    let whole = outcome.and_then(|()| {
        ensure!(progress.complete, "the daemon ended the capture early");
        Ok(())
    });
    whole.with_context(|| {
        let v1::CaptureProgress { frame_count, planned_frame_count, .. } = progress;
        format!("{writer} holds {frame_count} of {planned_frame_count} frames")
    })?;
    Ok(progress)
}

/// Whether they hold what an older daemon would pass over in silence.
fn needs_recipe(options: &v1::CaptureOptions) -> bool {
    options.labels
        || options.whole_turns
        || options.pictures.is_some()
        || options.png_compression != 0
        || !options.resume_manifest.is_empty()
}

/// A daemon that knows those options repeats them in the manifest.
fn check_recipe(closing: &[v1::FileWrite]) -> Result<()> {
    let manifest = closing.iter().find(|write| write.path == MANIFEST).map(|write| &write.data[..]);
    let manifest: serde_json::Value = serde_json::from_slice(manifest.unwrap_or(b"{}"))?;
    ensure!(
        manifest["capture"].is_object(),
        "the daemon is too old for --labels, --whole-turns, --jpeg, --png and --resume; upgrade it"
    );
    Ok(())
}
