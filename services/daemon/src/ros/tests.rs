//! Claims, with shell scripts in place of the probe and the router.

use std::{fs, time::Duration};

use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, net::TcpListener, time::timeout};

use super::{
    probe::{Probe, ProbeState},
    *,
};

/// Prints an observation with a clock publisher on domain 1 only.
const OBSERVE: &str = r#"
[ "$ROS_DOMAIN_ID" = 1 ] && clock='"bag"'
echo '[RTPS Warning] not for the daemon'
echo '{"format":1,"clock_publishers":['$clock'],"clock_ticking":false,"clock_rate_hz":0,"map_publishers":[],"map_bytes":null}'
"#;

/// A daemon whose probe runs `script`.
fn ros(script: &str, change: impl FnOnce(&mut RosConfig)) -> (Ros, TempDir) {
    let dir = TempDir::new().unwrap();
    let mut config = RosConfig {
        probe: Some(concat!(env!("CARGO_MANIFEST_DIR"), "/src/ros/scripted-probe.sh").into()),
        environment: [
            ("SCRIPT".into(), script.into()),
            ("DIR".into(), dir.path().display().to_string()),
        ]
        .into(),
        survey: Duration::ZERO,
        ..RosConfig::default()
    };
    change(&mut config);
    (Ros { default_domain: Ok(0), ..Ros::new(config, dir.path(), "localhost".into()) }, dir)
}

fn spec(rmw: Rmw, domain: Option<Domain>) -> v1::RosSpec {
    v1::RosSpec { rmw: rmw.into(), domain, ..Default::default() }
}

async fn first_state(ros: &Ros, rmw: Rmw, wanted: impl FnMut(&ProbeState) -> bool) -> ProbeState {
    let mut probe = Probe::start(&ros.config, Network::new(rmw, 0));
    let state = timeout(Duration::from_secs(60), probe.state.wait_for(wanted)).await;
    state.unwrap().unwrap().clone()
}

#[test]
fn bad_values_are_refused() {
    let (ros, _dir) = ros("", |_| {});
    assert!(ros.validate(&spec(Rmw::Zenoh, Some(Domain::DomainId(232)))).is_ok());
    for bad in [
        spec(Rmw::Fastdds, Some(Domain::DomainId(233))),
        v1::RosSpec { rmw: 9, ..Default::default() },
        v1::RosSpec { map_topic: 9, ..Default::default() },
    ] {
        assert_eq!(ros.validate(&bad).unwrap_err().reason(), ErrorReason::InvalidRequest);
    }
    assert_eq!((default_domain(""), default_domain(" 7\r")), (Ok(0), Ok(7)));
    assert!(["233", "-1", "auto"].iter().all(|bad| default_domain(bad).is_err()));
}

#[tokio::test]
async fn auto_passes_over_a_domain_with_a_clock_and_sharing_one_gives_a_warning() {
    let (ros, _dir) = ros(&format!("{OBSERVE} exec sleep 60"), |_| {});
    let first =
        ros.claim("a", &spec(Rmw::Cyclonedds, Some(Domain::AutoDomain(true)))).await.unwrap();
    let status = first.status();
    assert_eq!((status.domain_id, is_ready(status.condition())), (2, None));
    assert_eq!(status.environment["ROS_DOMAIN_ID"], "2");
    assert_eq!(status.environment["RMW_IMPLEMENTATION"], "rmw_cyclonedds_cpp");

    let second = ros.reclaim("b", &v1::RosSpec::default(), 2);
    assert!(first.warnings()[0].starts_with("server b is on ROS domain 2"));
    drop(first);
    assert_eq!(second.warnings(), [""; 0]);
}

#[tokio::test]
async fn the_other_dds_stands_in_for_a_missing_one_but_not_for_zenoh() {
    let only_fast_dds =
        r#"[ "$RMW_IMPLEMENTATION" = rmw_fastrtps_cpp ] || { echo not installed >&2; exit 1; }"#;
    let (ros, _dir) = ros(&format!("{only_fast_dds} {OBSERVE} exec sleep 60"), |_| {});
    let settled = |state: &ProbeState| *state != ProbeState::Pending;
    assert!(first_state(&ros, Rmw::Cyclonedds, settled).await.observation().is_some());
    assert_eq!(
        first_state(&ros, Rmw::Zenoh, settled).await,
        ProbeState::Failed("with rmw_zenoh_cpp it ended (exit status: 1): not installed".into())
    );
}

#[tokio::test]
async fn a_probe_that_dies_is_started_again_and_one_of_another_version_is_refused() {
    let script =
        format!(r#"mkdir "$DIR/ran" || {{ echo '{{"format":2}}'; exec sleep 60; }} {OBSERVE}"#);
    let (ros, dir) = ros(&script, |_| {});
    let state =
        first_state(&ros, Rmw::Fastdds, |state| matches!(state, ProbeState::Failed(_))).await;
    assert_eq!(state, ProbeState::Failed("it belongs to another version of carlad".into()));
    assert!(fs::exists(dir.path().join("ran")).unwrap());
}

#[tokio::test]
async fn zenoh_is_refused_unless_a_router_answers() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let _web_server = tokio::spawn(async move {
        let mut sockets = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(b"HTTP/1.1 400 Bad Request\r\n").await.ok();
            sockets.push(socket);
        }
    });
    for (command, cause) in
        [(&[][..], "does not speak Zenoh"), (&["false".to_owned()], "false ended with exit code 1")]
    {
        let (ros, _dir) = ros("", |config| {
            (config.zenoh_router, config.zenoh_router_command) = (address.clone(), command.into());
        });
        let error = ros.claim("a", &spec(Rmw::Zenoh, None)).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        let variables: Vec<_> =
            ros.reclaim("a", &spec(Rmw::Zenoh, None), 0).simulator_environment().collect();
        assert_eq!(variables[0].1, format!(r#"connect/endpoints=["tcp/{address}"]"#));
        ros.shutdown().await;
    }
}
