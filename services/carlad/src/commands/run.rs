//! `carlad run`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct RunArgs {}

impl RunArgs {
    pub async fn run(self, _: &Common) -> Result<std::process::ExitCode> {
        bail!("this build has no 'carlad run' yet")
    }
}
