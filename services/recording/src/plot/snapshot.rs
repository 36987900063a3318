//! A picture of one moment of a world.

use carlad_roads::Network;

use super::drawing::{Drawing, INK, PALETTE, UNNAMED, printable};
use super::labels::Labels;
use super::legend::Legend;
use super::viewport::{CORNER, Viewport, corners};
use super::{Colour, Plot, Point, Shape, clip, layout, roads};
use crate::Ending;

/// In metres. On a wider map the view fits the actors, which would else be too small to see.
const WIDEST_MAP: f64 = 1200.0;
/// In pixels, so that an actor shows at any scale.
const SMALLEST_HALF: f64 = 2.0;
/// More actors than this in view get no labels, except the hero.
const MOST_LABELS: usize = 40;
const RED: Colour = [214, 20, 40];
const YELLOW: Colour = [240, 185, 0];
const GREEN: Colour = [30, 160, 70];

/// A world at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    pub title: String,
    /// Lines at the top of the legend.
    pub notes: Vec<String>,
    pub roads: &'a Network,
    pub actors: Vec<Footprint>,
    /// The middle of the view and its width, in metres. `None` shows the whole map.
    pub view: Option<([f64; 2], f64)>,
}

/// The ground that an actor covers.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub kind: FootprintKind,
    pub label: String,
    /// In metres.
    pub centre: [f64; 2],
    /// In degrees.
    pub yaw: f64,
    /// Half its length and half its width, in metres.
    pub extent: [f64; 2],
}

/// In the order of painting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FootprintKind {
    Prop,
    RedLight,
    YellowLight,
    GreenLight,
    Walker,
    Vehicle,
    Hero,
}

impl FootprintKind {
    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Prop => ("prop", UNNAMED),
            Self::RedLight => ("red light", RED),
            Self::YellowLight => ("yellow light", YELLOW),
            Self::GreenLight => ("green light", GREEN),
            Self::Walker => ("walker", PALETTE[5]),
            Self::Vehicle => ("vehicle", PALETTE[0]),
            Self::Hero => ("hero", [213, 94, 0]),
        }
    }

    fn is_road_user(self) -> bool {
        self >= Self::Walker
    }
}

impl Snapshot<'_> {
    pub fn plot(mut self) -> Plot {
        self.actors.retain(|actor| actor.centre.iter().all(|at| at.is_finite()));
        self.actors.sort_by_key(|actor| actor.kind);
        let view = self.viewport();
        let mut drawing = Drawing::default();
        drawing.text([CORNER[0], 26.0], self.title.replace(char::is_control, "?"), INK);
        layout::grid(&mut drawing, &view);
        let road_budget = roads::draw(&mut drawing, self.roads, &view);
        layout::border(&mut drawing);

        let shown = Vec::from_iter(self.actors.iter().filter(|actor| view.shows(actor.centre)));
        let kinds = Vec::from_iter(shown.chunk_by(|a, b| a.kind == b.kind));
        for actors in &kinds {
            let outlines = actors.iter().map(|actor| clip::polygon(actor.outline(&view))).collect();
            drawing.shapes.push(Shape::Fill { outlines, colour: actors[0].kind.style().1 });
        }
        label(&mut drawing, &shown, &view);

        let mut legend = Legend::new(&mut drawing);
        self.notes.iter().for_each(|note| legend.note(printable(note)));
        for actors in kinds.iter().rev() {
            let (name, colour) = actors[0].kind.style();
            legend.surface(&format!("{name} ({})", actors.len()), colour);
        }
        if shown.len() < self.actors.len() {
            legend.entry(format!("out of view: {}", self.actors.len() - shown.len()));
        }
        if !self.roads.lanes.is_empty() {
            road_budget.explain(&mut legend);
        }
        legend.scale_bar(&view);
        Plot { shapes: drawing.shapes, ending: Ending::Whole }
    }

    fn viewport(&self) -> Viewport {
        if let Some((middle, span)) = self.view {
            return Viewport::around(middle, span);
        }
        let lanes = self.roads.lanes.iter().flat_map(|lane| &lane.points);
        let map = corners(lanes.map(|point| [point.outer.x, point.outer.y]));
        let road_users = self.actors.iter().filter(|actor| actor.kind.is_road_user());
        let is_narrow = |[low, high]: &[Point; 2]| (0..2).all(|i| high[i] - low[i] <= WIDEST_MAP);
        let fitted =
            map.filter(is_narrow).or(corners(road_users.map(|actor| actor.centre))).or(map);
        Viewport::of_box(fitted.unwrap_or_default())
    }
}

fn label(drawing: &mut Drawing, shown: &[&Footprint], view: &Viewport) {
    let mut labels = Labels::default();
    let road_users = || shown.iter().rev().filter(|actor| actor.kind.is_road_user());
    let is_crowded = road_users().count() > MOST_LABELS;
    let named = road_users().filter(|actor| !is_crowded || actor.kind == FootprintKind::Hero);
    let named = Vec::from_iter(named.take(MOST_LABELS));
    named.iter().for_each(|actor| labels.avoid(view.pixel(actor.centre)));
    for actor in named {
        // Beyond its outline, whichever way it is turned.
        let gap = view.pixels(actor.extent[0]) * 0.7;
        let at = view.pixel(actor.centre);
        labels.place_at_gap(drawing, at, gap, printable(&actor.label), INK);
    }
}

impl Footprint {
    /// In pixels, clockwise. A vehicle's has a pointed front.
    fn outline(&self, view: &Viewport) -> Vec<Point> {
        let [length, width] = self.extent.map(|half| view.pixels(half).max(SMALLEST_HALF));
        let nose = if self.kind >= FootprintKind::Vehicle { width.min(length) * 0.7 } else { 0.0 };
        let shoulder = length - nose;
        let ((sin, cos), [x, y]) = (self.yaw.to_radians().sin_cos(), view.pixel(self.centre));
        [[-length, -width], [shoulder, -width], [length, 0.0], [shoulder, width], [-length, width]]
            .map(|[ahead, right]| [x + ahead * cos - right * sin, y + ahead * sin + right * cos])
            .into()
    }
}
