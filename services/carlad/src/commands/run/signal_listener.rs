//! The signals that the command should get, and where each came from.

use std::{future::pending, thread};

use anyhow::Result;
use nix::{
    libc::SI_KERNEL,
    sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};
use tokio::sync::mpsc;

use crate::signals::is_ignored;

const TERMINATION_SIGNALS: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

pub struct Received {
    pub signal: Signal,
    /// A key such as Ctrl-C, which the terminal has sent to the command as well.
    pub from_terminal: bool,
}

pub struct SignalListener {
    received: mpsc::UnboundedReceiver<Received>,
    terminating: bool,
}

impl SignalListener {
    pub fn install() -> Result<Self> {
        // As under nohup: the command inherits an ignored signal only if we leave it ignored.
        let mut wanted = Vec::new();
        for signal in TERMINATION_SIGNALS.into_iter().chain([SIGUSR1, SIGUSR2]) {
            wanted.extend((!is_ignored(signal)?).then_some(signal as i32));
        }
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;
        let (sender, received) = mpsc::unbounded_channel();
        thread::spawn(move || {
            for info in signals.forever() {
                let Ok(signal) = Signal::try_from(info.si_signo) else { continue };
                let from_terminal = info.si_code == SI_KERNEL && matches!(signal, SIGINT | SIGQUIT);
                let _ = sender.send(Received { signal, from_terminal });
            }
        });
        Ok(Self { received, terminating: false })
    }

    pub async fn next(&mut self) -> Received {
        let Some(received) = self.received.recv().await else { return pending().await };
        self.terminating |= TERMINATION_SIGNALS.contains(&received.signal);
        received
    }

    pub async fn termination(&mut self) -> Signal {
        loop {
            let Received { signal, .. } = self.next().await;
            if TERMINATION_SIGNALS.contains(&signal) {
                return signal;
            }
        }
    }

    pub fn is_terminating(&self) -> bool {
        self.terminating
    }
}
