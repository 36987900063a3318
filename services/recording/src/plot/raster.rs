//! Draws shapes into pixels, with a built-in font so that it needs none from the system.

use std::io::{self, Write};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};

use super::{Colour, HEIGHT, Point, Shape, WIDTH, distance};

/// A slanted line is drawn in pieces this many pixels across, so that little around it is visited.
const PIECE: f64 = 8.0;

struct Canvas(Vec<Colour>);

pub(super) fn write_png(shapes: &[Shape], sink: impl Write) -> io::Result<()> {
    let mut canvas = Canvas(vec![[255; 3]; WIDTH * HEIGHT]);
    for shape in shapes {
        match shape {
            Shape::Stroke { points, width, colour } => canvas.stroke(points, width / 2.0, *colour),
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
        let length_squared = distance(from, to).powi(2).max(f64::EPSILON);
        for y in reach(1) {
            for x in reach(0) {
                let pixel = [x as f64 + 0.5, y as f64 + 0.5];
                let along: f64 = (0..2).map(|i| (pixel[i] - from[i]) * (to[i] - from[i])).sum();
                let nearest = between(from, to, (along / length_squared).clamp(0.0, 1.0));
                self.blend(x, y, colour, (radius + 0.5 - distance(pixel, nearest)).min(1.0));
            }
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

fn between(from: Point, to: Point, share: f64) -> Point {
    [0, 1].map(|i| from[i] + (to[i] - from[i]) * share)
}
