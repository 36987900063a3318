//! The stand-in as a process: banner, signals and exit status.

use std::process::ExitCode;
use std::sync::Arc;
use std::{io, thread};

use nix::sys::resource::{Resource, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGSEGV, SIGTERM};
use signal_hook::iterator::Signals;

use crate::life::{Life, SEGFAULT, print};
use crate::options::{self, Switches};
use crate::server::{self, StartError};

/// Runs the stand-in with CARLA's flags and `--standin-*` switches (no program name) until it is signalled or crashes.
pub fn run(args: Vec<String>) -> ExitCode {
    let (switches, flags) = match options::parse(args) {
        Ok(parsed) => parsed,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(usage.exit_code() as u8);
        }
    };
    let life = Arc::new(Life::default());
    if let Err(error) = prepare(&life, &switches) {
        eprintln!("error: cannot set up the process: {error}");
        return ExitCode::FAILURE;
    }
    print(&format!(
        "carlad stand-in, dialect {}: a test double, not CARLA",
        switches.build.version()
    ));
    print("Disabling core dumps.");

    match server::start(Arc::clone(&life), switches, flags) {
        Ok(_) | Err(StartError::Ended) => {}
        Err(StartError::Bind(error)) => {
            let cause = error
                .raw_os_error()
                .map_or("Unknown error", |code| nix::errno::Errno::from_raw(code).desc());
            life.crash(
                &format!(
                    "LowLevelFatalError [File:Unknown] [Line: 136]\nException thrown: bind: {cause}"
                ),
                SEGFAULT,
            );
        }
        Err(error) => life.crash(&format!("error: {error}"), 1),
    }
    let status = life.wait_for_end();
    if status == SEGFAULT {
        print("Signal 11 caught.");
        let _ = signal_hook::low_level::emulate_default_handler(SIGSEGV);
    }
    ExitCode::from(status)
}

fn prepare(life: &Arc<Life>, switches: &Switches) -> io::Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let (life, ignore, segfault) =
        (Arc::clone(life), switches.ignore_sigterm, switches.segfault_on_sigterm);
    thread::spawn(move || {
        for signal in signals.forever().filter(|signal| !(ignore && *signal == SIGTERM)) {
            life.request_exit(if segfault { SEGFAULT } else { 128 + signal as u8 });
        }
    });
    Ok(())
}
