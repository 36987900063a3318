//! The limit on the work that one file may ask for.

use crate::Result;
use crate::xml::Element;

/// How many more points a file may ask for. A few bytes can describe an endless coil, so the limit
/// grows with the file. CARLA's towns use less than a tenth of theirs.
#[derive(Debug)]
pub(crate) struct Budget(usize);

impl Budget {
    pub fn for_text(text: &str) -> Self {
        Self(2_000_000 + text.len() / 8)
    }

    pub fn spend(&mut self, points: usize, element: &Element) -> Result<()> {
        let problem =
            "needs more points than a file of this size may; check its lengths and curves";
        self.0 = self.0.checked_sub(points).ok_or_else(|| element.invalid(problem))?;
        Ok(())
    }
}
