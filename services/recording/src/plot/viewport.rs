//! Which part of the world the picture shows.

use super::Point;
use super::tracks::{PlotData, Track};

/// The map is a square this far from the picture's top left, in pixels.
pub(super) const CORNER: Point = [70.0, 50.0];
pub(super) const SIDE: f64 = 730.0;
/// In metres, so that a scene where nothing moves still has a scale.
const MIN_SPAN: f64 = 20.0;
/// In metres. Actors that stand farther than this from all movement do not widen the view.
const STANDING_RANGE: f64 = 300.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Viewport {
    /// The world's point at the map's top left.
    origin: Point,
    /// Metres along each side.
    span: f64,
}

impl Viewport {
    pub fn fitting(data: &PlotData) -> Self {
        let tracks = || data.tracks.values();
        let waypoints = tracks().flat_map(|track| &track.waypoints).map(|waypoint| waypoint.at);
        let heroes = tracks().filter(|track| track.spawn.is_hero()).flat_map(Track::ends);
        let action = corners(waypoints.chain(heroes).chain(data.collisions.iter().copied()));
        let is_near = |point: &Point| {
            action.is_none_or(|[low, high]| {
                (0..2).all(|i| (low[i] - point[i]).max(point[i] - high[i]) < STANDING_RANGE)
            })
        };
        let standing = tracks().flat_map(Track::ends).filter(is_near);
        Self::of_box(corners(standing.chain(action.into_iter().flatten())).unwrap_or_default())
    }

    pub fn around(middle: Point, span: f64) -> Self {
        Self { origin: middle.map(|at| at - span / 2.0), span }
    }

    /// Shows the box between two corners, with a margin.
    pub fn of_box([low, high]: [Point; 2]) -> Self {
        let span = (high[0] - low[0]).max(high[1] - low[1]).max(MIN_SPAN) * 1.12;
        Self { origin: [0, 1].map(|i| (low[i] + high[i] - span) / 2.0), span }
    }

    pub fn shows(&self, point: Point) -> bool {
        (0..2).all(|i| (0.0..=self.span).contains(&(point[i] - self.origin[i])))
    }

    pub fn pixel(&self, point: Point) -> Point {
        [0, 1].map(|i| CORNER[i] + self.pixels(point[i] - self.origin[i]))
    }

    pub fn pixels(&self, metres: f64) -> f64 {
        metres * SIDE / self.span
    }

    /// A round number of metres that fits between four and ten times into a side.
    pub fn grid_step(&self) -> f64 {
        let most = self.span / 4.0;
        let decade = 10_f64.powf(most.log10().floor());
        [5.0, 2.0]
            .map(|times| times * decade)
            .into_iter()
            .find(|&step| step <= most)
            .unwrap_or(decade)
    }

    /// The multiples of the grid step that are in view along an axis.
    pub fn grid(&self, axis: usize) -> impl Iterator<Item = f64> {
        let (step, low) = (self.grid_step(), self.origin[axis]);
        let (first, last) = ((low / step).ceil() as i64, ((low + self.span) / step).floor() as i64);
        (first..=last).map(move |multiple| multiple as f64 * step)
    }
}

/// The least and the greatest corner of the box around `points`.
pub(super) fn corners(points: impl Iterator<Item = Point>) -> Option<[Point; 2]> {
    points.map(|point| [point; 2]).reduce(|[low, high], [point, _]| {
        [[0, 1].map(|i| low[i].min(point[i])), [0, 1].map(|i| high[i].max(point[i]))]
    })
}
