//! The `[kubernetes]` table, and the Indexed Job that it gives.

use std::path::{Path, PathBuf};

use rustix::process::{getgid, getuid};
use serde_json::{Map, Value, json};

use super::kubernetes::{Job, LABEL};
use super::{DEFAULT_PARALLEL, ITEMS_FAILED};
use crate::file::keys::Keys;
use crate::{Error, Plan, Result};

const DEFAULT_POD_RETRIES: u32 = 3;
const PORT: u16 = 50051;
/// Longer than a command has between SIGTERM and SIGKILL, and than its lease then takes to end.
const GRACE_SECONDS: u32 = 60;

#[derive(Debug)]
pub struct Kubernetes {
    pub(super) items_per_task: u32,
    parallel: u32,
    pod_retries: u32,
    image: String,
    claim: String,
    /// Where the claim is mounted, here and in the pods.
    mount_path: PathBuf,
    context: Option<String>,
    namespace: Option<String>,
    service: String,
    pool: String,
    token_secret: Option<String>,
    tls_secret: Option<String>,
    carlad: Vec<String>,
    pod: Map<String, Value>,
    container: Map<String, Value>,
}

impl Kubernetes {
    pub(crate) fn read(mut keys: Keys) -> Result<Self> {
        let (image, claim) = (keys.text("image")?, keys.text("claim")?);
        let mount_path = keys.text("mount_path")?.filter(|path| path.starts_with('/'));
        let mut settings = Self {
            items_per_task: keys.count("items_per_task", 1)?,
            parallel: keys.count("parallel", DEFAULT_PARALLEL)?,
            pod_retries: keys
                .take("pod_retries", "a whole number from 0")?
                .unwrap_or(DEFAULT_POD_RETRIES),
            image: String::new(),
            claim: String::new(),
            mount_path: PathBuf::new(),
            context: keys.text("context")?,
            namespace: keys.text("namespace")?,
            service: keys.text("service")?.unwrap_or("carlad".into()),
            pool: keys.text("pool")?.unwrap_or_default(),
            token_secret: keys.text("token_secret")?,
            tls_secret: keys.text("tls_secret")?,
            carlad: keys.command("carlad")?.unwrap_or(vec!["carlad".into()]),
            pod: keys.take("pod", "a table with fields of a pod's spec")?.unwrap_or_default(),
            container: keys
                .take("container", "a table with fields of a container")?
                .unwrap_or_default(),
        };
        keys.finish()?;
        let need = |key, value: Option<String>, what| {
            value
                .filter(|it| !it.is_empty())
                .ok_or_else(|| keys.invalid(key, format!("give {what}")))
        };
        settings.image = need("image", image, "an image that has carlad and your command")?;
        settings.claim = need("claim", claim, "the PersistentVolumeClaim of the shared folder")?;
        settings.mount_path =
            need("mount_path", mount_path, "the absolute path of the claim on this host")?.into();
        match ["command", "args"].into_iter().find(|key| settings.container.contains_key(*key)) {
            Some(key) => {
                Err(keys.invalid(&format!("container.{key}"), "set kubernetes.carlad instead"))
            }
            None => Ok(settings),
        }
    }

    pub(super) fn job(&self, name: String) -> Job {
        Job { name, context: self.context.clone(), namespace: self.namespace.clone() }
    }

