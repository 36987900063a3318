//! `carlad verify`, on sound and on faulty stand-ins.

mod ticks;

mod sensors;

use std::{collections::BTreeMap, process::Stdio};

use carlad_standin::Stage;
use carlad_wire::{Description, Settings, Transform, Vec3};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Command,
};

use crate::support::*;

/// The verdict and the finding, by subject.
struct Report {
    code: Option<i32>,
    dialect: String,
    found: BTreeMap<String, (String, String)>,
}

impl Report {
    fn of(code: Option<i32>, json: &[u8]) -> Self {
        let report: serde_json::Value = serde_json::from_slice(json).unwrap();
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let rows = report["assumptions"].as_array().unwrap().iter();
        let found =
            rows.map(|row| (text(&row["subject"]), (text(&row["verdict"]), text(&row["finding"]))));
        Self { code, dialect: text(&report["dialect"]), found: found.collect() }
    }

    fn subjects(&self, verdict: &str) -> Vec<&str> {
        let rows = self.found.iter().filter(|(_, found)| found.0 == verdict);
        rows.map(|(subject, _)| subject.as_str()).collect()
    }

    #[track_caller]
    fn says(&self, subject: &str, verdict: &str, words: &str) {
        let (given, finding) = &self.found[subject];
        assert!(given == verdict && finding.contains(words), "{subject}: {:#?}", self.found);
    }

    #[track_caller]
    fn fails_only(&self, subjects: &[&str]) {
        assert_eq!(self.subjects("FAIL"), subjects, "{:#?}", self.found);
        assert_eq!(self.code, Some(i32::from(!subjects.is_empty())));
    }
}

fn command(port: u16, flags: &[&str]) -> Command {
    let mut command = carlad();
    command.args(["verify", &format!("localhost:{port}"), "--json"]).args(flags);
    command
}

async fn verify(port: u16, flags: &[&str]) -> Report {
    let Ran { code, out, .. } = ran(&mut command(port, flags)).await;
    Report::of(code, out.as_bytes())
}

/// Gives the world settings that are not the defaults.
async fn customise(simulator: &Simulator) -> Settings {
    let settings =
        Settings { fixed_delta_seconds: Some(0.02), max_substeps: 7, ..Default::default() };
    simulator.client().await.set_settings(&settings).await.unwrap();
    settings
}

async fn assert_restored(simulator: &Simulator, settings: Settings) {
    assert_eq!(simulator.client().await.settings().await.unwrap(), settings);
    assert_eq!((simulator.live("vehicle."), simulator.live("sensor.")), (vec![], vec![]));
}

#[tokio::test]
async fn each_dialect_passes_and_is_left_as_it_was() {
    for dialect in DIALECTS {
        let simulator = External::speaking(dialect).await;
        let (settings, client) = (customise(&simulator).await, simulator.client().await);
        let weather = carlad_wire::Weather { fog_density: 42.0, ..client.weather().await.unwrap() };
        client.set_weather(weather).await.unwrap();

        let report = verify(simulator.port, &["--yes"]).await;
        report.fails_only(&[]);
        assert!(report.dialect.starts_with(dialect));
        let warnings: &[&str] =
            if crate::support::is_unreleased(dialect) { &["dialect"] } else { &[] };
        assert_eq!(report.subjects("WARN"), warnings, "{:#?}", report.found);
        for subject in report.subjects("SKIP") {
            report.says(subject, "SKIP", "this build lacks it");
        }
        assert!(report.subjects("PASS").len() >= 30);
        assert_restored(&simulator, settings).await;
        assert_eq!(client.weather().await.unwrap(), weather);
    }
}

#[tokio::test]
async fn a_package_that_lists_no_maps_is_in_doubt() {
    let simulator = External::start(&["--standin-dialect=1.0", "--standin-unlisted-maps"]).await;
    let report = verify(simulator.port, &[]).await;
    report.fails_only(&[]);
    report.says("maps", "WARN", "none is listed");
}

#[tokio::test]
async fn without_consent_it_only_reads() {
    let simulator = External::start(&[]).await;
    let text = ran(carlad().args(["verify", &format!("127.0.0.1:{}", simulator.port)])).await.ok();
    assert!(
        text.contains("8 passed, 0 in doubt, 0 failed") && text.contains("with --yes"),
        "{text}"
    );
    for event in simulator.events() {
        // A call without arguments is turned away before it runs, which shows the dialect.
        let carlad_standin::Event::Call { method, args, .. } = event else { continue };
        let reads = ["get_", "show_", "is_", "version"].iter().any(|verb| method.starts_with(verb));
        assert!(reads || args.is_empty(), "{method}");
    }
}

