//! The cost of matching look-alikes, counted and not timed.

#[path = "../../../../recording/tests/recording/memory.rs"]
mod memory;

use super::{tests::*, *};

/// Where the nth recorded actor and the nth live one are.
type Layout = fn(u32) -> (Option<f64>, Option<f64>);

const LAYOUTS: [(&str, Layout); 5] = [
    ("with poses", |n| (Some(f64::from(n) * 8.0), Some(f64::from(n) * 8.0 + 0.3))),
    ("in an unticked world", |n| (Some(f64::from(n) * 8.0), None)),
    ("without poses", |_| (None, None)),
    ("at one spot", |_| (Some(1.0), Some(1.5))),
    ("live at one spot", |n| (Some(f64::from(n) * 8.0), Some(0.0))),
];

/// Matches `count` look-alikes whose ids are taken. Returns the bytes that were allocated, the
/// recorded poses that were looked up, and the tree nodes that were visited.
fn cost(count: u32, layout: Layout) -> [usize; 3] {
    let at = |x: Option<f64>| Some(Vector { x: x?, ..Vector::default() });
    let recorded_actor = |n| RecordedActor {
        location: at(layout(n).0),
        ..RecordedActor::example(n, CAR, "npc", 0.0, 0.0)
    };
    let mut matcher = Matcher::new((0..count).map(recorded_actor).collect(), 0.0, &[]);
    matcher.update_live(&Vec::from_iter((0..count).map(|n| live(count + n, "npc"))), 0.0);
    let locations = (0..count).filter_map(|n| Some((count + n, at(layout(n).1)?))).collect();
    let observation = Observation { position: 0.0, slack: 1.0, locations };
    let mut lookups = 0;
    let bytes = memory::allocated_by(|| {
        matcher.match_actors(&observation, |recorded_actor| {
            lookups += 1;
            recorded_actor.location
        });
    });
    assert_eq!(matcher.claim().actors.len(), count as usize);
    [bytes, lookups, kd_tree::VISITS.take()]
}

#[test]
fn four_times_the_look_alikes_cost_about_four_times_as_much() {
    for (name, layout) in LAYOUTS {
        let (few, many) = (cost(200, layout), cost(800, layout));
        let is_near_linear = few.iter().zip(many).all(|(few, many)| many <= 6 * few);
        assert!(is_near_linear, "{name}: {few:?} grew to {many:?}");
    }
}
