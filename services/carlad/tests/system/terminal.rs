//! Text from a recording, a simulator or another user is printed as text, whatever it holds.

use std::{
    fs::{self, File},
    io::{Cursor, Read, Write},
    process::Stdio,
};

use carlad_launch::PortAllocator;
use carlad_recording::{
    ActorKind, Attribute, Contact, Frame, Header, PacketOrder, Position, Spawn, Width, Writer,
};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{Daemon, Ran, carlad, ran, soon, until};

/// An escape sequence in its 7-bit and 8-bit forms, a bell, a delete, a right-to-left override,
/// and a line of its own.
const CONTROLS: &str = "mark\x1b[2J\u{9b}2J\x07\x7f\u{202e}\r\nforged";
const TABLES: [&[&str]; 3] = [&["actors"], &["collisions"], &["blocked", "--min-time", "1"]];

/// A folder with `a.log`, in which two parked cars touch.
fn recording(map: &str, blueprint: &str, role: &str) -> TempDir {
    let (header, file) = (Header::new(map, 1_700_000_000), Cursor::new(Vec::new()));
    let mut writer = Writer::new(file, &header, Width::F32, PacketOrder::DoorsLast).unwrap();
    let car = |id, blueprint: &str, role: &str| Spawn {
        id,
        kind: ActorKind::Vehicle,
        blueprint: blueprint.into(),
        attributes: vec![Attribute { type_code: 3, key: "role_name".into(), value: role.into() }],
        ..Default::default()
    };
    for second in 0..4 {
        let mut frame = Frame::at(second.into());
        frame.positions = [7, 8].map(|id| Position { id, pose: Default::default() }).into();
        match second {
            0 => frame.spawns = vec![car(7, blueprint, role), car(8, "vehicle.audi.tt", "other")],
            2 => frame.contacts.push(Contact { actor: 7, other: 8, ..Default::default() }),
            _ => {}
        }
        writer.write(&frame).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.log"), writer.finish().unwrap().into_inner()).unwrap();
    folder
}

fn query(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = carlad();
    command.arg("recording").args(args).arg("a.log").current_dir(folder);
    command
}

async fn piped(folder: &TempDir, args: &[&str]) -> Ran {
    ran(&mut query(folder, args)).await
}

/// Runs a command with both of its outputs on a terminal, which must get the text and no control.
async fn assert_harmless(mut command: Command) {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let name = format!("{:?}", Vec::from_iter(command.as_std().get_args()));
    command.stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave);
    let mut child = command.spawn().unwrap();
    // The echo of a typed line ends the reading, as other tests' children may keep the terminal open.
    let mut end = File::from(terminal.master.try_clone().unwrap());
    let reading = tokio::task::spawn_blocking(move || {
        let (mut screen, mut bytes, mut piece) =
            (File::from(terminal.master), Vec::new(), [0; 4096]);
        while !bytes.ends_with(b"END\r\n") {
            let length = screen.read(&mut piece).unwrap();
            bytes.extend(&piece[..length]);
        }
        String::from_utf8(bytes).unwrap().replace("\r\n", "\n")
    });
    soon(child.wait()).await.unwrap();
    end.write_all(b"END\n").unwrap();
    assert_no_control(&name, &soon(reading).await.unwrap());
}

#[track_caller]
fn assert_no_control(name: &str, shown: &str) {
    let is_control = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
    assert!(shown.contains("mark"), "{name} left the text out: {shown:?}");
    assert!(!shown.contains(is_control) && !shown.contains("\nforged"), "{name}: {shown:?}");
}

#[tokio::test]
async fn a_trajectory_is_harmless_on_a_terminal_and_exact_in_a_pipe() {
    let folder = recording("Town03", CONTROLS, CONTROLS);
    assert_harmless(query(&folder, &["trajectory"])).await;
    let csv = piped(&folder, &["trajectory"]).await.ok();
    assert_eq!(csv.matches(&format!("\"{CONTROLS}\",\"{CONTROLS}\"")).count(), 4, "{csv:?}");
}

#[tokio::test]
async fn summaries_and_tables_are_harmless() {
    let folder = recording(CONTROLS, CONTROLS, CONTROLS);
    for args in TABLES.into_iter().chain([&["info"][..]]) {
        assert_harmless(query(&folder, args)).await;
    }
}

#[tokio::test]
async fn json_is_harmless_and_exact() {
    let folder = recording(CONTROLS, CONTROLS, CONTROLS);
    for args in TABLES.into_iter().chain([&["info"][..], &["trajectory"]]) {
        assert_harmless(query(&folder, &[args, &["--json"]].concat())).await;
    }
    assert_eq!(piped(&folder, &["actors", "--json"]).await.json()[0]["actor"]["role"], CONTROLS);
}

#[tokio::test]
async fn the_longest_text_fits_every_query_and_does_not_widen_other_rows() {
    for long in ["x".repeat(65_535), "é".repeat(32_767)] {
        let folder = recording(&long, &long, &long);
        for args in TABLES {
            let table = piped(&folder, args).await.ok();
            assert!(table.contains(&long), "{args:?} cut the text");
            assert!(table.lines().all(|line| line.contains(&long) || line.len() < 500), "{args:?}");
        }
        for args in [&["info"][..], &["trajectory"], &["plot"], &["plot", "--out", "a.svg"]] {
            piped(&folder, args).await.ok();
        }
    }
}

#[tokio::test]
async fn another_users_holder_name_is_harmless() {
    let (daemon, _) = Daemon::with_standin("0.9.16", &[]).await;
    let acquire = ["lease", "acquire", "--server", "sim", "--exclusive", "--holder", CONTROLS];
    daemon.cli(&acquire).await.ok();
    for args in [&["lease", "list"][..], &["lease", "list", "--json"], &acquire] {
        assert_harmless(daemon.command(args)).await;
    }
}

#[tokio::test]
async fn a_simulators_path_is_harmless_while_it_records() {
    let daemon = Daemon::start().await;
    let saved = daemon.path("mark\x1b[2J");
    fs::create_dir(&saved).unwrap();
    let ports = PortAllocator::default().reserve("test", None).unwrap();
    let mut standin = carlad();
    standin.arg("standin").arg(format!("-carla-rpc-port={}", ports.ports().rpc));
    standin.arg(format!("--standin-saved={}", saved.display())).stdout(Stdio::null());
    let _standin = standin.spawn().unwrap();
    until("it attaches", async || daemon.attach("sim", ports.ports().rpc).await.is_ok()).await;
    let clip = ["recording", "record", "clip", "sim", "a.log", "--on-server", "--duration", "0.1"];
    assert_harmless(daemon.command(&clip)).await;
}

#[tokio::test]
async fn the_daemons_log_is_harmless() {
    for format in [&[][..], &["--json"]] {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let mut serve = carlad();
        serve.args(["serve", "--listen", "127.0.0.1:0", "--state-dir", "state"]).args(format);
        serve.args(["--install", CONTROLS]).current_dir(&folder).stdout(Stdio::null());
        let _daemon = serve.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let read = || fs::read_to_string(&log).unwrap_or_default();
        until("it warns of the install", async || read().contains("does not exist")).await;
        assert_no_control("serve", &read());
    }
}
