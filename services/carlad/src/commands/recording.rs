//! `carlad recording`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct RecordingArgs {}

impl RecordingArgs {
    pub async fn run(self, _: &Common) -> Result<()> {
        bail!("this build has no 'carlad recording' yet")
    }
}
