//! `carlad replay`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct ReplayArgs {}

impl ReplayArgs {
    pub async fn run(self, _: &Common) -> Result<()> {
        bail!("this build has no 'carlad replay' yet")
    }
}
