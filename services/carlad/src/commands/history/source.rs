//! Where the history is read: from a daemon, or from the user's own folder.

use std::{fmt, path::PathBuf};

use anyhow::Result;
use carlad_api::{Client, v1};
use carlad_daemon::History;

use crate::{common::Common, local};

pub enum Source {
    Daemon(Client),
    Folder(History, PathBuf),
}

impl Source {
    /// The daemon, unless none runs on this host.
    pub async fn choose(common: &Common) -> Result<Self> {
        let client = common.client()?;
        match client.leases().list_pools(v1::ListPoolsRequest {}).await {
            Err(status) if local::replaces_daemon(&status, common) => Self::local(),
            outcome => Ok(outcome.map(|_| Self::Daemon(client))?),
        }
    }

    pub fn local() -> Result<Self> {
        let config = local::user_config()?;
        Ok(Self::Folder(History::of(&config), config.history_dir()))
    }

    /// Up to `limit` entries, the latest first.
    pub async fn list(
        &self,
        mut request: v1::ListHistoryRequest,
        limit: u32,
    ) -> Result<Vec<v1::HistoryEntry>> {
        let mut entries = Vec::new();
        loop {
            request.page_size = limit - entries.len() as u32;
            let page = match self {
                Self::Daemon(it) => it.history().list_history(request.clone()).await?.into_inner(),
                Self::Folder(history, _) => history.list(&request)?,
            };
            entries.extend(page.entries);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() || entries.len() >= limit as usize {
                return Ok(entries);
            }
        }
    }

    pub async fn get(&self, name: &str) -> Result<v1::HistoryEntry> {
        let request = v1::GetHistoryEntryRequest { name: name.into() };
        Ok(match self {
            Self::Daemon(client) => client.history().get_history_entry(request).await?.into_inner(),
            Self::Folder(history, _) => history.get(name)?,
        })
    }

    /// The last `tail_lines` of an entry's log, or with 0 all of them.
    pub async fn log(&self, name: &str, tail_lines: u32) -> Result<Vec<String>> {
        match self {
            Self::Daemon(client) => {
                let request = v1::StreamHistoryLogRequest { name: name.into(), tail_lines };
                lines_of(client.history().stream_history_log(request).await?.into_inner()).await
            }
            Self::Folder(history, _) => Ok(history.log(name, tail_lines)?),
        }
    }
}

/// Reads a log to its end.
pub async fn lines_of(
    mut batches: tonic::Streaming<v1::StreamServerLogsResponse>,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    while let Some(batch) = batches.message().await? {
        lines.extend(batch.lines);
    }
    Ok(lines)
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Daemon(_) => f.write_str("the daemon's history"),
            Self::Folder(_, folder) => write!(f, "the history in {}", folder.display()),
        }
    }
}
