//! `carlad server`.

pub mod describe;
mod world;

use anyhow::Result;
use carlad_api::{
    Client, error_reason,
    v1::{self, ErrorReason},
};
use clap::{Args, Subcommand};
use tonic::{Response, Status};

use super::inspect;
use crate::{
    common::Common,
    failure::Usage,
    launch_args::{LaunchArgs, Restart, RosArgs, SourceArgs, variables},
    output::{Output, notify},
};

#[derive(Debug, Args)]
pub struct ServerArgs {
    #[command(subcommand)]
    command: ServerCommand,
}

#[derive(Debug, Subcommand)]
enum ServerCommand {
    /// Start a simulator, and return when it is READY
    Start(Box<StartArgs>),
    /// Supervise a running simulator; carlad never sends it a signal
    Attach(AttachArgs),
    /// List the servers
    List,
    /// Show one server
    Get { name: String },
    /// Print each change of a server's state
    Watch { name: String },
    /// List a world's actors; it needs no lease and changes nothing
    Actors(world::ActorsArgs),
    /// Save a picture of a world from above; it needs no lease and changes nothing
    Look(world::LookArgs),
    /// Print a simulator's output
    Logs {
        name: String,
        /// Keep printing until the simulator ends
        #[arg(long, short)]
        follow: bool,
        /// Start this many lines before the end
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        tail: Option<u32>,
        /// Read the generation before this one, such as the one that crashed
        #[arg(long)]
        previous: bool,
    },
    /// Stop a simulator and start it again
    Restart { name: String },
    /// Stop a simulator, and return when its processes are gone and its ports are free
    Stop { name: String },
    /// Stop an attached server even if its teardown cannot finish, and say what stayed
    Detach { name: String },
    /// Stop a simulator, and forget it; its entries in the history stay
    Delete { name: String },
}

#[derive(Debug, Args)]
struct StartArgs {
    name: String,
    #[command(flatten)]
    source: SourceArgs,
    /// How long the simulator may take to answer [default: the daemon's, 300]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// When to start it again after it ends unasked [default: never]
    #[arg(long, value_name = "WHEN")]
    restart: Option<Restart>,
    /// Restarts in a row before giving up [default: 5]
    #[arg(long, value_name = "N", requires = "restart", value_parser = clap::value_parser!(u32).range(1..))]
    max_restarts: Option<u32>,
    /// Return at once instead of waiting for READY
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

#[derive(Debug, Args)]
struct AttachArgs {
    name: String,
    /// [default: CARLA_HOST and CARLA_PORT, else 127.0.0.1:2000]
    #[arg(value_name = "HOST:PORT")]
    address: Option<String>,
    /// How long it may take to answer [default: 10]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// It runs with -nullrhi, so refuse cameras, which would crash it
    #[arg(long)]
    nullrhi: bool,
    #[command(flatten)]
    ros: RosArgs,
}

impl ServerArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        let (client, output) = (common.client()?, common.output());
        let mut servers = client.servers();
        match self.command {
            ServerCommand::Start(args) => args.run(&client, common).await,
            ServerCommand::Attach(args) => {
                let name = args.name.clone();
                let reply = servers.attach_server(args.into_request()?).await;
                output.show(&started(&client, &name, reply).await?, describe::summary)
            }
            ServerCommand::List => {
                output.table(&list(&client).await?, describe::HEADING, describe::row)
            }
            ServerCommand::Get { name } => {
                let server = servers.get_server(v1::GetServerRequest { name }).await?;
                output.show(server.get_ref(), describe::in_full)
            }
            ServerCommand::Watch { name } => {
                let mut changes =
                    servers.watch_server(v1::WatchServerRequest { name }).await?.into_inner();
                let mut said = String::new();
                while let Some(server) = changes.message().await? {
                    let before = std::mem::replace(&mut said, describe::state(&server));
                    if output.json || before != said {
                        output.show(&server, describe::state)?;
                    }
                }
                Ok(())
            }
            ServerCommand::Actors(args) => args.run(&client, output).await,
            ServerCommand::Look(args) => args.run(&client, output).await,
            ServerCommand::Logs { name, follow, tail, previous } => {
                let tail_lines = tail.unwrap_or_default();
                logs(
                    &client,
                    v1::StreamServerLogsRequest { name, tail_lines, follow, previous },
                    output,
                )
                .await
            }
            ServerCommand::Restart { name } => {
                let request = v1::RestartServerRequest { name: name.clone(), ..Default::default() };
                let reply = servers.restart_server(request).await;
                output.show(&started(&client, &name, reply).await?, describe::summary)
            }
            ServerCommand::Stop { name } => {
                let server =
                    servers.stop_server(v1::StopServerRequest { name, generation: 0 }).await?;
                output.show(server.get_ref(), describe::state)
            }
            ServerCommand::Detach { name } => {
                let server = servers.detach_server(v1::DetachServerRequest { name }).await?;
                output.show(server.get_ref(), describe::state)
            }
            ServerCommand::Delete { name } => {
                servers.delete_server(v1::DeleteServerRequest { name: name.clone() }).await?;
                output.show(&(), |()| format!("{name} is deleted"))
            }
        }
    }
}

