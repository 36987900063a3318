//! A generation that has ended, as an entry of the history.

use std::{fs::File, time::SystemTime};

use carlad_api::v1::{
    self,
    history_entry::{Kind, Outcome},
};

use super::{Context, Status, diagnosis, supervisor::Supervisor};

impl Supervisor {
    /// Records the current generation. Returns the failure with its entry's name.
    pub(super) async fn add_to_history(
        &self,
        outcome: Outcome,
        failure: Option<v1::Diagnosis>,
    ) -> Option<v1::Diagnosis> {
        let Status { view, gpu, .. } = self.status.borrow().clone();
        let wanted_map = view.spec.as_ref().map(|spec| spec.map.clone()).unwrap_or_default();
        // One that was refused early would find the log of the one before.
        let log = view.install.as_ref().and_then(|_| File::open(self.log_path()).ok());
        let entry = v1::HistoryEntry {
            kind: Kind::Generation.into(),
            outcome: outcome.into(),
            failed: failure.is_some(),
            detail: failure.as_ref().map(|it| it.summary.clone()).unwrap_or_default(),
            start_time: view.start_time,
            end_time: Some(SystemTime::now().into()),
            server: view.name,
            generation: view.generation,
            map: if view.map.is_empty() { wanted_map } else { view.map },
            pool: view.pool,
            diagnosis: failure.clone(),
            spec: view.spec,
            install: view.install,
            gpu,
            ..Default::default()
        };
        self.context.history.note(entry, log).await.map_or(failure, |entry| entry.diagnosis)
    }
}

impl Context {
    /// Records a simulator that the journal had lost.
    pub(super) async fn add_lost_to_history(&self, id: &str) {
        let diagnosis = diagnosis::lost();
        let entry = v1::HistoryEntry {
            kind: Kind::Generation.into(),
            outcome: Outcome::Failed.into(),
            failed: true,
            detail: diagnosis.summary.clone(),
            end_time: Some(SystemTime::now().into()),
            server: format!("servers/{id}"),
            diagnosis: Some(diagnosis),
            ..Default::default()
        };
        self.history.note(entry, File::open(self.log_path(id, false)).ok()).await;
    }
}
