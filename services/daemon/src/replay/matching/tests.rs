use carlad_wire::{AttributeValue, Description};

use super::{Match::*, *};

pub(super) const CAR: &str = "vehicle.audi.tt";

pub(super) fn live(id: ActorId, role: &str) -> Actor {
    let role = AttributeValue { id: "role_name".into(), type_code: 4, value: role.into() };
    let description = Description { uid: 1, id: CAR.into(), attributes: vec![role] };
    Actor { id, description, ..Actor::default() }
}

/// Shows the matcher a world of cars with an id, a role and maybe an x.
pub(super) fn see(
    matcher: &mut Matcher,
    position: f64,
    cars: &[(ActorId, &str, Option<f64>)],
) -> Vec<(ActorId, ActorId, Match)> {
    matcher
        .update_live(&Vec::from_iter(cars.iter().map(|&(id, role, _)| live(id, role))), position);
    let location = |&(id, _, x): &(_, _, Option<f64>)| Some((id, Vector { x: x?, y: 0.0, z: 0.0 }));
    let observation =
        Observation { position, slack: 1.0, locations: cars.iter().filter_map(location).collect() };
    matcher.match_actors(&observation, |recorded_actor| recorded_actor.location);
    let rows = matcher.report(&observation);
    rows.iter().map(|row| (row.recorded_id, row.live_id, row.r#match())).collect()
}

fn brought(matcher: &Matcher) -> Vec<ActorId> {
    matcher.claim().actors.into_keys().collect()
}

#[test]
fn a_kept_id_or_a_unique_fingerprint_needs_no_pose() {
    let recorded_actors = [(1, "hero"), (20, "npc"), (21, "lost")];
    let recorded_actors =
        recorded_actors.map(|(id, role)| RecordedActor::example(id, CAR, role, 0.0, 0.0));
    let mut matcher = Matcher::new(recorded_actors.into(), 0.0, &[]);
    let rows = see(&mut matcher, 0.0, &[(8, "hero", None), (20, "npc", None), (22, "other", None)]);
    assert_eq!(rows, [(1, 8, Sure), (20, 20, Sure), (21, 0, Missing)]);
    assert_eq!(brought(&matcher), [8, 20]);
}

#[test]
fn twins_are_unsure_until_their_poses_tell_them_apart() {
    let recorded_actors = vec![
        RecordedActor::example(1, CAR, "npc", 0.0, 0.0),
        RecordedActor::example(2, CAR, "npc", 0.0, 9.0),
    ];
    let mut matcher = Matcher::new(recorded_actors, 0.0, &[]);
    let rows = see(&mut matcher, 0.0, &[(8, "npc", None), (9, "npc", None)]);
    assert_eq!((rows, brought(&matcher)), (vec![(1, 8, Unsure), (2, 9, Unsure)], vec![8, 9]));
    let rows = see(&mut matcher, 0.1, &[(8, "npc", Some(4.6)), (9, "npc", Some(4.4))]);
    assert_eq!(rows, [(1, 9, Unsure), (2, 8, Unsure)]);
    let rows = see(&mut matcher, 0.2, &[(8, "npc", Some(8.5)), (9, "npc", Some(0.5))]);
    assert_eq!(rows, [(1, 9, Sure), (2, 8, Sure)]);
}

#[test]
fn a_look_alike_that_came_at_another_time_is_a_bystander() {
    let recorded_actors = vec![
        RecordedActor::example(1, CAR, "npc", 0.0, 0.0),
        RecordedActor::example(2, CAR, "npc", 9.0, 0.0),
    ];
    let mut matcher = Matcher::new(recorded_actors, 0.0, &[live(7, "npc")]);
    let (before, early, late) =
        ((7, "npc", Some(0.0)), (8, "npc", Some(0.0)), (9, "npc", Some(0.0)));
    see(&mut matcher, 0.0, &[before]);
    see(&mut matcher, 0.0, &[before, early]);
    see(&mut matcher, 12.0, &[before, early]);
    assert_eq!(see(&mut matcher, 13.0, &[before, early, late]), [(1, 0, Missing), (2, 0, Missing)]);
    assert!(brought(&matcher).is_empty());
}

#[test]
fn an_actor_that_is_taken_over_is_matched_but_not_brought() {
    let recorded_actor = RecordedActor::example(7, CAR, "npc", 0.0, 0.0);
    let mut matcher = Matcher::new(vec![recorded_actor], 0.0, &[live(7, "mine")]);
    assert_eq!(see(&mut matcher, 0.0, &[(7, "mine", None)]), [(7, 7, Sure)]);
    assert!(brought(&matcher).is_empty());
}

#[test]
fn a_destroyed_actor_is_missing_for_good() {
    let mut matcher = Matcher::new(vec![RecordedActor::example(7, CAR, "npc", 0.0, 0.0)], 0.0, &[]);
    see(&mut matcher, 0.0, &[(7, "npc", Some(0.0))]);
    assert_eq!(see(&mut matcher, 0.1, &[(8, "npc", Some(0.0))]), [(7, 0, Missing)]);
}

#[test]
fn an_actor_that_comes_a_moment_early_is_brought_and_one_a_moment_late_is_not_missed() {
    let recorded_actors = vec![
        RecordedActor::example(1, CAR, "a", 5.0, 0.0),
        RecordedActor::example(2, CAR, "b", 4.5, 0.0),
    ];
    let mut matcher = Matcher::new(recorded_actors, 0.0, &[]);
    see(&mut matcher, 0.0, &[]);
    assert_eq!(see(&mut matcher, 4.9, &[(8, "a", Some(1.0))]), []);
    assert_eq!(brought(&matcher), [8]);
}

#[test]
fn a_claim_also_finds_those_that_came_while_nobody_watched() {
    let recorded_actors = vec![
        RecordedActor::example(1, CAR, "a", 0.0, 0.0),
        RecordedActor::example(2, CAR, "b", 9.0, 0.0),
    ];
    let mut matcher = Matcher::new(recorded_actors, 0.0, &[live(7, "b")]);
    see(&mut matcher, 0.0, &[(7, "b", None), (8, "a", None)]);
    let later = [live(7, "b"), live(8, "a"), live(9, "a"), live(10, "b")];
    assert_eq!(Vec::from_iter(matcher.claim().among(&later).into_keys()), [8, 10]);
}

#[test]
fn another_clients_actor_with_a_later_recorded_id_is_not_claimed() {
    let recorded_actors = vec![
        RecordedActor::example(8, CAR, "a", 9.0, 0.0),
        RecordedActor::example(9, CAR, "b", 9.0, 0.0),
    ];
    let mut matcher = Matcher::new(recorded_actors, 0.0, &[]);
    see(&mut matcher, 0.0, &[]);
    see(&mut matcher, 2.0, &[(8, "a", None)]);
    let rows = see(&mut matcher, 9.5, &[(8, "a", None), (9, "mine", None)]);
    assert_eq!((rows, brought(&matcher)), (vec![(8, 8, Sure), (9, 9, Sure)], vec![]));
}

#[test]
fn without_recorded_poses_one_that_comes_just_past_the_end_is_brought() {
    let recorded_actor =
        RecordedActor { location: None, ..RecordedActor::example(1, CAR, "a", 5.0, 0.0) };
    let mut matcher = Matcher::new(vec![recorded_actor], 0.0, &[]);
    see(&mut matcher, 0.0, &[]);
    see(&mut matcher, 4.9, &[(8, "a", Some(1.0))]);
    assert_eq!(brought(&matcher), [8]);
}