impl StartArgs {
    async fn run(self, client: &Client, common: &Common) -> Result<()> {
        let mut spec = self.launch.spec(&self.source)?;
        if variables()?.1.detect_only {
            return inspect::show_plan(spec, common);
        }
        spec.start_timeout_seconds = self.timeout.unwrap_or_default();
        spec.restart_policy = self.restart.map(|restart| v1::RestartPolicy {
            when: v1::restart_policy::When::from(restart).into(),
            max_restarts: self.max_restarts.unwrap_or_default(),
            ..Default::default()
        });
        let request = v1::StartServerRequest {
            server_id: self.name.clone(),
            spec: Some(spec),
            no_wait: self.no_wait,
        };
        let reply = client.servers().start_server(request).await;
        common.output().show(&started(client, &self.name, reply).await?, describe::summary)
    }
}

impl AttachArgs {
    fn into_request(self) -> Result<v1::AttachServerRequest> {
        let (env, _) = variables()?;
        let variable = |name, default: &str| {
            env.get(name).map_or(default.into(), |value| value.display().to_string())
        };
        let address = self.address.unwrap_or_else(|| {
            format!("{}:{}", variable("CARLA_HOST", "127.0.0.1"), variable("CARLA_PORT", "2000"))
        });
        let (host, port) = host_and_port(&address)?;
        Ok(v1::AttachServerRequest {
            server_id: self.name,
            host,
            port: port.into(),
            timeout_seconds: self.timeout.unwrap_or_default(),
            ros: self.ros.spec()?,
            nullrhi: self.nullrhi,
        })
    }
}

pub fn host_and_port(address: &str) -> Result<(String, u16), Usage> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = parts.ok_or_else(|| {
        Usage(format!(
            "{address:?} is no simulator's address; give HOST:PORT, such as 127.0.0.1:2000"
        ))
    })?;
    Ok((host.trim_matches(['[', ']']).into(), port))
}

/// The outcome of a start. A failure comes with the lines of output that show its cause.
pub async fn started(
    client: &Client,
    name: &str,
    reply: Result<Response<v1::Server>, Status>,
) -> Result<v1::Server> {
    let status = match reply {
        Ok(server) => {
            server
                .get_ref()
                .warnings
                .iter()
                .for_each(|warning| notify(format!("warning: {warning}")));
            return Ok(server.into_inner());
        }
        Err(status) => status,
    };
    if error_reason(&status) == Some(ErrorReason::ServerFailed)
        && let Ok(server) =
            client.servers().get_server(v1::GetServerRequest { name: name.into() }).await
    {
        let evidence = server.into_inner().diagnosis.unwrap_or_default().evidence;
        evidence.iter().for_each(|line| notify(format!("  | {line}")));
    }
    Err(status.into())
}

async fn list(client: &Client) -> Result<Vec<v1::Server>> {
    let (mut servers, mut request) = (Vec::new(), v1::ListServersRequest::default());
    loop {
        let page = client.servers().list_servers(request.clone()).await?.into_inner();
        servers.extend(page.servers);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(servers);
        }
    }
}

async fn logs(client: &Client, request: v1::StreamServerLogsRequest, output: Output) -> Result<()> {
    let mut batches = client.servers().stream_server_logs(request).await?.into_inner();
    while let Some(batch) = batches.message().await? {
        output.show(&batch, |batch| {
            let gap = (batch.skipped_bytes > 0)
                .then(|| format!("[{} bytes dropped]", batch.skipped_bytes));
            gap.iter().chain(&batch.lines).map(String::as_str).collect::<Vec<_>>().join("\n")
        })?;
    }
    Ok(())
}
