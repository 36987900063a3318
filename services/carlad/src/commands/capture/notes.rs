//! Prints a capture's warnings as soon as they are known.

use carlad_api::v1::CaptureProgress;

/// Some warnings list frames or actors, and grow. Those are given as they first appear, and once
/// more at the end.
#[derive(Debug, Default)]
pub struct Notes {
    given: Vec<String>,
}

impl Notes {
    /// The warnings to print at this checkpoint.
    pub fn due(&mut self, progress: &CaptureProgress) -> &[String] {
        let before = self.given.len();
        for warning in &progress.doubts {
            let is_given = |given: &String| {
                given == warning || (!progress.complete && start(given) == start(warning))
            };
            if !self.given[..before].iter().any(is_given) {
                self.given.push(warning.clone());
            }
        }
        &self.given[before..]
    }
}

fn start(warning: &str) -> &str {
    warning.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_growing_warning_is_given_when_it_appears_and_at_the_end() {
        let mut notes = Notes::default();
        let mut due = |doubts: &[&str], complete| {
            let doubts = doubts.iter().map(|&doubt| doubt.into()).collect();
            notes.due(&CaptureProgress { doubts, complete, ..Default::default() }).join("; ")
        };
        assert_eq!(due(&["cam1: late", "cam2: dark"], false), "cam1: late; cam2: dark");
        assert_eq!(due(&["cam1: late", "frames 3"], false), "frames 3");
        assert_eq!(due(&["cam1: late", "frames 3, 4"], false), "");
        assert_eq!(due(&["cam1: late", "frames 3, 4"], true), "frames 3, 4");
    }
}
