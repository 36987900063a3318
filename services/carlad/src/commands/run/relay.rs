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

const REQUESTS_TO_END: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

pub struct Received {
    pub signal: Signal,
    /// A key such as Ctrl-C, which the terminal has sent to the command as well.
    pub from_terminal: bool,
}

pub struct Relay {
    received: mpsc::UnboundedReceiver<Received>,
    asked_to_end: bool,
}

impl Relay {
    pub fn install() -> Result<Self> {
        // As under nohup: the command inherits an ignored signal only if we leave it ignored.
        let mut wanted = Vec::new();
        for signal in REQUESTS_TO_END.into_iter().chain([SIGUSR1, SIGUSR2]) {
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
        Ok(Self { received, asked_to_end: false })
    }

    pub async fn next(&mut self) -> Received {
        let Some(received) = self.received.recv().await else { return pending().await };
        self.asked_to_end |= REQUESTS_TO_END.contains(&received.signal);
        received
    }

    pub async fn request_to_end(&mut self) -> Signal {
        loop {
            let Received { signal, .. } = self.next().await;
            if REQUESTS_TO_END.contains(&signal) {
                return signal;
            }
        }
    }

    pub fn was_asked_to_end(&self) -> bool {
        self.asked_to_end
    }
}
