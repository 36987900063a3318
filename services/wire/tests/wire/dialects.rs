use carlad_wire::*;

use crate::fixtures::value;
use crate::peer::{Build, Peer, success};

async fn dialect(build: Build) -> Dialect {
    build.listen().await.0.dialect().await.unwrap()
}

/// Takes 0.9.15's calls, and has one lidar blueprint with this attribute.
fn lookalike(version: &'static str, id: &str, type_code: u8, default: &str) -> Build {
    let attributes = (("role_name", 3, "front"), (id, type_code, default));
    let definitions = success([(1, "sensor.lidar.ray_cast", "", attributes)]).unwrap();
    Build { version, definitions, ..Build::release("0.9.15") }
}

fn having(blueprint: &str, build: Build) -> Build {
    let definitions = success([(1, blueprint, "", [("role_name", 3, "front")])]).unwrap();
    Build { definitions, ..build }
}

#[tokio::test]
async fn each_build_is_known_by_its_behaviour_before_its_version() {
    let cases = [
        (Build { version: "1a2b3c4", ..Build::release("0.9.15") }, Dialect::V0_9_15),
        (Build { version: "0.9.15", ..Build::release("0.9.16") }, Dialect::V0_9_16),
        (Build::development(), Dialect::DEVELOPMENT),
        (lookalike("0.9.15", "points_per_second", 1, "600000"), Dialect::V0_10_0),
        (lookalike("1a2b3c4", "offset", 5, "0,0,0"), Dialect::V0_10_0),
        (lookalike("0.10.0", "points_per_second", 1, "7"), Dialect::V0_10_0),
        (lookalike("0.10.0", "points_per_second", 1, "56000"), Dialect::V0_10_0),
        (having("vehicle.lincoln.mkz", Build::release("0.9.15")), Dialect::V0_10_0),
        (Build { version: "0.10.0", ..Build::ue5_dev() }, Dialect::UE5_DEV),
        (Build { version: "1.0-1a2b3c4", ..Build::ue5_dev() }, Dialect::V1_0),
        (having("sensor.camera.rt_lens", Build::ue5_dev()), Dialect::V1_0),
    ];
    for (build, expected) in cases {
        assert_eq!(dialect(build).await, expected);
    }
    let undecided = dialect(lookalike("1a2b3c4", "points_per_second", 1, "7")).await;
    assert_eq!((undecided.release(), undecided.layout()), (Release::Unknown, None));
}

#[tokio::test]
async fn learning_happens_once_and_passes_no_argument() {
    let (client, log) = Build::development().listen().await;
    tokio::try_join!(client.dialect(), client.dialect()).unwrap();
    let params: Vec<_> = log.take().iter().map(|request| value(request)[3].to_string()).collect();
    assert_eq!(params, ["[[false]]"; 7]);
}

#[tokio::test]
async fn a_simulator_that_is_not_ready_is_asked_again() {
    let (client, mut peer) = Peer::pair().await;
    for _ in 0..2 {
        let simulator = async {
            let request = peer.request().await.unwrap();
            let refusal = rpc::Reply::<()>(Err("episode not ready".into()));
            peer.respond(&request, Ok(value(&rpc::encode(&refusal)))).await;
        };
        assert!(tokio::join!(client.dialect(), simulator).0.unwrap_err().is_episode_not_ready());
    }
}

#[tokio::test]
async fn an_unknown_build_loses_only_what_is_unknown() {
    let (client, log) = Build::unknown().serve(|_| success("/saved/a.log")).await;
    assert_eq!(client.dialect().await.unwrap().release(), Release::Unknown);
    assert_eq!(client.start_recorder("a.log", false).await.unwrap(), "/saved/a.log");

    log.take();
    let replay = client.replay("a.log", &ReplayOptions::default()).await;
    assert!(matches!(replay, Err(Error::UnknownForm { feature: "the replayer" })));
    let spawn = Command::Spawn(Spawn { then: vec![Command::Destroy(0)], ..Spawn::default() });
    assert!(matches!(client.apply_batch(&[spawn], false).await, Err(Error::UnknownForm { .. })));
    assert!(log.take().is_empty());
}

#[tokio::test]
async fn an_option_that_a_build_lacks_is_refused_by_name() {
    let (client, _) = Build::release("0.9.15").listen().await;
    let plain = ReplayOptions::default;
    for (options, name) in [
        (ReplayOptions { replay_weather: true, ..plain() }, "weather"),
        (ReplayOptions { map_override: Some("Town01".into()), ..plain() }, "another map"),
        (ReplayOptions { follow_offset: Some(Transform::default()), ..plain() }, "offset"),
    ] {
        let outcome = client.replay("a.log", &options).await;
        assert!(matches!(outcome, Err(Error::Unsupported { feature }) if feature.contains(name)));
    }
}

#[tokio::test]
async fn ue5_since_may_2026_gets_its_own_forms_and_keeps_its_type_codes() {
    let definitions = Build::release("0.9.16").definitions;
    let (client, log) = Build { definitions, ..Build::ue5_dev() }.listen().await;
    let dialect = client.dialect().await.unwrap();
    assert_eq!((dialect.name(), dialect.is_experimental()), ("ue5-dev", true));
    assert_eq!(dialect.attribute_code(AttributeType::Bool), Some(1));
    assert!(dialect.is_ue5() && !dialect.synchronous_mode_is_per_connection());

    drop(client.start_recorder("a", false).await);
    assert_eq!(log.last(), r#"start_recorder [[false], "a", false, true]"#);
    drop(client.set_ros_enabled(&crate::requests::sensor(7, 3), true).await);
    assert_eq!(log.last(), "enable_sensor_for_ros [[false], 3]");
    let spawn = Command::Spawn(Spawn { then: vec![Command::Destroy(0)], ..Spawn::default() });
    drop(client.apply_batch(&[spawn], false).await);
    assert!(log.last().ends_with("[false], [[[1, [0]]]]]]]], false]"), "no attachment, no socket");
}

#[tokio::test]
async fn the_development_branch_gets_its_own_forms() {
    let (client, log) = Build::development().listen().await;
    let map_override = Some("Town02".into());
    let options = ReplayOptions { replay_weather: true, map_override, ..ReplayOptions::default() };
    drop(client.replay("a", &options).await);
    let replay = r#""a", 0, 0, 0, false, true, [[-10, 0, 5], [-25, 0, 0]], "Town02""#;
    assert_eq!(log.last(), format!("replay_file [[false], {replay}]"));
    drop(client.start_recorder("a", false).await);
    assert_eq!(log.last(), r#"start_recorder [[false], "a", false, true]"#);
    drop(client.set_ros_enabled(&crate::requests::sensor(7, 3), true).await);
    assert_eq!(log.last(), "enable_actor_for_ros [[false], 7]");
}
