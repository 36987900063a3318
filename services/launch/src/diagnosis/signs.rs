//! What a line of output means. The texts here are in lower case, and so are the lines given.

use super::Cause::{self, *};

/// Each of these names its cause wherever it stands. The first row that matches counts.
const DECISIVE: &[(Cause, &[&str])] = &[
    (RunAsRoot, &["refusing to run with the root", "refusing to run with root"]),
    (SystemTooOld, &["version `glibc", "version `cxxabi_", "fatal: kernel too old"]),
    (
        IncompleteInstall,
        &[
            ": file too short",
            ": invalid elf header",
            "-linux-shipping: not found",
            "-linux-shipping: no such file",
            "failed to open descriptor file",
            "icu data directory was not discovered",
        ],
    ),
    (MissingLibrary, &["error while loading shared libraries", "symbol lookup error"]),
    (
        WrongArchitecture,
        // A shell reads a binary that the kernel refuses as a script.
        &["exec format error", "cannot execute binary file", "syntax error: word unexpected"],
    ),
    (InstallUnreadable, &[".sh: permission denied", "-linux-shipping: permission denied"]),
    (PortInUse, &["bind: address already in use", "carla server failed to start on rpc port"]),
    (PortForbidden, &["bind: permission denied"]),
    (
        DisplayUnusable,
        &[
            "x error of failed request",
            "fatal io error",
            "could not initialize sdl",
            "initsdl() failed",
            "vk_error_surface_lost",
        ],
    ),
    (
        NoGraphics,
        &[
            "compatible vulkan device",
            "compatible vulkan driver",
            "vulkan driver is required",
            "vulkan device could not be created",
            "vulkan failed to create instance",
            "vk_error_incompatible_driver",
            "vk_error_initialization_failed",
            "failed to link program",
            "could not create opengl",
        ],
    ),
    (
        OutOfVideoMemory,
        &[
            "vk_error_out_of_device_memory",
            "out of memory on vulkan",
            "out of device memory",
            "out of local memory",
            "out of video memory",
            // The search for another kind of memory, once one is used up.
            "getmemorytypefrompropertiesexcluding",
        ],
    ),
    (
        OutOfMemory,
        &["ran out of memory allocating", "std::bad_alloc", "vk_error_out_of_host_memory"],
    ),
    (GpuLost, &["vk_error_device_lost", "vkresult=-4"]),
    (RenderStall, &["gamethread timed out waiting for renderthread"]),
    (UncookedDistanceFields, &["isvaliddistancefieldvolume"]),
    (CameraWithoutRendering, &["imageutil::readimagedatabegin"]),
    (GbufferSubscription, &["assertion failed: stream.has_value()"]),
    (UncookedBinary, &["built to load cooked content", "global shader cache file"]),
    (TraceDaemon, &["writer_workerthread"]),
    (SocketClose, &["close: bad file descriptor"]),
    (TooManyFiles, &["too many open files"]),
    (MapNotFound, &["the map specified on the commandline"]),
    (ClientMismatch, &["uncaught exception of type clmdep_msgpack"]),
    (DamagedContent, &["serial size mismatch", "corrupt data found", "corrupt pak"]),
];

/// These name a cause only within a fatal error, as a server that goes on prints them too.
const WHEN_FATAL: &[(Cause, &[&str])] = &[
    (
        DamagedContent,
        &[
            "bad name index",
            "bad export index",
            "bad import index",
            "corrupt",
            "pak file",
            "saved with an older version",
            "saved with a newer",
            "missing shader resource",
            "/serialization/",
            ".uasset",
            ".uexp",
            ".ubulk",
        ],
    ),
    (
        IncompleteInstall,
        &[
            "failed to load package",
            "could not find superstruct",
            "couldn't load default material",
            "cannot load default material",
            "missing global shader",
            "failed to enter /game/",
        ],
    ),
    (DiskFull, &["no space left on device", "disk quota exceeded"]),
    (OutOfMemory, &["cannot allocate memory"]),
];

/// These explain a failure that follows soon and names no cause of its own.
const HINTS: &[(Cause, &[&str])] = &[
    (SoftwareRenderer, &["lavapipe is not a conformant vulkan implementation"]),
    (OutOfVideoMemory, &["failed to allocate device memory"]),
    (IncompleteInstall, &["couldn't find file for package"]),
    (DiskFull, &["no space left on device", "disk quota exceeded"]),
    (
        DisplayUnusable,
        &[
            "no protocol specified",
            "authorization required",
            "open display",
            "no available video device",
            "dri3",
        ],
    ),
];

