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
