//! One section of a road: its lanes and marks, as polylines.

use crate::budget::Budget;
use crate::profile::{Cubic, Profile};
use crate::road::Layout;
use crate::xml::Element;
use crate::{Lane, LaneKind, LanePoint, Mark, MarkKind, Network, Point, Result};

/// How far a polyline may stray from its curve, in metres.
const TOLERANCE: f64 = 0.01;
/// Stretches shorter than this, in metres, get no points of their own.
const SHORTEST: f64 = 1e-4;
/// How far before its end a stretch is measured, so that its own records still hold.
const BEFORE_END: f64 = 1e-6;
const MAX_LANES: usize = 128;
const DEFAULT_MARK_WIDTH: f64 = 0.15;

#[derive(Debug)]
struct LaneRecords<'a> {
    id: i32,
    kind: LaneKind,
    width: Profile<Cubic>,
    marks: Profile<&'a Element<'a>>,
}

/// The outer edge of each lane at one distance. The centre lane's is the road's middle.
#[derive(Debug)]
struct Edges {
    s: f64,
    outer: Vec<Point>,
}

#[derive(Debug)]
struct Section<'a> {
    element: &'a Element<'a>,
    road: &'a Layout,
    /// From right to left, with one centre lane.
    lanes: Vec<LaneRecords<'a>>,
    centre: usize,
}

pub(crate) fn add(
    element: &Element,
    number: usize,
    (from, to): (f64, f64),
    road: &Layout,
    network: &mut Network,
    budget: &mut Budget,
) -> Result<()> {
    let section = Section::read(element, from, road)?;
    let edges = section.sample(from, to, budget)?;
    if edges.is_empty() {
        return Ok(());
    }
    for (index, lane) in section.lanes.iter().enumerate() {
        if lane.id != 0 {
            let inner = index.wrapping_add_signed(-lane.id.signum() as isize);
            let point =
                |it: &Edges| LanePoint { s: it.s, inner: it.outer[inner], outer: it.outer[index] };
            network.lanes.push(Lane {
                road: road.index,
                section: number,
                id: lane.id,
                kind: lane.kind,
                is_forward: (lane.id < 0) != road.keeps_left,
                points: edges.iter().map(point).collect(),
            });
        }
        for (start, end, mark) in lane.marks.spans(from, to) {
            let first = edges.partition_point(|it| it.s < start - BEFORE_END / 2.0);
            let along = edges[first..].iter().take_while(|it| it.s <= end);
            let points = Vec::from_iter(along.map(|it| it.outer[index]));
            if let Some(kind) = mark_kind(&mark.word("type")?, lane.id)
                && points.len() > 1
            {
                budget.spend(points.len(), mark)?;
                let colour =
                    Some(mark.word("color")?).filter(|it| !matches!(&**it, "" | "standard"));
                let width = mark.optional("width")?.filter(|width| *width > 0.0);
                network.marks.push(Mark {
                    road: road.index,
                    kind,
                    colour: colour.unwrap_or_else(|| "white".into()),
                    width: width.unwrap_or(DEFAULT_MARK_WIDTH),
                    s: start,
                    points,
                });
            }
        }
    }
    Ok(())
}

