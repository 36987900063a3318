//! Copies for another server, and for another clock.

use crate::*;

fn frames_of(bytes: &[u8]) -> Vec<Frame> {
    let mut reader = open(bytes);
    std::iter::from_fn(|| reader.next_frame().unwrap().map(|frame| frame.to_frame())).collect()
}

fn rewritten(bytes: &[u8], changes: &Changes) -> Vec<u8> {
    let mut copy = Vec::new();
    rewrite(open(bytes), &mut copy, changes).unwrap();
    copy
}

fn resampled(bytes: &[u8], sampling: Sampling) -> Vec<u8> {
    let mut copy = Vec::new();
    resample(open(bytes), Tracks::new(open(bytes)), &mut copy, &Changes::default(), sampling)
        .unwrap();
    copy
}

#[test]
fn a_copy_takes_another_builds_names_type_codes_and_packet_ids() {
    let mut frames = drive("hero", [0.0, 1.0]);
    frames[1].doors.push(Door { id: 1, door: 2, open: true });
    let mut changes = Changes::new(None, [("vehicle.test".into(), 7)].into());
    changes.substitutes.insert("vehicle.test".into(), "vehicle.with.a.longer.name".into());
    (changes.first_type_code, changes.packet_order) = (Some(1), Some(PacketOrder::DoorsFirst));
    let copy = rewritten(&record(&frames), &changes);

    let Info { header, packet_order, .. } = info(open(&copy)).unwrap();
    assert_eq!((header.version, packet_order), (2, PacketOrder::DoorsFirst));
    let spawn = &mut frames[0].spawns[0];
    (spawn.blueprint, spawn.blueprint_index) = ("vehicle.with.a.longer.name".into(), 7);
    spawn.attributes[0].type_code = 4;
    assert_eq!(frames_of(&copy), frames);

    // The codes that it has are not raised again, and can be lowered.
    for (first, code) in [(1, 4), (0, 3)] {
        changes.first_type_code = Some(first);
        assert_eq!(
            frames_of(&rewritten(&copy, &changes))[0].spawns[0].attributes[0].type_code,
            code
        );
    }
}

#[test]
fn only_the_unspawned_holder_of_an_id_loses_its_positions() {
    let mut frames = drive("hero", [0.0, 1.0]);
    frames[1].spawns.push(spawn(1, ActorKind::Vehicle, "next"));
    for (moved, id) in [(None, u32::MAX), (Some(9), 9)] {
        let mut changes = Changes::default();
        changes.unspawned.insert(0, moved);
        let copy = frames_of(&rewritten(&record(&frames), &changes));
        assert_eq!([0, 1].map(|frame| copy[frame].positions[0].id), [id, 1]);
    }
}

#[test]
fn a_resampled_frame_has_its_time_in_the_middle_and_the_events_up_to_it() {
    let mut frames = drive("hero", [0.0, 10.0, 20.0, 30.0, 40.0]);
    frames[2].spawns.push(spawn(2, ActorKind::Walker, ""));
    frames[2].vehicle_lights.push(VehicleLights { id: 1, bits: 8 });
    frames[3].destroyed.push(2);
    let sampling = Sampling { start: 1.5, end: 3.0, rate: 2.0 };
    let copy = resampled(&record(&frames), sampling);

    let (mut reader, mut shown) = (open(&copy), Vec::new());
    while let Some(frame) = reader.next_frame().unwrap() {
        if let [first, second] = &Vec::from_iter(frame.position_lists())[..] {
            assert_eq!(first, second);
            let (end, lit) = (frame.time() + frame.duration().unwrap(), frame.to_frame());
            shown.push((frame.time(), end, first[0].pose.location.x, lit.vehicle_lights.len()));
        }
    }
    let expected =
        [(0.0, 1.75, 15.0, 0), (1.75, 2.25, 20.0, 1), (2.25, 2.75, 25.0, 1), (2.75, 3.25, 30.0, 0)];
    assert_eq!(shown, expected);
    let lives = actors(open(&copy)).unwrap().rows;
    assert_eq!((lives[0].created, lives[1].created, lives[1].destroyed), (0.0, 1.75, Some(2.75)));
    assert_eq!([0.0, 2.0, 3.0].map(|time| sampling.event_time(time)), [0.0, 1.75, 2.75]);
}

#[test]
fn the_step_is_told_with_whether_it_varies() {
    let step = |times: &[f64]| {
        let frames = Vec::from_iter(times.iter().copied().map(Frame::at));
        info(open(&record(&frames))).unwrap().step.map(|it| (it.shortest, it.longest, it.varies()))
    };
    assert_eq!(step(&[0.0]), None);
    assert_eq!(step(&[0.0, 0.25, 0.5]), Some((0.25, 0.25, false)));
    assert_eq!(step(&[0.0, 0.25, 1.0]), Some((0.25, 0.75, true)));
}