/// What the graphics stack prints. It decides nothing, and belongs in the evidence.
const GRAPHICS_WARNINGS: &[&str] = &[
    "mesa-intel:",
    "intel-mesa:",
    "mesa: ",
    "mesa-loader:",
    "libegl warning",
    "libgl error",
    "not a conformant vulkan",
    "logvulkanrhi: warning",
    "logvulkanrhi: error",
];

/// What healthy servers print too, and what the crash handler prints for every crash.
const HARMLESS: &[&str] = &[
    "disabling core dumps.",
    "shutdown handler: ",
    "increasing per-process limit",
    "existing per-process limit",
    "-0+ue5 ",
    "xdg-user-dir",
    "xdg_runtime_dir",
    "chmod: ",
    "alsa lib ",
    "pulseaudio",
    "fontconfig ",
    "gtk-warning",
    "gtk-message",
    "setlocale",
    "no version information available",
    "cannot be preloaded",
    "no stream available with id",
    "error retrieving stream id",
    "trying to create rpc server for traffic manager",
    "largememorypooloffset",
    "crashhandler: signal=",
    "engine crash handling finished",
    "failed to find symbol file",
    "exiting abnormally (error code",
    "warning: the stand-in lacks",
];

const FATAL: &[&str] = &[
    "lowlevelfatalerror",
    "fatal error",
    "assertion failed",
    "terminating with uncaught exception",
    "terminate called",
    "=== critical error",
];

/// How a shell reports its child's death by a signal.
const SHELL_REPORTS: [(&str, i32); 7] = [
    ("segmentation fault", libc::SIGSEGV),
    ("illegal instruction", libc::SIGILL),
    ("bus error", libc::SIGBUS),
    ("floating point exception", libc::SIGFPE),
    ("aborted", libc::SIGABRT),
    ("killed", libc::SIGKILL),
    ("terminated", libc::SIGTERM),
];

fn has_any(line: &str, texts: &[&str]) -> bool {
    texts.iter().any(|text| line.contains(text))
}

fn cause_in(table: &[(Cause, &[&str])], line: &str) -> Option<Cause> {
    table.iter().find(|(_, texts)| has_any(line, texts)).map(|(cause, _)| *cause)
}

pub(super) fn decisive(line: &str) -> Option<Cause> {
    // A size of 20 digits is a negative number, and so no shortage.
    let is_negative = line.contains("allocating 18446744");
    cause_in(DECISIVE, line).filter(|_| !is_negative)
}

pub(super) fn when_fatal(line: &str) -> Option<Cause> {
    cause_in(WHEN_FATAL, line)
}

pub(super) fn hint(line: &str) -> Option<Cause> {
    cause_in(HINTS, line)
}

pub(super) fn is_graphics_warning(line: &str) -> bool {
    has_any(line, GRAPHICS_WARNINGS)
}

pub(super) fn is_harmless(line: &str) -> bool {
    let is_engine_version = line.contains("+++ue") && !begins_fatal_error(line);
    line.is_empty() || is_engine_version || line.ends_with(".sym\"") || has_any(line, HARMLESS)
}

pub(super) fn begins_fatal_error(line: &str) -> bool {
    has_any(line, FATAL)
}

/// Whether a line, in any case, belongs to the beginning of a crash.
pub fn is_fatal_line(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    begins_fatal_error(&line) || caught_signal(&line).is_some()
}

/// The signal in `Signal 11 caught.`, which ends nearly every fatal error and so names no cause.
pub(super) fn caught_signal(line: &str) -> Option<i32> {
    line.split_once(" caught.")?.0.rsplit_once("signal ")?.1.parse().ok()
}

/// The signal in `Killed`, or in `./CarlaUE4.sh: line 5: 27622 Segmentation fault ...`.
pub(super) fn reported_signal(line: &str) -> Option<i32> {
    let report = line.split_once(".sh: line ").map_or(line, |(_, rest)| rest);
    let report = report.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c));
    let is_whole = |rest: &str| rest.is_empty() || rest.starts_with(" (") || rest.starts_with("  ");
    let found =
        SHELL_REPORTS.iter().find(|(text, _)| report.strip_prefix(text).is_some_and(is_whole));
    found.map(|(_, signal)| *signal)
}

/// Such as `0x00007f12 libUE4Editor-Carla.so!AActor::Tick() [Actor.cpp:12]`.
pub(super) fn is_stack_frame(line: &str) -> bool {
    let has_function = line.split_once('!').is_some_and(|(_, function)| function.contains('('));
    line.starts_with("0x") || line.contains("[callstack]") || has_function
}
