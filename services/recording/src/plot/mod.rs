//! A top-down picture of a recording: `tracks` gathers it, `layout` turns it into shapes, and
//! `svg` and `raster` draw those. `snapshot` makes the shapes of one moment of a live world.

mod clip;
mod drawing;
mod labels;
mod layout;
mod legend;
mod raster;
mod roads;
mod snapshot;
mod speed;
mod svg;
mod tracks;
mod viewport;

use std::io::{Read, Write};
use std::ops::RangeInclusive;

use carlad_roads::Network;

pub use self::snapshot::{Footprint, FootprintKind, Snapshot};
use crate::{Ending, Reader, Result, Selection};

const WIDTH: usize = 1200;
const HEIGHT: usize = 820;

type Point = [f64; 2];
type Colour = [u8; 3];

/// A part of the picture, in pixels from the top left.
#[derive(Clone, Debug)]
enum Shape {
    /// Lines with round ends. One with a single point is a dot.
    Stroke { lines: Vec<Vec<Point>>, width: f64, colour: Colour },
    /// Polygons that all turn the same way. They are filled as one, so no seam shows between them.
    Fill { outlines: Vec<Vec<Point>>, colour: Colour },
    /// Printable text, placed by the middle of its left edge.
    Text { at: Point, text: String, colour: Colour },
}

/// A picture of tracks and collisions, seen from above with x to the right and y down.
#[derive(Clone, Debug)]
pub struct Plot {
    shapes: Vec<Shape>,
    ending: Ending,
}

/// What a plot shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlotOptions<'a> {
    pub selection: Selection,
    /// In recorded seconds.
    pub times: RangeInclusive<f64>,
    pub colour_by: ColourBy,
    /// Drawn under the tracks, as far as they are in view.
    pub roads: Option<&'a Network>,
}

/// What the colour of a track stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColourBy {
    #[default]
    Speed,
    Actor,
}

impl Default for PlotOptions<'_> {
    fn default() -> Self {
        let (selection, colour_by) = Default::default();
        Self { selection, times: 0.0..=f64::INFINITY, colour_by, roads: None }
    }
}

/// [`plot_with`] the selected actors, each in a colour of its own, over the whole recording.
pub fn plot(reader: Reader<impl Read>, selection: &Selection) -> Result<Plot> {
    let (selection, colour_by) = (selection.clone(), ColourBy::Actor);
    plot_with(reader, &PlotOptions { selection, colour_by, ..PlotOptions::default() })
}

/// Draws a recording. However long it is, the picture's size is bounded: tracks are thinned, and
/// the legend says whatever is left out.
pub fn plot_with(mut reader: Reader<impl Read>, options: &PlotOptions<'_>) -> Result<Plot> {
    let (data, ending) = tracks::collect(&mut reader, &options.selection, &options.times)?;
    Ok(Plot { shapes: layout::shapes(&reader.header().map, &data, ending, options), ending })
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

fn between(from: Point, to: Point, share: f64) -> Point {
    [0, 1].map(|i| from[i] + (to[i] - from[i]) * share)
}

/// The least of 1, 2 or 5 times a power of ten that is not below `least`.
fn round_step(least: f64) -> f64 {
    let decade = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|times| times * decade);
    steps.into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade)
}

/// A multiple of such a step, without the digits that rounding adds.
fn decimal(number: f64) -> String {
    ((number * 1000.0).round() / 1000.0).to_string()
}
