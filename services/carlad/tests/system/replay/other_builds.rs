//! Recordings that another build wrote: their blueprints, attribute codes and ids.

use carlad_api::v1::{self, replay_actor::Match::Sure, substitution::Reason};
use carlad_recording::{PacketOrder, Reader, info};
use carlad_wire::{ActorId, AttributeType, Vec3};
use serde_json::json;

use super::{fixture::*, recording::*};
use crate::{capture::files, support::*};

in_every_dialect![
    a_vehicle_that_the_server_lacks_gets_a_substitute_with_its_attributes,
    the_positions_of_an_actor_that_is_not_spawned_move_no_other,
    the_spectator_moves_as_recorded_whatever_its_id_was,
];

const OLD_MINI: &str = "vehicle.mini.cooperst";
const CUSTOM: &str = "vehicle.custom.coupe";

fn old_cars() -> TestRecording {
    TestRecording::of([
        test_actor(HERO, OLD_MINI, "hero", 40.0),
        test_actor(101, CUSTOM, "first", 50.0),
        test_actor(102, CUSTOM, "second", 60.0),
    ])
}

async fn place_of(fixture: &Fixture, lease: &str, id: ActorId) -> Vec3 {
    let mut states = fixture.sim.client().await.world_states().await.unwrap();
    let stepping = async {
        loop {
            fixture.step(lease, 1).await;
        }
    };
    let frame = tokio::select! { frame = states.next() => frame, () = stepping => unreachable!() };
    frame.unwrap().unwrap().state.actor(id).unwrap().transform.location
}

async fn a_vehicle_that_the_server_lacks_gets_a_substitute_with_its_attributes(
    dialect: &'static str,
) {
    let fixture = Fixture::speaking(dialect).await;
    fixture.store("old", &old_cars()).await;
    let replay = fixture.play("old", paused()).await;
    assert_eq!(matches(&replay), [HERO, 101, 102].map(|id| (id, id, Sure)));
    assert_eq!(replay.actors[0].blueprint, OLD_MINI);
    let [custom, mini] = &replay.substitutions[..] else { panic!("{replay:?}") };
    assert_eq!((custom.reason(), custom.actor_count), (Reason::Nearest, 2));
    // These have cars that are nearer in size than their own, larger Mini.
    let has_nearer = ["ue5-dev", "1.0"].contains(&dialect);
    assert!(has_nearer || mini.blueprint.starts_with("vehicle.mini.cooper"), "{mini:?}");
    assert_ne!(mini.blueprint, OLD_MINI);

    let client = fixture.sim.client().await;
    let live = client.actors(&[HERO, 101]).await.unwrap();
    assert_eq!([live[0].type_id(), live[1].type_id()], [&mini.blueprint, &custom.blueprint]);
    let size = carlad_wire::models::model(&mini.blueprint).unwrap().extent;
    assert_eq!(live[0].bounding_box.extent, size.into());
    let code = client.dialect().await.unwrap().attribute_code(AttributeType::String);
    assert_eq!(Some(live[0].description.attributes[0].type_code), code);
    let copy = fixture.arguments("replay_file").remove(0).remove(0);
    let order = info(Reader::open(copy.as_str().unwrap()).unwrap()).unwrap().packet_order;
    assert_eq!(order == PacketOrder::DoorsFirst, dialect == "0.10.0");
}

#[tokio::test]
async fn substitutes_can_be_named_or_refused_and_are_listed_everywhere() {
    let fixture = Fixture::new().await;
    let daemon = &fixture.daemon;
    std::fs::write(daemon.path("old.log"), old_cars().bytes("0.9.16")).unwrap();
    std::fs::write(daemon.path("rig.toml"), "[[sensors]]\nblueprint = 'sensor.other.gnss'")
        .unwrap();
    let run = async |line: String| daemon.cli(&Vec::from_iter(line.split(' '))).await;
    let (play, capture) = ("replay play sim old.log", "capture sim old.log --rig rig.toml -o out");
    let named = format!("--substitute {CUSTOM}={CAR}");

    for command in [play, capture] {
        let refusal = run(format!("{command} --no-substitutes {named}")).await;
        refusal.fails(1, &format!("needs them for {OLD_MINI};"));
        run(format!("{command} --substitute {CUSTOM}")).await.fails(2, "OLD=NEW");
        run(format!("{command} {named} --substitute {CUSTOM}=vehicle.audi.a2"))
            .await
            .fails(2, "twice");
    }
    assert_eq!(fixture.changes(), [""; 0]);

    let line = format!("substituted: {CAR} for {CUSTOM} (as requested, 2 actors)");
    for command in [play, capture] {
        let said = run(format!("{command} {named} --substitute vehicle.none={CAR}")).await;
        assert!(said.err.contains(&line) && said.err.contains("has no vehicle.none"), "{said:?}");
        said.ok();
    }
    let expected = json!([
        { "recorded_blueprint": CUSTOM, "blueprint": CAR, "reason": "requested", "actor_count": 2 },
        {
            "recorded_blueprint": OLD_MINI,
            "blueprint": "vehicle.mini.cooper_s",
            "reason": "renamed",
            "actor_count": 1,
        },
    ]);
    assert_eq!(files::json(daemon.path("out/manifest.json"))["substitutions"], expected);
}

async fn the_positions_of_an_actor_that_is_not_spawned_move_no_other(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.clock_lease().await;
    let lights = fixture.sim.live("traffic.");
    let ids = [0, 1, 2].map(|n| lights[n].id);
    let script = TestRecording::of([
        test_actor(ids[0], "spectator", "", 40.0),
        test_actor(ids[1], CAR, "hero", 50.0),
        test_actor(ids[2], "static.prop.gone", "", 60.0),
    ]);
    fixture.store("strays", &script).await;
    let mut before = Vec::new();
    for id in ids {
        before.push(place_of(&fixture, &lease, id).await);
    }
    let options = v1::ReplayOptions { ignore_hero: true, ..at_speed(0.1) };
    fixture.play_under(&lease, "strays", options).await;
    for (id, before) in ids.into_iter().zip(before) {
        assert_eq!(place_of(&fixture, &lease, id).await, before, "{id}");
    }
}

async fn the_spectator_moves_as_recorded_whatever_its_id_was(dialect: &'static str) {
    let fixture = Fixture::speaking(dialect).await;
    let lease = fixture.clock_lease().await;
    let spectator = test_actor(90, "spectator", "", 77.0);
    fixture.store("elsewhere", &TestRecording::of([spectator.clone()]).on("Town03")).await;
    let options = v1::ReplayOptions { replay_spectator: true, ..paused() };
    fixture.play_under(&lease, "elsewhere", options.clone()).await;
    let id = fixture.sim.live("spectator")[0].id;
    assert_eq!(place_of(&fixture, &lease, id).await.y, 77.0);

    let taken = TestRecording::of([spectator, test_actor(id, CAR, "", 0.0)]).on("Town03");
    fixture.store("taken", &taken).await;
    let warnings = fixture.play_under(&lease, "taken", options).await.warnings.concat();
    assert!(warnings.contains("the spectator cannot move as recorded"), "{warnings}");
}
