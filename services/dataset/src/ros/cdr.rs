//! Little-endian CDR, as ROS 2 serialises messages.

const ENCAPSULATION: [u8; 4] = [0, 1, 0, 0];

pub(super) trait Number: Copy {
    fn append_to(self, bytes: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl Number for $kind {
            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }
        }
    )*};
}

numbers!(i8, u8, u16, u32, f32, f64);

impl Number for bool {
    fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.push(self.into());
    }
}

#[derive(Debug)]
pub(super) struct Cdr(Vec<u8>);

impl Cdr {
    pub(super) fn new() -> Self {
        Self::in_buffer(Vec::new())
    }

    /// Overwrites a used buffer, whose memory a large message need not ask for again.
    pub(super) fn in_buffer(mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        buffer.extend(ENCAPSULATION);
        Self(buffer)
    }

    /// Begins a message with a `std_msgs/Header`.
    pub(super) fn stamped(nanoseconds: u64, frame_id: &str) -> Self {
        Self::new().header(nanoseconds, frame_id)
    }

    /// Numbers of one type, each aligned to its size.
    pub(super) fn put<T: Number, const N: usize>(mut self, numbers: [T; N]) -> Self {
        let aligned = (self.0.len() - ENCAPSULATION.len()).next_multiple_of(size_of::<T>());
        self.0.resize(ENCAPSULATION.len() + aligned, 0);
        numbers.into_iter().for_each(|number| number.append_to(&mut self.0));
        self
    }

    /// Begins a sequence.
    pub(super) fn length(self, length: usize) -> Self {
        self.put([length as u32])
    }

    pub(super) fn string(self, text: &str) -> Self {
        let mut cdr = self.length(text.len() + 1);
        cdr.0.extend_from_slice(text.as_bytes());
        cdr.0.push(0);
        cdr
    }

    /// A sequence of bytes.
    pub(super) fn copy(self, data: &[u8]) -> Self {
        let mut cdr = self.length(data.len());
        // With room for a field that follows, so that the data is not moved again.
        cdr.0.reserve(data.len() + size_of::<u64>());
        cdr.0.extend_from_slice(data);
        cdr
    }

    /// A sequence of bytes, which `fill` writes in place.
    pub(super) fn bytes(self, length: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut cdr = self.length(length);
        let start = cdr.0.len();
        cdr.0.resize(start + length, 0);
        fill(&mut cdr.0[start..]);
        cdr
    }

    pub(super) fn time(self, nanoseconds: u64) -> Self {
        self.put([nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000].map(|n| n as u32))
    }

    pub(super) fn header(self, nanoseconds: u64, frame_id: &str) -> Self {
        self.time(nanoseconds).string(frame_id)
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.0
    }
}
