use std::net::TcpListener;
use std::time::Duration;

use carlad_launch::*;

use crate::support::*;

/// Bash under Python's name: it has Python's command line, and can open a connection.
async fn script(name: &str, server: &TcpListener, prelude: &str) -> (ProcessGroup, Tree) {
    let (tree, port) = (Tree::with(&[]), server.local_addr().unwrap().port());
    tree.write(name, format!("{prelude}\nexec 3<>/dev/tcp/127.0.0.1/{port}; echo up; read -u 3"));
    std::os::unix::fs::symlink("/bin/bash", tree.root.join("python3.11")).unwrap();
    let group = tree.spawn(&Command::new(
        tree.root.join("python3.11"),
        ["-u", name, "spawn", "--hold"],
        &tree.env(),
    ));
    tree.printed("up").await;
    (group, tree)
}

#[tokio::test]
async fn only_holders_of_this_server_are_interrupted() {
    let [ours, theirs] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let holder = script("vehicles.py", &ours, "").await;
    let elsewhere = script("walkers.py", &theirs, "").await;
    let deaf = script("traffic.py", &ours, "trap '' INT").await;
    let pids = |holders: &[Holder]| holders.iter().map(|holder| holder.pid).collect::<Vec<_>>();
    let server = ours.local_addr().unwrap();

    let report = interrupt_holders(server, &[], TIMEOUT).await.unwrap();
    assert_eq!(
        (pids(&report.stopped), pids(&report.stayed)),
        (vec![holder.0.identity().pid], vec![])
    );
    assert_eq!(holder.0.wait().await, Exit::Signal(libc::SIGINT));

    let report = interrupt_holders(
        server,
        &["traffic.py --hold".parse().unwrap()],
        Duration::from_millis(20),
    )
    .await
    .unwrap();
    assert_eq!(pids(&report.stayed), [deaf.0.identity().pid]);
    for (group, _) in [elsewhere, deaf] {
        assert_eq!(group.stop(TIMEOUT).await.unwrap(), Stopped::Terminated);
    }
}
