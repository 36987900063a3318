//! `carlad-ros wait`, which exits when CARLA is READY. A launch file starts other nodes after it.

use std::{
    future::{pending, ready},
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use futures::StreamExt;
use r2r::{Context, Node, QosProfile, std_msgs::msg::Bool, std_srvs::srv::Trigger};
use tokio::time::timeout;

use crate::{bridge, latched, spin::spin_during};

#[derive(clap::Args)]
pub struct Options {
    /// Ask the bridge to start its server, and fail as soon as that fails
    #[arg(long)]
    start: bool,
    /// Give up after this long; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    timeout: u32,
    /// The bridge's node name
    #[arg(long, value_name = "NODE", default_value = bridge::NODE_NAME)]
    bridge: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: &Options) -> Result<()> {
    let mut node = Node::create(Context::create()?, "carlad_wait", "")?;
    let topic = format!("{}/ready", options.bridge);
    let mut readiness =
        node.subscribe::<Bool>(&topic, latched())?.filter(|message| ready(message.data));
    let service = format!("{}/start_server", options.bridge);
    let starter =
        node.create_client::<Trigger::Service>(&service, QosProfile::services_default())?;

    let refusal = async {
        if options.start {
            Node::is_available(&starter)?.await?;
            let reply = starter.request(&Trigger::Request {})?.await?;
            ensure!(reply.success, "CARLA did not start: {}", reply.message);
        }
        pending().await
    };
    let decided = async {
        tokio::select! {
            _ = readiness.next() => Ok(()),
            refusal = refusal => refusal,
        }
    };
    let seconds = options.timeout;
    let limit = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds.into()) };
    spin_during(node, |_| {}, async {
        timeout(limit, decided).await.ok().with_context(|| {
            format!("{topic} did not turn true in {seconds} s; check that the bridge runs, and its /diagnostics")
        })?
    })
    .await
}
