//! The reason and the advice for each way that a call to the simulator can fail.

use carlad_api::v1::ErrorReason;
use carlad_wire::Error as Wire;

use crate::Error;

impl From<Wire> for Error {
    fn from(error: Wire) -> Self {
        let (reason, advice) = match &error {
            Wire::Connect { .. } | Wire::Closed { .. } => {
                (ErrorReason::SimulatorUnreachable, "; see whether the server still runs")
            }
            Wire::Timeout { .. } => (
                ErrorReason::SimulatorTimeout,
                "; it may be loading a map or hung, so look at its state",
            ),
            Wire::UnknownMethod { .. }
            | Wire::ArgumentCount { .. }
            | Wire::Unsupported { .. }
            | Wire::UnknownForm { .. } => (ErrorReason::UnsupportedBySimulator, ""),
            Wire::Undecodable { .. } => (ErrorReason::SimulatorGarbled, ""),
            Wire::RecorderCannotWrite { .. } => (ErrorReason::RecorderFailed, ""),
            Wire::Recording(_) => (ErrorReason::ReplayFailed, ""),
            _ => (ErrorReason::SimulatorRefused, ""),
        };
        Self::new(reason, format!("{error}{advice}"))
    }
}
