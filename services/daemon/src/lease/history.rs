//! A lease that has ended, as an entry of the history.

use std::{fs::File, time::SystemTime};

use carlad_api::v1::{
    self,
    history_entry::{Kind, Outcome},
    lease::EndReason,
};

use super::{Lease, Leases, record::Record};

impl Leases {
    /// Returns the entry's name, or nothing if it could not be written.
    pub(super) async fn add_to_history(
        &self,
        lease: &Lease,
        diagnosis: Option<v1::Diagnosis>,
        remains: &[String],
        log: Option<File>,
    ) -> String {
        let (view, mut detail) = (lease.view(), lease.end_detail());
        let reason = view.end_reason();
        if !remains.is_empty() {
            detail += &format!("; its world still had {}", remains.join("; "));
        }
        let entry = v1::HistoryEntry {
            outcome: Outcome::from_str_name(reason.as_str_name()).unwrap_or_default().into(),
            failed: diagnosis.is_some()
                || reason == EndReason::Expired
                || !remains.is_empty()
                || (lease.is_occupied() && reason == EndReason::CallEnded),
            detail,
            map: lease.last_map.get().cloned().unwrap_or_default(),
            pool: view.pool,
            diagnosis,
            ..entry_of(&lease.record)
        };
        self.history.note(entry, log).await.map(|entry| entry.name).unwrap_or_default()
    }

    /// For a lease of an earlier daemon whose generation is over.
    pub(super) fn add_lost_to_history(&self, record: &Record) {
        let entry = v1::HistoryEntry {
            outcome: Outcome::DaemonStopped.into(),
            failed: true,
            detail: "its daemon ended, and its simulator was gone when the next one started".into(),
            map: record.grant.map.clone(),
            ..entry_of(record)
        };
        let log = self.servers.open_log(&record.grant.server_id, record.grant.generation);
        let history = self.history.clone();
        tokio::spawn(async move { history.note(entry, log).await });
    }
}

fn entry_of(Record { id, grant, .. }: &Record) -> v1::HistoryEntry {
    v1::HistoryEntry {
        kind: Kind::Lease.into(),
        start_time: Some(grant.created.into()),
        end_time: Some(SystemTime::now().into()),
        server: format!("servers/{}", grant.server_id),
        generation: grant.generation,
        lease: format!("leases/{id}"),
        holder: grant.holder.clone(),
        ..Default::default()
    }
}
