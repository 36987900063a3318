//! A top-down picture of a recording: `tracks` gathers it, `layout` turns it into shapes, and
//! `svg` and `raster` draw those.

mod layout;
mod raster;
mod svg;
mod tracks;
mod viewport;

use std::io::{Read, Write};

use crate::{Ending, Reader, Result, Selection};

const WIDTH: usize = 1200;
const HEIGHT: usize = 820;

type Point = [f64; 2];
type Colour = [u8; 3];

/// A part of the picture, in pixels from the top left.
#[derive(Clone, Debug)]
enum Shape {
    /// A line with round ends. With one point it is a dot.
    Stroke { points: Vec<Point>, width: f64, colour: Colour },
    /// Printable text, placed by the middle of its left edge.
    Text { at: Point, text: String, colour: Colour },
}

/// A picture of tracks and collisions, seen from above with x to the right and y down.
#[derive(Clone, Debug)]
pub struct Plot {
    shapes: Vec<Shape>,
    ending: Ending,
}

/// Draws the selected actors. However long the recording, the picture's size is bounded: tracks
/// are thinned, and the legend counts whatever is left out.
pub fn plot(mut reader: Reader<impl Read>, selection: &Selection) -> Result<Plot> {
    let (data, ending) = tracks::collect(&mut reader, selection)?;
    Ok(Plot { shapes: layout::shapes(&reader.header().map, &data, ending), ending })
}

impl Plot {
    /// How the recording ends.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    pub fn write_svg(&self, sink: impl Write) -> Result<()> {
        Ok(svg::write(&self.shapes, sink)?)
    }

    /// Characters outside ASCII show as `?` here; the SVG keeps them.
    pub fn write_png(&self, sink: impl Write) -> Result<()> {
        Ok(raster::write_png(&self.shapes, sink)?)
    }
}

fn distance([x1, y1]: Point, [x2, y2]: Point) -> f64 {
    (x1 - x2).hypot(y1 - y2)
}
