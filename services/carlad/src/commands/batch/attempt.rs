//! One try at one item, in a process of its own. It writes the attempt's folder.

use std::{
    cell::{Cell, RefCell},
    ffi::OsString,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use carlad_api::v1::{self, install::Shape};
use carlad_batch::{Attempt, AttemptFolder, HEARTBEAT, Item, State, Work, now};
use carlad_launch::{PortAllocator, TrafficManagerPort};
use clap::Args;
use nix::{
    sys::{prctl::set_pdeathsig, signal::Signal},
    unistd::{getppid, setsid},
};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::{file::capture_words, verdict::judge};
use crate::{
    commands::{
        leasing::{HeldLease, say},
        run::{Invocation, Job, Outcome, run_once},
    },
    common::Common,
    failure,
    local::THIS_PROGRAM,
};

#[derive(Debug, Args)]
pub struct AttemptArgs {
    folder: PathBuf,
    /// The driver's process id
    #[arg(long)]
    parent: i32,
    #[arg(long)]
    pool: String,
    #[arg(long)]
    time_limit: Option<f64>,
    /// INDEX=NAME, for each Vulkan device
    #[arg(long)]
    cuda_name: Vec<String>,
}

struct ItemJob<'a> {
    args: &'a AttemptArgs,
    item: Item,
    folder: AttemptFolder,
    record: RefCell<Attempt>,
    command_start: Cell<Instant>,
    /// For a harness that starts its own simulator. No other carlad of this host hands it out.
    spare_port: TrafficManagerPort,
}

impl AttemptArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        // Without a terminal, Ctrl-C reaches only the driver, and a prompt fails instead of waiting.
        setsid()?;
        // The reaper then ends the command.
        set_pdeathsig(Signal::SIGKILL)?;
        ensure!(getppid().as_raw() == self.parent, "its driver has gone");
        let folder = AttemptFolder::at(self.folder.clone());
        let item = folder.item().item()?.context("the item's folder has no item.json")?;
        let _heartbeat = AbortOnDropHandle::new(tokio::spawn(beat(folder.clone())));

        let record = folder.read();
        let map = item.expand(item.recipe.map.as_deref().unwrap_or_default(), &[]);
        let (holder, number) =
            (format!("carlad batch {} on {}", item.name, record.host), record.number);
        let shown = ["carlad", "batch", &item.name].map(OsString::from);
        let job = ItemJob {
            args: &self,
            item,
            folder,
            record: record.into(),
            command_start: Instant::now().into(),
            spare_port: PortAllocator::default().lend_traffic_manager_port("batch")?,
        };
        let ended = run_once(&job, number, [&self.pool, &map, &holder], &shown, common).await?;
        if let Outcome::Error(error) | Outcome::NoSimulator(error, _) = &ended.outcome {
            say(&failure::describe(error, common));
        }
        let (mut record, ItemJob { item, folder, .. }) = (job.record.take(), job);
        let was_done = record.state == State::Done;
        if !was_done {
            judge(&mut record, &ended, &item, &folder)?;
        }
        // A full disk may not cost a finished item its record.
        if let Some(lines) = &ended.simulator_log {
            let text = String::from_iter(lines.iter().flat_map(|line| [line, "\n"]));
            if fs::write(folder.simulator_log(), text).is_ok() && record.diagnosis.is_some() {
                say("a copy of the simulator's log is simulator.log, beside this file");
            }
        }
        if !was_done {
            folder.write(&record)?;
        }
        Ok(())
    }
}

async fn beat(folder: AttemptFolder) {
    loop {
        sleep(HEARTBEAT).await;
        let _ = folder.beat();
    }
}

impl ItemJob<'_> {
    /// Written at once, so that output which a kill leaves behind is known to be the stand-in's.
    fn note_server(&self, held: &HeldLease, server: Option<&v1::Server>) {
        let mut record = self.record.borrow_mut();
        let install = server.and_then(|server| server.install.as_ref());
        record.server = Some(held.lease.server.clone());
        record.standin = install.map(|install| install.shape() == Shape::Standin);
        let _ = self.folder.write(&record);
    }
}

impl Job for ItemJob<'_> {
    const FORWARDS_SIGNALS: bool = false;

    fn time_limit(&self) -> Option<Duration> {
        self.args.time_limit.map(Duration::from_secs_f64)
    }

    fn keeps_carla_root(&self) -> bool {
        matches!(self.item.recipe.work, Work::Capture { .. })
    }

    async fn invocation(&self, held: &HeldLease, attempt: u32) -> Invocation {
        let (Self { args, item, .. }, out) = (self, &self.folder.item().out());
        let server = held.server().await.ok();
        self.note_server(held, server.as_ref());
        let endpoint = held.lease.endpoint.clone().unwrap_or_default();
        let more = [
            ("host", endpoint.host),
            ("port", endpoint.rpc_port.to_string()),
            ("tm_port", endpoint.traffic_manager_port.to_string()),
            ("spare_port", self.spare_port.port().to_string()),
            ("out", out.display().to_string()),
        ];
        let more = more.each_ref().map(|(key, value)| (*key, value.as_str()));
        let words = match &item.recipe.work {
            Work::Command(words) => {
                Vec::from_iter(words.iter().map(|word| item.expand(word, &more)))
            }
            // This very binary, even if an upgrade has replaced its file.
            Work::Capture { .. } => [THIS_PROGRAM.into(), "capture".into()]
                .into_iter()
                .chain(capture_words(item, &held.lease.server, ".".as_ref(), out))
                .collect(),
        };
        let mut words = words.into_iter().map(OsString::from);
        let mut invocation =
            Invocation::new(words.next().unwrap_or_default(), words.collect(), held, attempt);
        // Or a script's `kill 0` would end this process too.
        invocation.has_own_group = true;
        invocation.set_variable("CARLAD_ITEM", &item.name);
        invocation.set_variable("CARLAD_OUT", out);
        // A Python that is killed would take its last lines with it.
        if std::env::var_os("PYTHONUNBUFFERED").is_none() {
            invocation.set_variable("PYTHONUNBUFFERED", "1");
        }
        if let Some(gpu) = server.and_then(|server| server.spec?.gpu)
            && let Some(name) =
                args.cuda_name.iter().find_map(|it| it.strip_prefix(&format!("{gpu}=")))
        {
            invocation.set_variable("CUDA_VISIBLE_DEVICES", name);
        }
        self.command_start.set(Instant::now());
        invocation
    }

    fn command_ended(&self) {
        self.record.borrow_mut().seconds =
            self.command_start.get().elapsed().as_millis() as f64 / 1e3;
    }

    /// If this cannot be written, it is tried again at the end, where the error is reported.
    fn done(&self) {
        let mut done = self.record.borrow().clone();
        (done.state, done.exit_status, done.end_time) = (State::Done, Some(0), Some(now()));
        if self.folder.write(&done).is_ok() {
            self.record.replace(done);
        }
    }
}
