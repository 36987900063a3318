use std::time::Duration;

use carlad_launch::*;

const NOISE: &str =
    "chmod: changing permissions of 'CarlaUE4-Linux-Shipping': Operation not permitted
4.26.2-0+++UE4+Release-4.26 522 0
5.5.0-0+UE5 1013 0
Disabling core dumps.
sh: 1: xdg-user-dir: not found";

fn ended(code: i32) -> Context {
    Context { exit: Some(Exit::Code(code)), ..Context::default() }
}

#[test]
fn the_first_specific_line_names_the_cause() {
    for (line, cause) in [
        ("Refusing to run with the root privileges.", Cause::RunAsRoot),
        (
            "x: error while loading shared libraries: libomp.so.5: cannot open",
            Cause::MissingLibrary,
        ),
        ("x: Exec format error", Cause::WrongArchitecture),
        ("bash: ./CarlaUnreal.sh: Permission denied", Cause::InstallUnreadable),
        ("Exception thrown: bind: Address already in use", Cause::PortInUse),
        ("CARLA server failed to start on RPC port 2000", Cause::PortInUse),
        ("Exception thrown: bind: Permission denied", Cause::PortForbidden),
        ("X Error of failed request:  BadDrawable", Cause::DisplayUnusable),
        ("with error VK_ERROR_OUT_OF_DEVICE_MEMORY", Cause::OutOfVideoMemory),
        ("with error VK_ERROR_DEVICE_LOST", Cause::GpuLost),
        ("GameThread timed out waiting for RenderThread after 60.00 secs", Cause::RenderStall),
        (
            "FDistanceFieldVolumeTexture::IsValidDistanceFieldVolume() const",
            Cause::UncookedDistanceFields,
        ),
        ("0x7f ImageUtil::ReadImageDataBegin()", Cause::CameraWithoutRendering),
        ("Assertion failed: Stream.has_value()", Cause::GbufferSubscription),
        ("Your application is built to load COOKED content.", Cause::UncookedBinary),
        ("UE::Trace::Private::Writer_WorkerThread()", Cause::TraceDaemon),
        ("Exception thrown: close: Bad file descriptor", Cause::SocketClose),
        ("accept: Too many open files", Cause::TooManyFiles),
    ] {
        let output = format!(
            "{NOISE}\nLowLevelFatalError [Line: 136]\n{line}\nSignal 11 caught.\nOut of memory on Vulkan"
        );
        let diagnosis = diagnose(output.lines(), &ended(139));
        assert_eq!(diagnosis.cause, cause);
        assert_eq!(diagnosis.evidence, ["LowLevelFatalError [Line: 136]", line]);
    }
}

#[test]
fn circumstances_explain_what_the_output_does_not() {
    let (ready, segfault) = (Context { was_ready: true, ..ended(139) }, "Signal 11 caught.");
    let lavapipe = "WARNING: lavapipe is not a conformant vulkan implementation, testing use only.";
    for (output, context, cause) in [
        ("", ended(1), Cause::NoGraphics),
        ("something new", ended(1), Cause::Exited),
        ("", ended(137), Cause::Killed),
        ("", Context::default(), Cause::NotAnswering),
        (lavapipe, Context::default(), Cause::SoftwareRenderer),
        (lavapipe, ready, Cause::Crash),
        (lavapipe, ended(137), Cause::Killed),
        (
            "Signal 11 caught.\nCrashReportClient started\nX Error of failed request",
            ready,
            Cause::Crash,
        ),
        (
            segfault,
            Context { loading_map: true, quality: Some(Quality::Low), ..ready },
            Cause::LowQualityMapChange,
        ),
    ] {
        let diagnosis = diagnose(NOISE.lines().chain(output.lines()), &context);
        assert_eq!(diagnosis.cause, cause, "{output}");
        assert!(diagnosis.evidence.iter().all(|line| !NOISE.contains(line)));
    }
}

#[test]
fn ros2_lines_say_whether_it_is_on() {
    let disabled = |text| ros2_notice(&format!("LogCarla: ROS2: {text}")).unwrap().is_disabled();
    assert!(!disabled("enabled with middleware 'fastdds'."));
    assert!(!disabled("--ros-domain-id=300 is out of range [0, 232]; using the default domain."));
    assert!(disabled("--rmw='zenoh' is not compiled into this binary. Available: FastDDS."));
    assert!(disabled("ROS2 enabled..."));
}

fn under(rendering: Rendering) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.rendering = Some(rendering);
    conditions
}

