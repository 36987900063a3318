//! The leases of one attempt: the first, and one for each launcher that the command starts.

use std::{cell::RefCell, collections::HashSet, future::pending, rc::Rc, time::Duration};

use carlad_api::v1::{self, diagnosis::Cause};
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use tokio::{
    sync::{RwLock, watch},
    time::timeout,
};

use super::{
    harness::{CarlaRoot, Forward, Launcher},
    missing_calls::MissingCalls,
    provider::Provider,
    record::Record,
};
use crate::commands::leasing::{GameThread, HeldLease, Loss, say};

/// A harness mostly kills its launcher just before it exits. Waiting for that spares a pool's
/// server the restart.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// For the last work of a command that did not fail, such as destroying its actors.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(15);

/// How the command's processes ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommandEnd {
    /// How long an unresponsive simulator may still only be busy. `None` if the outcome does not
    /// depend on the simulator.
    pub max_wait: Option<Duration>,
    /// None of them is left for sure.
    pub is_gone: bool,
    /// The command has ended, in any other way than with status 0.
    pub failed: bool,
}

pub struct Simulators<'a> {
    shared: Rc<Shared<'a>>,
    /// Until a launcher takes it, or it is lost.
    first: Option<HeldLease>,
    root: Option<CarlaRoot>,
    launchers: FuturesUnordered<LocalBoxFuture<'a, Option<Loss>>>,
}

struct Shared<'a> {
    provider: &'a Provider<'a>,
    record: &'a Record<'a>,
    end: watch::Sender<Option<CommandEnd>>,
    /// Read while a launcher's simulator is given back, as the next one may want its ports.
    releasing: RwLock<()>,
    /// Of launchers that left before they had a simulator, which the daemon may still be stopping.
    abandoned_ports: RefCell<HashSet<u16>>,
    missing_calls: MissingCalls,
    /// How many of the simulators have not answered after their use.
    in_doubt: watch::Sender<usize>,
}

impl<'a> Simulators<'a> {
    pub async fn new(
        provider: &'a Provider<'a>,
        record: &'a Record<'a>,
        first: HeldLease,
        root: Option<CarlaRoot>,
    ) -> Self {
        let (end, releasing, abandoned_ports, launchers) = Default::default();
        let missing_calls = MissingCalls::default();
        missing_calls.watch(&first).await;
        let in_doubt = watch::Sender::new(1);
        let shared = Rc::new(Shared {
            provider,
            record,
            end,
            releasing,
            abandoned_ports,
            missing_calls,
            in_doubt,
        });
        Self { shared, first: Some(first), root, launchers }
    }

    /// Serves the command's launchers until a simulator is lost. Safe to cancel.
    pub async fn lost(&mut self) -> Loss {
        loop {
            let Self { shared, first, root, launchers } = self;
            tokio::select! {
                biased;
                Some(loss) = async { Some(first.as_mut()?.lost().await) } => return loss,
                Some(ended) = launchers.next() => if let Some(loss) = ended {
                    return loss;
                },
                Some(launcher) = async { root.as_mut()?.next_launcher().await } => {
                    launchers.push(shared.clone().serve(launcher, first.take()).boxed_local());
                }
                else => pending().await,
            }
        }
    }

    /// Waits until each simulator has answered after its use, which a release asks before its reset.
    pub fn all_answered(&self) -> impl Future<Output = ()> + use<> {
        let mut in_doubt = self.shared.in_doubt.subscribe();
        async move {
            if in_doubt.wait_for(|count| *count == 0).await.is_err() {
                pending().await
            }
        }
    }

    /// Gives every simulator back. Returns a failure that [`Self::lost`] has not reported.
    pub async fn release(self, end: CommandEnd) -> Option<Loss> {
        let Self { shared, first, launchers, .. } = self;
        shared.end.send_replace(Some(end));
        let first = async { shared.release(first?, end).await };
        let (first, others) = tokio::join!(first, launchers.collect::<Vec<_>>());
        others.into_iter().fold(first, Option::or)
    }
}

