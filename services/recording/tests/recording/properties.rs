use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::exercise::exercise;
use crate::memory::allocated_by;
use crate::*;

fn busy(role: &str, xs: Vec<f64>) -> Vec<Frame> {
    let mut frames = drive(role, xs);
    let frame = frames.last_mut().unwrap();
    let vector = frame.positions[0].pose.location;
    frame.spawns.push(spawn(2, ActorKind::Walker, ""));
    frame.destroyed.push(1);
    frame.parentings.push(Parenting { child: 2, parent: 1 });
    frame.contacts.push(contact(2));
    frame.doors.push(Door { id: 1, door: 4, open: true });
    frame.traffic_lights.push(TrafficLight { id: 3, frozen: true, elapsed: 1.5, state: 2 });
    frame.controls.push(VehicleControl { id: 1, steer: 0.5, gear: -1, ..Default::default() });
    frame.walker_speeds.push(WalkerSpeed { id: 2, speed: 1.5 });
    frame.vehicle_lights.push(VehicleLights { id: 1, bits: 9 });
    frame.velocities.push(Velocity { id: 1, linear: vector, ..Default::default() });
    let bounding_box = BoundingBox { extent: vector, ..Default::default() };
    frame.bounds.push(Bounds { id: 2, bounding_box });
    frames
}

fn recordings() -> impl Strategy<Value = (Vec<Frame>, Width, PacketOrder)> {
    let xs = vec(any::<i16>().prop_map(f64::from), 1..6);
    let frames = (".{0,12}", xs).prop_map(|(role, xs)| busy(&role, xs));
    let orders = select(vec![PacketOrder::DoorsLast, PacketOrder::DoorsFirst]);
    (frames, select(vec![Width::F32, Width::F64]), orders)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read((frames, width, order) in recordings()) {
        let bytes = record_as(&frames, width, order);
        let mut reader = open(&bytes);
        for (number, written) in (1..).zip(&frames) {
            let frame = reader.next_frame()?.unwrap();
            prop_assert_eq!((frame.number(), &frame.to_frame()), (number, written));
            prop_assert_eq!(frame.duration(), (number < frames.len() as u64).then_some(1.0));
        }
        prop_assert_eq!((reader.width(), reader.packet_order()), (Some(width), order));
    }

    #[test]
    fn mutations_cause_no_panic_or_large_allocation(
        (frames, width, order) in recordings(),
        edits in vec(any::<(Index, u8)>(), 1..6),
    ) {
        let mut bytes = record_as(&frames, width, order);
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        prop_assert!(allocated_by(|| exercise(&bytes)) < 2 << 20);
    }
}

#[test]
fn every_truncation_repairs_to_its_whole_frames() {
    let frames = busy("hero", vec![0.0, 1.0, 2.0]);
    let wholes = [1, 2, 3].map(|count| record(&frames[..count]));
    for length in 0..=wholes[2].len() {
        let cut = &wholes[2][..length];
        let summary = Reader::new(cut).and_then(info);
        let Some(whole) = wholes.iter().rfind(|whole| whole.len() <= length) else {
            assert!(matches!(summary, Err(Error::Empty | Error::NotARecording | Error::NoFrames)));
            continue;
        };
        assert_eq!(summary.unwrap().check_playable(Width::F32).is_ok(), length == whole.len());
        let mut copy = Vec::new();
        assert_eq!(repair(open(cut), &mut copy).unwrap().fault.is_none(), length == whole.len());
        assert_eq!(&copy, whole);
    }
}

#[test]
fn info_and_collisions_allocate_nothing_per_frame() {
    let [short, long] = [10, 5000].map(|count| {
        let bytes = record(&busy("hero", vec![0.0; count]));
        let hits = || collisions(open(&bytes), Party::Any, Party::Any).unwrap();
        allocated_by(|| (info(open(&bytes)).unwrap(), hits()))
    });
    assert_eq!(short, long);
}