#[tokio::test]
async fn at_a_terminal_it_asks_before_it_changes_the_world() {
    for (answer, agrees) in [("\n", false), ("no\n", false), (" Yes\n", true)] {
        let simulator = External::start(&[]).await;
        let terminal = nix::pty::openpty(None, None).unwrap();
        nix::unistd::write(&terminal.master, answer.as_bytes()).unwrap();
        let asked = ran(command(simulator.port, &["--no-cameras"]).stdin(terminal.slave)).await;
        assert!(asked.err.contains("change the world"), "{asked:?}");
        Report::of(asked.code, asked.out.as_bytes()).fails_only(&[]);
        let ticked = simulator.calls().iter().any(|method| method == "tick_cue");
        assert_eq!(ticked, agrees, "{answer:?}");
    }
}

#[tokio::test]
async fn another_clients_actors_are_spared() {
    let simulator = External::start(&["-nullrhi"]).await;
    let client = simulator.client().await;
    let definitions = client.definitions().await.unwrap();
    let far = Transform { location: Vec3::new(0.0, 500.0, 0.0), ..Default::default() };
    client.spawn(&Description::from(&definitions[0]), far).await.unwrap();
    let before = simulator.live("");

    let report = verify(simulator.port, &["--yes", "--no-cameras"]).await;
    report.fails_only(&[]);
    report.says("sensor.camera.rgb", "SKIP", "--no-cameras");
    report.says("sensor.lidar.ray_cast", "PASS", "8 channels");
    report.says("map load", "SKIP", "someone's vehicle.");
    assert_eq!(simulator.live(""), before);
}

#[tokio::test]
async fn a_silent_sensor_fails() {
    let simulator = External::start(&["--standin-silent-sensor=sensor.other.imu"]).await;
    let settings = customise(&simulator).await;
    let report = verify(simulator.port, &["--yes", "--no-cameras", "--timeout=10"]).await;
    report.fails_only(&["sensor.other.imu"]);
    assert_restored(&simulator, settings).await;
}

#[tokio::test]
async fn an_unknown_build_fails_and_is_restored() {
    let simulator = External::start(&["--standin-dialect=unknown"]).await;
    let settings = customise(&simulator).await;
    let report = verify(simulator.port, &["--yes"]).await;
    report.fails_only(&["synchronous mode"]);
    report.says("synchronous mode", "FAIL", "unknown form of stream messages");
    report.says("dialect", "WARN", "no known release");
    assert_restored(&simulator, settings).await;
}

#[tokio::test]
async fn a_simulator_that_drops_an_extra_attribute_fails() {
    let simulator = External::start(&[]).await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, target) = (relay.local_addr().unwrap().port(), simulator.port);
    tokio::spawn(async move {
        let (mut from_verify, mut to_verify) = relay.accept().await.unwrap().0.into_split();
        let server = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
        let (mut from_server, mut to_server) = server.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_verify).await });
        // Renames the attribute, whose name follows the start of an array of three.
        let (name, mut bytes) = (b"\x93\xadcarlad_verify", vec![0; 1 << 16]);
        while let Ok(count @ 1..) = from_verify.read(&mut bytes).await {
            if let Some(start) = bytes[..count].windows(name.len()).position(|part| part == name) {
                bytes[start + 2] = b'x';
            }
            to_server.write_all(&bytes[..count]).await.unwrap();
        }
    });
    verify(port, &["--yes", "--no-cameras"]).await.fails_only(&["extra attribute"]);
}

#[tokio::test]
async fn a_crash_fails_and_skips_the_rest() {
    let simulator = External::start(&["-nullrhi"]).await;
    let report = verify(simulator.port, &["--yes"]).await;
    assert_eq!(report.code, Some(1));
    report.says("sensor.camera.depth", "FAIL", "");
    report.says("replay", "SKIP", "the connection is lost");
    report.says("restore", "FAIL", "cannot connect");
}

#[tokio::test]
async fn a_hung_simulator_fails_without_being_changed() {
    let simulator = External::start(&[]).await;
    simulator.hold(Stage::Game).unwrap();
    let report = verify(simulator.port, &["--yes", "--timeout=1"]).await;
    report.fails_only(&["episode"]);
    report.says("restore", "SKIP", "nothing was changed");
}

#[tokio::test]
async fn ctrl_c_restores_the_world() {
    let simulator = External::start(&["--standin-silent-sensor=sensor.other.gnss"]).await;
    let settings = customise(&simulator).await;
    let mut command = command(simulator.port, &["--yes", "--no-cameras", "--timeout=600"]);
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    until("it waits for the sensor", async || !simulator.live("sensor.other.gnss").is_empty())
        .await;
    kill(Pid::from_raw(child.id().unwrap() as i32), Signal::SIGINT).unwrap();

    let output = soon(child.wait_with_output()).await.unwrap();
    let report = Report::of(output.status.code(), &output.stdout);
    assert_eq!(report.code, Some(1));
    report.says("sensor.other.gnss", "SKIP", "interrupted");
    report.says("restore", "PASS", "");
    assert_restored(&simulator, settings).await;
}

#[tokio::test]
async fn an_address_without_a_port_is_bad_usage() {
    ran(carlad().args(["verify", "localhost"])).await.fails(2, "no HOST:PORT");
}
