//! The stand-in's maps, switches and missing calls under `carlad run`.

use std::fs;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{NoDaemon, POOL, Running};
use crate::support::{Daemon, Ran, in_every_dialect, ran, soon, write_town};

/// Prints its port, and exits with the status that it reads.
const WAITING: &str = "echo $CARLA_PORT; read -r status; exit $status";

in_every_dialect!(carlads_own_calls_are_not_reported);

async fn run(no_daemon: &NoDaemon, options: &str) -> Ran {
    let args = Vec::from_iter(["run"].into_iter().chain(options.split(' ')).chain(["--", "true"]));
    ran(&mut no_daemon.command(&args)).await
}

/// Calls a method with no arguments, and waits for the start of the reply.
async fn call(port: &str, method: &str) {
    let mut socket = TcpStream::connect(format!("127.0.0.1:{port}")).await.unwrap();
    socket.write_all(&carlad_wire::rpc::encode(&(0, 1, method, ((false,),)))).await.unwrap();
    soon(socket.read_u8()).await.unwrap();
}

#[tokio::test]
async fn a_private_daemon_takes_any_folder_and_switch_with_paths_from_the_working_directory() {
    let no_daemon = NoDaemon::new();
    write_town(&no_daemon.folder.path().join("maps"), "MyTown");
    let options = "--standin-maps maps --map MyTown_Opt --standin-switch call-log=calls.jsonl";
    let run = run(&no_daemon, options).await;
    assert!(run.code == Some(0) && run.err.contains(" on MyTown_Opt "), "{run:?}");
    let calls = fs::read_to_string(no_daemon.folder.path().join("calls.jsonl")).unwrap();
    assert!(calls.contains("MyTown_Opt"));
}

#[tokio::test]
async fn a_private_daemon_allows_no_other_switch_that_writes() {
    let no_daemon = NoDaemon::new();
    let start = [env!("CARGO_BIN_EXE_carlad"), "server", "start", "other", "--standin-switch"];
    let args = ["run", "--standin-switch", "call-log=own", "--"].into_iter().chain(start);
    let args = Vec::from_iter(args.chain(["call-log=other"]));
    ran(&mut no_daemon.command(&args)).await.fails(1, "[NOT_ALLOWED]");
}

#[tokio::test]
async fn a_broken_map_that_nobody_wants_fails_no_start() {
    let no_daemon = NoDaemon::new();
    write_town(&no_daemon.folder.path().join("maps"), "Good");
    fs::write(no_daemon.folder.path().join("maps/Broken.xodr"), "<OpenDRIVE><road").unwrap();
    let run = run(&no_daemon, "--standin-maps maps --map Good").await;
    assert!(run.code == Some(0) && run.err.contains(" on Good "), "{run:?}");
}

#[tokio::test]
async fn the_standins_own_error_is_shown_and_not_retried() {
    let no_daemon = NoDaemon::new();
    fs::create_dir(no_daemon.folder.path().join("empty")).unwrap();
    for (options, saying) in [
        ("--standin-switch sceneri", "unexpected argument '--standin-sceneri'"),
        ("--standin-switch fps=fast", "invalid value 'fast'"),
        ("--standin-maps empty", ".xodr"),
        ("--standin-maps missing", "/missing"),
    ] {
        let run = run(&no_daemon, &format!("--retries 1 {options}")).await;
        assert!(
            run.err.contains("cannot use its options: ") && !run.err.contains("retry 1"),
            "{run:?}"
        );
        run.fails(1, saying);
    }
    write_town(&no_daemon.folder.path().join("maps"), "Good");
    fs::write(no_daemon.folder.path().join("maps/Torn.xodr"), "<OpenDRIVE><road").unwrap();
    run(&no_daemon, "--standin-maps maps --map Torn").await.fails(1, "Torn.xodr: line 1");
    run(&no_daemon, "--standin-switch dialect=0.10.0 --dialect 0.9.15").await.fails(2, "drop one");
    for other in ["--pool warm", "--install /opt/carla"] {
        run(&no_daemon, &format!("--standin-maps maps {other}")).await.fails(2, "cannot be used");
    }
}

async fn carlads_own_calls_are_not_reported(dialect: &str) {
    let run = run(&NoDaemon::new(), &format!("--standin --dialect {dialect}")).await;
    assert!(run.code == Some(0) && !run.err.contains("lacks"), "{run:?}");
}

#[tokio::test]
async fn a_missing_call_is_named_once_while_the_command_runs() {
    let daemon = Daemon::start().await;
    let mut run = Running::script(&daemon, &["--standin"], WAITING);
    let port = run.line().await;
    call(&port, "paint_the_sky").await;
    let mut errors = BufReader::new(run.child.stderr.take().unwrap()).lines();
    let line = "carlad: warning: the stand-in lacks the call \"paint_the_sky\"";
    while !soon(errors.next_line()).await.unwrap().unwrap().starts_with(line) {}

    call(&port, "paint_the_sky").await;
    call(&port, "last\nword").await;
    run.send("0\n").await;
    let mut rest = String::new();
    soon(errors.into_inner().read_to_string(&mut rest)).await.unwrap();
    assert!(rest.contains(r#""last\nword""#) && !rest.contains("paint_the_sky"), "{rest}");
    assert_eq!(run.finish().await.code, Some(0));
}

#[tokio::test]
async fn what_a_pools_server_logged_earlier_is_repeated_only_if_the_command_fails() {
    let daemon = Daemon::with_config(POOL).await;
    for (status, is_named) in [("0\n", true), ("0\n", false), ("3\n", true)] {
        let mut run = Running::script(&daemon, &[], WAITING);
        call(&run.line().await, "paint_the_sky").await;
        run.send(status).await;
        let run = run.finish().await;
        assert_eq!(run.err.contains("paint_the_sky"), is_named, "{run:?}");
    }
}
