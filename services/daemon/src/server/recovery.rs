//! Takes over the servers of an earlier daemon, and stops the simulators that its journal lost.

use std::{collections::BTreeMap, fs, sync::Arc, time::Duration};

use carlad_api::v1::{self, server::State};
use carlad_launch::ProcessGroup;
use futures::future::join_all;
use tokio::task::spawn_blocking;

use super::{Context, Servers, diagnosis, status::Record, supervisor::Supervisor};
use crate::{Error, Result, names::check_id};

/// Nobody is left who knows what a lost simulator was for, so it has nothing to save.
const LOST_GRACE: Duration = Duration::from_secs(1);

impl Servers {
    /// Lists the servers in the journal, and adopts what still runs of them. Nothing happens to
    /// them before [`Self::resume`], so that their leases can be recovered first.
    pub(crate) async fn recover(&self) -> Result<()> {
        let context = &self.0;
        let mut records: BTreeMap<_, _> = context.journal.take::<Record>().into_iter().collect();
        for id in stop_lost_simulators(context, &records).await? {
            let record = records.entry(id.clone()).or_insert_with(|| lost_record(&id));
            context.add_lost_to_history(&id).await;
            context.journal.note(&id, record);
        }
        for (id, record) in records {
            let server = Supervisor::resume(context, &id, record)?;
            context.table.lock().servers.insert(id, server);
        }
        Ok(())
    }

    pub(crate) fn resume(&self) {
        self.0.resumed.cancel();
        self.0.delete_surplus_failures();
    }
}

/// Stops the process groups that write to a server's log but are in no record, and returns the IDs
/// of their servers.
async fn stop_lost_simulators(
    context: &Arc<Context>,
    records: &BTreeMap<String, Record>,
) -> Result<Vec<String>> {
    let shared = context.clone();
    let find = move || {
        let folders = fs::read_dir(shared.config.state_dir.join("servers"))?.flatten();
        let ids = folders.filter_map(|folder| folder.file_name().into_string().ok());
        let ids = ids.filter(|id| check_id("server", id).is_ok());
        let logs =
            ids.flat_map(|id| [false, true].map(|old| (shared.log_path(&id, old), id.clone())));
        ProcessGroup::find_by_output(logs)
    };
    let mut found =
        spawn_blocking(find).await?.map_err(|error| Error::storage("read /proc", &error))?;
    found.retain(|(id, group)| {
        let recorded = records.get(id).and_then(|record| record.process.as_ref());
        recorded.is_none_or(|recorded| recorded.mark != group.identity().mark)
    });
    let stops = found.into_iter().map(|(id, group)| async move {
        let pid = group.identity().pid;
        tracing::error!(server = id, pid, "the journal has lost this simulator, so it is stopped");
        if let Err(error) = group.stop(LOST_GRACE).await {
            tracing::error!(server = id, pid, %error, "cannot stop it");
        }
        id
    });
    Ok(join_all(stops).await)
}

fn lost_record(id: &str) -> Record {
    let diagnosis = diagnosis::lost();
    let view = v1::Server {
        name: format!("servers/{id}"),
        state: State::Failed.into(),
        state_detail: diagnosis.summary.clone(),
        diagnosis: Some(diagnosis),
        ..Default::default()
    };
    Record { view, attachment: Default::default(), process: None, renders: false }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, journal::Journal};

    #[tokio::test]
    async fn a_server_that_was_stopping_is_stopping_from_its_recovery_on() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("servers")).unwrap();
        let (name, state) = ("servers/lab".into(), State::Stopping.into());
        let view = v1::Server { name, state, ..Default::default() };
        // Nothing connects to it, as the servers are never resumed.
        let attachment = v1::AttachServerRequest { port: 2000, ..Default::default() };
        let record = Record { view, attachment, process: None, renders: false };
        Journal::open(folder.path()).unwrap().put("lab", &record).await.unwrap();

        let config = Config { state_dir: folder.path().into(), ..Config::default() };
        let servers = Servers::new(config.into(), Journal::open(folder.path()).unwrap()).unwrap();
        servers.recover().await.unwrap();
        let status = servers.get("lab").unwrap().status();
        assert!(status.simulator.is_some(), "it was not adopted");
        assert_eq!(status.view.state(), State::Stopping);
    }
}
