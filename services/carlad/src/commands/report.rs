//! `carlad report`: what a bug report needs, in one archive and without secrets.

use std::{collections::HashSet, env, fs, path::PathBuf, time::SystemTime};

use anyhow::{Context, Result};
use carlad_api::{Client, v1};
use carlad_launch::{Environment, gpu_usage};
use clap::Args;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::{
    history::{Source, entry_id, lines_of},
    inspect::InspectArgs,
};
use crate::{
    common::Common,
    failure::{self, Usage},
    local,
    output::{Output, notify, temporary_file_beside, to_json},
    secrets::{HIDDEN, Secrets},
    text::{escape_json, printable},
};

/// How many of the latest entries go in, and how many of the latest failures besides.
const ENTRIES: u32 = 100;
const LOGS: usize = 20;
const SERVER_LOG_LINES: u32 = 500;
/// The variables that bear on a start begin with one of these.
const VARIABLES: [&str; 11] = [
    "CARLA", "UE4_", "VK_", "NVIDIA_", "CUDA_", "ROS", "RMW", "SDL_", "DISPLAY", "WAYLAND_", "LD_",
];

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// The archive to write, which must not exist [default: carlad-report-TIME.tar.gz]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The install to check, and how it would be started, as for 'carlad doctor'
    #[command(flatten)]
    doctor: InspectArgs,
}

/// The archive's files. A part that cannot be had is named in `missing.txt`, as a report is made
/// when things are broken.
struct Report<'a> {
    common: &'a Common,
    secrets: Secrets,
    files: Vec<(String, String)>,
    missing: Vec<String>,
    /// The daemon may use the user's own folder.
    entries: HashSet<String>,
}

impl ReportArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        if let Some(path) = self.doctor.path().filter(|path| !path.exists()) {
            let advice = "the path names an install to check; give the archive's name with --out";
            return Err(Usage(format!("{} does not exist: {advice}", path.display())).into());
        }
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_secs();
        let out = self.out.unwrap_or_else(|| format!("carlad-report-{now}.tar.gz").into());
        let cannot_write = || format!("cannot write {}", out.display());
        anyhow::ensure!(
            !out.exists(),
            "{} exists; remove it, or give another --out",
            out.display()
        );
        let file = temporary_file_beside(&out).with_context(cannot_write)?;

        let secrets = Secrets::of_environment().with_files().with_home();
        let (files, missing, entries) = Default::default();
        let mut report = Report { common, secrets, files, missing, entries };
        report.add_values("host.json", host().await.map(|host| vec![host]));
        report.add_values("configuration.json", configuration());
        report.add_messages("doctor.jsonl", self.doctor.checks().await);
        match Source::choose(common).await {
            Ok(Source::Daemon(client)) => {
                report.add_daemon(&client).await;
                report.add_history("history", Ok(Source::Daemon(client))).await;
            }
            Ok(Source::Folder(..)) => report.missing.push("the daemon: none runs".into()),
            Err(error) => report.note_missing("the daemon", &error),
        }
        report.add_history("local-history", Source::local()).await;
        report.add_text("missing.txt", Ok(report.missing.clone()));

        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        for (name, text) in &report.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(now);
            archive.append_data(&mut header, format!("carlad-report/{name}"), text.as_bytes())?;
        }
        archive.into_inner()?.finish()?.persist_noclobber(&out).with_context(cannot_write)?;
        notify(
            "Secrets that carlad knows or recognises are hidden. Read it before you publish it.",
        );
        let (path, names) = (out.display().to_string(), report.files.iter().map(|(name, _)| name));
        let summary = json!({ "path": path, "files": names.collect::<Vec<_>>() });
        if common.json { Output::json_line(&summary) } else { Output::line(path) }
    }
}

