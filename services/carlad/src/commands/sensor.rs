//! `carlad sensor`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct SensorArgs {}

impl SensorArgs {
    pub async fn run(self, _: &Common) -> Result<()> {
        bail!("this build has no 'carlad sensor' yet")
    }
}
