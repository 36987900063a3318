//! The verdicts, printed as they come.

use anyhow::Result;
use carlad_api::v1::{self, assumption::Verdict};

use crate::{output::Output, text::one_line};

/// An outcome of a check that is neither a pass nor a failure.
#[derive(Debug, thiserror::Error)]
pub enum Inconclusive {
    #[error("{0}")]
    Warn(String),
    #[error("{0}")]
    Skip(String),
}

#[derive(Debug)]
pub struct Report {
    pub message: v1::VerifyReport,
    output: Output,
}

impl Report {
    pub fn new(output: Output) -> Self {
        let carlad_version = env!("CARGO_PKG_VERSION").into();
        Self { message: v1::VerifyReport { carlad_version, ..Default::default() }, output }
    }

    pub fn add(&mut self, subject: &str, outcome: Result<String>) {
        let (verdict, finding) = match outcome {
            Ok(finding) => (Verdict::Pass, finding),
            Err(error) => match error.downcast() {
                Ok(Inconclusive::Warn(finding)) => (Verdict::Warn, finding),
                Ok(Inconclusive::Skip(reason)) => (Verdict::Skip, reason),
                Err(error) => (Verdict::Fail, error.to_string()),
            },
        };
        if !self.output.json {
            let line = format!("{}  {subject:<36} {finding}", verdict.as_str_name());
            // A reader that has gone must not keep the world from being restored.
            let _ = Output::line(one_line(&line));
        }
        let (subject, verdict) = (subject.into(), verdict.into());
        self.message.assumptions.push(v1::Assumption { subject, verdict, finding });
    }

    /// Prints the rest, and says whether nothing failed.
    pub fn finish(self) -> Result<bool> {
        let count = |verdict| {
            self.message.assumptions.iter().filter(|found| found.verdict() == verdict).count()
        };
        let [passed, warned, failed, skipped] =
            [Verdict::Pass, Verdict::Warn, Verdict::Fail, Verdict::Skip].map(count);
        let printed = self.output.show(&self.message, |report| {
            let v1::VerifyReport { carlad_version, simulator_version, dialect, map, .. } = report;
            let advice =
                if failed > 0 { "\nPlease put this whole report in a bug report." } else { "" };
            format!(
                "\ncarlad {carlad_version}; simulator {simulator_version:?}, dialect {dialect:?}, \
                 map {map:?}\n{passed} passed, {warned} in doubt, {failed} failed, {skipped} \
                 skipped{advice}"
            )
        });
        if failed > 0 { Ok(false) } else { printed.map(|()| true) }
    }
}
