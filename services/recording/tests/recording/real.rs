//! Recordings that real CARLA servers wrote, against what an independent parser found in them.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::*;

fn for_each_recording(check: impl Fn(&[u8], &Value)) {
    let folder = std::env::var_os("CARLAD_REAL_RECORDINGS").unwrap();
    let read = |name: &str| std::fs::read(Path::new(&folder).join(name)).unwrap();
    let expected: Value = serde_json::from_slice(&read("expected.json")).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert!(files.len() >= 4);
    for (name, expected) in files {
        println!("{name}");
        let bytes = read(name);
        assert_eq!(expected["sha256"], hex::encode(Sha256::digest(&bytes)));
        check(&bytes, expected);
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn assert_near(found: f64, expected: &Value, tolerance: f64) {
    assert!((found - expected.as_f64().unwrap()).abs() < tolerance, "{found} is not {expected}");
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn packets_and_records_are_all_read() {
    for_each_recording(|bytes, expected| {
        let (mut reader, mut counts) = (open(bytes), HashMap::<u8, [u64; 2]>::new());
        while let Some(frame) = reader.next_frame().unwrap() {
            for Packet { id, body } in frame.packets() {
                let [packets, records] = counts.entry(id).or_default();
                *packets += 1;
                *records += match id {
                    0 | 1 | 14 | 20 => 1,
                    2 => frame.spawns().count() as u64,
                    6 => frame.positions().count() as u64,
                    _ => u16::from_le_bytes([body[0], body[1]]).into(),
                };
            }
        }
        assert_eq!((reader.ending(), reader.width()), (Some(Ending::Whole), Some(Width::F32)));
        for (column, table) in ["packet_counts", "record_counts"].into_iter().enumerate() {
            for (name, count) in expected[table].as_object().unwrap() {
                let id: u8 = name.split(':').next().unwrap().parse().unwrap();
                assert_eq!(*count, counts[&id][column], "{name}");
            }
        }
        let mut copy = Vec::new();
        repair(open(bytes), &mut copy).unwrap();
        assert!(copy == bytes);
        exercise::exercise(bytes);
    });
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn queries_agree() {
    for_each_recording(|bytes, expected| {
        let summary = info(open(bytes)).unwrap();
        assert_eq!(expected["map"], summary.header.map);
        assert_eq!(expected["date_unix"], summary.header.date);
        assert_eq!(expected["frames"], summary.frames);
        assert_near(summary.duration, &expected["duration"], 1e-9);
        for (kind, count) in expected["actors_created_by_type"].as_object().unwrap() {
            assert_eq!(*count, summary.actors_of(kind.parse().unwrap()));
        }

        let all = actors(open(bytes)).unwrap().rows;
        let heroes = all.iter().filter(|actor| actor.spawn.is_hero()).map(|actor| actor.spawn.id);
        assert_eq!(expected["hero_ids"], heroes.collect::<Value>());
        assert_eq!(expected["actors_destroyed"], all.iter().filter_map(|a| a.destroyed).count());

        let hits = collisions(open(bytes), Party::Any, Party::Any).unwrap().rows;
        assert_eq!(hits.len(), list(&expected["collisions"]).len());
        for (hit, row) in hits.iter().zip(list(&expected["collisions"])) {
            let blueprint = &hit.actor.spawn.as_ref().unwrap().blueprint;
            assert_eq!(
                json!([hit.frame, hit.actor.id, blueprint, hit.other.id]),
                json!([row["frame"], row["id1"], row["blueprint1"], row["id2"]])
            );
        }

        let (mut options, right) =
            (BlockedOptions::new(3.0, 0.1), &expected["blocked"]["corrected"]);
        let spells = blocked(open(bytes), &options).unwrap().rows;
        assert_eq!(spells.len(), list(&right["vehicles_and_walkers"]).len());
        for (spell, row) in spells.iter().zip(list(&right["vehicles_and_walkers"])) {
            assert_eq!(row["id"], spell.spawn.id);
            assert_near(spell.start, &row["start"], 1e-9);
            assert_near(spell.duration, &row["duration"], 1e-5);
        }
        options.selection = Selection::kinds(ActorKind::ALL);
        assert_eq!(right["rows"], blocked(open(bytes), &options).unwrap().rows.len());
    });
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn tracks_agree() {
    for_each_recording(|bytes, expected| {
        assert!(!list(&expected["tracks"]).is_empty());
        for track in list(&expected["tracks"]) {
            let selection = Selection::ids([track["id"].as_u64().unwrap() as u32]);
            let samples = trajectories(open(bytes), &selection, 0.0..=f64::INFINITY).unwrap();
            let samples: Vec<_> = samples.map(Result::unwrap).collect();
            assert_eq!(track["positions"], samples.len());
            for row in list(&track["samples"]) {
                let sample = samples.iter().find(|sample| row["frame"] == sample.frame).unwrap();
                let Pose { location: Vector { x, y, z }, rotation: turn } = sample.pose;
                for (axis, (metres, degrees)) in
                    [(x, turn.roll), (y, turn.pitch), (z, turn.yaw)].into_iter().enumerate()
                {
                    assert_near(metres * 100.0, &row["location_cm"][axis], 1e-6);
                    assert_near(degrees, &row["roll_pitch_yaw_deg"][axis], 1e-9);
                }
            }
        }
        let mut picture = Vec::new();
        plot(open(bytes), &Selection::default()).unwrap().write_png(&mut picture).unwrap();
        let mut decoder = png::Decoder::new(Cursor::new(picture)).read_info().unwrap();
        let mut pixels = vec![0; decoder.output_buffer_size().unwrap()];
        decoder.next_frame(&mut pixels).unwrap();
        assert!(pixels.chunks(3).filter(|pixel| *pixel == [0, 114, 178]).count() > 300);
    });
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn a_text_conversion_is_named() {
    for_each_recording(|bytes, _| {
        let crlf = bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        for mangled in [crlf, String::from_utf8_lossy(bytes).into_owned().into_bytes()] {
            let outcome = Reader::new(mangled.as_slice()).and_then(info);
            assert!(matches!(outcome, Err(Error::Mangled)), "{outcome:?}");
        }
    });
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn only_real_teleports_are_taken_for_teleports() {
    let jumps = std::cell::RefCell::new(Vec::new());
    for_each_recording(|bytes, _| {
        let (mut reader, mut tracks) = (open(bytes), Tracks::new(open(bytes)));
        let mut halfway = HashMap::new();
        while let Some(frame) = reader.next_frame().unwrap() {
            for Position { id, pose } in frame.positions() {
                let Some(&(from, between)) = halfway.get(&id) else { continue };
                let [done, left] = [from, pose.location].map(|end| end.distance(between));
                jumps
                    .borrow_mut()
                    .extend(((left - done).abs() > 1e-3).then_some((id, left as u32)));
            }
            tracks.advance_to(frame.time() + frame.duration().unwrap_or(0.0) / 2.0).unwrap();
            let from: HashMap<_, _> =
                frame.positions().map(|it| (it.id, it.pose.location)).collect();
            halfway =
                tracks.traffic().map(|it| (it.id, (from[&it.id], it.pose.location))).collect();
        }
    });
    // Scenarios bring these cars up from far below the road, where six were falling.
    let (ids, metres): (Vec<_>, Vec<_>) = jumps.take().into_iter().unzip();
    assert_eq!(ids, [270, 4859, 4858, 4857, 4856, 4855, 4854]);
    assert!(metres.iter().all(|metres| *metres >= 499), "{metres:?}");
}

#[test]
#[cfg_attr(not(real_recordings), ignore = "set CARLAD_REAL_RECORDINGS")]
fn a_track_whose_times_jitter_gives_the_acceleration_of_a_car() {
    let folder = std::env::var_os("CARLAD_REAL_RECORDINGS").unwrap();
    let file = Path::new(&folder).join("v0.9.6-town03-two-car-collision.log");
    let mut tracks = Tracks::new(Reader::open(file).unwrap());
    // Its hero speeds up to 16 m/s, in single moves of 4 to 29 m/s.
    for tenth in 0..75 {
        tracks.advance_to(f64::from(tenth) / 10.0).unwrap();
        let Vector { x, y, .. } = tracks.motion(2762).unwrap().acceleration;
        assert!(x.hypot(y) < 8.0, "{x} and {y} m/s² at {tenth}");
    }
}
