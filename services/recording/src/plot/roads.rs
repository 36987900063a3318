//! Draws the roads that are in view, in a bounded number of points.

use std::collections::BTreeMap;

use carlad_roads::{Lane, LaneKind, Mark, Network, polyline::simplified};

use super::drawing::Drawing;
use super::legend::Legend;
use super::viewport::Viewport;
use super::{Colour, Point, Shape, clip, distance};

/// In pixels. How far a simplified line may lie from the true one.
const TOLERANCE: f64 = 0.15;
const ROAD: Colour = [205, 209, 214];
const PAVEMENT: Colour = [236, 227, 211];
const VERGE: Colour = [228, 231, 234];
const WHITE_PAINT: Colour = [255; 3];
const YELLOW_PAINT: Colour = [250, 232, 140];
/// For surfaces and marks together. It keeps their part of an SVG near 2 MB.
const MAX_POINTS: usize = 150_000;
/// In pixels a metre. On a smaller scale, marks would cover their lanes.
const MIN_MARK_SCALE: f64 = 1.0;
/// In metres.
const DASH: f64 = 3.0;
const MARK_WIDTH: f64 = 0.15;
/// In pixels.
const MIN_MARK_WIDTH: f64 = 0.6;

/// How many more points the roads may have, and whether all have fitted so far.
#[derive(Debug)]
pub(super) struct PointBudget {
    points_left: usize,
    is_complete: bool,
}

pub(super) fn draw(drawing: &mut Drawing, network: &Network, view: &Viewport) -> PointBudget {
    let mut budget = PointBudget { points_left: MAX_POINTS, is_complete: true };
    // Roads get the points first, and are painted last.
    let fills = [ROAD, PAVEMENT, VERGE].map(|colour| {
        let lanes = network.lanes.iter().filter(|lane| surface(lane.kind) == colour);
        (budget.afford(lanes.filter_map(|lane| outline(lane, view))), colour)
    });
    let fills = fills.into_iter().rev().filter(|(outlines, _)| !outlines.is_empty());
    drawing.shapes.extend(fills.map(|(outlines, colour)| Shape::Fill { outlines, colour }));

    let mut paints = BTreeMap::<Colour, Vec<_>>::new();
    for mark in network.marks.iter().filter(|_| view.pixels(1.0) >= MIN_MARK_SCALE) {
        let colour = if mark.colour == "yellow" { YELLOW_PAINT } else { WHITE_PAINT };
        if budget.is_complete {
            paints.entry(colour).or_default().extend(budget.afford(lines(mark, view)));
        }
    }
    let width = (view.pixels(MARK_WIDTH).max(MIN_MARK_WIDTH) * 10.0).round() / 10.0;
    paints.into_iter().for_each(|(colour, lines)| drawing.strokes(lines, width, colour));
    budget
}

impl PointBudget {
    /// As many of the shapes as there are points left for.
    fn afford(&mut self, shapes: impl Iterator<Item = Vec<Point>>) -> Vec<Vec<Point>> {
        let afforded = shapes.take_while(|shape| {
            let left = self.points_left.checked_sub(shape.len());
            self.is_complete &= left.is_some();
            self.points_left = left.unwrap_or_default();
            self.is_complete
        });
        afforded.collect()
    }

    pub fn explain(&self, legend: &mut Legend<'_>) {
        if self.points_left == MAX_POINTS {
            legend.entry("no road is in view; is it the right map?");
            return;
        }
        legend.surface("road", ROAD);
        legend.surface("pavement", PAVEMENT);
        if !self.is_complete {
            legend.entry("too many roads: some are not shown");
        }
    }
}

fn surface(kind: LaneKind) -> Colour {
    match kind {
        LaneKind::Driving | LaneKind::Bidirectional | LaneKind::Parking | LaneKind::Biking => ROAD,
        LaneKind::Sidewalk => PAVEMENT,
        LaneKind::Shoulder | LaneKind::Median | LaneKind::Rail | LaneKind::Other => VERGE,
    }
}

fn pixels(points: impl Iterator<Item = carlad_roads::Point>, view: &Viewport) -> Vec<Point> {
    points.map(|point| view.pixel([point.x, point.y])).collect()
}

/// The part of a lane that is in view, clockwise.
fn outline(lane: &Lane, view: &Viewport) -> Option<Vec<Point>> {
    let inner = lane.points.iter().map(|point| point.inner);
    let edges = inner.chain(lane.points.iter().rev().map(|point| point.outer));
    let mut outline = simplified(&clip::polygon(pixels(edges, view)), TOLERANCE);
    let sides = outline.iter().zip(outline.iter().cycle().skip(1));
    let area: f64 = sides.map(|([x1, y1], [x2, y2])| (x1 * y2 - x2 * y1) / 2.0).sum();
    if area < 0.0 {
        outline.reverse();
    }
    (area.abs() > 0.01).then_some(outline)
}

/// The painted lines and dashes of a mark that are in view.
fn lines(mark: &Mark, view: &Viewport) -> impl Iterator<Item = Vec<Point>> {
    let middle = simplified(&pixels(mark.points.iter().copied(), view), TOLERANCE);
    mark.kind.lines().iter().flat_map(move |&(side, is_broken)| {
        let parts = clip::line(shifted(&middle, side * view.pixels(MARK_WIDTH)));
        parts.into_iter().flat_map(move |part| {
            if is_broken { clip::dashes(&part, view.pixels(DASH)) } else { vec![part] }
        })
    })
}

/// A line moved to its right by this many pixels.
fn shifted(line: &[Point], by: f64) -> Vec<Point> {
    let shift = |(index, [x, y]): (usize, &Point)| {
        let (from, to) = (line[index.saturating_sub(1)], line[(index + 1).min(line.len() - 1)]);
        let share = by / distance(from, to).max(f64::EPSILON);
        [x - (to[1] - from[1]) * share, y + (to[0] - from[0]) * share]
    };
    line.iter().enumerate().map(shift).collect()
}
