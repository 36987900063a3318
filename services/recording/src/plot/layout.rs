//! Arranges the picture: the title, the map from the ground up, and the legend.

use super::drawing::{CHARACTER_WIDTH, Drawing, INK, MUTED, PALETTE, UNNAMED, printable};
use super::labels::Labels;
use super::legend::Legend;
use super::speed::SpeedScale;
use super::tracks::{PlotData, Track};
use super::viewport::{CORNER, SIDE, Viewport};
use super::{Colour, ColourBy, PlotOptions, Point, Shape, decimal, distance, roads, round_step};
use crate::Ending;

const GRID: Colour = [226, 229, 233];
/// The most intervals between time marks.
const TIME_MARKS: f64 = 12.0;
/// In pixels. A time mark this close to the one before is left out, as when the actor stood.
const MARK_SPACING: f64 = 9.0;

/// What the tracks are drawn by.
struct Style {
    view: Viewport,
    /// `None` gives each actor a colour.
    speeds: Option<SpeedScale>,
    mark_times: Vec<f64>,
}

pub(super) fn shapes(
    map: &str,
    data: &PlotData,
    ending: Ending,
    options: &PlotOptions,
) -> Vec<Shape> {
    let view = Viewport::fitting(data);
    let mut tracks: Vec<_> =
        data.tracks.values().filter(|track| view.shows(track.ends()[0])).collect();
    tracks.sort_by_key(|track| (!track.spawn.is_hero(), track.waypoints.is_empty()));
    let (start, end) = (*options.times.start(), options.times.end().min(data.duration));
    let interval = round_step(((end - start) / TIME_MARKS).max(0.1));
    let first = (start / interval).floor() + 1.0;
    let times = (0..=TIME_MARKS as u32).map(|mark| (first + f64::from(mark)) * interval);
    let style = Style {
        view,
        speeds: (options.colour_by == ColourBy::Speed).then(|| SpeedScale::fitting(&tracks)),
        mark_times: times.collect(),
    };

    let mut drawing = Drawing::default();
    let part = if start > 0.0 || end < data.duration {
        format!("{start:.1} to {end:.1} s of ")
    } else {
        String::new()
    };
    let cut = if ending == Ending::Whole { "" } else { " (cut off)" };
    drawing.text(
        [CORNER[0], 26.0],
        format!("{}, {part}{:.1} s{cut}", printable(map), data.duration),
        INK,
    );
    grid(&mut drawing, &view);
    let road_budget = options.roads.map(|network| roads::draw(&mut drawing, network, &view));
    border(&mut drawing);
    // Backwards, so that the hero lies on top.
    for (rank, track) in tracks.iter().enumerate().rev() {
        style.track(&mut drawing, track, rank);
    }
    let mut labels = Labels::default();
    for &collision in &data.collisions {
        drawing.cross(view.pixel(collision));
        labels.avoid(view.pixel(collision));
    }
    style.label(&mut drawing, &tracks[..tracks.len().min(PALETTE.len())], labels);

    let mut legend = Legend::new(&mut drawing);
    legend.actors(&tracks, style.speeds.is_none());
    legend.symbols(data, tracks.len(), interval);
    road_budget.inspect(|budget| budget.explain(&mut legend));
    style.speeds.inspect(|scale| legend.speeds(*scale));
    legend.scale_bar(&view);
    drawing.shapes
}

pub(super) fn grid(drawing: &mut Drawing, view: &Viewport) {
    let ([left, top], [right, bottom]) = (CORNER, CORNER.map(|edge| edge + SIDE));
    let width = |label: &str| CHARACTER_WIDTH * label.len() as f64;
    for metres in view.grid(0) {
        let ([x, _], label) = (view.pixel([metres; 2]), metres.to_string());
        drawing.stroke([[x, top], [x, bottom]], 1.0, GRID);
        drawing.text([x - width(&label) / 2.0, bottom + 16.0], label, MUTED);
    }
    for metres in view.grid(1) {
        let ([_, y], label) = (view.pixel([metres; 2]), metres.to_string());
        drawing.stroke([[left, y], [right, y]], 1.0, GRID);
        drawing.text([left - 10.0 - width(&label), y], label, MUTED);
    }
}

pub(super) fn border(drawing: &mut Drawing) {
    let ([left, top], [right, bottom]) = (CORNER, CORNER.map(|edge| edge + SIDE));
    let corners = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
    drawing.stroke(corners, 1.0, MUTED);
}

impl Style {
    /// The colour of a track's symbols, and of its line unless that shows speed.
    fn colour(&self, rank: usize) -> Colour {
        PALETTE.get(rank).map_or(UNNAMED, |&own| if self.speeds.is_some() { INK } else { own })
    }

    fn track(&self, drawing: &mut Drawing, track: &Track, rank: usize) {
        let (colour, width) = (self.colour(rank), if rank < PALETTE.len() { 3.0 } else { 1.5 });
        let mut draw = |mut lines: Vec<Vec<Point>>, colour| {
            lines.iter_mut().flatten().for_each(|point| *point = self.view.pixel(*point));
            drawing.strokes(lines, width, colour);
        };
        match self.speeds {
            Some(scale) => (scale.split(track).into_iter().zip(scale.bands()))
                .for_each(|(lines, (_, colour))| draw(lines, colour)),
            None => {
                draw(track.runs().map(|run| run.iter().map(|it| it.at).collect()).collect(), colour)
            }
        }
        for (_, at) in self.time_marks(track) {
            drawing.time_mark(at, colour);
        }
        let [start, end] = self.ends(track);
        drawing.ring(start, colour);
        drawing.dot(end, colour);
    }

    fn ends(&self, track: &Track) -> [Point; 2] {
        track.ends().map(|point| self.view.pixel(point))
    }

    /// Each with its time, in pixels.
    fn time_marks(&self, track: &Track) -> Vec<(f64, Point)> {
        let [start, end] = self.ends(track);
        let mut marks: Vec<(f64, Point)> = Vec::new();
        for &time in &self.mark_times {
            let before = marks.last().map_or(start, |(_, at)| *at);
            let is_clear =
                |at: &Point| distance(*at, before).min(distance(*at, end)) >= MARK_SPACING;
            let at = track.place_at(time).map(|point| self.view.pixel(point));
            marks.extend(at.filter(is_clear).map(|at| (time, at)));
        }
        marks
    }

    /// Writes the ids of the tracks that the legend names at their ends, and the times at their marks.
    fn label(&self, drawing: &mut Drawing, named: &[&Track], mut labels: Labels) {
        named.iter().flat_map(|track| self.ends(track)).for_each(|at| labels.avoid(at));
        for (rank, track) in named.iter().enumerate() {
            let id = format!("#{}", track.spawn.id);
            labels.place(drawing, self.ends(track)[1], id, self.colour(rank));
        }
        for (rank, track) in named.iter().enumerate() {
            for (time, at) in self.time_marks(track) {
                labels.place(drawing, at, format!("{} s", decimal(time)), self.colour(rank));
            }
        }
    }
}
