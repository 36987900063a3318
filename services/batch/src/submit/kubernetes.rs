//! A Job in a cluster, by way of `kubectl`.

use std::collections::BTreeSet;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::tool;
use crate::Result;

/// On the Job and its pods, with the Job's name.
pub(super) const LABEL: &str = "carlad/batch";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub name: String,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl Job {
    fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(self.context.iter().map(|context| format!("--context={context}")));
        kubectl.args(self.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        tool::run(kubectl.args(arguments), input)
    }

    /// Has the cluster check the manifest, and notes where the Job will be, as `kubectl` may point
    /// elsewhere when it is asked about it later.
    pub fn fix_cluster(&mut self, manifest: &str) -> Result<()> {
        let current = || Some(self.kubectl(&["config", "current-context"], "").ok()?.trim().into());
        self.context = self.context.clone().or_else(current);
        let check = [
            "create",
            "--dry-run=server",
            "--filename=-",
            "--output=jsonpath={.metadata.namespace}",
        ];
        self.namespace = Some(self.kubectl(&check, manifest)?.trim().into());
        Ok(())
    }

    pub fn create(&self, manifest: &str) -> Result<String> {
        Ok(self.kubectl(&["create", "--filename=-", "--output=name"], manifest)?.trim().into())
    }

    pub fn delete(&self) -> Result<()> {
        let options = ["--cascade=foreground", "--ignore-not-found", "--wait=false"];
        self.kubectl(&[&["delete", "job", &self.name], &options[..]].concat(), "").map(drop)
    }

    /// Those that the Job may still start, and those whose pods have not ended.
    pub fn active_tasks(&self, count: usize) -> Result<Vec<usize>> {
        let job =
            self.kubectl(&["get", "job", &self.name, "--ignore-not-found", "--output=json"], "")?;
        let job: serde_json::Value = serde_json::from_str(&job).unwrap_or_default();
        let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
        let has_ended = job.is_null()
            || conditions.any(|it| {
                it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed")
            });
        let mut tasks = BTreeSet::from_iter((0..count).filter(|_| !has_ended));
        let lists = ["completedIndexes", "failedIndexes"].map(|key| job["status"][key].as_str());
        for ended in lists.into_iter().flatten().flat_map(indexes) {
            tasks.remove(&ended);
        }
        let pods = [
            "get",
            "pods",
            &format!("--selector={LABEL}={}", self.name),
            "--field-selector=status.phase!=Succeeded,status.phase!=Failed",
            r"--output=jsonpath={.items[*].metadata.annotations.batch\.kubernetes\.io/job-completion-index}",
        ];
        tasks.extend(self.kubectl(&pods, "")?.split_whitespace().flat_map(str::parse::<usize>));
        Ok(tasks.into_iter().collect())
    }
}

/// Reads a list such as `1,3-5`.
fn indexes(list: &str) -> impl Iterator<Item = usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.split(',').filter_map(range).flatten()
}
