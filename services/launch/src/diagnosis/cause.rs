//! Every known cause of a failure, with the text that shows it and what to do.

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
    pub cause: Cause,
    pub reason: &'static str,
    pub signatures: &'static [&'static str],
    pub retry: Retry,
    pub summary: &'static str,
    pub remedy: &'static str,
}

macro_rules! causes {
    ($($cause:ident $reason:literal $retry:ident $signatures:tt $summary:literal $remedy:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Cause {
            $(#[doc = $summary] #[serde(rename = $reason)] $cause),+
        }

        /// In the order of `Cause`.
        pub(super) const TABLE: &[Row] = &[$(Row {
            cause: Cause::$cause,
            reason: $reason,
            signatures: &$signatures,
            retry: Retry::$retry,
            summary: $summary,
            remedy: $remedy,
        }),+];
    };
}

causes! {
    RunAsRoot "RUN_AS_ROOT" No ["Refusing to run with the root privileges"]
        "CARLA refuses to run as root" "give --run-as USER to 'carlad serve', or to this command if it uses no daemon; CARLAD_RUN_AS does the same";
    MissingLibrary "MISSING_LIBRARY" No ["error while loading shared libraries"]
        "a shared library is missing" "install the library that the evidence names; libomp.so.5 is in the package libomp5";
    WrongArchitecture "WRONG_ARCHITECTURE" No ["Exec format error"]
        "the simulator was built for another processor" "use an x86-64 host";
    InstallUnreadable "INSTALL_UNREADABLE" No [".sh: Permission denied", "-Linux-Shipping: Permission denied"]
        "the simulator's user may not run the install" "give --run-as the install's owner, or run chmod -R a+rX on it";
    PortInUse "PORT_IN_USE" OnOtherPorts ["bind: Address already in use", "CARLA server failed to start on RPC port"]
        "one of the server's three ports is taken" "choose another port, or let carlad pick";
    PortForbidden "PORT_FORBIDDEN" No ["bind: Permission denied"]
        "the server may not bind its ports" "use ports above 1023";
    SoftwareRenderer "SOFTWARE_RENDERER" No ["lavapipe is not a conformant vulkan implementation"]
        "Vulkan offers a software renderer" "install the GPU's Vulkan driver, or choose a real GPU with --gpu";
    DisplayUnusable "DISPLAY_UNUSABLE" No ["VK_ERROR_INITIALIZATION_FAILED", "X Error of failed request"]
        "the display cannot be used" "start without --window";
    OutOfVideoMemory "OUT_OF_VIDEO_MEMORY" WithLessLoad ["VK_ERROR_OUT_OF_DEVICE_MEMORY", "Out of memory on Vulkan"]
        "the GPU ran out of memory" "run fewer servers or cameras on this GPU";
    GpuLost "GPU_LOST" Yes ["VK_ERROR_DEVICE_LOST"]
        "the GPU was reset or its driver failed" "restart the server, and use another GPU if it recurs";
    RenderStall "RENDER_STALL" Once ["GameThread timed out waiting for RenderThread after"]
        "the renderer stalled" "check the adapter and its driver with carlad doctor, and the GPU's load";
    UncookedDistanceFields "UNCOOKED_DISTANCE_FIELDS" No ["IsValidDistanceFieldVolume"]
        "the editor crashed on rendering uncooked content" "start with --nullrhi, or cook a package";
    CameraWithoutRendering "CAMERA_WITHOUT_RENDERING" No ["ImageUtil::ReadImageDataBegin"]
        "a camera was attached to a server that does not render" "start without --nullrhi, or attach no camera";
    GbufferSubscription "GBUFFER_SUBSCRIPTION" Yes ["Assertion failed: Stream.has_value()"]
        "a client subscribed to a G-buffer" "do not use G-buffers on this build";
    UncookedBinary "UNCOOKED_BINARY" No ["built to load COOKED content"]
        "the game binary has no cooked content" "start with --mode editor, or cook a package";
    TraceDaemon "TRACE_DAEMON" Yes ["Writer_WorkerThread"]
        "a leftover Unreal trace daemon crashed the server" "add -notrace to the extra arguments";
    SocketClose "SOCKET_CLOSE" Yes ["close: Bad file descriptor"]
        "the server crashed on closing a connection" "restart it, and keep clients connected instead of reconnecting often";
    TooManyFiles "TOO_MANY_FILES" Yes ["Too many open files"]
        "the server ran out of file descriptors" "raise the limit on open files, and restart the server regularly";
    NoGraphics "NO_GRAPHICS" No []
        "the simulator left at once without a word, as it does with no usable Vulkan device or display"
        "run carlad doctor; in a container set NVIDIA_DRIVER_CAPABILITIES=all; a start with --nullrhi confirms it";
    LowQualityMapChange "LOW_QUALITY_MAP_CHANGE" No []
        "the server crashed on a map change at Low quality, a known fault" "start with --quality Epic";
    Crash "CRASH" Yes []
        "the server crashed" "restart it; if this follows many sensor or map changes it is leaked memory, so restart it regularly";
    Killed "KILLED" Yes []
        "the server was killed, most often by the kernel for lack of memory" "give it more memory; the kernel's log says whether that was why";
    Exited "EXITED" Yes []
        "the server exited" "read its log";
    NotAnswering "NOT_ANSWERING" Once []
        "the server runs but does not answer" "allow more time, as a first start compiles shaders, and check the host with carlad doctor";
}

impl Cause {
    /// A stable name for programs, such as `PORT_IN_USE`.
    pub fn reason(self) -> &'static str {
        self.row().reason
    }

    pub(super) fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }
}
