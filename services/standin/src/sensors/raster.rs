//! The ground's triangles in a pinhole camera's picture.
//!
//! A pixel's ray is linear in its column and row, so each edge of a triangle is a straight cut
//! through the picture. That holds for a triangle that reaches behind the camera too.

use std::ops::Range;

use carlad_roads::Point;

use super::view::{FAR, Sample};
use crate::ground::{Bounds, COVER, Ground, Surface, Triangle};

/// The rays of a picture. Each is one metre long along the camera's axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rays {
    pub origin: Point,
    /// The top left pixel's, and what each column and each row adds.
    pub first: Point,
    pub right: Point,
    pub down: Point,
    pub width: usize,
    pub height: usize,
}

/// A triangle as the camera sees it.
#[derive(Debug)]
struct Facet {
    /// For each edge: a value at the top left pixel, and what a column and a row add. It is
    /// positive on the inner side.
    edges: [[f64; 3]; 3],
    /// The depth is this over the sum of the edges' values.
    volume: f64,
    surface: Surface,
    rows: Range<usize>,
}

#[derive(Debug)]
pub(super) struct Raster {
    facets: Vec<Facet>,
    /// The facets of each row, in the order of their surfaces.
    rows: Vec<Vec<u32>>,
}

impl Raster {
    pub fn new(ground: &Ground, rays: Rays) -> Self {
        let (sides, mut facets) = (rays.sides(), Vec::new());
        let is_seen = |bounds: &Bounds| {
            sides.iter().all(|(inward, slack)| {
                let end = |axis: usize, part: f64| {
                    if part > 0.0 { bounds.high[axis] } else { bounds.low[axis] }
                };
                let corner =
                    Point { x: end(0, inward.x), y: end(1, inward.y), z: end(2, inward.z) };
                (corner - rays.origin).dot(*inward) + slack >= 0.0
            })
        };
        ground.visit(is_seen, |triangle| facets.extend(rays.facet(triangle, sides[4].0 * -1.0)));
        facets.sort_by_key(|facet| facet.surface);
        let mut rows = vec![Vec::new(); rays.height];
        for (facet, index) in facets.iter().zip(0..) {
            rows[facet.rows.clone()].iter_mut().for_each(|row| row.push(index));
        }
        Self { facets, rows }
    }

    /// Draws into a row of samples that has only sky and terrain so far.
    pub fn draw(&self, row: usize, samples: &mut [Sample]) {
        for index in &self.rows[row] {
            let facet = &self.facets[*index as usize];
            let (mut from, mut to) = (0.0_f64, samples.len() as f64 - 1.0);
            let (mut sum, mut step) = (0.0, 0.0);
            for [value, by_column, by_row] in facet.edges {
                let value = value + by_row * row as f64;
                (sum, step) = (sum + value, step + by_column);
                if by_column > 0.0 {
                    from = from.max(-value / by_column);
                } else if by_column < 0.0 {
                    to = to.min(-value / by_column);
                } else if value < 0.0 {
                    to = -1.0;
                }
            }
            if from > to {
                continue;
            }
            let (surface, terrain) =
                (Sample::ground(facet.surface), Sample::ground(Surface::Terrain));
            let (mut column, last) = (from.ceil() as usize, to as usize);
            while column <= last {
                let depth = (facet.volume / (sum + step * column as i32 as f64)) as f32;
                let sample = &mut samples[column];
                if depth < FAR && (sample.surface <= terrain || depth < sample.depth * COVER) {
                    (sample.depth, sample.surface) = (depth, surface);
                }
                column += 1;
            }
        }
    }
}

impl Rays {
    /// The planes around what the camera sees: each one's inward normal, and how far inside it the
    /// camera is. The last is the far one.
    fn sides(&self) -> [(Point, f64); 5] {
        let ray = |column: f64, row: f64| self.first + self.right * column + self.down * row;
        let (width, height) = (self.width as f64, self.height as f64);
        let corners = [ray(-1.0, -1.0), ray(width, -1.0), ray(width, height), ray(-1.0, height)];
        let axis = corners[0].towards(corners[2], 0.5);
        std::array::from_fn(|side| match side {
            4 => (axis * -1.0, FAR.into()),
            _ => {
                let normal = corners[side].cross(corners[(side + 1) % 4]);
                (normal * normal.dot(axis).signum(), 0.0)
            }
        })
    }

    /// `None` if it falls between two rows, as most distant ones do.
    fn facet(&self, triangle: &Triangle, axis: Point) -> Option<Facet> {
        let (mut top, mut bottom) = (f64::MAX, f64::MIN);
        for corner in triangle.corners {
            let (corner, rows_a_unit) = (corner - self.origin, self.down.dot(self.down).recip());
            let depth = corner.dot(axis);
            let row = (corner.dot(self.down) / depth - self.first.dot(self.down)) * rows_a_unit;
            (top, bottom) =
                if depth > 0.0 { (top.min(row), bottom.max(row)) } else { (f64::MIN, f64::MAX) };
        }
        // The slack covers the rounding of the camera's axes.
        let rows = (top - 0.01).ceil() as usize..((bottom + 1.01) as usize).min(self.height);
        if rows.is_empty() {
            return None;
        }
        let (planes, volume) = triangle.seen_from(self.origin);
        let edges = planes.map(|it| [it.dot(self.first), it.dot(self.right), it.dot(self.down)]);
        (volume > 0.0).then_some(Facet { edges, volume, surface: triangle.surface, rows })
    }
}
