use std::collections::BTreeSet;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;
use crate::support::until;

async fn get(daemon: &Daemon, path: &str) -> String {
    let mut socket = TcpStream::connect(side_address(daemon, "metrics-listen")).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: carlad\r\nConnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    soon(socket.read_to_string(&mut reply)).await.unwrap();
    reply
}

/// The series of counters and histograms, without their values.
fn counted_series(text: &str) -> BTreeSet<&str> {
    let samples = text.lines().filter(|line| line.starts_with("carlad_"));
    let series = samples.filter_map(|line| Some(line.rsplit_once(' ')?.0));
    series.filter(|series| series.contains("_total") || series.contains("_seconds_")).collect()
}

#[tokio::test]
async fn every_counter_is_there_before_its_first_event() {
    let simulator = "[simulator]\narguments = ['--standin-hold=boot']";
    let config = format!("metrics_listen = '127.0.0.1:0'\n{POOL}{simulator}");
    let text = get(&Daemon::with_config(&config).await, "/metrics").await;
    for sample in [
        concat!("carlad_build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"} 1"),
        r#"carlad_server_boot_seconds_count{pool="p"} 0"#,
        r#"carlad_server_restarts_total{pool="p",cause="OUT_OF_MEMORY"} 0"#,
        r#"carlad_server_restarts_total{pool="",cause="REQUESTED"} 0"#,
        r#"carlad_leases_ended_total{pool="p",reason="EXPIRED"} 0"#,
        r#"carlad_leases_forwarded_total 0"#,
        r#"carlad_pool_wait_seconds_count{pool="p"} 0"#,
        r#"carlad_call_failures_total{reason="SENSOR_DESTROYED"} 0"#,
        r#"carlad_call_seconds_count{method="SpawnActor"} 0"#,
    ] {
        assert!(text.lines().any(|line| line == sample), "no {sample} in\n{text}");
    }
    assert!(!text.contains("HoldLease"), "a stream lasts as long as its caller likes");
}

#[tokio::test]
async fn the_metrics_tell_what_happened() {
    let daemon =
        warm(&format!("metrics_listen = '127.0.0.1:0'\n{POOL}recycle_after_uses = 1")).await;
    let at_first = get(&daemon, "/metrics").await;
    daemon.release(&acquire(&daemon).await.name).await;
    acquire(&daemon).await;
    simulator(&daemon, "p-0").await.crash("Signal 11 caught.", 139).unwrap();
    let holder = "\"} 1\ncarlad_forged 1".to_owned();
    ask(&daemon, v1::AcquireLeaseRequest { holder, ..from_pool() }).await.unwrap();
    ask(&daemon, no_wait()).await.unwrap_err();
    let _waiter = join_queue(&daemon, from_pool()).await;

    let booted = "carlad_server_boot_seconds_count{pool=\"p\"} 3\n";
    until("the boots are counted", async || get(&daemon, "/metrics").await.contains(booted)).await;
    let text = get(&daemon, "/metrics").await;
    for sample in [
        r#"carlad_ready 1"#,
        r#"carlad_servers{pool="p",state="READY"} 1"#,
        r#"carlad_server_restarts_total{pool="p",cause="USES"} 1"#,
        r#"carlad_server_restarts_total{pool="p",cause="CRASH"} 1"#,
        r#"carlad_leases{pool="p"} 1"#,
        r#"carlad_leases{pool=""} 0"#,
        r#"carlad_leases_ended_total{pool="p",reason="SERVER_GONE"} 1"#,
        r#"carlad_pool_free{pool="p"} 0"#,
        r#"carlad_pool_waiters{pool="p"} 1"#,
        r#"carlad_pool_wait_seconds_count{pool="p"} 3"#,
        r#"carlad_call_failures_total{reason="POOL_EXHAUSTED"} 1"#,
        r#"carlad_call_seconds_count{method="ReleaseLease"} 1"#,
        r#"carlad_call_seconds_count{method="AcquireLease"} 4"#,
    ] {
        assert!(text.lines().any(|line| line == sample), "no {sample} in\n{text}");
    }
    assert!(!text.contains("carlad_call_seconds_sum{method=\"AcquireLease\"} 0.0\n"));
    assert_eq!(counted_series(&text), counted_series(&at_first));
    assert!(!text.contains("forged"));
    assert!(!daemon.log().lines().any(|line| line.starts_with("carlad_forged")));
    assert!(get(&daemon, "/").await.starts_with("HTTP/1.1 404"));
}

#[tokio::test]
async fn frames_and_those_that_a_stalled_client_loses_are_counted() {
    let config = "metrics_listen = '127.0.0.1:0'\n[simulator]\n\
                  arguments = ['--standin-ready-made-frames']";
    let daemon = Daemon::with_config(config).await;
    daemon.start_server("sim", crate::support::standin("")).await.unwrap();
    let count = async |name: &str| -> u64 {
        let text = get(&daemon, "/metrics").await;
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    };
    assert_eq!(count("carlad_frames_total").await, 0);

    let camera = v1::SensorSpec { blueprint: "sensor.camera.rgb".into(), ..Default::default() };
    let request = v1::StreamSensorsRequest {
        source: Some(v1::stream_sensors_request::Source::Server("sim".into())),
        rig: Some(v1::Rig { sensors: vec![camera], parent: None }),
        ..Default::default()
    };
    let _stalled = daemon.sensors().stream_sensors(request).await.unwrap();
    until("a frame is lost", async || count("carlad_frames_dropped_total").await > 0).await;
    assert!(count("carlad_frames_dropped_total").await < count("carlad_frames_total").await);
}
