//! What happens between fork and exec.
//!
//! `std::process::Command` cannot do this job: its `spawn` returns only after the exec, and a
//! child held before that would keep every descriptor of ours open, other children's handshakes too.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_uint};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::{io, mem, ptr};

use nix::sys::signal::{SigSet, SigmaskHow};

use super::{User, file_limit};

/// Above the descriptors that shell scripts use for their own redirections.
const HANDSHAKE: RawFd = 10;
const LIFELINE: RawFd = 11;
const PORT_CLAIMS: [RawFd; 3] = [12, 13, 14];
const FIRST_UNUSED: RawFd = 15;
const F_SETSIG: c_int = 10;
const LAST_SIGNAL: c_int = 64;

/// What the child was doing when it failed. It reports the index, then `errno`.
pub(super) const STEPS: [&str; 4] =
    ["set up the process for", "change user for", "enter the working directory of", "run"];

/// All that the child needs, prepared beforehand as it may not allocate.
pub(super) struct Image<'a> {
    pub argv: Vec<CString>,
    pub envp: Vec<CString>,
    pub cwd: CString,
    pub user: Option<&'a User>,
    pub stdin: RawFd,
    pub output: RawFd,
    pub handshake: RawFd,
    pub lifeline: Option<RawFd>,
    pub port_claims: [Option<RawFd>; 3],
}

/// Forks a child that leads a new session and then waits for a byte on its handshake socket.
/// It exits if that closes first.
pub(super) fn fork_held(image: &Image<'_>) -> io::Result<i32> {
    let pointers = |strings: &[CString]| {
        strings.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect::<Vec<_>>()
    };
    let (argv, envp) = (pointers(&image.argv), pointers(&image.envp));
    // Our signal handlers must not run in the child, where they would write to our pipes.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the child makes only async-signal-safe calls, and ends in exec or _exit.
    let forked = match unsafe { libc::fork() } {
        // SAFETY: this is the child, and both arrays end in null and point into `image`.
        0 => unsafe { run(image, &argv, &envp) },
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid),
    };
    mask.thread_set_mask()?;
    forked
}

/// # Safety
/// Only for a freshly forked child, with null-terminated arrays of valid strings.
unsafe fn run(image: &Image<'_>, argv: &[*const c_char], envp: &[*const c_char]) -> ! {
    // SAFETY: system calls on memory that outlives them, in a process with one thread.
    unsafe {
        let check = |handshake: RawFd, step: c_int, result: c_int| {
            if result == -1 {
                let report = [step, *libc::__errno_location()];
                libc::write(handshake, report.as_ptr().cast(), size_of_val(&report));
                libc::_exit(127);
            }
            result
        };
        check(image.handshake, 0, libc::setsid());

        // Lifted out of the way first, since a source may sit on another's target.
        let lift =
            |fd: RawFd| check(image.handshake, 0, libc::fcntl(fd, libc::F_DUPFD, FIRST_UNUSED));
        let (stdin, output, handshake, lifeline) = (
            lift(image.stdin),
            lift(image.output),
            lift(image.handshake),
            image.lifeline.map(lift),
        );
        let port_claims = image.port_claims.map(|claim| claim.map(lift));
        for (from, to) in [(stdin, 0), (output, 1), (output, 2)] {
            check(handshake, 0, libc::dup2(from, to));
        }
        for fd in 3..FIRST_UNUSED {
            libc::close(fd);
        }
        check(handshake, 0, libc::dup3(handshake, HANDSHAKE, libc::O_CLOEXEC));
        if let Some(lifeline) = lifeline {
            check(HANDSHAKE, 0, libc::dup2(lifeline, LIFELINE));
        }
        for (claim, to) in port_claims.into_iter().zip(PORT_CLAIMS) {
            if let Some(claim) = claim {
                check(HANDSHAKE, 0, libc::dup2(claim, to));
            }
        }
        if libc::syscall(libc::SYS_close_range, FIRST_UNUSED, c_uint::MAX, 0) == -1 {
            // Linux before 5.9.
            for fd in FIRST_UNUSED..1 << 16 {
                libc::close(fd);
            }
        }

        for signal in 1..=LAST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());

        if libc::read(HANDSHAKE, [0u8].as_mut_ptr().cast(), 1) != 1 {
            libc::_exit(1);
        }
        // Lowering a soft limit cannot fail.
        let _ = file_limit::restore();
        if let Some(user) = image.user {
            check(HANDSHAKE, 1, libc::setgroups(user.groups.len(), user.groups.as_ptr()));
            check(HANDSHAKE, 1, libc::setgid(user.gid));
            check(HANDSHAKE, 1, libc::setuid(user.uid));
        }
        check(HANDSHAKE, 2, libc::chdir(image.cwd.as_ptr()));
        check(HANDSHAKE, 3, libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()));
        libc::_exit(127)
    }
}

/// Has the kernel send SIGKILL to a group when the last writer of this pipe closes. A parent
/// death signal would reach only the launcher script, and not the simulator under it.
pub(super) fn arm_lifeline(reader: &OwnedFd, group: i32) -> io::Result<()> {
    for (command, value) in
        [(libc::F_SETOWN, -group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
    {
        // SAFETY: each of these commands takes an integer, and the descriptor is open.
        if unsafe { libc::fcntl(reader.as_raw_fd(), command, value) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
