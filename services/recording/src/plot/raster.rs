//! Draws shapes into pixels, with a built-in font so that it needs none from the system.

use std::io::{self, Write};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};

use carlad_roads::polyline::distance_to_segment;

use super::{Colour, HEIGHT, Point, Shape, WIDTH, between};

/// A slanted line is drawn in pieces this many pixels across, so that little around it is visited.
const PIECE: f64 = 8.0;
/// A fill is sampled along this many lines in each row of pixels.
const SAMPLES: usize = 4;

struct Canvas(Vec<Colour>);

pub(super) fn write_png(shapes: &[Shape], sink: impl Write) -> io::Result<()> {
    let mut canvas = Canvas(vec![[255; 3]; WIDTH * HEIGHT]);
    for shape in shapes {
        match shape {
            Shape::Stroke { lines, width, colour } => {
                lines.iter().for_each(|line| canvas.stroke(line, width / 2.0, *colour));
            }
            Shape::Fill { outlines, colour } => canvas.fill(outlines, *colour),
            Shape::Text { at, text, colour } => canvas.text(*at, text, *colour),
        }
    }
    let mut encoder = png::Encoder::new(sink, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(canvas.0.as_flattened())?;
    Ok(writer.finish()?)
}

impl Canvas {
    fn blend(&mut self, x: usize, y: usize, colour: Colour, cover: f64) {
        if x < WIDTH && y < HEIGHT && cover > 0.0 {
            for (old, new) in self.0[y * WIDTH + x].iter_mut().zip(colour) {
                *old = (f64::from(*old) + (f64::from(new) - f64::from(*old)) * cover).round() as u8;
            }
        }
    }

    fn stroke(&mut self, points: &[Point], radius: f64, colour: Colour) {
        if let [dot] = *points {
            self.capsule(dot, dot, radius, colour);
        }
        for (&from, &to) in points.iter().zip(points.iter().skip(1)) {
            let slant = (from[0] - to[0]).abs().min((from[1] - to[1]).abs());
            let pieces = (slant / PIECE).floor() + 1.0;
            let joint = |piece: u32| between(from, to, f64::from(piece) / pieces);
            for piece in 0..pieces as u32 {
                self.capsule(joint(piece), joint(piece + 1), radius, colour);
            }
        }
    }

    /// Covers the pixels within `radius` of a segment, and those on the edge in part.
    fn capsule(&mut self, from: Point, to: Point, radius: f64, colour: Colour) {
        let reach = |i: usize| {
            (from[i].min(to[i]) - radius - 1.0) as usize..=(from[i].max(to[i]) + radius) as usize
        };
        for y in reach(1) {
            for x in reach(0) {
                let pixel = [x as f64 + 0.5, y as f64 + 0.5];
                let cover = radius + 0.5 - distance_to_segment(pixel, from, to);
                self.blend(x, y, colour, cover.min(1.0));
            }
        }
    }

    /// Covers the pixels that the outlines wind around, and those on an edge in part.
    fn fill(&mut self, outlines: &[Vec<Point>], colour: Colour) {
        // For each sampled line, where an edge crosses it and in which direction.
        let mut crossings = vec![Vec::new(); HEIGHT * SAMPLES];
        let first_line_below =
            |y: f64| ((y * SAMPLES as f64 - 0.5).ceil() as usize).min(HEIGHT * SAMPLES);
        for outline in outlines {
            for (&from, &to) in outline.iter().zip(outline.iter().cycle().skip(1)) {
                let [top, bottom] = [from[1].min(to[1]), from[1].max(to[1])].map(first_line_below);
                for (line, found) in (top..).zip(&mut crossings[top..bottom]) {
                    let share =
                        ((line as f64 + 0.5) / SAMPLES as f64 - from[1]) / (to[1] - from[1]);
                    found.push((between(from, to, share)[0], if to[1] > from[1] { 1 } else { -1 }));
                }
            }
        }
        for (y, lines) in crossings.chunks_mut(SAMPLES).enumerate() {
            let mut covers = [0.0; WIDTH];
            lines.iter_mut().for_each(|line| add_cover(&mut covers, line));
            (0..WIDTH).for_each(|x| self.blend(x, y, colour, covers[x].min(1.0)));
        }
    }

    fn text(&mut self, [x, y]: Point, text: &str, colour: Colour) {
        let glyph = |character| get_raster(character, FontWeight::Regular, RasterHeight::Size16);
        let glyphs = text.chars().filter_map(|character| glyph(character).or_else(|| glyph('?')));
        for (place, glyph) in glyphs.enumerate() {
            let left = x as usize + place * glyph.width();
            let top = (y as usize).saturating_sub(glyph.height() / 2);
            for (row, shades) in glyph.raster().iter().enumerate() {
                for (column, &shade) in shades.iter().enumerate() {
                    self.blend(left + column, top + row, colour, f64::from(shade) / 255.0);
                }
            }
        }
    }
}

/// Adds one sampled line's share to the cover of each pixel in its row.
fn add_cover(covers: &mut [f64; WIDTH], crossings: &mut [(f64, i32)]) {
    crossings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut winding = 0;
    for pair in crossings.windows(2) {
        let ((left, turn), (right, _)) = (pair[0], pair[1]);
        winding += turn;
        let pixels = covers.iter_mut().enumerate().take(right.ceil() as usize).skip(left as usize);
        for (x, cover) in pixels.take_while(|_| winding != 0) {
            *cover += (right.min(x as f64 + 1.0) - left.max(x as f64)) / SAMPLES as f64;
        }
    }
}
