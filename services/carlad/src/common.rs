//! The options that every command takes.

use anyhow::Result;
use carlad_api::{Client, ConnectOptions, DEFAULT_ADDRESS};
use clap::Args;

use crate::output::Output;

#[derive(Debug, Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The daemon to talk to. CARLAD_TOKEN and CARLAD_TLS_CA hold its credentials
    #[arg(long, global = true, env = "CARLAD_ADDR", default_value = DEFAULT_ADDRESS, value_name = "HOST:PORT")]
    pub addr: String,
    /// Print proto3 JSON, one value a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn connect_options(&self) -> ConnectOptions {
        let mut options = ConnectOptions::from_env();
        options.address.clone_from(&self.addr);
        options
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.connect_options())?)
    }

    pub fn output(&self) -> Output {
        Output { json: self.json }
    }
}
