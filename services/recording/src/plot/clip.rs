//! Cuts shapes to the map's square. All is in pixels.

use super::viewport::{CORNER, SIDE};
use super::{Point, between, distance};

/// One side of the square.
#[derive(Clone, Copy)]
struct Side {
    axis: usize,
    at: f64,
    /// 1 if the square lies towards greater values, else -1.
    inward: f64,
}

fn sides() -> impl Iterator<Item = Side> {
    (0..2).flat_map(|axis| {
        [(0.0, 1.0), (SIDE, -1.0)].map(|(offset, inward)| Side {
            axis,
            at: CORNER[axis] + offset,
            inward,
        })
    })
}

impl Side {
    fn keeps(self, point: Point) -> bool {
        (point[self.axis] - self.at) * self.inward >= 0.0
    }

    fn crossing(self, from: Point, to: Point) -> Option<Point> {
        let share = (self.at - from[self.axis]) / (to[self.axis] - from[self.axis]);
        (self.keeps(from) != self.keeps(to)).then(|| between(from, to, share))
    }
}

/// The part of a polygon that is in view. Empty for none.
pub(super) fn polygon(outline: Vec<Point>) -> Vec<Point> {
    sides().fold(outline, |outline, side| {
        let edges = outline.iter().zip(outline.iter().cycle().skip(1));
        let kept = edges
            .flat_map(|(&from, &to)| [side.keeps(from).then_some(from), side.crossing(from, to)]);
        kept.flatten().collect()
    })
}

/// The parts of a line that are in view.
pub(super) fn line(points: Vec<Point>) -> Vec<Vec<Point>> {
    sides().fold(vec![points], |lines, side| {
        let mut parts = Vec::new();
        for line in lines {
            let mut part = Vec::from_iter(line.first().copied().filter(|first| side.keeps(*first)));
            for pair in line.windows(2) {
                part.extend(side.crossing(pair[0], pair[1]));
                if side.keeps(pair[1]) {
                    part.push(pair[1]);
                } else if !part.is_empty() {
                    parts.push(std::mem::take(&mut part));
                }
            }
            parts.extend((part.len() > 1).then_some(part));
        }
        parts
    })
}

/// Dashes of this length along a line, with gaps as long.
pub(super) fn dashes(line: &[Point], length: f64) -> Vec<Vec<Point>> {
    let (mut dashes, mut dash) = (Vec::new(), Vec::from_iter(line.first().copied()));
    let mut to_go = length;
    for pair in line.windows(2) {
        let whole = distance(pair[0], pair[1]);
        while to_go < whole {
            let in_dash = !dash.is_empty();
            dash.push(between(pair[0], pair[1], to_go / whole));
            dashes.extend(in_dash.then(|| std::mem::take(&mut dash)));
            to_go += length;
        }
        to_go -= whole;
        dash.extend((!dash.is_empty()).then_some(pair[1]));
    }
    dashes.extend((dash.len() > 1).then_some(dash));
    dashes
}
