//! The file, the variables and the flags.

use std::{fs::File, net::TcpListener, path::Path, process::Stdio};

use carlad_api::ConnectOptions;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;
use crate::support::{Ran, carlad, ran};

/// A daemon with JSON logs, for tests of flags and variables. Its folder is its home.
pub struct Served {
    pub options: ConnectOptions,
    child: Child,
}

impl Served {
    pub async fn start(folder: &Path, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = carlad();
        command.args(["--json", "serve", "--listen", "127.0.0.1:0"]).env("HOME", folder);
        // Killing it would leave its simulators behind.
        command.current_dir(folder).stdout(Stdio::piped()).kill_on_drop(false);
        command.stderr(File::create(folder.join("log")).unwrap());
        let mut child = prepare(&mut command).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let greeting = soon(lines.next_line()).await.unwrap().expect("it exited");
        let greeting: serde_json::Value = serde_json::from_str(&greeting).unwrap();
        Self { options: ConnectOptions::new(greeting["listening"].as_str().unwrap()), child }
    }

    pub fn client(&self, token: &str) -> Client {
        let mut options = self.options.clone();
        options.token = Some(token.into());
        Client::new(&options).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), Signal::SIGTERM).unwrap();
        while matches!(self.child.try_wait(), Ok(None)) {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

/// Runs a daemon on a port that the test holds. One that gets as far as binding fails with status 1.
async fn serve_on_taken_port(host: &str, config: &str, flags: &[&str]) -> Ran {
    let (folder, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    fs::write(folder.path().join("c.toml"), config).unwrap();
    fs::write(folder.path().join("token"), "word\n").unwrap();
    fs::write(folder.path().join("empty"), "\n").unwrap();
    let listen = format!("{host}:{}", taken.local_addr().unwrap().port());
    let mut command = carlad();
    command.args(["serve", "--config", "c.toml", "--state-dir", "state", "--listen", &listen]);
    let ran = ran(command.args(flags).current_dir(&folder)).await;
    assert!(!folder.path().join("state").exists(), "{config}");
    ran
}

#[tokio::test]
async fn a_bad_configuration_names_its_fault_before_a_port_is_bound() {
    for (config, saying) in [
        ("lisen = 1".into(), "line 1: unknown field `lisen`"),
        (format!("{POOL}sise = 2"), "line 4: unknown field `sise`"),
        ("[limits]\nwaiter = 2".into(), "unknown field `waiter`"),
        (format!("{POOL}size = -1"), "line 4, key `size`"),
        (format!("{POOL}size = 65"), "limits.servers"),
        (format!("{POOL}{POOL}"), "two pools are named \"p\""),
        (format!("{POOL}gpus = [0]\nsize = 2"), "raise slots_per_gpu"),
        (format!("{POOL}quality = 'Best'"), "is not one of Low"),
        (format!("{POOL}rmw = 'zenoh'"), "need ros2 = true"),
        (format!("{POOL}ros2 = true\nros_domain_id = 232\nsize = 2"), "233 is out of range"),
        (format!("{POOL}port = 80"), "from 1024 to 65533"),
        (format!("{POOL}ros2 = true\nros_domain_id = 'any'"), "or \"auto\""),
        (format!("{POOL}ros2 = true\n[[pools]]\nstandin = true\nros2 = true"), "on ROS domain 0"),
        ("[pools]\nstandin = true".into(), "line 1: start each pool with [[pools]]"),
        ("[pools.train]\nstandin = true".into(), "[[pools]]"),
        ("installs = ['']".into(), "installs has an empty path"),
        ("recordings_dir = '$HOME/kept'".into(), "recordings_dir has a variable"),
        ("attach_hosts = ['gpu:2000']".into(), "without a port"),
        ("[ros]\nzenoh_router = 'tcp/localhost:7447'".into(), "give HOST:PORT"),
        ("[limits]\nstreams = 0".into(), "limits.streams is 0"),
        ("[limits]\nfailed_servers = 0".into(), "limits.failed_servers is 0"),
        (format!("{POOL}port = 3000\n[[pools]]\nstandin = true\nport = 3002"), "overlap"),
        ("[[pools]]\nname = 'a b'".into(), "is no pool name"),
        ("[[pools]]".into(), "knows no CARLA install"),
        ("[[pools]]\ninstall = 'nowhere'".into(), "nowhere"),
        ("[peers]\naddresses = ['pods']".into(), "give HOST:PORT"),
        ("advertise_host = 'pod:80'".into(), "without a port"),
        ("token_file = 'missing'".into(), "cannot read token_file"),
        ("token_file = 'empty'".into(), "one line of printable ASCII"),
        ("[tls]\ncert = 'token'".into(), "missing field `key`"),
        ("[tls]\ncert = 'token'\nkey = 'token'".into(), "must be PEM"),
        ("run_as = 'no-such-user'".into(), "there is no user"),
    ] {
        serve_on_taken_port("127.0.0.1", &config, &[]).await.fails(2, saying);
    }
}

#[tokio::test]
async fn an_error_does_not_quote_a_misplaced_secret() {
    let ran = serve_on_taken_port("127.0.0.1", "token = 'hunter2'", &[]).await;
    assert!(!ran.err.contains("hunter2"), "{ran:?}");
    ran.fails(2, "`token_file`");
}

#[tokio::test]
async fn leaving_loopback_takes_a_token_or_the_insecure_flag() {
    serve_on_taken_port("0.0.0.0", "", &[]).await.fails(2, "--insecure");
    serve_on_taken_port("0.0.0.0", "", &["--insecure"]).await.fails(1, "cannot listen");
    serve_on_taken_port("0.0.0.0", "", &["--token-file", "token"]).await.fails(1, "cannot listen");
    let tls_alone = "[tls]\ncert = 'token'\nkey = 'token'";
    serve_on_taken_port("0.0.0.0", tls_alone, &[]).await.fails(2, "--insecure");
}

#[tokio::test]
async fn paths_start_at_the_file_and_a_flag_beats_a_variable_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("etc")).unwrap();
    fs::write(path("etc/token"), "\u{feff}word\r\n").unwrap();
    // As a Windows editor saves it.
    let config = format!(
        "\u{feff}state_dir = 'state'\nrecordings_dir = '~/kept'\ntoken_file = 'token'\n\
         name = 'file'\nadvertise_host = 'file'\n{POOL}"
    );
    fs::write(path("etc/c.toml"), config.replace('\n', "\r\n")).unwrap();
    let served = Served::start(folder.path(), |command| {
        command.args(["--config", "etc/c.toml", "--name", "flag"]);
        // As a template leaves those that have no value.
        command.env("CARLAD_STATE_DIR", "").env("CARLAD_DRAIN_SECONDS", "").env("CARLAD_LOG", "");
        command.env("CARLAD_NAME", "variable").env("CARLAD_ADVERTISE_HOST", "variable")
    })
    .await;
    let lease = acquire(&served.client("word")).await;
    assert_eq!((&*lease.daemon, &*lease.endpoint.unwrap().host), ("flag", "variable"));
    assert!(path("etc/state/journal.sqlite").exists() && path("kept").is_dir());
    drop(served);
    assert!(fs::read_to_string(path("log")).unwrap().contains("leased"));
}

