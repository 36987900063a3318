//! The column to the right of the map: the actors, the symbols, the speeds and the scale.

use super::drawing::{Drawing, INK, MUTED, PALETTE, UNNAMED, printable};
use super::speed::SpeedScale;
use super::tracks::{PlotData, Track};
use super::viewport::{CORNER, SIDE, Viewport};
use super::{Colour, Point, Shape};

const LEFT: f64 = CORNER[0] + SIDE + 24.0;
const LINE_HEIGHT: f64 = 24.0;
const BAND_WIDTH: f64 = 42.0;

#[derive(Debug)]
pub(super) struct Legend<'a> {
    drawing: &'a mut Drawing,
    lines: u8,
}

impl<'a> Legend<'a> {
    pub fn new(drawing: &'a mut Drawing) -> Self {
        Self { drawing, lines: 0 }
    }

    /// Adds a line, and says where its symbol goes.
    pub fn entry(&mut self, text: impl Into<String>) -> Point {
        let y = self.next_line();
        self.drawing.text([LEFT + 30.0, y], text, INK);
        [LEFT + 10.0, y]
    }

    /// Adds a line without a symbol.
    pub fn note(&mut self, text: String) {
        let y = self.next_line();
        self.drawing.text([LEFT, y], text, INK);
    }

    fn next_line(&mut self) -> f64 {
        self.lines += 1;
        CORNER[1] + 10.0 + LINE_HEIGHT * f64::from(self.lines - 1)
    }

    /// Names the first tracks, with their colours if they have their own.
    pub fn actors(&mut self, tracks: &[&Track], coloured: bool) {
        let mut line = |text: String, colour: Colour| {
            let [x, y] = self.entry(text);
            if coloured {
                self.drawing.stroke([[x - 10.0, y], [x + 10.0, y]], 3.0, colour);
            }
        };
        for (Track { spawn, .. }, colour) in tracks.iter().zip(PALETTE) {
            let role = spawn.role().map(|role| format!("{role}: ")).unwrap_or_default();
            line(printable(&format!("{} {role}{}", spawn.id, spawn.blueprint)), colour);
        }
        if tracks.len() > PALETTE.len() {
            line(format!("{} more", tracks.len() - PALETTE.len()), UNNAMED);
        }
    }

    pub fn symbols(&mut self, data: &PlotData, tracks_shown: usize, mark_interval: f64) {
        if data.all_actors == 0 {
            self.entry("no selected actor has a position");
        }
        self.next_line();
        let at = self.entry("start");
        self.drawing.ring(at, INK);
        let at = self.entry("end");
        self.drawing.dot(at, INK);
        let at = self.entry(format!("time mark, every {mark_interval} s"));
        self.drawing.time_mark(at, INK);
        let at = self.entry(format!("collision ({})", data.all_collisions));
        self.drawing.cross(at);
        for (what, left_out) in [
            ("actors", data.all_actors - tracks_shown),
            ("collisions", data.all_collisions - data.collisions.len()),
        ] {
            if left_out > 0 {
                self.entry(format!("{what} not shown: {left_out}"));
            }
        }
    }

    /// Says what a colour of the ground stands for.
    pub fn surface(&mut self, name: &str, colour: Colour) {
        let [x, y] = self.entry(name);
        self.bar([x - 10.0, y], 20.0, colour);
    }

    pub fn speeds(&mut self, scale: SpeedScale) {
        self.next_line();
        let (heading, y) = (self.next_line(), self.next_line());
        self.drawing.text([LEFT, heading], "speed, in m/s", INK);
        for (band, (least, colour)) in scale.bands().enumerate() {
            let x = LEFT + BAND_WIDTH * band as f64;
            self.bar([x, y - 4.0], BAND_WIDTH, colour);
            self.drawing.text([x, y + 14.0], super::decimal(least), MUTED);
        }
        self.next_line();
    }

    fn bar(&mut self, [x, y]: Point, width: f64, colour: Colour) {
        let corners = vec![[x, y - 6.0], [x + width, y - 6.0], [x + width, y + 6.0], [x, y + 6.0]];
        self.drawing.shapes.push(Shape::Fill { outlines: vec![corners], colour });
    }

    pub fn scale_bar(&mut self, view: &Viewport) {
        let (metres, y) = (view.grid_step(), CORNER[1] + SIDE);
        let right = LEFT + view.pixels(metres);
        self.drawing.stroke([[LEFT, y - 7.0], [LEFT, y], [right, y], [right, y - 7.0]], 2.0, INK);
        self.drawing.text([right + 10.0, y - 4.0], format!("{metres} m"), INK);
        self.drawing.text([LEFT, y - 32.0], "x to the right, y down, in metres", MUTED);
    }
}
