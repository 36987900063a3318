use std::io::{Seek, SeekFrom, Write};

use crate::format::{DURATION_OFFSET, Encoder, MAX_FRAME_BYTES, OPEN_DURATION, id};
use crate::{Error, Frame, Header, PacketOrder, Result, Width};

/// Writes a recording the way CARLA's recorder does: the file is whole after every frame, and the
/// last frame's duration stays open until another follows.
#[derive(Debug)]
pub struct Writer<W> {
    sink: W,
    encoder: Encoder,
    order: PacketOrder,
    previous: Option<Written>,
}

#[derive(Clone, Copy, Debug)]
struct Written {
    number: u64,
    length: usize,
    /// The caller's clock at this frame.
    time: f64,
    /// The caller's clock at the first frame.
    origin: f64,
}

impl<W: Write + Seek> Writer<W> {
    /// Writes the header to `sink`, which needs no buffering.
    pub fn new(mut sink: W, header: &Header, width: Width, order: PacketOrder) -> Result<Self> {
        sink.write_all(&header.encode()?)?;
        Ok(Self { sink, encoder: Encoder { bytes: Vec::new(), width }, order, previous: None })
    }

    /// Appends a frame. Times may come from any clock: they are stored relative to the first
    /// frame's. A frame that is refused leaves the file as it was.
    pub fn write(&mut self, frame: &Frame) -> Result<()> {
        let time = frame.time;
        if !time.is_finite() || self.previous.is_some_and(|previous| time < previous.time) {
            return Err(Error::BadFrameTime(time));
        }
        let (number, origin) =
            self.previous.map_or((1, time), |last| (last.number + 1, last.origin));
        self.encode(frame, number, time - origin)?;
        let length = self.encoder.bytes.len();
        if length > MAX_FRAME_BYTES {
            return Err(Error::TooLarge { what: "a frame", size: length, limit: MAX_FRAME_BYTES });
        }
        if let Some(previous) = self.previous {
            let back = (previous.length - DURATION_OFFSET) as i64;
            self.sink.seek(SeekFrom::Current(-back))?;
            self.sink.write_all(&(time - previous.time).to_le_bytes())?;
            self.sink.seek(SeekFrom::Current(back - size_of::<f64>() as i64))?;
        }
        self.sink.write_all(&self.encoder.bytes)?;
        self.previous = Some(Written { number, length, time, origin });
        Ok(())
    }

    /// Flushes the sink and hands it back.
    pub fn finish(mut self) -> Result<W> {
        self.sink.flush()?;
        Ok(self.sink)
    }

    fn encode(&mut self, frame: &Frame, number: u64, elapsed: f64) -> Result<()> {
        let output = &mut self.encoder;
        output.bytes.clear();
        output.packet(id::FRAME_START, &(number, (OPEN_DURATION, elapsed)))?;
        output.packet(id::VISUAL_TIME, &frame.time)?;
        output.packet(id::SPAWN, &frame.spawns)?;
        output.packet(id::DESTROY, &frame.destroyed)?;
        output.packet(id::PARENTING, &frame.parentings)?;
        output.packet(id::CONTACT, &frame.contacts)?;
        output.packet(self.order.door_id(), &frame.doors)?;
        output.packet(id::POSITION, &frame.positions)?;
        output.packet(id::TRAFFIC_LIGHT, &frame.traffic_lights)?;
        output.packet(id::CONTROL, &frame.controls)?;
        output.packet(id::WALKER_SPEED, &frame.walker_speeds)?;
        output.packet(id::VEHICLE_LIGHTS, &frame.vehicle_lights)?;
        for id in self.order.wheel_and_biker_ids() {
            output.packet(id, &0_u16)?;
        }
        if !frame.velocities.is_empty() {
            output.packet(id::VELOCITY, &frame.velocities)?;
        }
        if !frame.bounds.is_empty() {
            output.packet(id::BOUNDS, &frame.bounds)?;
        }
        output.packet(id::FRAME_END, &())
    }
}
