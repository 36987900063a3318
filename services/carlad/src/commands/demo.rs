//! `carlad demo`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct DemoArgs {}

impl DemoArgs {
    pub async fn run(self, _: &Common) -> Result<()> {
        bail!("this build has no 'carlad demo' yet")
    }
}