    /// JSON, which `kubectl` reads like YAML.
    pub(super) fn manifest(
        &self,
        name: &str,
        tasks: usize,
        plan: &Plan,
        submission: &Path,
    ) -> Result<String> {
        let mount_path = self.mount_path.canonicalize().unwrap_or(self.mount_path.clone());
        if let Some(path) =
            [&plan.directory, submission].into_iter().find(|it| !it.starts_with(&mount_path))
        {
            let problem = format!("the pods would not see {}, as it is outside", path.display());
            return Err(Error::in_key(
                "kubernetes.mount_path",
                format!("{problem} {}", mount_path.display()),
            ));
        }
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": name,
                "labels": { LABEL: name },
                "annotations": { "carlad/folder": submission, "carlad/work": plan.work.to_string() },
            },
            "spec": {
                "completionMode": "Indexed",
                "completions": tasks,
                "parallelism": tasks.min(self.parallel as usize),
                "backoffLimitPerIndex": self.pod_retries,
                // A pod that is still terminating may still be running its item.
                "podReplacementPolicy": "Failed",
                "podFailurePolicy": { "rules": [
                    { "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget" }] },
                    { "action": "FailIndex", "onExitCodes": { "operator": "In", "values": [ITEMS_FAILED] } },
                ]},
                "template": {
                    "metadata": { "labels": { LABEL: name, "carlad/client": "true" } },
                    "spec": self.pod_spec(submission, &mount_path),
                },
            },
        });
        if let Some(namespace) = &self.namespace {
            job["metadata"]["namespace"] = json!(namespace);
        }
        Ok(format!("{job:#}\n"))
    }

    /// It runs as the user who submits, so that both can write the folder.
    fn pod_spec(&self, submission: &Path, mount_path: &Path) -> Value {
        let mut pod = json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsUser": getuid().as_raw(),
                "runAsGroup": getgid().as_raw(),
                "runAsNonRoot": !getuid().is_root(),
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [self.container(submission, mount_path)],
            "volumes": [
                { "name": "carlad-batch", "persistentVolumeClaim": { "claimName": self.claim } },
                { "name": "carlad-tmp", "emptyDir": {} },
            ],
        });
        if let Some(secret) = &self.tls_secret {
            merge(
                &mut pod,
                json!({ "volumes": [{ "name": "carlad-tls", "secret": { "secretName": secret } }] }),
            );
        }
        merge(&mut pod, self.pod.clone().into());
        pod
    }

    fn container(&self, submission: &Path, mount_path: &Path) -> Value {
        let task = [
            "batch".into(),
            "task".into(),
            submission.display().to_string(),
            format!("--pool={}", self.pool),
        ];
        // Kubernetes would replace $(NAME) in the user's text too.
        let words = self.carlad.iter().chain(&task).map(|word| word.replace('$', "$$"));
        let command = Vec::from_iter(words.chain(["--index=$(JOB_COMPLETION_INDEX)".into()]));
        let token = self.token_secret.clone().unwrap_or(format!("{}-token", self.service));
        let mut container = json!({
            "name": "task",
            "image": self.image,
            "command": command,
            "env": [
                { "name": "CARLAD_NAMESPACE", "valueFrom": { "fieldRef": { "fieldPath": "metadata.namespace" } } },
                { "name": "CARLAD_ADDR", "value": format!("{}.$(CARLAD_NAMESPACE).svc:{PORT}", self.service) },
                { "name": "CARLAD_TOKEN", "valueFrom": { "secretKeyRef": { "name": token, "key": "token" } } },
            ],
            "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            "volumeMounts": [
                { "name": "carlad-batch", "mountPath": mount_path },
                { "name": "carlad-tmp", "mountPath": "/tmp" },
            ],
        });
        if self.tls_secret.is_some() {
            let files = [("CA", "ca.crt"), ("CERT", "tls.crt"), ("KEY", "tls.key")];
            let env = files.map(|(name, file)| {
                json!({ "name": format!("CARLAD_TLS_{name}"), "value": format!("/etc/carlad-tls/{file}") })
            });
            let mount =
                json!({ "name": "carlad-tls", "mountPath": "/etc/carlad-tls", "readOnly": true });
            merge(&mut container, json!({ "env": env, "volumeMounts": [mount] }));
        }
        merge(&mut container, self.container.clone().into());
        container
    }
}

/// Tables are merged, lists are extended, and any other value is replaced.
fn merge(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Object(base), Value::Object(more)) => {
            more.into_iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(more)) => base.extend(more),
        (base, more) => *base = more,
    }
}
