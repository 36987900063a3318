//! A picture to draw on, and the preview's colours.

use std::{convert::Infallible, io::Cursor};

use embedded_graphics::{
    mono_font::{MonoTextStyleBuilder, ascii::FONT_7X13},
    pixelcolor::Rgb888,
    prelude::*,
    primitives::{Circle, Line, PrimitiveStyle},
    text::{Baseline, Text},
};
use glam::{UVec2, Vec2};
use image::{Rgb, RgbImage};

use crate::{Result, truth::Class};

pub(super) type Colour = [u8; 3];

pub(super) const PAPER: Colour = [18, 20, 26];
pub(super) const GREY: Colour = [130, 136, 150];
pub(super) const WHITE: Colour = [240, 240, 240];
/// How far outside the canvas the end of a line may lie. A longer one would take long to draw.
const MAX_PIXELS: f32 = 1e4;

pub(super) fn colour(class: Class) -> Colour {
    match class {
        Class::Car => [255, 176, 32],
        Class::Van => [255, 226, 110],
        Class::Truck => [255, 112, 67],
        Class::Bus => [240, 80, 100],
        Class::Motorcycle => [200, 130, 255],
        Class::Bicycle => [255, 130, 210],
        Class::Pedestrian => [90, 235, 120],
        Class::TrafficLight => [80, 220, 255],
        Class::TrafficSign => [130, 165, 255],
        Class::Prop => [205, 205, 190],
    }
}

/// `share` of `over`, and the rest of `under`.
pub(super) fn mix(under: Colour, over: Colour, share: f32) -> Colour {
    let share = share.clamp(0.0, 1.0);
    [0, 1, 2]
        .map(|part| (f32::from(under[part]) * (1.0 - share) + f32::from(over[part]) * share) as u8)
}

pub(super) struct Canvas(pub RgbImage);

impl Canvas {
    pub(super) fn new(size: UVec2, colour: Colour) -> Self {
        Self(RgbImage::from_pixel(size.x, size.y, Rgb(colour)))
    }

    pub(super) fn paste(&mut self, other: &Self, at: UVec2) {
        image::imageops::replace(&mut self.0, &other.0, at.x.into(), at.y.into());
    }

    pub(super) fn dot(&mut self, at: Vec2, size: u32, colour: Colour) {
        if at.abs().max_element() < MAX_PIXELS {
            let Ok(()) = Circle::with_center(point(at), size)
                .into_styled(PrimitiveStyle::with_fill(rgb(colour)))
                .draw(self);
        }
    }

    pub(super) fn line(&mut self, from: Vec2, to: Vec2, colour: Colour) {
        if from.abs().max(to.abs()).max_element() < MAX_PIXELS {
            let Ok(()) = Line::new(point(from), point(to)).into_styled(stroke(colour)).draw(self);
        }
    }

    pub(super) fn circle(&mut self, centre: Vec2, radius: f32, colour: Colour) {
        let circle = Circle::with_center(point(centre), (2.0 * radius) as u32);
        let Ok(()) = circle.into_styled(stroke(colour)).draw(self);
    }

    /// `at` is its top left corner. Gives the x at which it ends.
    pub(super) fn text(&mut self, at: Vec2, text: &str, colour: Colour, ground: Colour) -> f32 {
        let style = MonoTextStyleBuilder::new()
            .font(&FONT_7X13)
            .text_color(rgb(colour))
            .background_color(rgb(ground));
        let Ok(end) = Text::with_baseline(text, point(at), style.build(), Baseline::Top).draw(self);
        end.x as f32
    }

    pub(super) fn png(&self) -> Result<Vec<u8>> {
        use image::codecs::png::{CompressionType, FilterType, PngEncoder};
        let mut file = Cursor::new(Vec::new());
        self.0.write_with_encoder(PngEncoder::new_with_quality(
            &mut file,
            CompressionType::Best,
            FilterType::Adaptive,
        ))?;
        Ok(file.into_inner())
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.0.dimensions().into()
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, colour) in pixels {
            if let Some(pixel) = self.0.get_pixel_mut_checked(x as u32, y as u32) {
                *pixel = Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}

fn point(at: Vec2) -> Point {
    Point::new(at.x.floor() as i32, at.y.floor() as i32)
}

fn rgb([red, green, blue]: Colour) -> Rgb888 {
    Rgb888::new(red, green, blue)
}

fn stroke(colour: Colour) -> PrimitiveStyle<Rgb888> {
    PrimitiveStyle::with_stroke(rgb(colour), 1)
}
