//! The colours and symbols that the map and the legend share.

use super::{Colour, Point, Shape};

pub(super) const INK: Colour = [33, 37, 41];
pub(super) const MUTED: Colour = [108, 117, 125];
const WHITE: Colour = [255; 3];
const COLLISION: Colour = [214, 20, 40];
/// For the tracks that the legend names. Red is kept for collisions.
pub(super) const PALETTE: [Colour; 8] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [86, 180, 233],
    [120, 94, 240],
    [140, 86, 75],
    [153, 153, 51],
];
pub(super) const UNNAMED: Colour = [140, 148, 157];
/// In pixels.
pub(super) const CHARACTER_WIDTH: f64 = 7.0;
const LABEL_CHARACTERS: usize = 42;

/// Shapes in the order of painting.
#[derive(Debug, Default)]
pub(super) struct Drawing {
    pub shapes: Vec<Shape>,
}

/// Shortens a name from the file, and replaces what XML cannot hold or a line cannot show.
pub(super) fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut characters = text.chars().map(|c| if is_unfit(c) { '?' } else { c });
    let start: String = characters.by_ref().take(LABEL_CHARACTERS).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

impl Drawing {
    pub fn stroke(&mut self, points: impl Into<Vec<Point>>, width: f64, colour: Colour) {
        self.strokes(vec![points.into()], width, colour);
    }

    pub fn strokes(&mut self, lines: Vec<Vec<Point>>, width: f64, colour: Colour) {
        if !lines.is_empty() {
            self.shapes.push(Shape::Stroke { lines, width, colour });
        }
    }

    pub fn text(&mut self, at: Point, text: impl Into<String>, colour: Colour) {
        self.shapes.push(Shape::Text { at, text: text.into(), colour });
    }

    pub fn ring(&mut self, at: Point, colour: Colour) {
        self.stroke([at], 12.0, colour);
        self.stroke([at], 7.0, WHITE);
    }

    pub fn dot(&mut self, at: Point, colour: Colour) {
        self.stroke([at], 9.0, colour);
    }

    pub fn time_mark(&mut self, at: Point, colour: Colour) {
        self.stroke([at], 6.0, colour);
        self.stroke([at], 3.0, WHITE);
    }

    pub fn cross(&mut self, [x, y]: Point) {
        for slope in [6.0, -6.0] {
            self.stroke([[x - 6.0, y - slope], [x + 6.0, y + slope]], 3.0, COLLISION);
        }
    }
}