#[tokio::test]
async fn a_mistyped_log_level_does_not_silence_the_daemon() {
    let mut serve = carlad();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--state-dir", "/dev/null/state"]);
    ran(serve.env("CARLAD_LOG", "warning")).await.fails(2, "CARLAD_LOG");
}

#[tokio::test]
async fn the_manual_lists_every_key_flag_and_variable() {
    let manual = include_str!("../../../../../docs/configuration.md");
    let mut names = Vec::new();
    for table in
        ["", "[simulator]", "[limits]", "[tls]", "[peers]", "[[pools]]", "[ros]", "[replay]"]
    {
        let said = serve_on_taken_port("127.0.0.1", &format!("{table}\nx = 1"), &[]).await.err;
        let (_, keys) = said.split_once("expected").unwrap();
        names.extend(keys.split('`').skip(1).step_by(2).map(String::from));
    }
    let help = ran(carlad().args(["serve", "--help"])).await.ok();
    let words = help.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    let options = words.filter(|word| word.starts_with("--") || word.starts_with("CARLAD_"));
    names.extend(options.filter(|word| *word != "--help").map(String::from));
    assert!(names.len() > 70, "{names:?}");
    let listed = |name: &String| {
        [format!("`{name}`"), format!("`{name} "), format!("[{name}]")]
            .iter()
            .any(|it| manual.contains(it))
    };
    names.retain(|name| !listed(name));
    assert_eq!(names, [""; 0]);
}

#[tokio::test]
async fn an_install_that_does_not_exist_is_a_warning_at_the_start() {
    let daemon = Daemon::with_config("installs = ['{dir}/misspelt']").await;
    assert!(daemon.log().contains("misspelt does not exist"), "{}", daemon.log());
}
