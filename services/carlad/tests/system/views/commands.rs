use std::{fs, io::Cursor};

use super::*;

const HERO_COLOUR: [u8; 3] = [213, 94, 0];

#[tokio::test]
async fn actors_and_look_show_a_world_that_someone_holds() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    let hero = daemon.spawn_car(&lease, "hero").await.id;
    daemon.spawn_car(&lease, "<b>\x1b[2J").await;
    step(&daemon, steps(&lease, 1)).await.unwrap();
    let late = daemon.spawn_car(&lease, "late").await.id;
    let (live, earlier) = (simulator.live("").len(), simulator.calls().len());

    let actors = daemon.cli(&["--json", "server", "actors", "sim"]).await.json();
    assert_eq!(actors.len(), live);
    assert!(actors.iter().all(|actor| actor.get("pose").is_none() == (actor["id"] == late)));
    let table = daemon.cli(&["server", "actors", "sim", "--blueprint", "vehicle."]).await.ok();
    let rows =
        Vec::from_iter(table.lines().skip(1).map(|row| Vec::from_iter(row.split_whitespace())));
    assert_eq!([rows[0][0], rows[0][2], rows[1][2]], [&hero.to_string(), "hero", "<b>\u{fffd}[2J"]);
    let location = &actors.iter().find(|it| it["id"] == hero).unwrap()["pose"]["location"];
    assert_eq!(rows[0][4], format!("{:.1}", location["y"].as_f64().unwrap()));

    daemon.cli(&["server", "look", "sim", "--out", "near.png", "--follow", "hero"]).await.ok();
    let file = Cursor::new(fs::read(daemon.path("near.png")).unwrap());
    let mut picture = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; picture.output_buffer_size().unwrap()];
    let width = picture.next_frame(&mut pixels).unwrap().width as usize;
    assert_eq!(pixels.as_chunks::<3>().0[415 * width + 435], HERO_COLOUR, "in the map's middle");

    daemon.cli(&["server", "look", "servers/sim", "-o", "all.svg"]).await.ok();
    let drawn = fs::read_to_string(daemon.path("all.svg")).unwrap();
    assert!(
        ["sim: Town10HD", "hero (1)", "vehicle (1)", ">road<"].iter().all(|it| drawn.contains(it))
    );
    assert_only_read(&simulator, earlier);

    daemon.cli(&["server", "look", "sim", "--out", "x.jpg"]).await.fails(2, ".png or .svg");
    daemon.cli(&["server", "look", "sim", "--follow", "ego"]).await.fails(1, "the role \"ego\"");
    daemon.cli(&["server", "actors", "sin"]).await.fails(1, "did you mean \"sim\"");
    assert!(!daemon.path("sim.png").exists());
}

#[tokio::test]
async fn a_world_without_frames_is_shown_without_poses_and_says_why() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    simulator.until_subscribers(0, 0).await;
    let _user = simulator.synchronous_client(0.05).await;
    let earlier = simulator.calls().len();
    for command in ["actors", "look"] {
        let ran = daemon.cli(&["server", command, "sim", "--wait", "0"]).await;
        assert!(ran.err.contains("no frame came"), "{ran:?}");
        assert!(ran.ok().contains(if command == "look" { "sim.png" } else { "spectator" }));
    }
    assert_only_read(&simulator, earlier);
}
