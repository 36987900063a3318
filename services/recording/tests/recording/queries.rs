use crate::*;

#[test]
fn a_fork_with_version_2_and_its_own_packets_is_read() {
    let mut bytes = record(&drive("hero", [0.0, 1.0]));
    bytes[0] = 2;
    let end = bytes.len() - 5;
    bytes.splice(end..end, [139, 3, 0, 0, 0, 7, 7, 7]);
    let summary = info(open(&bytes)).unwrap();
    assert_eq!((summary.header.version, summary.frames, summary.ending), (2, 2, Ending::Whole));
    assert!(matches!(summary.check_playable(Width::F64), Err(Error::WrongWidth { .. })));
}

#[test]
fn collisions_begin_once_and_keep_the_right_names() {
    let mut frames = drive("hero", [0.0; 4]);
    frames[0]
        .spawns
        .extend([spawn(2, ActorKind::Walker, ""), spawn(3, ActorKind::TrafficSign, "")]);
    frames[0].contacts = vec![contact(2), contact(SCENERY)];
    frames[1].contacts = vec![contact(2)];
    frames[3].destroyed.push(2);
    frames[3].contacts = vec![contact(2), contact(3)];
    let bytes = record(&frames);
    let hits = |first: &str, second: &str| -> Vec<_> {
        let answer = collisions(open(&bytes), first.parse().unwrap(), second.parse().unwrap());
        answer.unwrap().rows.iter().map(|hit| (hit.frame, hit.other.id)).collect()
    };
    assert_eq!(hits("Walker", "v"), [(1, 2), (4, 2)]);
    assert_eq!(hits("h", "other"), [(1, SCENERY), (4, 3)]);
    assert_eq!(hits("any", "scenery"), [(1, SCENERY)]);
    assert_eq!(hits("hero", "hero"), []);
}

#[test]
fn an_id_used_again_is_another_actor() {
    let mut frames = drive("first", [0.0; 5]);
    frames[2].destroyed.push(1);
    frames[2].spawns.push(spawn(1, ActorKind::Walker, "second"));
    let bytes = record(&frames);
    let lives = actors(open(&bytes)).unwrap().rows;
    let lives: Vec<_> = lives.iter().map(|actor| (actor.created, actor.destroyed)).collect();
    assert_eq!(lives, [(0.0, Some(2.0)), (2.0, None)]);
    let spells = blocked(open(&bytes), &BlockedOptions::new(1.0, 1.0)).unwrap().rows;
    let spells: Vec<_> = spells.iter().map(|spell| (spell.start, spell.duration)).collect();
    assert_eq!(spells, [(1.0, 1.0), (3.0, 1.0)]);
    let mut scene = Scene::at(open(&bytes), 1.9).unwrap();
    assert_eq!(scene.actor(1).unwrap().spawn.role(), Some("first"));
    scene.advance_to(2.0).unwrap();
    assert_eq!(scene.actor(1).unwrap().spawn.role(), Some("second"));
}

#[test]
fn an_actor_that_comes_after_the_range_has_no_samples_and_is_no_mistake() {
    let mut frames = drive("first", [0.0; 5]);
    frames[3].spawns.push(spawn(7, ActorKind::Walker, "late"));
    let bytes = record(&frames);
    let first = |id| trajectories(open(&bytes), &Selection::ids([id]), 0.0..=1.0).unwrap().next();
    assert!(first(7).is_none() && first(8).unwrap().is_err());
}

#[test]
fn csv_keeps_text_as_text() {
    let bytes = record(&drive("=A(\"b\",1)", [0.0, -1.0, 2.0]));
    let samples = |selection| trajectories(open(&bytes), &selection, 1.0..=1.5).unwrap();
    let mut csv = Vec::new();
    assert_eq!(samples(Selection::ids([1])).write_csv(&mut csv).unwrap(), 1);
    let row = r#"2,1.000000,1,vehicle,vehicle.test,"'=A(""b"",1)",-1.0000,4.0000,0.5000,1.0000,2.0000,3.0000"#;
    assert_eq!(String::from_utf8(csv).unwrap().lines().nth(1), Some(row));
    assert!(matches!(samples(Selection::role("typo")).next(), Some(Err(Error::NoSuchActor(_)))));
}

fn svg(frames: &[Frame]) -> String {
    let mut svg = Vec::new();
    plot(open(&record(frames)), &Selection::default()).unwrap().write_svg(&mut svg).unwrap();
    String::from_utf8(svg).unwrap()
}

#[test]
fn a_plot_escapes_text_and_ignores_outliers() {
    let picture = svg(&drive("<b>&\0", [9000.0, 0.0, 25.0, f64::NAN, 50.0]));
    assert!(picture.contains("1 &lt;b&gt;&amp;?: vehicle.test"));
    assert!(picture.contains(">10 m<"));
}

#[test]
fn a_long_track_is_thinned() {
    let picture = svg(&drive("hero", (0..210_000).map(f64::from)));
    assert!((50_000..200_000).contains(&picture.matches(',').count()));
}

#[test]
fn a_rewrite_changes_only_what_it_is_asked_to() {
    let mut frames = drive("hero", [0.0, 1.0]);
    frames[0].spawns.push(spawn(2, ActorKind::Walker, ""));
    let changes = Changes::new(Some("Town10HD".into()), [("vehicle.test".into(), 77)].into());
    let mut copy = Vec::new();
    let report = rewrite(open(&record(&frames)), &mut copy, &changes).unwrap();
    assert_eq!((report.remapped, report.unknown_blueprints), (1, ["walker.test".into()].into()));
    assert_eq!(open(&copy).header().map, "Town10HD");
    frames[0].spawns[0].blueprint_index = 77;
    assert_eq!(copy[36..], record(&frames)[34..]);
}

#[test]
fn damage_is_located_and_repaired() {
    let mut frames = drive("hero", [0.0, 1.0]);
    // Larger than the reader's first buffer, so the offset must survive a refill.
    frames[1].positions.resize(10_000, Position::default());
    let whole = record(&frames);
    let damaged = [whole.as_slice(), &[0; 100]].concat();
    let Err(Error::Damaged { offset, whole_frames, .. }) = info(open(&damaged)) else {
        panic!("the zeroed tail went unnoticed");
    };
    assert_eq!((offset, whole_frames), (whole.len() as u64, 2));
    let mut copy = Vec::new();
    assert!(repair(open(&damaged), &mut copy).unwrap().fault.is_some());
    assert!(copy == whole);
}
