//! Sensors.

#[derive(Debug, Default)]
pub(crate) struct Sensors {}

impl Sensors {
    /// Frames received from simulators and frames dropped for slow readers, since the start.
    pub(crate) fn frame_counts(&self) -> (u64, u64) {
        (0, 0)
    }
}
