//! Weighs what the output shows with the phase, the signal and the options.

use std::time::Duration;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSYS, SIGTRAP};

use super::{Cause, Conditions, Context, Rendering, Retry, scan::Output};
use crate::{Engine, Exit, Quality};

/// An exit with no output within this time suggests a graphics problem.
const EARLY_EXIT: Duration = Duration::from_secs(30);
const CRASH_SIGNALS: [i32; 7] = [SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS];

/// All that is known of one failure.
pub(super) struct Case<'a> {
    pub output: &'a Output,
    pub context: &'a Context,
    pub conditions: &'a Conditions,
}

impl Case<'_> {
    pub fn cause(&self) -> Cause {
        match self.output.sign() {
            _ if self.standin_error().is_some() => Cause::BadStandinOption,
            Some(sign) => self.refine(sign),
            None => self.hinted_cause().unwrap_or_else(|| self.cause_from_circumstances()),
        }
    }

    pub fn retry(&self, cause: Cause) -> Retry {
        match cause {
            // Another client's load is only inferred.
            Cause::LowQualityMapChange if !self.context.loading_map => Retry::Once,
            // A display or a device that worked may come back.
            Cause::DisplayUnusable | Cause::NoGraphics if self.context.was_ready => Retry::Once,
            // The warning that it rests on may be hours old, as a release prints next to nothing.
            Cause::OutOfVideoMemory if self.context.was_ready && self.output.sign().is_none() => {
                Retry::Once
            }
            _ => cause.row().retry,
        }
    }

    /// What the stand-in said when it refused to start. It exits with 2 for a switch, else with 1.
    pub fn standin_error(&self) -> Option<&str> {
        let refused = self.conditions.is_standin
            && !self.context.was_ready
            && matches!(self.context.exit, Some(Exit::Code(1 | 2)));
        self.output.error_message().filter(|_| refused)
    }

    /// The signal that began its end. The crash handler may then die of another.
    pub fn signal(&self) -> Option<i32> {
        self.output.signal().or(match self.context.exit {
            Some(Exit::Signal(signal)) => Some(signal),
            Some(Exit::Code(code @ 129..=192)) => Some(code - 128),
            _ => None,
        })
    }

    /// Whether it failed before its first answer. A map load comes after that.
    pub fn at_boot(&self) -> bool {
        !self.context.was_ready && !self.context.loading_map
    }

    pub fn renders(&self) -> bool {
        self.conditions.rendering != Some(Rendering::Off)
    }

    pub fn may_have_window(&self) -> bool {
        self.conditions.rendering.is_none_or(|rendering| rendering == Rendering::Window)
    }

    /// Whether it ran at the quality at which UE4 can crash on a map change.
    pub fn is_low_on_ue4(&self) -> bool {
        self.context.quality == Some(Quality::Low) && self.conditions.engine != Some(Engine::Ue5)
    }

    fn crashed(&self) -> bool {
        self.output.has_fatal_error() || self.signal().is_some_and(|it| CRASH_SIGNALS.contains(&it))
    }

    fn refine(&self, sign: Cause) -> Cause {
        let in_swap_chain = self.output.fatal_error_mentions("VulkanSwapChain");
        match sign {
            // A swap chain belongs to a window, and fails with either code under a remote desktop.
            Cause::OutOfVideoMemory | Cause::OutOfMemory | Cause::NoGraphics
                if in_swap_chain && self.at_boot() && self.may_have_window() =>
            {
                Cause::DisplayUnusable
            }
            Cause::RenderStall | Cause::DisplayUnusable | Cause::NoGraphics
                if !self.context.was_ready && self.output.hints_at(Cause::SoftwareRenderer) =>
            {
                Cause::SoftwareRenderer
            }
            _ => sign,
        }
    }

    fn hinted_cause(&self) -> Option<Cause> {
        let (was_ready, runs) = (self.context.was_ready, self.context.exit.is_none());
        let was_killed = self.signal().is_some() && !self.crashed();
        let applies = [
            (Cause::OutOfVideoMemory, true),
            (Cause::DiskFull, self.signal().is_none_or(|signal| signal == SIGBUS)),
            (Cause::IncompleteInstall, !was_ready && !runs),
            (Cause::DisplayUnusable, self.at_boot() && self.may_have_window()),
            // Mesa warns whenever it is installed, also beside a GPU that works.
            (Cause::SoftwareRenderer, !was_ready && runs),
        ];
        let found =
            applies.into_iter().find(|(cause, holds)| *holds && self.output.hints_at(*cause));
        found.map(|(cause, _)| cause).filter(|_| !was_killed)
    }

    fn cause_from_circumstances(&self) -> Cause {
        let Context { exit, uptime, loading_map, .. } = *self.context;
        if self.crashed() {
            return match self.signal() {
                Some(SIGILL) if self.at_boot() && !self.output.has_fatal_error() => {
                    Cause::IllegalInstruction
                }
                _ if self.at_boot() => Cause::CrashAtBoot,
                _ if self.is_low_on_ue4() && (loading_map || self.conditions.near_map_load) => {
                    Cause::LowQualityMapChange
                }
                _ => Cause::Crash,
            };
        }
        match self.signal() {
            _ if exit.is_none() => Cause::NotAnswering,
            Some(SIGKILL) if self.conditions.kernel_killed_for_memory => Cause::OutOfMemory,
            Some(_) => Cause::Killed,
            None if self.at_boot()
                && self.renders()
                && self.output.is_silent()
                && uptime < EARLY_EXIT =>
            {
                Cause::NoGraphics
            }
            None => Cause::Exited,
        }
    }
}
