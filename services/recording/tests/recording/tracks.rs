//! Poses and motion between the frames of a recording.

use crate::*;

fn tracks_at(bytes: &[u8], time: f64) -> Tracks<&[u8]> {
    let mut tracks = Tracks::new(open(bytes));
    tracks.advance_to(time).unwrap();
    tracks
}

fn pose_at(frames: &[Frame], time: f64) -> Option<Pose> {
    tracks_at(&record(frames), time).traffic().next().map(|position| position.pose)
}

/// Vehicle 1 at these times and poses.
fn path(poses: impl IntoIterator<Item = (f64, Pose)>) -> Vec<u8> {
    let frame = |(time, pose)| {
        let mut frame = Frame::at(time);
        frame.positions.push(Position { id: 1, pose });
        frame
    };
    let mut frames: Vec<_> = poses.into_iter().map(frame).collect();
    frames[0].spawns.push(spawn(1, ActorKind::Vehicle, "hero"));
    record_as(&frames, Width::F64, PacketOrder::DoorsFirst)
}

#[track_caller]
fn assert_near(found: Vector, expected: [f64; 3], tolerance: f64) {
    assert!(found.distance(expected.into()) < tolerance, "{found:?} is not {expected:?}");
}

#[test]
fn an_actor_moves_straight_and_turns_the_short_way() {
    let mut frames = drive("hero", [0.0, 10.0, 30.0]);
    frames[1].positions[0].pose.rotation.yaw = 170.0;
    frames[2].positions[0].pose.rotation.yaw = -150.0;
    let Pose { location, rotation } = pose_at(&frames, 1.5).unwrap();
    assert_eq!((location.x, rotation.yaw, rotation.roll), (20.0, -170.0, 3.0));
    assert_eq!(pose_at(&frames, 9.0).unwrap().location.x, 30.0);
}

#[test]
fn a_teleport_stays_a_jump_and_is_no_motion() {
    for (xs, at_the_jump) in [
        ([0.0, 1.0, 2.0, 300.0, 301.0], 2.0),
        // Two in a row.
        ([0.0, 1.0, 2.0, 5000.0, 0.0], 2.0),
        // Fast, but no faster than before and after.
        ([0.0, 300.0, 600.0, 900.0, 1200.0], 750.0),
    ] {
        assert_eq!(pose_at(&drive("hero", xs), 2.5).unwrap().location.x, at_the_jump, "{xs:?}");
    }
    let bytes = record(&drive("hero", [0.0, 1.0, 2.0, 300.0, 301.0]));
    for time in [2.0, 2.9, 3.0] {
        let motion = tracks_at(&bytes, time).motion(1).unwrap();
        assert_near(motion.velocity, [1.0, 0.0, 0.0], 1e-6);
        assert_near(motion.acceleration, [0.0; 3], 1e-6);
    }
}

#[test]
fn an_actor_does_not_move_towards_the_next_one_with_its_id() {
    let mut frames = drive("hero", [0.0, 1.0, 2.0]);
    frames[2].spawns.push(spawn(1, ActorKind::Walker, ""));
    frames[2].destroyed.push(1);
    assert_eq!([1.5, 2.0].map(|time| pose_at(&frames, time).unwrap().location.x), [1.0, 2.0]);
}

#[test]
fn motion_on_a_circle_is_right_for_fixed_and_variable_steps_and_away_from_the_origin() {
    // A right turn of 20 m radius at 10 m/s, through the yaw of 180 degrees at 2 s.
    let on_circle = |time: f64| {
        let yaw = std::f64::consts::PI + 0.5 * (time - 2.0);
        let rotation = Rotation { yaw: yaw.sin().atan2(yaw.cos()).to_degrees(), ..<_>::default() };
        (time, Pose { location: [20.0 * yaw.sin(), -20.0 * yaw.cos(), 0.0].into(), rotation })
    };
    for unevenness in [0.0, 0.017] {
        let times = (0..100).map(|n| f64::from(n) * 0.04 + f64::from(n % 3) * unevenness / 2.0);
        let bytes = path(times.map(on_circle));
        let motion = tracks_at(&bytes, 2.0).motion(1).unwrap();
        assert_near(motion.velocity, [-10.0, 0.0, 0.0], 0.03);
        assert_near(motion.acceleration, [0.0, -5.0, 0.0], 0.05);
        assert_near(motion.angular_velocity, [0.0, 0.0, 0.5f64.to_degrees()], 1e-6);
        // Half way to the centre.
        let inner = motion.at([0.0, -10.0, 0.0].into());
        assert_near(inner.velocity, [-5.0, 0.0, 0.0], 0.03);
        assert_near(inner.acceleration, [0.0, -2.5, 0.0], 0.05);
    }
}

#[test]
fn a_rising_nose_and_a_roll_move_the_body_as_they_should() {
    let motion = |pitch: f64, roll: f64| {
        let bytes = path((0..5).map(f64::from).map(|time| {
            let rotation = Rotation { pitch: pitch * time, yaw: 90.0, roll: roll * time };
            (time, Pose { rotation, ..Pose::default() })
        }));
        tracks_at(&bytes, 0.0).motion(1).unwrap()
    };
    // The nose points along y, and the right side along -x. A positive roll lowers that side.
    let rate = 10f64.to_radians();
    assert_near(motion(10.0, 0.0).at([0.0, 1.0, 0.0].into()).velocity, [0.0, 0.0, rate], 1e-6);
    assert_near(motion(0.0, 10.0).at([-1.0, 0.0, 0.0].into()).velocity, [0.0, 0.0, -rate], 1e-6);
}
