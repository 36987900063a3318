use carlad_wire::rpc::{Reply, decode, encode};
use carlad_wire::*;

use crate::fixtures;

#[test]
fn arrays_may_be_longer_or_shorter_and_numbers_of_any_type() {
    let longer = encode(&(1, 2.0f64, 3.0f32, "more", [4]));
    assert_eq!(decode::<Vec3>(&longer).unwrap(), Vec3::new(1.0, 2.0, 3.0));
    let synchronous = Settings { synchronous_mode: true, ..Settings::default() };
    assert_eq!(decode::<Settings>(&encode(&[true])).unwrap(), synchronous);
    assert!(decode::<Settings>(&encode(&(true, true, ()))).is_err(), "nil is no optional");
    assert!(decode::<Vec3>(b"\x80").is_err(), "a map is no struct");
}

#[test]
fn a_newer_builds_settings_survive_a_round_trip() {
    let newer = [&[0x9d], &encode(&Settings::default())[1..], &encode(&0.5f32), &[0xc3]].concat();
    let settings: Settings = decode(&newer).unwrap();
    assert_eq!(encode(&settings), newer);

    let ordinary = Settings { fixed_delta_seconds: Some(1.0 / 30.0), ..Settings::default() };
    let stored = serde_json::to_string(&ordinary).unwrap();
    assert_eq!(serde_json::from_str::<Settings>(&stored).unwrap(), ordinary);
}

#[test]
fn a_description_has_what_the_official_client_sends() {
    for version in fixtures::VERSIONS {
        let definitions = encode(&fixtures::result(version, "get_actor_definitions"));
        let definitions = decode::<Reply<Vec<Definition>>>(&definitions).unwrap().0.unwrap();
        let rows = fixtures::rows(&format!("client-{version}-requests"));
        let spawn = rows.iter().find(|row| row["method"] == "spawn_actor").unwrap();
        let official = encode(&fixtures::value(&fixtures::bytes(spawn))[3][1]);

        let ours = definitions[0].describe([("role_name", "hero")]).unwrap();
        let [ours, official] = [ours, decode(&official).unwrap()].map(|mut description| {
            description.attributes.sort_by(|a, b| a.id.cmp(&b.id));
            description
        });
        assert_eq!(ours, official);
    }
}

#[test]
fn overrides_that_the_blueprint_forbids_are_refused() {
    let attributes = (("wheels", 2, "4", ["4"], false), ("mode", 4, "a", ["a", "b"], true, true));
    let definition: Definition = decode(&encode(&(1, "car", "", attributes))).unwrap();
    let set = |id, value| definition.describe([(id, value)]);
    assert!(matches!(set("colour", "red"), Err(AttributeError::Unknown { .. })));
    assert!(matches!(set("wheels", "3"), Err(AttributeError::Fixed { .. })));
    assert!(matches!(set("mode", "c"), Err(AttributeError::NotAllowed { .. })));
    assert_eq!(set("mode", "b").unwrap().attribute("mode"), Some("b"));
}

#[test]
fn a_map_is_found_by_any_spelling() {
    let maps = ["/Game/Carla/Maps/Town01_Opt", "/Game/Carla/Maps/Town01"].map(String::from);
    for name in ["Town01", "town01", "Carla/Maps/Town01", "/Game/Carla/Maps/Town01"] {
        assert_eq!(find_map(&maps, name), Some("/Game/Carla/Maps/Town01"));
    }
    assert_eq!(find_map(&maps, "Town0"), None);
}

#[test]
fn replay_text_is_parsed() {
    let text = "Replaying File: /s/x not found on server\nLoading map Town03\n\
                Total time recorded: 12.5\nReplaying from 1.5 s - 4 s (12.5 s) at 2.0x\n\
                Ignoring Spectator camera\n";
    let summary: ReplaySummary = text.parse().unwrap();
    assert_eq!(summary.path, "/s/x not found on server");
    assert_eq!(summary.loading_map.as_deref(), Some("Town03"));
    let figures = [summary.total_time, summary.start, summary.end, summary.time_factor];
    assert_eq!(figures, [12.5, 1.5, 4.0, 2.0].map(Some));

    let missing = "Replaying File: /a b\nFile /a b not found on server\n".parse::<ReplaySummary>();
    assert_eq!(missing, Err(RecordingFailure::NotFound { path: "/a b".into() }));
    assert!(matches!("".parse::<ReplaySummary>(), Err(RecordingFailure::Unrecognized { .. })));
}

#[test]
fn a_token_names_its_own_host_or_the_rpc_host() {
    let endpoint = |kind: u8| {
        let bytes = [&[8, 0, 0, 0, 0xd1, 7, 1, kind, 10, 0, 0, 9][..], &[0xaa; 12]].concat();
        let endpoint = Token::from_bytes(&bytes).unwrap().endpoint([127, 0, 0, 1].into());
        endpoint.ok().map(|address| address.to_string())
    };
    assert_eq!(endpoint(0).unwrap(), "127.0.0.1:2001");
    assert_eq!(endpoint(1).unwrap(), "10.0.0.9:2001");
    assert_eq!(endpoint(3), None);

    let odd: EpisodeInfo = decode(&encode(&(7, (ByteBuf::from([1; 40]),)))).unwrap();
    assert!(odd.id == 7 && odd.token.endpoint([127, 0, 0, 1].into()).is_err());
}
