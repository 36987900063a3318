//! `carlad console`.

use std::{fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use carlad_console::{Console, Options, Secret, Tls};
use clap::Args;

use crate::{
    common::Common,
    output::{Output, notify},
    signals::termination,
};

#[derive(Debug, Args)]
pub struct ConsoleArgs {
    /// Where to serve the page; port 0 picks a free one [default: 127.0.0.1:50080, or else a free port]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// A batch's folder, or a folder of such folders; may be repeated
    #[arg(long, value_name = "DIR", default_value = ".")]
    batches: Vec<PathBuf>,
    /// A file with the secret of the page's address, which then outlasts a restart [default: a new one]
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// A name under which browsers reach it, besides localhost and IP addresses; may be repeated
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Serve HTTPS with this PEM certificate
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Admit only browsers with a certificate that this one signed
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Listen off loopback with neither --secret-file nor mutual TLS
    #[arg(long)]
    insecure: bool,
}

impl ConsoleArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let interrupted = termination()?;
        let read = |path: PathBuf| {
            let cannot = || format!("cannot use the secret in {}", path.display());
            Secret::new(&fs::read_to_string(&path).with_context(cannot)?).with_context(cannot)
        };
        let client_ca = self.tls_client_ca;
        let options = Options {
            listen: self.listen,
            secret: self.secret_file.map(read).transpose()?,
            hosts: self.hosts,
            tls: self.tls_cert.zip(self.tls_key).map(|(cert, key)| Tls { cert, key, client_ca }),
            insecure: self.insecure,
            batches: self.batches,
        };
        let console = Console::bind(&common.connect_options(), options).await?;
        announce(&console, "", common)?;
        tokio::select! {
            never = console.serve() => match never {},
            () = interrupted => Ok(()),
        }
    }
}

/// Prints the address of one view of the page, and on standard error how to reach it.
pub fn announce(console: &Console, view: &str, common: &Common) -> Result<()> {
    let (listening, address) =
        (console.local_address(), format!("{}{view}", console.page_address()));
    if !listening.ip().is_loopback() && !console.has_tls() {
        notify("warning: the secret crosses the network in the clear; --tls-cert would hide it");
    }
    if common.json {
        return Output::json_line(
            &serde_json::json!({ "address": address, "listening": listening }),
        );
    }
    if listening.ip().is_loopback() {
        let port = listening.port();
        notify(format!("From another machine, first run: ssh -L {port}:{listening} THIS_HOST"));
    }
    notify("Open this address. Whoever has it can use the console:");
    Output::line(address)
}
