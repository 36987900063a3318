//! One road: where it runs, and its sections.

use std::ops::Range;

use crate::budget::Budget;
use crate::profile::{Cubic, Profile};
use crate::reference_line::{Geometry, Pose};
use crate::xml::Element;
use crate::{Network, Point, Result, Road, section};

/// How far from the origin anything may lie, in metres. Map projections stay below it.
const MAX_COORDINATE: f64 = 1e8;

/// What a road's sections and signals are placed by.
#[derive(Debug)]
pub(crate) struct Layout {
    /// The road's index in the network.
    pub index: usize,
    /// Its lanes in the network, by section.
    pub lanes: Range<usize>,
    pub keeps_left: bool,
    pub lane_offset: Profile<Cubic>,
    line: Profile<Geometry>,
    elevation: Profile<Cubic>,
}

/// The level line across a road at one distance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    origin: Point,
    left: Point,
    /// The road's, in degrees.
    pub yaw: f64,
}

/// Adds a road, its lanes and its marks to the network.
pub(crate) fn add(road: &Element, network: &mut Network, budget: &mut Budget) -> Result<Layout> {
    let length = road.number("length")?;
    if !(0.0..=MAX_COORDINATE).contains(&length) {
        return Err(road.invalid(format!("has the impossible length {length:e}")));
    }
    let by_s = (0.0, "s");
    let geometries = road.grouped("planView", "geometry");
    let mut layout = Layout {
        index: network.roads.len(),
        lanes: network.lanes.len()..network.lanes.len(),
        keeps_left: road.word("rule")? == "LHT",
        lane_offset: Profile::of_cubics(road.grouped("lanes", "laneOffset"), by_s)?,
        line: Profile::read(geometries, by_s, |element| Geometry::read(element, budget))?,
        elevation: Profile::of_cubics(road.grouped("elevationProfile", "elevation"), by_s)?,
    };
    if layout.line.at(0.0).is_none() {
        return Err(road.invalid("needs a <planView> with a <geometry>"));
    }
    let junction = Some(road.word("junction")?).filter(|id| !id.is_empty() && id != "-1");
    network.roads.push(Road { id: road.word("id")?, length, junction });

    let sections = Profile::read(road.grouped("lanes", "laneSection"), by_s, Ok)?;
    for (number, (from, to, element)) in sections.spans(0.0, length).enumerate() {
        section::add(element, number, (from, to), &layout, network, budget)?;
    }
    layout.lanes.end = network.lanes.len();
    Ok(layout)
}

impl Layout {
    /// As in CARLA, a road is level from side to side whatever its superelevation.
    pub fn crossing(&self, s: f64) -> Crossing {
        let pose = self.line.at(s).map(|(geometry, past)| geometry.at(past));
        let Pose { x, y, heading } = pose.unwrap_or_default();
        let (sin, cos) = heading.sin_cos();
        Crossing {
            origin: Point { x, y: -y, z: self.elevation.value(s) },
            left: Point { x: -sin, y: -cos, z: 0.0 },
            yaw: -heading.to_degrees(),
        }
    }

    /// Where records start that move every lane, strictly between two distances.
    pub fn changes(&self, from: f64, to: f64) -> impl Iterator<Item = f64> {
        let cubics = self.lane_offset.starts(from, to).chain(self.elevation.starts(from, to));
        self.line.starts(from, to).chain(cubics)
    }
}

impl Crossing {
    /// The point `t` metres to the left of the reference line, which `element` asks for.
    pub fn point(&self, t: f64, element: &Element) -> Result<Point> {
        let point = self.origin + self.left * t;
        if point.length() <= MAX_COORDINATE {
            return Ok(point);
        }
        Err(element.invalid(format!("lies more than {MAX_COORDINATE:e} m from the origin")))
    }
}