impl<'a> Section<'a> {
    fn read(element: &'a Element, start: f64, road: &'a Layout) -> Result<Self> {
        let sides = ["left", "center", "right"].map(|side| element.grouped(side, "lane"));
        let read = |lane: &'a Element| {
            let id = lane.word("id")?.parse();
            Ok(LaneRecords {
                id: id.map_err(|_| lane.invalid("needs a whole number as its id"))?,
                kind: lane_kind(&lane.word("type")?),
                width: Profile::of_cubics(lane.children("width"), (start, "sOffset"))?,
                marks: Profile::read(lane.children("roadMark"), (start, "sOffset"), Ok)?,
            })
        };
        let mut lanes = sides.into_iter().flatten().map(read).collect::<Result<Vec<_>>>()?;
        if lanes.len() > MAX_LANES {
            return Err(element.invalid(format!("has more than {MAX_LANES} lanes")));
        }
        lanes.sort_by_key(|lane| lane.id);
        if let Some(pair) = lanes.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(element.invalid(format!("has two lanes with the id {}", pair[0].id)));
        }
        let centre = lanes.binary_search_by_key(&0, |lane| lane.id).unwrap_or_else(|place| {
            let (width, marks) = Default::default();
            lanes.insert(place, LaneRecords { id: 0, kind: LaneKind::Other, width, marks });
            place
        });
        Ok(Self { element, road, lanes, centre })
    }

    fn edges(&self, s: f64) -> Result<Edges> {
        let mut offsets = vec![self.road.lane_offset.value(s); self.lanes.len()];
        for index in self.centre + 1..self.lanes.len() {
            offsets[index] = offsets[index - 1] + self.lanes[index].width.value(s);
        }
        for index in (0..self.centre).rev() {
            offsets[index] = offsets[index + 1] - self.lanes[index].width.value(s);
        }
        let crossing = self.road.crossing(s);
        let outer = offsets.into_iter().map(|t| crossing.point(t, self.element));
        Ok(Edges { s, outer: outer.collect::<Result<_>>()? })
    }

    /// The edges wherever a record starts, and as often between as the curves need.
    fn sample(&self, from: f64, to: f64, budget: &mut Budget) -> Result<Vec<Edges>> {
        let mut starts = Vec::from_iter(self.road.changes(from, to));
        for lane in &self.lanes {
            starts.extend(lane.width.starts(from, to).chain(lane.marks.starts(from, to)));
        }
        starts.sort_by(f64::total_cmp);
        let starts = Vec::from_iter([from].into_iter().chain(starts).chain([to]));

        let mut done = Vec::<Edges>::new();
        for stretch in starts.windows(2).filter(|pair| pair[1] - pair[0] >= SHORTEST) {
            let first = self.edges(stretch[0])?;
            // The end of the stretch before is needed only where the road has a step.
            done.pop_if(|last| strays(&first, last, last) < TOLERANCE / 2.0);
            done.push(first);
            let mut ahead = vec![self.edges(stretch[1] - BEFORE_END)?];
            while let (Some(near), Some(far)) = (done.last(), ahead.last()) {
                if self.is_straight(near, far)? {
                    done.extend(ahead.pop());
                } else {
                    ahead.push(self.edges(near.s.midpoint(far.s))?);
                }
                budget.spend(self.lanes.len() / 2 + 1, self.element)?;
            }
        }
        // CARLA's own towns have sections of less than a micrometre.
        if done.is_empty() && to > from {
            done = vec![self.edges(from)?, self.edges(from)?];
        }
        if let Some(last) = done.last_mut() {
            last.s = to;
        }
        Ok(done)
    }

    /// It looks at two uneven places, as an S-bend crosses its chord in the middle.
    fn is_straight(&self, near: &Edges, far: &Edges) -> Result<bool> {
        let length = far.s - near.s;
        for share in [0.29, 0.59] {
            if length > TOLERANCE
                && strays(&self.edges(near.s + length * share)?, near, far) > TOLERANCE
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// How far, at most, `edges` lie from the straight lines between two others.
fn strays(edges: &Edges, near: &Edges, far: &Edges) -> f64 {
    let share = if far.s > near.s { (edges.s - near.s) / (far.s - near.s) } else { 0.0 };
    let lines = near.outer.iter().zip(&far.outer).map(|(near, far)| near.towards(*far, share));
    lines.zip(&edges.outer).map(|(line, edge)| (line - *edge).length()).fold(0.0, f64::max)
}

fn lane_kind(word: &str) -> LaneKind {
    match word.to_ascii_lowercase().as_str() {
        "driving" | "entry" | "exit" | "onramp" | "offramp" | "connectingramp" | "sliplane" => {
            LaneKind::Driving
        }
        "bidirectional" => LaneKind::Bidirectional,
        "parking" => LaneKind::Parking,
        "biking" => LaneKind::Biking,
        "shoulder" | "border" | "stop" => LaneKind::Shoulder,
        "sidewalk" | "walking" | "curb" => LaneKind::Sidewalk,
        "median" => LaneKind::Median,
        "rail" | "tram" => LaneKind::Rail,
        _ => LaneKind::Other,
    }
}

/// The file names two lines from the inside out, which on the left is from right to left.
fn mark_kind(word: &str, lane: i32) -> Option<MarkKind> {
    Some(match (word.to_ascii_lowercase().as_str(), lane > 0) {
        ("" | "none", _) => return None,
        ("solid", _) => MarkKind::Solid,
        ("broken", _) => MarkKind::Broken,
        ("solid solid", _) => MarkKind::SolidSolid,
        ("solid broken", false) | ("broken solid", true) => MarkKind::SolidBroken,
        ("broken solid", false) | ("solid broken", true) => MarkKind::BrokenSolid,
        ("broken broken", _) => MarkKind::BrokenBroken,
        ("botts dots", _) => MarkKind::BottsDots,
        ("curb", _) => MarkKind::Curb,
        _ => MarkKind::Other,
    })
}
