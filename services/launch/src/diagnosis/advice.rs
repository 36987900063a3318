//! Words a cause for one failure, where the usual wording would not fit it.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::{Cause, Rendering, verdict::Case};
use crate::Engine;

/// A crash after this long may come from what the server has leaked.
const LONG_RUN: Duration = Duration::from_secs(30 * 60);

pub(super) fn summary(cause: Cause, case: &Case<'_>) -> String {
    let usual = cause.row().summary;
    let signal = case.signal().map(signal_name);
    match cause {
        Cause::Crash | Cause::CrashAtBoot => {
            let phase = if case.context.loading_map { " while it loaded a map" } else { "" };
            let signal = signal.map(|name| format!(", with {name}")).unwrap_or_default();
            let message = case.output.fatal_message().map(|text| format!(": {text}"));
            format!("{usual}{phase}{signal}{}", message.unwrap_or_default())
        }
        Cause::BadStandinOption => format!("{usual}: {}", case.standin_error().unwrap_or_default()),
        Cause::Killed => {
            format!("{usual} by a {} that carlad did not send", signal.unwrap_or_default())
        }
        Cause::OutOfMemory if case.output.sign().is_none() => {
            "the server was killed by SIGKILL as the kernel ran out of memory for it".into()
        }
        Cause::Exited => {
            case.context.exit.map_or(usual.into(), |exit| format!("{usual} with {exit}"))
        }
        Cause::NoGraphics if case.output.sign().is_none() => {
            "the simulator exited at once with no message, as it does with no usable Vulkan \
             device or display"
                .into()
        }
        Cause::LowQualityMapChange if !case.context.loading_map => {
            "the server crashed at Low quality around what looked like a client's map change, a \
             known fault"
                .into()
        }
        _ => usual.into(),
    }
}

pub(super) fn remedy(cause: Cause, case: &Case<'_>) -> String {
    let usual = cause.row().remedy;
    let has_window = case.conditions.rendering == Some(Rendering::Window);
    match cause {
        Cause::OutOfVideoMemory => video_memory(case).unwrap_or_else(|| usual.into()),
        Cause::Crash => after_crash(case).unwrap_or(usual).into(),
        Cause::CrashAtBoot if !case.renders() => {
            "it ran without graphics, so check the install with carlad doctor, and extract it again"
                .into()
        }
        Cause::CrashAtBoot if case.signal() == Some(libc::SIGBUS) => {
            "SIGBUS means a file that is cut short or a full /dev/shm: check the install with \
             carlad doctor, extract it again, and give a container more shared memory"
                .into()
        }
        Cause::CrashAtBoot | Cause::NoGraphics if has_window => {
            format!("first start without --window; if that fails too, {usual}")
        }
        Cause::DisplayUnusable if !case.may_have_window() => {
            "it needs no display, so unset DISPLAY and SDL_VIDEODRIVER for carlad".into()
        }
        _ => usual.into(),
    }
}

fn video_memory(case: &Case<'_>) -> Option<String> {
    let need = match case.conditions.engine {
        Some(Engine::Ue5) => "UE5 builds have failed to start on 6 GB",
        _ => "CARLA 0.9 asks for 6 to 8 GB",
    };
    Some(match case.conditions.gpu_shared_with.as_deref()? {
        [] if case.context.was_ready => {
            "no other server used this GPU, so use fewer or smaller cameras, a smaller map or a \
             larger GPU"
                .into()
        }
        [] => format!("it did not fit even alone, so use a larger GPU; {need}"),
        others => format!(
            "it shared the GPU with {}; run fewer of those, or choose another GPU with --gpu",
            others.join(", ")
        ),
    })
}

fn after_crash(case: &Case<'_>) -> Option<&'static str> {
    Some(if case.context.loading_map && case.context.was_ready {
        "restart it; after many map loads this is often leaked memory, and if one map always \
         crashes it, that map or its OpenDRIVE file is at fault"
    } else if case.context.loading_map {
        "restart it; if that map crashes it again, the map or its OpenDRIVE file is at fault, or \
         was made for another build"
    } else if !case.renders() {
        "restart it; it does not render, so if a client attached a camera, start without --nullrhi"
    } else if case.is_low_on_ue4() {
        "restart it; if a client was changing the map, that is a known fault at Low quality, so \
         start with --quality Epic"
    } else if case.context.uptime >= LONG_RUN {
        "restart it; after many sensor or map changes this is often leaked memory, so restart it \
         regularly"
    } else {
        return None;
    })
}

fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |it| it.as_str().into())
}