/// Each line is from a report in CARLA's tracker, whose number stands before it.
#[test]
fn faults_that_last_have_causes_of_their_own() {
    for (_report, line, cause) in [
        (
            8965,
            "MessageBox: Message : Failed to open descriptor file ../../../CarlaUnreal/CarlaUnreal.uproject",
            Cause::IncompleteInstall,
        ),
        (
            7035,
            "LogStreaming: Error: Couldn't find file for package /Game/Carla/Maps/Town01",
            Cause::IncompleteInstall,
        ),
        (
            2621,
            "The global shader cache file '/x/GlobalShaderCache-SF_VULKAN_SM5_NOUB.bin' is missing.",
            Cause::UncookedBinary,
        ),
        (
            1171,
            "LogInit: Warning: Could not initialize SDL: XRandR support is required but not available",
            Cause::DisplayUnusable,
        ),
        (
            2011,
            "XIO:  fatal IO error 13 (Permission denied) on X server \":0.0\"",
            Cause::DisplayUnusable,
        ),
        (
            8043,
            "Failed to link program. Current total programs: 220, precompile: 0",
            Cause::NoGraphics,
        ),
        (
            24,
            "CarlaUE4: /lib/x86_64-linux-gnu/libm.so.6: version `GLIBC_2.23' not found",
            Cause::SystemTooOld,
        ),
        (9049, "Refusing to run with root privileges", Cause::RunAsRoot),
        (733, "LogInit: Error: Could not create OpenGL 4.3 context", Cause::NoGraphics),
        (
            1700,
            "The map specified on the commandline '/Game/Maps/Town01' could not be found.",
            Cause::MapNotFound,
        ),
        (
            1570,
            "CarlaUE4: 2: CarlaUE4: Syntax error: word unexpected (expecting \")\")",
            Cause::WrongArchitecture,
        ),
    ] {
        let diagnosis = diagnose(NOISE.lines().chain([line]), &ended(1));
        assert_eq!((diagnosis.cause, diagnosis.retry), (cause, Retry::No), "{line}");
        assert_eq!(diagnosis.evidence, [line]);
    }
}

#[test]
fn the_evidence_has_the_warnings_the_fatal_line_and_the_first_frames() {
    let warning = "MESA-INTEL: warning: Haswell Vulkan support is incomplete";
    let fatal = ["LowLevelFatalError [File:Unknown] [Line: 136]", "Exception thrown: s >= 0.0"];
    let frames: Vec<_> = (0..9).map(|at| format!("0x000{at} libCarla.so!Road::At() []")).collect();
    let mut output = vec![warning, warning];
    output.extend(["a line of no interest"; 100].iter().chain(&fatal));
    output.extend(["Signal 11 caught.", "Malloc Size=65538 LargeMemoryPoolOffset=65554"]);
    output.extend(frames.iter().map(String::as_str));

    let diagnosis = diagnose(&output, &Context { was_ready: true, ..ended(139) });
    assert_eq!(diagnosis.summary, "the server crashed, with SIGSEGV: Exception thrown: s >= 0.0");
    assert_eq!(diagnosis.evidence[..4], [warning, fatal[0], fatal[1], "Signal 11 caught."]);
    assert_eq!(diagnosis.evidence[4..], frames[..5]);
}

#[test]
fn the_phase_the_signal_and_the_options_choose_the_cause_and_the_remedy() {
    let ready = |code| Context { was_ready: true, ..ended(code) };
    let old = Context { uptime: Duration::from_secs(7200), ..ready(139) };
    let (off_screen, none) = (under(Rendering::OffScreen), under(Rendering::Off));
    let mut short_of_memory = off_screen.clone();
    short_of_memory.kernel_killed_for_memory = true;
    let swap_chain = "Fatal error\nat VulkanSwapChain.cpp:530\nVK_ERROR_OUT_OF_DEVICE_MEMORY";
    let absurd = "Fatal error\nRan out of memory allocating 18446744068997660672 bytes";
    for (output, context, conditions, cause, says) in [
        ("", ended(139), &off_screen, Cause::CrashAtBoot, "graphics: check"),
        ("", ended(139), &none, Cause::CrashAtBoot, "check the install"),
        ("", ended(135), &off_screen, Cause::CrashAtBoot, "cut short"),
        ("", ended(1), &none, Cause::Exited, "exit code 1"),
        ("", ready(132), &off_screen, Cause::Crash, "SIGILL"),
        ("", ready(139), &none, Cause::Crash, "camera"),
        ("", old, &off_screen, Cause::Crash, "leaked memory"),
        ("Killed", ready(137), &off_screen, Cause::Killed, "SIGKILL"),
        ("", ready(143), &short_of_memory, Cause::Killed, "SIGTERM"),
        ("Killed", ready(137), &short_of_memory, Cause::OutOfMemory, "more memory"),
        (swap_chain, ready(139), &under(Rendering::Window), Cause::OutOfVideoMemory, "GPU"),
        (absurd, ended(139), &off_screen, Cause::CrashAtBoot, "allocating"),
    ] {
        let Diagnosis { cause: found, summary, remedy, .. } =
            diagnose_under(output.lines(), &context, conditions);
        let text = format!("{summary}. {remedy}");
        assert!(found == cause && text.contains(says), "{found:?}: {text}");
        assert_eq!(text.contains("leak"), says.contains("leak"), "{text}");
        assert!(cause != Cause::Killed || !text.contains("memory"), "{text}");
    }
}

#[test]
fn harmless_lines_change_no_verdict() {
    let harmless = "error: XDG_RUNTIME_DIR not set in the environment.
ALSA lib confmisc.c:767:(parse_card) cannot find card '0'
chmod: changing permissions of 'CarlaUE4-Linux-Shipping': Permission denied
MESA-INTEL: warning: Performance support disabled, consider sysctl dev.i915.perf_stream_paranoid=0
No protocol specified
Exiting abnormally (error code: 1)
Shutdown handler: cleanup.";
    let (conditions, running) = (under(Rendering::OffScreen), Context::default());
    for output in ["", "Signal 11 caught.", "Out of memory on Vulkan", "something new"] {
        for context in [ended(1), ended(137), Context { was_ready: true, ..ended(139) }, running] {
            let cause = |text: &str| diagnose_under(text.lines(), &context, &conditions).cause;
            assert_eq!(
                cause(&format!("{harmless}\n{output}\n{harmless}")),
                cause(output),
                "{output}"
            );
        }
    }
}
