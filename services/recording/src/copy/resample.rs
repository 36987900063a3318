//! A copy with one frame for each step of the world that plays it.
//!
//! CARLA's replayer shows a blend of the last two lists of positions that it has read, by how far
//! its clock is into the frame. So each frame here has its list twice, and any blend is that list.
//! The frame's time is in its middle, where the rounding of the replayer's clock cannot miss it.

use std::io::{BufWriter, Read, Write};

use super::editor::{Editor, NOBODY};
use crate::format::{COUNT_BYTES, Encoder, OPEN_DURATION, id};
use crate::query::require;
use crate::tracks::ROUNDING_SECONDS;
use crate::{Changes, FrameView, Position, Reader, Result, Tracks};

/// The times `start`, `start + 1 / rate` and so on, in recorded seconds, as far as `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    pub start: f64,
    pub end: f64,
    pub rate: f64,
}

impl Sampling {
    /// When an event that was recorded at `time` happens in the copy.
    pub fn event_time(self, time: f64) -> f64 {
        self.frame_start(((time - ROUNDING_SECONDS - self.start) * self.rate).ceil())
    }

    fn time(self, step: f64) -> f64 {
        self.start + step / self.rate
    }

    /// The first frame also stands for all that comes before the start.
    fn frame_start(self, step: f64) -> f64 {
        if step > 0.0 { self.time(step - 0.5) } else { 0.0 }
    }
}

/// Writes a copy in which CARLA's replayer, at each of the sampled times, shows the actors of that
/// time at the poses that [`Tracks`] gives. `tracks` must be new, and of the reader's recording.
pub fn resample(
    mut reader: Reader<impl Read>,
    mut tracks: Tracks<impl Read>,
    sink: impl Write,
    changes: &Changes,
    sampling: Sampling,
) -> Result<()> {
    let Sampling { start, end, rate } = sampling;
    require(rate > 0.0 && rate.is_finite(), "the rate", "above 0", rate)?;
    require(end >= start && end.is_finite(), "the end", "at or after the start", end)?;
    let mut copy = Resampler {
        editor: Editor::new(changes),
        sink: BufWriter::new(sink),
        frames: 0,
        switches: Encoder::default(),
        state: Encoder::default(),
        visual_offset: None,
    };
    copy.sink.write_all(&copy.editor.header(reader.header())?)?;

    let last = ((end - start) * rate).ceil();
    for step in (0..=last as u64).map(|step| step as f64) {
        let (time, begins) = (sampling.time(step), sampling.frame_start(step));
        while let Some(frame) = reader.next_frame_until(time + ROUNDING_SECONDS)? {
            copy.take_in(&frame, begins)?;
        }
        tracks.advance_to(time)?;
        let mut shown = Encoder { width: reader.width().unwrap_or_default(), ..Encoder::default() };
        copy.show(time, tracks.positions(), &mut shown)?;
        copy.write(begins, sampling.frame_start(step + 1.0) - begins, &shown.bytes)?;
    }
    // The replayer ends at the last frame's start.
    copy.write(sampling.frame_start(last + 1.0), OPEN_DURATION, &[])?;
    Ok(copy.sink.flush()?)
}

struct Resampler<'a, W: Write> {
    editor: Editor<'a>,
    sink: BufWriter<W>,
    frames: u64,
    /// Doors and street lights since the last shown frame. They are recorded only as they change,
    /// and the replayer applies them only in a frame that it shows.
    switches: Encoder,
    /// Controls, lights and animations of the latest recorded frame.
    state: Encoder,
    /// By how much the clock of clouds and wind is ahead of the recording's.
    visual_offset: Option<f64>,
}

impl<W: Write> Resampler<'_, W> {
    /// A recorded frame's events get a frame of no length, which keeps them in their order.
    fn take_in(&mut self, frame: &FrameView<'_>, event_time: f64) -> Result<()> {
        let mut events = Encoder::default();
        self.state.bytes.clear();
        for packet in frame.packets() {
            let output = match packet.id {
                id::FRAME_START | id::FRAME_END | id::CONTACT | id::POSITION => continue,
                id::VISUAL_TIME => {
                    let clock = packet.body.try_into().ok().map(f64::from_le_bytes);
                    self.visual_offset = clock.map(|clock| clock - frame.time());
                    continue;
                }
                id if id::NOT_REPLAYED.contains(&id) => continue,
                _ if packet.body == [0; COUNT_BYTES] => continue,
                id::SPAWN | id::DESTROY | id::PARENTING | id::WEATHER => &mut events,
                id if id == id::SCENE_LIGHT || id == frame.order.door_id() => &mut self.switches,
                _ => &mut self.state,
            };
            self.editor.copy(frame, packet, output)?;
        }
        if events.bytes.is_empty() { Ok(()) } else { self.write(event_time, 0.0, &events.bytes) }
    }

    fn show(
        &mut self,
        time: f64,
        positions: impl Iterator<Item = Position>,
        output: &mut Encoder,
    ) -> Result<()> {
        if let Some(offset) = self.visual_offset {
            output.packet(id::VISUAL_TIME, &(time + offset))?;
        }
        output.bytes.append(&mut self.switches.bytes);
        let moved = positions.map(|it| Position { id: self.editor.position_id(it.id), ..it });
        let moved: Vec<_> = moved.filter(|position| position.id != NOBODY).collect();
        output.packet(id::POSITION, &moved)?;
        output.packet(id::POSITION, &moved)?;
        output.bytes.extend(&self.state.bytes);
        Ok(())
    }

    fn write(&mut self, time: f64, duration: f64, packets: &[u8]) -> Result<()> {
        self.frames += 1;
        let mut frame = Encoder::default();
        frame.packet(id::FRAME_START, &(self.frames, (duration, time)))?;
        frame.bytes.extend(packets);
        frame.packet(id::FRAME_END, &())?;
        Ok(self.sink.write_all(&frame.bytes)?)
    }
}
