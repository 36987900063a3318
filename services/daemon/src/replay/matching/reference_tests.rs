//! Compares the matching with a plain quadratic one, which lists and sorts every possible pair.

use proptest::{collection::vec, option::weighted, prelude::*, sample::select};

use super::{tests::*, *};

struct Possible {
    slot: usize,
    id: ActorId,
    distance: Option<f64>,
}

fn possible_pairs(matcher: &Matcher, open: &[usize], observation: &Observation) -> Vec<Possible> {
    let Observation { position, slack, ref locations } = *observation;
    let is_free =
        |live: &&Live| matcher.slots.iter().all(|slot| slot.state.live_id() != Some(live.id));
    let free = Vec::from_iter(matcher.live.values().filter(is_free));
    let mut pairs = Vec::new();
    for &slot in open {
        let Slot { recorded_actor, fingerprint, .. } = &matcher.slots[slot];
        for live in free.iter().filter(|live| live.fingerprint == *fingerprint) {
            let in_time = match live.arrival {
                Arrival::Before => false,
                Arrival::WithTheStart => recorded_actor.created <= matcher.start + slack,
                Arrival::Between(from, to) => {
                    recorded_actor.created > matcher.start
                        && (from - slack..=to + slack).contains(&recorded_actor.created)
                }
            };
            let distance =
                locations.get(&live.id).zip(recorded_actor.location).map(|(a, b)| a.distance(b));
            let range = NEAR_METRES + FAST_METRES_PER_SECOND * slack;
            let is_plausible = recorded_actor.lives_in(position, position)
                || recorded_actor.location.is_none()
                || distance.is_some_and(|distance| distance <= range);
            if in_time && is_plausible {
                pairs.push(Possible { slot, id: live.id, distance });
            }
        }
    }
    pairs
}

fn match_plainly(matcher: &mut Matcher, observation: &Observation) {
    let open = matcher.match_by_id(observation);
    let mut pairs = possible_pairs(matcher, &open, observation);
    let far = |pair: &Possible| pair.distance.unwrap_or(f64::INFINITY);
    pairs.sort_by(|a, b| far(a).total_cmp(&far(b)));
    let mut taken = HashSet::new();
    for pair in &pairs {
        let Slot { recorded_actor, state, .. } = &mut matcher.slots[pair.slot];
        if *state != MatchState::Open || !taken.insert(pair.id) {
            continue;
        }
        let mut others = pairs.iter().filter(|it| (it.slot == pair.slot) != (it.id == pair.id));
        let is_clear = match pair.distance {
            Some(own) => own <= NEAR_METRES && others.all(|other| far(other) > 2.0 * own + 1.0),
            None => others.next().is_none(),
        };
        let is_sure =
            is_clear && recorded_actor.lives_in(observation.position, observation.position);
        *state = if is_sure { MatchState::Sure(pair.id) } else { MatchState::Unsure(pair.id) };
    }
}

/// On a coarse grid, so that ties and distances right at a limit are common.
fn location(share: f64, spacing: f64) -> impl Strategy<Value = Option<Vector>> {
    let vector = move |(x, y, z): (i8, i8, i8)| {
        let [x, y, z] = [x, y, z].map(|steps| f64::from(steps) * spacing);
        Vector { x, y, z }
    };
    weighted(share, (-4..5_i8, -2..3_i8, 0..2_i8).prop_map(vector))
}

fn half_seconds(below: u8) -> impl Strategy<Value = f64> {
    (0..below).prop_map(|steps| f64::from(steps) / 2.0)
}

fn role() -> impl Strategy<Value = &'static str> {
    select(&["npc", "npc", "npc", "npc", "hero"][..])
}

/// A live actor, with its location at each step.
#[derive(Clone, Debug)]
struct Car {
    role: &'static str,
    /// Step 0 is before the replay.
    steps: std::ops::Range<usize>,
    locations: Vec<Option<Vector>>,
}

const STEPS: usize = 5;

fn actors() -> impl Strategy<Value = (Vec<RecordedActor>, Vec<Car>)> {
    let (shares, spacings) = (&[0.001, 0.7, 0.999][..], &[0.0, 1.0, 5.0, 20.0][..]);
    let settings = (select(shares), select(shares), select(spacings), select(&[4, 30][..]));
    settings.prop_flat_map(|(recorded_share, live_share, spacing, most)| {
        let life = (half_seconds(6), weighted(0.3, half_seconds(6)));
        let recorded_actor = (0..100_u32, role(), life, location(recorded_share, spacing));
        let recorded_actor = recorded_actor.prop_map(|(id, role, (created, length), location)| {
            let destroyed = created + length.unwrap_or(f64::INFINITY);
            RecordedActor {
                destroyed,
                location,
                ..RecordedActor::example(id, CAR, role, created, 0.0)
            }
        });
        let car = (role(), 0..STEPS, 1..3 * STEPS, vec(location(live_share, spacing), STEPS));
        let car = car.prop_map(|(role, first, length, locations)| Car {
            role,
            steps: first..first + length,
            locations,
        });
        (vec(recorded_actor, 0..most), vec(car, 0..most))
    })
}

proptest! {
    #[test]
    fn the_verdicts_are_those_of_sorting_every_pair(
        (recorded_actors, cars) in actors(),
        start in half_seconds(3),
        slack in half_seconds(4),
        advances in vec(half_seconds(3), STEPS),
    ) {
        let alive = |step| (0..).zip(&cars).filter(move |(_, car)| car.steps.contains(&step));
        let update_live = |step| Vec::from_iter(alive(step).map(|(id, car)| live(id, car.role)));
        let [mut fast, mut plain] = [(); 2].map(|()| Matcher::new(recorded_actors.clone(), start, &update_live(0)));
        let mut position = start;
        for (step, advance) in advances.iter().enumerate().skip(1) {
            position += advance;
            let locations = alive(step).filter_map(|(id, car)| Some((id, car.locations[step]?)));
            let observation = Observation { position, slack, locations: locations.collect() };
            fast.update_live(&update_live(step), position);
            plain.update_live(&update_live(step), position);
            fast.match_actors(&observation, |recorded_actor| recorded_actor.location);
            match_plainly(&mut plain, &observation);
            let states = |matcher: &Matcher| Vec::from_iter(matcher.slots.iter().map(|slot| slot.state));
            prop_assert_eq!(states(&fast), states(&plain), "at step {}", step);
        }
    }
}

#[test]
fn a_location_that_is_no_number_counts_as_none() {
    let recorded_actors =
        [(1, f64::NAN), (2, 0.0)].map(|(id, x)| RecordedActor::example(id, CAR, "npc", 0.0, x));
    let mut matcher = Matcher::new(recorded_actors.into(), 0.0, &[]);
    let rows = see(&mut matcher, 0.0, &[(8, "npc", Some(0.0)), (9, "npc", Some(f64::INFINITY))]);
    assert_eq!(rows, [(1, 9, Match::Unsure), (2, 8, Match::Sure)]);
}
