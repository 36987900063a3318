//! Comparing failures.

use crate::v1::Diagnosis;

impl Diagnosis {
    /// Whether this and the failure before it came at boot and have one cause, so that a further
    /// start is unlikely to help.
    pub fn repeats_at_boot(&self, before: &Self) -> bool {
        self.at_boot && before.at_boot && self.cause == before.cause
    }
}
