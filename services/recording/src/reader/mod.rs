//! Streams a recording frame by frame through one buffer.

mod scan;
mod view;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use scan::{OVERSIZED, Outline, Scanner, Stop};
pub use view::FrameView;

use crate::format::MAX_FRAME_BYTES;
use crate::{Error, Header, PacketOrder, Result, Width};

/// Holds the longest header, and still stays in the processor's cache.
const BUFFER_BYTES: usize = 128 << 10;

/// How a recording ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With the end of a frame.
    Whole,
    /// Inside a frame, as when the server died or is still writing. CARLA's replayer can hang
    /// on such a file.
    CutOff {
        /// The bytes after the last whole frame, which were not read.
        lost_bytes: u64,
    },
}

/// Reads whole frames from a recording. It does its own buffering.
pub struct Reader<R = File> {
    window: Window<R>,
    header: Header,
    scanner: Scanner,
    order: PacketOrder,
    frames: u64,
    ending: Option<Ending>,
}

impl Reader {
    /// Opens the file at `path` and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(File::open(path)?)
    }
}

impl<R: Read> Reader<R> {
    /// Reads the header from `source`.
    pub fn new(source: R) -> Result<Self> {
        let mut window = Window { source, bytes: vec![0; BUFFER_BYTES], start: 0, end: 0, base: 0 };
        window.refill()?;
        let (header, length) = Header::decode(window.unread())?;
        window.start = length;
        let (scanner, order) = (Scanner::new(), PacketOrder::default());
        Ok(Self { window, header, scanner, order, frames: 0, ending: None })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The vector width, once a frame with an actor in it has been read.
    pub fn width(&self) -> Option<Width> {
        self.scanner.width()
    }

    /// The packet order, which the first frame decides.
    pub fn packet_order(&self) -> PacketOrder {
        self.order
    }

    /// How the recording ends, once [`Self::next_frame`] has returned `None`.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    pub(crate) fn buffer_bytes(&self) -> usize {
        self.window.bytes.len()
    }

    /// The next whole frame, or `None` after the last. Allocates only to fit a larger frame.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<FrameView<'_>>> {
        Ok(self.peek()?.map(|outline| self.consume(outline)))
    }

    /// The next frame, unless it starts after `time`.
    pub(crate) fn next_frame_until(&mut self, time: f64) -> Result<Option<FrameView<'_>>> {
        Ok(self.peek()?.filter(|next| next.time <= time).map(|outline| self.consume(outline)))
    }

    /// Visits every remaining frame.
    #[inline]
    pub(crate) fn for_each(&mut self, mut visit: impl FnMut(&FrameView<'_>)) -> Result<Ending> {
        loop {
            if let Some(frame) = self.next_frame()? {
                visit(&frame);
            } else if let Some(ending) = self.ending {
                return Ok(ending);
            }
        }
    }

    #[inline]
    fn peek(&mut self) -> Result<Option<Outline>> {
        loop {
            match self.scanner.frame(self.window.unread()) {
                Ok(outline) => return Ok(Some(outline)),
                Err(stop) if self.resume(stop)? => {}
                Err(_) => return Ok(None),
            }
        }
    }

    #[inline]
    fn consume(&mut self, outline: Outline) -> FrameView<'_> {
        let bytes = &self.window.bytes[self.window.start..][..outline.length];
        self.window.start += outline.length;
        if self.frames == 0 {
            self.order = PacketOrder::of_frame(bytes);
        }
        self.frames += 1;
        FrameView {
            bytes,
            outline,
            width: self.scanner.width().unwrap_or_default(),
            order: self.order,
        }
    }

    /// Whether scanning can go on after `stop`.
    #[cold]
    fn resume(&mut self, stop: Stop) -> Result<bool> {
        let unread = self.window.unread().len();
        let cause = match stop {
            Stop::Damaged(cause) => cause,
            Stop::Short if unread >= MAX_FRAME_BYTES => OVERSIZED,
            Stop::Short if self.ending.is_none() && self.window.refill()? => return Ok(true),
            Stop::Short if self.frames == 0 => return Err(Error::NoFrames),
            Stop::Short => {
                self.ending = Some(match unread as u64 {
                    0 => Ending::Whole,
                    lost_bytes => Ending::CutOff { lost_bytes },
                });
                return Ok(false);
            }
        };
        let offset = self.window.base + self.window.start as u64;
        Err(match self.frames {
            0 => Error::Mangled,
            whole_frames => Error::Damaged { offset, whole_frames, cause },
        })
    }
}

impl<R> std::fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Reader");
        fields.field("header", &self.header).field("frames", &self.frames).finish_non_exhaustive()
    }
}

/// The part of the source that is in memory.
struct Window<R> {
    source: R,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The offset of `bytes[0]` in the source.
    base: u64,
}

impl<R: Read> Window<R> {
    #[inline]
    fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Reads on, and says whether anything came. The buffer is filled completely, so that a
    /// source of small reads does not have one frame scanned over and over. It grows only when
    /// full of real bytes, never because a packet claims a size.
    fn refill(&mut self) -> io::Result<bool> {
        self.bytes.copy_within(self.start..self.end, 0);
        self.base += self.start as u64;
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.bytes.len() {
            self.bytes.resize(2 * self.end, 0);
        }
        let before = self.end;
        while self.end < self.bytes.len() {
            match self.source.read(&mut self.bytes[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.end > before)
    }
}
