//! Pairs recorded actors with live ones that look the same, nearest first.
//!
//! The result is that of sorting all possible pairs by distance, then by the order of the recorded
//! and of the live actor, and taking each pair whose actors are still free. But the pairs are never
//! listed. Two actors that are each other's nearest are always such a pair, and walking from an
//! actor to its nearest, and on to that one's nearest, soon ends at two of them.

use std::ops::RangeInclusive;

use carlad_recording::Vector;

use super::kd_tree::{KdTree, Point};

#[derive(Debug)]
pub(super) struct RecordedCandidate {
    pub location: Option<Vector>,
    pub created: f64,
    /// How far away its live actor may be. If infinite, no locations are needed.
    pub range: f64,
}

#[derive(Debug)]
pub(super) struct LiveCandidate {
    pub location: Option<Vector>,
    /// When its recorded actor can have been created.
    pub created: RangeInclusive<f64>,
}

/// Two candidates, by their indexes. A distance is infinite if a location is missing.
#[derive(Debug)]
pub(super) struct Pair {
    pub recorded: usize,
    pub live: usize,
    pub distance: f64,
    /// The least distance of the other possible pairs that either is in, taken or not.
    pub runner_up: Option<f64>,
}

/// Neither list is empty.
pub(super) fn pair_up(recorded: &[RecordedCandidate], live: &[LiveCandidate]) -> Vec<Pair> {
    let points = points(recorded, live);
    let all = points.each_ref().map(|side| KdTree::new(side));
    let mut free = all.clone();
    let mut pairs = Vec::new();
    // Recorded actors are at its even places, and live ones at the odd.
    let mut chain = Vec::new();
    for first in 0..recorded.len() {
        chain.extend(free[0].contains(first).then_some(first));
        while let Some(&last) = chain.last() {
            let side = (chain.len() - 1) % 2;
            let Some(nearest) = free[1 - side].nearest(&points[side][last], None) else {
                chain.pop();
                continue;
            };
            if !chain.ends_with(&[nearest.index, last]) {
                chain.push(nearest.index);
                continue;
            }
            chain.truncate(chain.len() - 2);
            let ends = if side == 0 { [last, nearest.index] } else { [nearest.index, last] };
            let others = [0, 1].map(|side| {
                free[side].remove(ends[side]);
                all[1 - side].nearest(&points[side][ends[side]], Some(ends[1 - side]))
            });
            pairs.push(Pair {
                recorded: ends[0],
                live: ends[1],
                distance: nearest.distance,
                runner_up: others.iter().flatten().map(|other| other.distance).reduce(f64::min),
            });
        }
    }
    pairs
}

/// The recorded and the live points. A time becomes its rank among the limits of the live actors,
/// so that recorded actors which fit the same live ones have the same time.
fn points(recorded: &[RecordedCandidate], live: &[LiveCandidate]) -> [Vec<Point>; 2] {
    let mut limits =
        Vec::from_iter(live.iter().flat_map(|live| [*live.created.start(), *live.created.end()]));
    limits.sort_unstable_by(f64::total_cmp);
    let rank = |time: &f64| {
        limits.partition_point(|limit| limit < time) + limits.partition_point(|limit| limit <= time)
    };
    let point = |location: Option<Vector>, from, to, range| Point {
        location: location.filter(|location| location.is_finite()),
        times: rank(from)..=rank(to),
        range,
    };
    let recorded = recorded.iter().map(|it| point(it.location, &it.created, &it.created, it.range));
    let live = live.iter();
    let live =
        live.map(|it| point(it.location, it.created.start(), it.created.end(), f64::INFINITY));
    [recorded.collect(), live.collect()]
}
