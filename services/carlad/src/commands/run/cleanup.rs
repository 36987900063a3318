//! The end of a run: its entry in the history, and after a kill its leases and its folders.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use carlad_api::{
    Client, ConnectOptions,
    v1::{self, history_entry},
};
use carlad_daemon::History;
use futures::future::join_all;
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::harness::RootFolder;
use crate::{common::Common, local};

/// A daemon that does not answer must not hold up the end of a run.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: usize = 20;

/// What is left to do when a run ends, by whichever process sees that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cleanup {
    #[serde(with = "encoded")]
    pub run: v1::HistoryEntry,
    /// Those of the current attempt.
    pub leases: Vec<Held>,
    /// The state folder of the run's private daemon.
    pub private_state: Option<PathBuf>,
    pub carla_root: Option<RootFolder>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held(#[serde(with = "encoded")] pub v1::Lease);

impl Cleanup {
    /// Does for a `carlad run` that was killed what it would have done.
    pub async fn after_kill(mut self, is_gone: bool, common: &Common) -> Result<()> {
        let leases = self.leases.iter().filter(|_| self.private_state.is_none());
        let ended = join_all(leases.map(|Held(lease)| end_lease(lease, is_gone, common))).await;
        let (outcome, detail) = (history_entry::Outcome::Killed, "carlad run was killed");
        if let Some(attempt) = self.run.attempts.last_mut().filter(|it| it.end_time.is_none()) {
            (attempt.outcome, attempt.detail) = (outcome.into(), detail.into());
            attempt.end_time = Some(SystemTime::now().into());
            if let Some(Ok(lease)) = ended.last() {
                attempt.history_entry.clone_from(&lease.history_entry);
            }
        }
        self.close(outcome, detail.into());
        let log = self.private_state.clone().and_then(|state_dir| {
            let mut config = carlad_daemon::Config::default();
            config.state_dir = state_dir;
            File::open(config.log_path(&self.run.server)).ok()
        });
        self.private_state.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        self.carla_root.iter().for_each(RootFolder::remove);
        self.store(log, common).await.map(drop)
    }

    pub fn close(&mut self, outcome: history_entry::Outcome, detail: String) {
        let last = self.run.attempts.last().cloned().unwrap_or_default();
        self.run = v1::HistoryEntry {
            outcome: outcome.into(),
            detail,
            end_time: Some(SystemTime::now().into()),
            server: last.server,
            generation: last.generation,
            lease: last.lease,
            map: last.map,
            diagnosis: last.diagnosis,
            ..std::mem::take(&mut self.run)
        };
    }

    /// Gives the run to the daemon that has its log, or else writes it to the user's own history.
    /// Returns the entry, and the option by which `carlad history` finds it.
    pub async fn store(
        &self,
        log: Option<File>,
        common: &Common,
    ) -> Result<(v1::HistoryEntry, String)> {
        let mut run = self.run.clone();
        while run.attempts.len() > MAX_ATTEMPTS
            || (run.encoded_len() > History::MAX_RUN_BYTES && !run.attempts.is_empty())
        {
            run.attempts.remove(0);
        }
        if self.private_state.is_none() {
            let mut daemon = common.connect_options();
            daemon = self.leases.last().map_or(daemon.clone(), |Held(it)| daemon.for_lease(it));
            let request = v1::RecordRunRequest { run: Some(run.clone()) };
            if let Ok(stored) =
                ask(&daemon, async |it| it.history().record_run(request).await).await
            {
                let is_other = daemon.address != common.addr;
                let option = is_other.then(|| format!(" --addr {}", daemon.address));
                return Ok((stored, option.unwrap_or_default()));
            }
        }
        Ok((History::of(&local::user_config()?).add_run(run, log)?, " --local".into()))
    }
}

/// The lease is ending already, so the release only waits for its entry in the history.
async fn end_lease(lease: &v1::Lease, is_vacant: bool, common: &Common) -> Result<v1::Lease> {
    ask(&common.connect_options().for_lease(lease), async |client| {
        let (mut leases, name) = (client.leases(), lease.name.clone());
        if is_vacant {
            leases.vacate_lease(v1::VacateLeaseRequest { name: name.clone() }).await?;
        }
        leases.release_lease(v1::ReleaseLeaseRequest { name }).await
    })
    .await
}

pub async fn ask<T>(
    daemon: &ConnectOptions,
    call: impl AsyncFnOnce(Client) -> Result<tonic::Response<T>, tonic::Status>,
) -> Result<T> {
    Ok(timeout(CALL_TIMEOUT, call(Client::new(daemon)?)).await??.into_inner())
}

/// A message of the API inside JSON.
mod encoded {
    use prost::Message;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub fn serialize<S: Serializer>(of: &impl Message, out: S) -> Result<S::Ok, S::Error> {
        of.encode_to_vec().serialize(out)
    }

    pub fn deserialize<'de, M: Message + Default, D: Deserializer<'de>>(
        input: D,
    ) -> Result<M, D::Error> {
        M::decode(Vec::deserialize(input)?.as_slice()).map_err(D::Error::custom)
    }
}
