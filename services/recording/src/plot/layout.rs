//! Arranges the map, its scale and the legend.

use super::tracks::{PlotData, Track};
use super::viewport::{CORNER, SIDE, Viewport};
use super::{Colour, Point, Shape};
use crate::Ending;

const INK: Colour = [33, 37, 41];
const MUTED: Colour = [108, 117, 125];
const GRID: Colour = [226, 229, 233];
const WHITE: Colour = [255; 3];
const COLLISION: Colour = [214, 20, 40];
/// For the tracks that the legend names. Red is kept for collisions.
const PALETTE: [Colour; 8] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [86, 180, 233],
    [120, 94, 240],
    [140, 86, 75],
    [153, 153, 51],
];
const UNNAMED: Colour = [165, 172, 180];

const LEGEND_LEFT: f64 = CORNER[0] + SIDE + 24.0;
const LINE_HEIGHT: f64 = 24.0;
const LABEL_CHARACTERS: usize = 42;

#[derive(Debug, Default)]
struct Drawing {
    shapes: Vec<Shape>,
    legend_lines: u8,
}

pub(super) fn shapes(map: &str, data: &PlotData, ending: Ending) -> Vec<Shape> {
    let view = Viewport::fitting(data);
    let mut tracks: Vec<_> =
        data.tracks.values().filter(|track| view.shows(track.ends()[0])).collect();
    tracks.sort_by_key(|track| (!track.spawn.is_hero(), track.waypoints.is_empty()));

    let mut drawing = Drawing::default();
    let cut = if ending == Ending::Whole { "" } else { " (cut off)" };
    drawing.text(
        [CORNER[0], 26.0],
        format!("{}, {:.1} s{cut}", printable(map), data.duration),
        INK,
    );
    drawing.grid(&view);
    // Backwards, so that the hero lies on top.
    for (rank, track) in tracks.iter().enumerate().rev() {
        drawing.track(track, &view, rank);
    }
    for &collision in &data.collisions {
        drawing.cross(view.pixel(collision));
    }
    drawing.legend(&tracks, data);
    drawing.scale_bar(&view);
    drawing.shapes
}

/// Shortens a name from the file, and replaces what XML cannot hold or a line cannot show.
fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut characters = text.chars().map(|c| if is_unfit(c) { '?' } else { c });
    let start: String = characters.by_ref().take(LABEL_CHARACTERS).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

impl Drawing {
    fn stroke(&mut self, points: impl Into<Vec<Point>>, width: f64, colour: Colour) {
        self.shapes.push(Shape::Stroke { points: points.into(), width, colour });
    }

    fn text(&mut self, at: Point, text: impl Into<String>, colour: Colour) {
        self.shapes.push(Shape::Text { at, text: text.into(), colour });
    }

    fn ring(&mut self, at: Point, colour: Colour) {
        self.stroke([at], 12.0, colour);
        self.stroke([at], 7.0, WHITE);
    }

    fn dot(&mut self, at: Point, colour: Colour) {
        self.stroke([at], 9.0, colour);
    }

    fn cross(&mut self, [x, y]: Point) {
        for slope in [6.0, -6.0] {
            self.stroke([[x - 6.0, y - slope], [x + 6.0, y + slope]], 3.0, COLLISION);
        }
    }

    fn grid(&mut self, view: &Viewport) {
        let ([left, top], [right, bottom]) = (CORNER, CORNER.map(|edge| edge + SIDE));
        for metres in view.grid(0) {
            let [x, _] = view.pixel([metres; 2]);
            let label = metres.to_string();
            self.stroke([[x, top], [x, bottom]], 1.0, GRID);
            self.text([x - 3.5 * label.len() as f64, bottom + 16.0], label, MUTED);
        }
        for metres in view.grid(1) {
            let [_, y] = view.pixel([metres; 2]);
            let label = metres.to_string();
            self.stroke([[left, y], [right, y]], 1.0, GRID);
            self.text([left - 10.0 - 7.0 * label.len() as f64, y], label, MUTED);
        }
        let border = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
        self.stroke(border, 1.0, MUTED);
    }

    fn track(&mut self, track: &Track, view: &Viewport, rank: usize) {
        let (colour, width) = PALETTE.get(rank).map_or((UNNAMED, 1.5), |&colour| (colour, 2.5));
        for run in track.waypoints.chunk_by(|_, next| !next.starts_run) {
            let points: Vec<_> = run.iter().map(|waypoint| view.pixel(waypoint.at)).collect();
            self.stroke(points, width, colour);
        }
        let [start, end] = track.ends().map(|point| view.pixel(point));
        self.ring(start, colour);
        self.dot(end, colour);
    }

    /// Adds a line to the legend, and says where its symbol goes.
    fn entry(&mut self, text: impl Into<String>) -> Point {
        let y = CORNER[1] + 10.0 + LINE_HEIGHT * f64::from(self.legend_lines);
        self.legend_lines += 1;
        self.text([LEGEND_LEFT + 30.0, y], text, INK);
        [LEGEND_LEFT + 10.0, y]
    }

    fn line_entry(&mut self, text: String, colour: Colour) {
        let [x, y] = self.entry(text);
        self.stroke([[x - 10.0, y], [x + 10.0, y]], 3.0, colour);
    }

    fn legend(&mut self, tracks: &[&Track], data: &PlotData) {
        for (Track { spawn, .. }, colour) in tracks.iter().zip(PALETTE) {
            let role = spawn.role().map(|role| format!("{role}: ")).unwrap_or_default();
            self.line_entry(printable(&format!("{} {role}{}", spawn.id, spawn.blueprint)), colour);
        }
        if tracks.len() > PALETTE.len() {
            self.line_entry(format!("{} more", tracks.len() - PALETTE.len()), UNNAMED);
        }
        if data.all_actors == 0 {
            self.entry("no selected actor has a position");
        }
        self.legend_lines += 1;
        let at = self.entry("start");
        self.ring(at, INK);
        let at = self.entry("end");
        self.dot(at, INK);
        let at = self.entry(format!("collision ({})", data.all_collisions));
        self.cross(at);
        for (what, left_out) in [
            ("actors", data.all_actors - tracks.len()),
            ("collisions", data.all_collisions - data.collisions.len()),
        ] {
            if left_out > 0 {
                self.entry(format!("{what} not shown: {left_out}"));
            }
        }
    }

    fn scale_bar(&mut self, view: &Viewport) {
        let (metres, y) = (view.grid_step(), CORNER[1] + SIDE);
        let (left, right) = (LEGEND_LEFT, LEGEND_LEFT + view.pixels(metres));
        self.stroke([[left, y - 7.0], [left, y], [right, y], [right, y - 7.0]], 2.0, INK);
        self.text([right + 10.0, y - 4.0], format!("{metres} m"), INK);
        self.text([left, y - 32.0], "x to the right, y down, in metres", MUTED);
    }
}
