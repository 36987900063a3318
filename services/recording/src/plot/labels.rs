//! Places short texts beside points of the map, so that none covers another.

use super::drawing::{CHARACTER_WIDTH, Drawing};
use super::viewport::{CORNER, SIDE};
use super::{Colour, Point};

/// In pixels.
const HEIGHT: f64 = 14.0;
const GAP: f64 = 7.0;

/// The top left and bottom right corners of what is taken, in pixels.
#[derive(Debug, Default)]
pub(super) struct Labels(Vec<[Point; 2]>);

impl Labels {
    /// Keeps labels off a symbol.
    pub fn avoid(&mut self, [x, y]: Point) {
        self.0.push([[x - GAP, y - GAP], [x + GAP, y + GAP]]);
    }

    /// Tries the four corners around the point, and leaves the text out if none is free.
    pub fn place(&mut self, drawing: &mut Drawing, at: Point, text: String, colour: Colour) {
        self.place_at_gap(drawing, at, GAP, text, colour);
    }

    /// The same at least `gap` pixels away along each axis.
    pub fn place_at_gap(
        &mut self,
        drawing: &mut Drawing,
        [x, y]: Point,
        gap: f64,
        text: String,
        colour: Colour,
    ) {
        let (width, gap) = (CHARACTER_WIDTH * text.len() as f64, gap.max(GAP));
        let (right, left, above, below) = (x + gap, x - gap - width, y - gap - HEIGHT, y + gap);
        let mut places = [[right, above], [right, below], [left, above], [left, below]]
            .map(|[x, y]| [[x, y], [x + width, y + HEIGHT]])
            .into_iter();
        if let Some(place @ [[x, y], _]) = places.find(|place| self.is_free(*place)) {
            self.0.push(place);
            drawing.text([x, y + HEIGHT / 2.0], text, colour);
        }
    }

    fn is_free(&self, [low, high]: [Point; 2]) -> bool {
        let is_apart =
            |[from, to]: &[Point; 2]| (0..2).any(|i| high[i] <= from[i] || to[i] <= low[i]);
        (0..2).all(|i| CORNER[i] <= low[i] && high[i] <= CORNER[i] + SIDE)
            && self.0.iter().all(is_apart)
    }
}