impl Report<'_> {
    async fn add_daemon(&mut self, client: &Client) {
        let servers = client.servers().list_servers(v1::ListServersRequest::default()).await;
        let servers = servers.map(|page| page.into_inner().servers);
        for server in servers.iter().flatten().filter(|it| it.pid != 0).take(LOGS) {
            let (name, tail_lines) = (server.name.clone(), SERVER_LOG_LINES);
            let request = v1::StreamServerLogsRequest { name, tail_lines, ..Default::default() };
            let log = async {
                lines_of(client.servers().stream_server_logs(request).await?.into_inner()).await
            };
            self.add_text(&format!("{}.log", server.name), log.await);
        }
        self.add_messages("servers.jsonl", servers.map_err(Into::into));
        let leases = client.leases().list_leases(v1::ListLeasesRequest::default()).await;
        self.add_messages(
            "leases.jsonl",
            leases.map(|it| it.into_inner().leases).map_err(Into::into),
        );
        let pools = client.leases().list_pools(v1::ListPoolsRequest {}).await;
        self.add_messages("pools.jsonl", pools.map(|it| it.into_inner().pools).map_err(Into::into));
    }

    async fn add_history(&mut self, folder: &str, source: Result<Source>) {
        let found = async {
            let (source, mut entries) = (source?, Vec::new());
            for failed in [false, true] {
                let request = v1::ListHistoryRequest { failed, ..Default::default() };
                entries.extend(source.list(request, ENTRIES).await?);
            }
            anyhow::Ok((source, entries))
        };
        let (source, mut entries) = match found.await {
            Ok(found) => found,
            Err(error) => return self.note_missing(folder, &error),
        };
        entries.sort_by(|a, b| b.name.cmp(&a.name));
        entries.retain(|entry| self.entries.insert(entry.name.clone()));
        // A command's arguments are the likeliest place for a secret of no known form.
        entries.iter_mut().for_each(|entry| entry.command.truncate(1));
        for entry in entries.iter().filter(|it| it.failed && !it.log_path.is_empty()).take(LOGS) {
            let name = format!("{folder}/{}.log", entry_id(&entry.name));
            self.add_text(&name, source.log(&entry.name, 0).await);
        }
        self.add_messages(&format!("{folder}/entries.jsonl"), Ok(entries));
    }

    fn add_messages(&mut self, name: &str, messages: Result<Vec<impl prost::Name>>) {
        let value = |message| Ok(serde_json::from_str(&to_json(&message)?)?);
        self.add_values(name, messages.and_then(|all| all.into_iter().map(value).collect()));
    }

    fn add_values(&mut self, name: &str, values: Result<Vec<Value>>) {
        let line = |value| escape_json(&self.secrets.hide_in_json(value).to_string());
        self.add(name, values.map(|values| values.into_iter().map(line).collect()));
    }

    fn add_text(&mut self, name: &str, lines: Result<Vec<String>>) {
        let text = |lines: Vec<String>| printable(&self.secrets.hide(&lines.join("\n")));
        self.add(name, lines.map(|lines| text(lines).lines().map(Into::into).collect()));
    }

    fn add(&mut self, name: &str, lines: Result<Vec<String>>) {
        match lines {
            Ok(lines) if lines.is_empty() => {}
            Ok(lines) => self.files.push((name.into(), lines.join("\n") + "\n")),
            Err(error) => self.note_missing(name, &error),
        }
    }

    fn note_missing(&mut self, part: &str, error: &anyhow::Error) {
        self.missing.push(format!("{part}: {}", failure::describe(error, self.common)));
    }
}

async fn host() -> Result<Value> {
    let line = |file: &str, start: &str| {
        let text = fs::read_to_string(file).ok()?;
        text.lines().find(|line| line.starts_with(start)).map(str::to_owned)
    };
    let gpus = gpu_usage(&Environment::current()?).await.into_iter().map(|gpu| {
        json!({ "name": gpu.name, "total_bytes": gpu.total_bytes, "free_bytes": gpu.free_bytes })
    });
    let variables = env::vars_os().filter_map(|(name, value)| {
        let name =
            name.into_string().ok().filter(|it| VARIABLES.iter().any(|at| it.starts_with(at)));
        Some((name?, value.to_string_lossy().into()))
    });
    Ok(json!({
        "carlad": env!("CARGO_PKG_VERSION"),
        "kernel": line("/proc/sys/kernel/osrelease", ""),
        "system": line("/etc/os-release", "PRETTY_NAME"),
        "architecture": env::consts::ARCH,
        "processor": line("/proc/cpuinfo", "model name"),
        "memory": line("/proc/meminfo", "MemTotal"),
        "driver": line("/proc/driver/nvidia/version", "NVRM"),
        "gpus": gpus.collect::<Vec<_>>(),
        "variables": variables.collect::<serde_json::Map<_, _>>(),
    }))
}

/// Without its comments, and without the values of the variables that it gives to programs.
fn configuration() -> Result<Vec<Value>> {
    let Some(file) = local::variable("CARLAD_CONFIG") else { return Ok(Vec::new()) };
    // This error does not quote the file, unlike the parser's own.
    local::user_config()?;
    let mut config: Value = toml::from_str(&fs::read_to_string(file)?)?;
    for table in ["/simulator/environment", "/ros/environment"] {
        let variables = config.pointer_mut(table).and_then(Value::as_object_mut);
        variables.into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
    }
    Ok(vec![config])
}
