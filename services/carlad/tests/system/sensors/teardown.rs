use std::process::Stdio;

use carlad_standin::Event;
use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{ros_topics::ros_lease, *};
use crate::support::{External, until};

const IN_ORDER: [&str; 4] = ["unsubscribe", "unsubscribe", "destroy 2", "settings"];

fn two_sensors() -> v1::Rig {
    fixed([spec(RGB, &SMALL), spec(IMU, &[])])
}

/// What the call log shows of teardowns, with any tick that comes after one has begun.
fn teardown(simulator: &Simulator) -> Vec<String> {
    let step = |event| match event {
        Event::Unsubscribe { actor, .. } if actor != 0 => Some("unsubscribe".into()),
        Event::CutOff { .. } => Some("cut off".into()),
        Event::Call { method, args, .. } => match &*method {
            "apply_batch" => Some(format!("destroy {}", args[0].as_array()?.len())),
            "set_episode_settings" if args[0][0] == false => Some("settings".into()),
            ros if ros.starts_with("disable_") => Some("disable".into()),
            "tick_cue" => Some("tick".into()),
            _ => None,
        },
        _ => None,
    };
    let mut steps: Vec<String> = simulator.events().into_iter().filter_map(step).collect();
    // Stepping and the subscriptions stop side by side.
    let ticks = steps.iter().position(|step| step.starts_with("destroy")).unwrap_or(steps.len());
    steps.extract_if(..ticks, |step| step == "tick").for_each(drop);
    steps
}

async fn assert_torn_down(simulator: &Simulator, expected: &[&str], path: &str) {
    until("the world runs by itself", async || !simulator.is_synchronous().await).await;
    assert_eq!(teardown(simulator), expected, "{path}");
    assert_clean(simulator).await;
}

#[tokio::test]
async fn every_end_of_a_lease_takes_the_same_order() {
    for path in ["release", "tear down", "expiry", "shutdown", "kill"] {
        let (mut daemon, outside) = (Daemon::start().await, External::start(&[]).await);
        daemon.attach("sim", outside.port).await.unwrap();
        let request = v1::AcquireLeaseRequest {
            target: Some(v1::acquire_lease_request::Target::Server("sim".into())),
            ttl_seconds: if path == "expiry" { 3.0 } else { 600.0 },
            ..Default::default()
        };
        let lease = daemon.leases().acquire_lease(request).await.unwrap().into_inner().name;
        let begin = async {
            attach(&daemon, &lease, two_sensors()).await.unwrap();
            let mut call = Steps::open(&daemon, steps(&lease, u64::MAX)).await.unwrap();
            call.next().await.unwrap();
            call
        };
        let keep_alive = async {
            loop {
                let request = v1::KeepLeaseAliveRequest { name: lease.clone() };
                daemon.leases().keep_lease_alive(request).await.unwrap();
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        let mut call = tokio::select! { call = begin => call, never = keep_alive => never };

        match path {
            "release" => drop(daemon.release(&lease).await),
            "tear down" => {
                let done = daemon.sensors().tear_down(v1::TearDownRequest { lease }).await;
                let expected = v1::TearDownResponse { destroyed_count: 2, settings_restored: true };
                assert_eq!(done.unwrap().into_inner(), expected);
            }
            "shutdown" => daemon.end(Signal::SIGTERM).await,
            "kill" => daemon.kill_and_restart().await,
            _ => {}
        }
        assert_torn_down(&outside, &IN_ORDER, path).await;
        assert!(call.rest().await.is_err(), "{path}");
    }
}

#[tokio::test]
async fn a_carried_lease_is_torn_down_before_the_last_bundle() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let mut call = Steps::open(&daemon, carried_steps(two_sensors(), 3)).await.unwrap();
    for _ in 0..3 {
        assert_eq!(call.next().await.unwrap().unwrap().1.len(), 2);
    }
    assert_eq!(teardown(&simulator), IN_ORDER);
    assert_clean(&simulator).await;
}

#[tokio::test]
async fn a_cancelled_call_is_torn_down() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let mut call = Steps::open(&daemon, carried_steps(two_sensors(), u64::MAX)).await.unwrap();
    call.next().await.unwrap();
    drop(call);
    assert_torn_down(&simulator, &IN_ORDER, "cancelled").await;
}

#[tokio::test]
async fn a_command_that_is_interrupted_or_killed_is_torn_down() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (daemon, simulator) = Daemon::with_standin("", &[]).await;
        let mut command =
            daemon.command(&["sensor", "stream", "sim", "--blueprint", IMU, "--sync"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        soon(lines.next_line()).await.unwrap().unwrap();
        let pid = nix::unistd::Pid::from_raw(child.id().unwrap() as i32);
        nix::sys::signal::kill(pid, signal).unwrap();
        while soon(lines.next_line()).await.unwrap().is_some() {}
        if soon(child.wait()).await.unwrap().success() {
            assert_clean(&simulator).await;
        } else {
            assert_eq!(signal, Signal::SIGKILL);
        }
        let expected = ["unsubscribe", "destroy 1", "settings"];
        assert_torn_down(&simulator, &expected, signal.as_str()).await;
    }
}

#[tokio::test]
async fn a_lease_works_on_after_a_teardown_and_spares_the_sensors_of_another() {
    let (daemon, simulator, lease) = leased(&[]).await;
    let theirs = attach(&daemon, &daemon.lease("sim").await, two_sensors()).await.unwrap();
    for _repeat in 0..2 {
        attach(&daemon, &lease, two_sensors()).await.unwrap();
        let mut live = Live::open(&daemon, frames_of(&lease, 0)).await;
        assert_eq!(step(&daemon, steps(&lease, 1)).await.unwrap()[0].1.len(), 2);
        daemon.sensors().tear_down(v1::TearDownRequest { lease: lease.clone() }).await.unwrap();
        let (received, outcome) = live.rest().await;
        assert_eq!((received.ends.len(), outcome.is_ok()), (2, true));
    }
    let left = simulator.live("sensor.").into_iter().map(|sensor| sensor.id);
    assert!(left.eq(theirs.iter().map(|sensor| sensor.actor_id)));
}

#[tokio::test]
async fn a_ros_sensor_names_its_topics_and_is_disabled_even_after_a_crash() {
    for (dialect, crash) in [("0.9.16", false), ("dev", true)] {
        let (mut daemon, outside, lease) = ros_lease(dialect).await;
        let hero = daemon.spawn_car(&lease, "hero").await.id;
        let camera = v1::SensorSpec { id: "front-left".into(), ros: true, ..spec(RGB, &SMALL) };
        let sensor = attach(&daemon, &lease, on_hero([camera])).await.unwrap().remove(0);

        let base = format!("/carla/actor{hero}/front_left");
        assert_eq!(sensor.ros_topics, [format!("{base}/image"), format!("{base}/camera_info")]);
        let client = outside.client().await;
        let actor = client.actors(&[sensor.actor_id]).await.unwrap().remove(0);
        assert!(client.is_ros_enabled(&actor).await.unwrap());
        Live::open(&daemon, frames_of(&lease, 1)).await.rest().await.1.unwrap();

        if crash {
            daemon.kill_and_restart().await;
        } else {
            daemon.release(&lease).await;
        }
        until("the sensor is gone", async || outside.live("sensor.").is_empty()).await;
        assert_eq!(teardown(&outside), ["unsubscribe", "disable", "destroy 2"], "{dialect}");
    }
}