impl Shared<'_> {
    /// Gives a launcher its simulator for as long as it runs.
    async fn serve(
        self: Rc<Self>,
        mut launcher: Launcher,
        first: Option<HeldLease>,
    ) -> Option<Loss> {
        let (port, spec) = (launcher.flags.port, launcher.flags.over(self.provider.spec()));
        launcher.flags.warn_of_ignored();
        let (mut held, forward) = tokio::select! {
            biased;
            obtained = self.obtain(spec, port, first) => match obtained {
                Ok(obtained) => obtained,
                Err(loss) => return Some(loss),
            },
            () = self.left(&mut launcher) => {
                self.abandoned_ports.borrow_mut().insert(port);
                return None;
            }
        };
        say(&format!("the command's launcher has {} on port {port}", held.lease.server));
        let loss = tokio::select! {
            loss = held.lost() => Some(loss),
            () = self.left(&mut launcher) => None,
        };
        drop(forward);
        if loss.is_some() {
            self.record.lease_ended(&held.lease.name, &held.daemon).await;
            return loss;
        }
        let _releasing = self.releasing.read().await;
        let wait = if held.lease.pool.is_empty() { Duration::ZERO } else { EXIT_TIMEOUT };
        let goes_on = CommandEnd { max_wait: Some(BUSY_TIMEOUT), ..Default::default() };
        self.release(held, timeout(wait, self.command_end()).await.unwrap_or(goes_on)).await
    }

    async fn command_end(&self) -> CommandEnd {
        let mut end = self.end.subscribe();
        loop {
            if let Some(end) = *end.borrow_and_update() {
                return end;
            }
            let _ = end.changed().await;
        }
    }

    async fn left(&self, launcher: &mut Launcher) {
        tokio::select! {
            () = launcher.exited() => {}
            _ = self.command_end() => {}
        }
    }

    /// The run's first simulator if it fits, as that saves a boot, or else another in its place.
    async fn obtain(
        &self,
        spec: v1::LaunchSpec,
        port: u16,
        first: Option<HeldLease>,
    ) -> Result<(HeldLease, Forward), Loss> {
        drop(self.releasing.write().await);
        let fits = spec == *self.provider.spec();
        if self.provider.has_pool() && !fits {
            say(
                "warning: a pool's server is already running, so the launcher's options do not apply",
            );
        }
        if let Some(first) = first {
            match Forward::to(&first.lease, port).await {
                Ok(forward) if fits || self.provider.has_pool() => return Ok((first, forward)),
                _ => drop(self.release(first, CommandEnd::default()).await),
            }
        }
        if self.abandoned_ports.borrow_mut().remove(&port) && !self.provider.has_pool() {
            self.provider.wait_for_port(port).await;
        }
        let spec = v1::LaunchSpec { port: port.into(), ..spec };
        self.in_doubt.send_modify(|count| *count += 1);
        let held = self.provider.lease(spec).await.map_err(|(_, loss)| loss)?;
        self.missing_calls.watch(&held).await;
        let forward = Forward::to(&held.lease, port).await.map_err(|error| {
            let summary = format!("The command's launcher cannot have its ports: {error}.");
            Loss::inferred(Cause::PortInUse, summary, "Give the command another port.")
        })?;
        Ok((held, forward))
    }

    /// Returns the simulator's failure, unless it still answered after the command's end: the
    /// reset of its world is no longer the command's concern.
    async fn release(&self, held: HeldLease, end: CommandEnd) -> Option<Loss> {
        let game_thread = OptionFuture::from(end.max_wait.map(|it| held.game_thread(it)));
        let (game_thread, ()) =
            tokio::join!(game_thread, self.missing_calls.finish(&held, end.failed));
        if game_thread == Some(GameThread::Answers) {
            self.in_doubt.send_modify(|count| *count -= 1);
        }
        if end.is_gone && game_thread != Some(GameThread::Silent) {
            held.vacate().await;
        }
        let (name, daemon) = (held.lease.name.clone(), held.daemon.clone());
        let loss = held.release().await;
        self.record.lease_ended(&name, &daemon).await;
        match game_thread? {
            GameThread::Answers => None,
            GameThread::Unknown => loss,
            GameThread::Unreachable => loss.or_else(|| {
                let summary =
                    "Neither the simulator nor its daemon answered when the command ended.";
                Some(Loss::inferred(Cause::Unreachable, summary.into(), "Check their host."))
            }),
            GameThread::Silent => loss.or_else(|| {
                let summary = "The simulator had stopped answering when the command ended.".into();
                let remedy =
                    "Run it again; if a map was loading, give the client a longer timeout.";
                Some(Loss::inferred(Cause::Hung, summary, remedy))
            }),
        }
    }
}
