//! Builds that have only the layered `_Opt` towns, and packages that list no maps.

use carlad_api::v1::{self, ErrorReason::*, acquire_lease_request::Target};

use super::{fixture::*, recording::*};
use crate::support::*;

const SUBSTITUTED: &str = "this build has no map Town03, so Town03_Opt is used";
const UNLISTED: &str = "--standin-unlisted-maps";

#[tokio::test]
async fn a_start_finds_the_layered_town_and_says_so() {
    let daemon = Daemon::start().await;
    let start =
        |id, dialect, map| ["server", "start", id, "--standin", "--dialect", dialect, "--map", map];
    let started = daemon.cli(&start("new", "1.0", "Town03")).await;
    assert!(started.err.contains(SUBSTITUTED), "{started:?}");
    assert!(started.ok().contains("on Town03_Opt"));

    let started = daemon.cli(&start("old", "0.9.16", "Town03")).await;
    assert!(!started.err.contains("_Opt"), "{started:?}");
    assert_eq!(daemon.server("old").await.map, "Town03");
}

#[tokio::test]
async fn a_load_finds_the_layered_town_with_or_without_a_list() {
    for switches in [&[][..], &[UNLISTED]] {
        let (daemon, _) = Daemon::with_standin("1.0", switches).await;
        let load = async |map: &str| {
            let request =
                v1::LoadMapRequest { server: "sim".into(), map: map.into(), ..Default::default() };
            daemon.world().load_map(request).await.map(|world| world.into_inner().map)
        };
        assert_eq!(load("Carla/Maps/Town03").await.unwrap(), "Town03_Opt");
        assert!(daemon.log().contains(SUBSTITUTED), "{}", daemon.log());
        assert_eq!(load("/Game/Carla/Maps/Town05_Opt").await.unwrap(), "Town05_Opt");
        assert!(refused(load("Atlantis").await, MapNotFound).contains("no map \"Atlantis\""));
    }
}

#[tokio::test]
async fn a_play_finds_the_layered_town_with_or_without_a_list() {
    for switches in [&[][..], &[UNLISTED]] {
        let (daemon, sim) = Daemon::with_standin("1.0", switches).await;
        let fixture = Fixture::of(daemon, sim, "1.0").await;
        fixture.store("town03", &TestRecording::drive().on("Town03")).await;
        // The second play finds the map loaded, so it can keep the scene.
        for options in [paused(), keeping_the_scene()] {
            let replay = fixture.play("town03", options).await;
            assert_eq!(replay.map, "Town03_Opt");
            assert!(replay.warnings.iter().any(|it| it.contains(SUBSTITUTED)), "{replay:?}");
            assert!(fixture.spawned().contains(&HERO));
        }
        assert_eq!(fixture.arguments("load_new_episode").len(), 1);

        fixture.store("custom", &TestRecording::drive().on("Atlantis")).await;
        let message = refused(fixture.send(request("custom", paused())).await, MapNotFound);
        assert!(
            message.contains("\"Atlantis\"") && message.contains("--map-override"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_pool_on_a_layered_town_is_reset_without_a_restart() {
    let pool = "[[pools]]\nname = 'p'\nstandin = true\ndialect = '1.0'\nmap = 'Town03'";
    let daemon = Daemon::with_config(pool).await;
    let mut seen = Vec::new();
    for _ in 0..2 {
        let target = Some(Target::Pool("p".into()));
        let request = v1::AcquireLeaseRequest { target, ttl_seconds: 3600.0, ..Default::default() };
        let lease = soon(daemon.leases().acquire_lease(request)).await.unwrap().into_inner();
        let server = daemon.server(&lease.server).await;
        seen.push((server.map, server.generation));
        daemon.release(&lease.name).await;
    }
    assert_eq!(seen, [("Town03_Opt".to_owned(), 1), ("Town03_Opt".to_owned(), 1)]);
}
