//! `carlad verify`.

use anyhow::{Result, bail};

use crate::cli::Common;

#[derive(Debug, clap::Args)]
pub struct VerifyArgs {}

impl VerifyArgs {
    pub async fn run(self, _: &Common) -> Result<std::process::ExitCode> {
        bail!("this build has no 'carlad verify' yet")
    }
}
