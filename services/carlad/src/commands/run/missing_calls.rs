//! Repeats what a stand-in's log says of calls that it lacks, as the official client shows only
//! "rpc_error".

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use carlad_api::{
    Client,
    v1::{self, install::Shape},
};
use tokio::{sync::Mutex, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::commands::leasing::{HeldLease, say};

/// How the stand-in starts those lines.
const PREFIX: &str = "warning: the stand-in lacks";
/// The stand-in prints fewer, but any client can add lines to its log.
const MAX_LINES: usize = 100;
/// For a read that the command's start or the run's end waits for.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Watches the stand-ins of one attempt, by the names of their leases.
#[derive(Default)]
pub struct MissingCalls(Mutex<HashMap<String, Watch>>);

struct Watch {
    log: Log,
    /// The lines from before the lease, as a pool's server has. It does not print them again.
    earlier: Vec<String>,
    _following: AbortOnDropHandle<Result<()>>,
}

#[derive(Clone)]
struct Log {
    client: Client,
    server: String,
    seen: Arc<Mutex<Vec<String>>>,
}

impl MissingCalls {
    /// Repeats new lines from now on. Does nothing for a real simulator.
    pub async fn watch(&self, held: &HeldLease) {
        if let Ok(Some(watch)) = timeout(READ_TIMEOUT, Watch::start(held)).await {
            self.0.lock().await.insert(held.lease.name.clone(), watch);
        }
    }

    /// Ends a watch before its lease ends, and repeats the lines that are still on their way.
    pub async fn finish(&self, held: &HeldLease, command_failed: bool) {
        let Some(watch) = self.0.lock().await.remove(&held.lease.name) else { return };
        let _ = timeout(READ_TIMEOUT, watch.log.read(false, say)).await;
        for line in watch.earlier.iter().filter(|_| command_failed) {
            say(&format!("{line} (logged before this run; a repeat is not logged)"));
        }
    }
}

impl Watch {
    async fn start(held: &HeldLease) -> Option<Self> {
        if held.server().await.ok()?.install?.shape() != Shape::Standin {
            return None;
        }
        let client = Client::new(&held.daemon).ok()?;
        let log = Log { client, server: held.lease.server.clone(), seen: Arc::default() };
        if !held.lease.pool.is_empty() {
            log.read(false, |_| {}).await.ok()?;
        }
        let (earlier, followed) = (log.seen.lock().await.clone(), log.clone());
        let following = tokio::spawn(async move { followed.read(true, say).await });
        Some(Self { log, earlier, _following: AbortOnDropHandle::new(following) })
    }
}

impl Log {
    /// Reads from the beginning, and hands on each of those lines that no read has seen yet.
    async fn read(&self, follow: bool, on_new: fn(&str)) -> Result<()> {
        let name = self.server.clone();
        let request = v1::StreamServerLogsRequest { name, follow, ..Default::default() };
        let mut batches = self.client.servers().stream_server_logs(request).await?.into_inner();
        while let Some(batch) = batches.message().await? {
            let mut seen = self.seen.lock().await;
            for line in batch.lines.into_iter().filter(|line| line.starts_with(PREFIX)) {
                if seen.len() < MAX_LINES && !seen.contains(&line) {
                    on_new(&line);
                    seen.push(line);
                }
            }
        }
        Ok(())
    }
}
