//! Every known cause of a failure, with its usual wording and whether a retry can help.

use serde::{Deserialize, Serialize};

/// Whether starting again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// Not until the remedy is applied.
    No,
    Yes,
    Once,
    OnOtherPorts,
    WithLessLoad,
}

pub(super) struct Row {
    pub reason: &'static str,
    pub retry: Retry,
    pub summary: &'static str,
    pub remedy: &'static str,
}

macro_rules! causes {
    ($($cause:ident $reason:literal $retry:ident $summary:literal $remedy:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Cause {
            $(#[doc = $summary] #[serde(rename = $reason)] $cause),+
        }

        /// In the order of `Cause`.
        const TABLE: &[Row] = &[$(Row {
            reason: $reason,
            retry: Retry::$retry,
            summary: $summary,
            remedy: $remedy,
        }),+];
    };
}

causes! {
    RunAsRoot "RUN_AS_ROOT" No "CARLA refuses to run as root"
        "give --run-as USER to 'carlad serve', or to this command if it uses no daemon; CARLAD_RUN_AS does the same";
    MissingLibrary "MISSING_LIBRARY" No "a shared library is missing"
        "install the library that the evidence names; libomp.so.5 is in the package libomp5; for one of CARLA's own, such as libChronoEngine.so, extract the archive again";
    WrongArchitecture "WRONG_ARCHITECTURE" No "the simulator was built for another processor"
        "use an x86-64 host with a 64-bit system";
    InstallUnreadable "INSTALL_UNREADABLE" No "the simulator's user may not run the install"
        "run chmod -R a+rX on the install and chmod a+x on the file that the evidence names, and keep it off a noexec mount";
    PortInUse "PORT_IN_USE" OnOtherPorts "one of the server's three ports is taken"
        "choose another port, or let carlad pick";
    PortForbidden "PORT_FORBIDDEN" No "the server may not bind its ports" "use ports above 1023";
    SoftwareRenderer "SOFTWARE_RENDERER" No "Vulkan offers a software renderer"
        "install the GPU's Vulkan driver, or choose a real GPU with --gpu";
    DisplayUnusable "DISPLAY_UNUSABLE" No "the display cannot be used"
        "start without --window; for a window, choose the GPU that drives the display with --gpu";
    OutOfVideoMemory "OUT_OF_VIDEO_MEMORY" WithLessLoad "the GPU ran out of memory"
        "run fewer servers or cameras on this GPU, or use a larger GPU";
    GpuLost "GPU_LOST" Yes "the GPU was reset or its driver failed"
        "restart the server; if it recurs, update the driver, lower the load or choose another GPU with --gpu";
    RenderStall "RENDER_STALL" Once "the renderer stalled"
        "check the adapter and its driver with carlad doctor, and the GPU's load";
    UncookedDistanceFields "UNCOOKED_DISTANCE_FIELDS" No "the editor crashed on rendering uncooked content"
        "start with --nullrhi, or cook a package";
    CameraWithoutRendering "CAMERA_WITHOUT_RENDERING" No "a camera was attached to a server that does not render"
        "start without --nullrhi, or attach no camera";
    GbufferSubscription "GBUFFER_SUBSCRIPTION" Yes "a client subscribed to a G-buffer"
        "do not use G-buffers on this build";
    UncookedBinary "UNCOOKED_BINARY" No "the game binary has no cooked content for this renderer"
        "in a source checkout, start with --mode editor or cook a package; in a package, check Vulkan with carlad doctor, then extract it again";
    TraceDaemon "TRACE_DAEMON" Yes "a leftover Unreal trace daemon crashed the server"
        "add -notrace to simulator.arguments in the configuration";
    SocketClose "SOCKET_CLOSE" Yes "the server crashed on closing a connection"
        "restart it, and keep clients connected instead of reconnecting often";
    TooManyFiles "TOO_MANY_FILES" Yes "the server ran out of file descriptors"
        "raise the limit on open files, and restart the server regularly";
    NoGraphics "NO_GRAPHICS" No "the simulator found no usable Vulkan device"
        "run carlad doctor, and install the GPU's Vulkan driver; in a container set NVIDIA_DRIVER_CAPABILITIES=all; a start with --nullrhi needs no GPU";
    LowQualityMapChange "LOW_QUALITY_MAP_CHANGE" No "the server crashed on a map change at Low quality, a known fault"
        "start with --quality Epic";
    Crash "CRASH" Yes "the server crashed"
        "restart it; if it recurs, look at the last calls of its clients, as a bad argument can crash it";
    Killed "KILLED" Yes "the server was killed"
        "find what sent the signal: a scheduler's limit, a watchdog such as systemd-oomd, or a script that kills by name";
    Exited "EXITED" Yes "the server exited"
        "the evidence has its last lines, if it printed any; check the host and the install with carlad doctor";
    NotAnswering "NOT_ANSWERING" Once "the server runs but does not answer"
        "allow more time, as a first start compiles shaders, and check the host with carlad doctor";
    CrashAtBoot "CRASH_AT_BOOT" Once "the server crashed before its first answer"
        "this mostly comes from graphics: check the GPU's Vulkan driver with carlad doctor, and try another --gpu; a start with --nullrhi confirms it";
    IllegalInstruction "ILLEGAL_INSTRUCTION" No "the server died of SIGILL, an illegal instruction, before its first answer"
        "use a newer processor, or pass the host's processor features on to the virtual machine; under emulation, use an x86-64 host";
    SystemTooOld "SYSTEM_TOO_OLD" No "the system's libraries are too old for this build"
        "use a newer distribution, or run CARLA in a container";
    IncompleteInstall "INCOMPLETE_INSTALL" No "a part of the install is missing or cut short"
        "check the free disk space and the archive's size, and extract the whole archive again";
    DamagedContent "DAMAGED_CONTENT" No "the install's content is damaged, or belongs to another version"
        "download CARLA and its additional maps in one version, and extract them again into an empty folder";
    OutOfMemory "OUT_OF_MEMORY" Yes "the server ran out of memory"
        "give it more memory, or run less beside it; a server that grows over hours needs regular restarts";
    DiskFull "DISK_FULL" Once "the server could not write, as a disk is full"
        "free space in the home folder of the simulator's user, in /tmp and in /dev/shm";
    ClientMismatch "CLIENT_MISMATCH" Yes "the server crashed on a message that it could not decode"
        "use a client of the server's version, and keep other programs off its ports";
    MapNotFound "MAP_NOT_FOUND" No "the editor does not have the map that it was started with"
        "check the map's name, and that the checkout's content has it";
    BadStandinOption "BAD_STANDIN_OPTION" No "the stand-in cannot use its options"
        "correct that switch or the folder of maps; 'carlad standin --help' lists the switches";
}

impl Cause {
    /// A stable name for programs, such as `PORT_IN_USE`.
    pub fn reason(self) -> &'static str {
        self.row().reason
    }

    /// What to do about it, in most cases.
    pub(crate) fn remedy(self) -> &'static str {
        self.row().remedy
    }

    pub(super) fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }
}
