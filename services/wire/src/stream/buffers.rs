//! Memory of the caller's for a stream to read into.

use std::fmt::Debug;

/// Room for exactly one message. It is dropped with the last view of that message.
pub trait Buffer: AsRef<[u8]> + AsMut<[u8]> + Debug + Send + Sync {}

/// Where [`Subscription::next_into`](crate::Subscription::next_into) gets its buffers.
pub trait Buffers: Sync {
    /// A buffer of `len` bytes, or `None` to leave this message to the subscription's own.
    fn take(&self, len: usize) -> Option<Box<dyn Buffer>>;
}

pub(crate) struct NoBuffers;

impl Buffers for NoBuffers {
    fn take(&self, _: usize) -> Option<Box<dyn Buffer>> {
        None
    }
}

/// A buffer, and how much of it has been read into.
#[derive(Debug)]
pub(super) struct Filling {
    pub buffer: Box<dyn Buffer>,
    pub filled: usize,
}

impl AsRef<[u8]> for Filling {
    fn as_ref(&self) -> &[u8] {
        (*self.buffer).as_ref()
    }
}
