//! `carlad capture`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct CaptureArgs {}

impl CaptureArgs {
    pub async fn run(self, _: &Common) -> Result<()> {
        bail!("this build has no 'carlad capture' yet")
    }
}
