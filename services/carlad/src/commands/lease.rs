//! `carlad lease`.

use anyhow::Result;
use carlad_api::v1;
use clap::{Args, Subcommand};

use crate::cli::Common;

#[derive(Debug, Args)]
pub struct LeaseArgs {
    #[command(subcommand)]
    command: LeaseCommand,
}

#[derive(Debug, Subcommand)]
enum LeaseCommand {
    /// List who holds what
    List {
        /// Only this server's leases
        server: Option<String>,
    },
    /// End a lease: stop its streams, destroy its actors, restore the settings
    Release { name: String },
}

impl LeaseArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let mut leases = common.client()?.leases();
        match self.command {
            LeaseCommand::List { server } => {
                let mut request = v1::ListLeasesRequest {
                    server: server.unwrap_or_default(),
                    ..Default::default()
                };
                let mut all = Vec::new();
                loop {
                    let page = leases.list_leases(request.clone()).await?.into_inner();
                    all.extend(page.leases);
                    request.page_token = page.next_page_token;
                    if request.page_token.is_empty() {
                        break;
                    }
                }
                common.output().table(
                    &all,
                    ["NAME", "STATE", "SERVER", "OWNS", "HOLDER"],
                    |lease| {
                        let owns = if lease.exclusive {
                            "server"
                        } else if lease.owns_clock {
                            "clock"
                        } else {
                            "-"
                        };
                        [
                            &lease.name,
                            lease.state().as_str_name(),
                            &lease.server,
                            owns,
                            &lease.holder,
                        ]
                        .map(Into::into)
                    },
                )
            }
            LeaseCommand::Release { name } => {
                let lease =
                    leases.release_lease(v1::ReleaseLeaseRequest { name }).await?.into_inner();
                common.output().show(&lease, |lease| {
                    format!("{} is over, as {}", lease.name, lease.end_detail)
                })
            }
        }
    }
}
