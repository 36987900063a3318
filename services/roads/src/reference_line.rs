//! The pieces of a road's reference line, in OpenDRIVE's frame.

use crate::Result;
use crate::budget::Budget;
use crate::profile::Cubic;
use crate::xml::Element;

/// The distance between a table's rows, which keeps a 10 m bend within 1 mm.
const STEP: f64 = 0.25;
const MIN_STEPS: usize = 16;
/// A table is short-lived, so this many of its rows cost as much as a lane's point.
const ROWS_A_POINT: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pose {
    pub x: f64,
    pub y: f64,
    /// Radians anticlockwise from x.
    pub heading: f64,
}

#[derive(Debug)]
pub(crate) struct Geometry {
    start: Pose,
    length: f64,
    shape: Shape,
}

#[derive(Debug)]
enum Shape {
    /// A line has the curvature zero.
    Arc { curvature: f64 },
    /// Poses in the frame of the start, by the distance along the curve.
    Table(Vec<(f64, Pose)>),
}

impl Geometry {
    pub fn read(element: &Element, budget: &mut Budget) -> Result<Self> {
        let (x, y, heading) = (element.number("x")?, element.number("y")?, element.number("hdg")?);
        let length = element.number("length")?;
        if length < 0.0 {
            return Err(element.invalid("has a negative length"));
        }
        for child in element.all() {
            if let Some(shape) = Shape::read(child, length, budget)? {
                return Ok(Self { start: Pose { x, y, heading }, length, shape });
            }
        }
        Err(element.invalid("needs a line, arc, spiral, poly3 or paramPoly3"))
    }

    /// The pose at this distance from the start, or at the nearer end.
    pub fn at(&self, distance: f64) -> Pose {
        let distance = distance.clamp(0.0, self.length);
        let local = match &self.shape {
            Shape::Arc { curvature } => arc(*curvature, distance),
            Shape::Table(rows) => look_up(rows, distance),
        };
        self.start.then(local)
    }
}

impl Pose {
    fn then(self, local: Self) -> Self {
        let (sin, cos) = self.heading.sin_cos();
        Self {
            x: self.x + local.x * cos - local.y * sin,
            y: self.y + local.x * sin + local.y * cos,
            heading: self.heading + local.heading,
        }
    }
}

impl Shape {
    fn read(element: &Element, length: f64, budget: &mut Budget) -> Result<Option<Self>> {
        let mut steps = || {
            let steps = ((length / STEP) as usize).max(MIN_STEPS);
            budget.spend(steps / ROWS_A_POINT, element).map(|()| steps)
        };
        Ok(Some(match element.name() {
            "line" => Self::Arc { curvature: 0.0 },
            "arc" => Self::Arc { curvature: element.number("curvature")? },
            "spiral" => {
                spiral(element.number("curvStart")?, element.number("curvEnd")?, length, steps()?)
            }
            "poly3" => polynomial([Cubic::IDENTITY, Cubic::read(element, "")?], length, steps()?),
            "paramPoly3" => {
                let range = if element.word("pRange")? == "arcLength" { length } else { 1.0 };
                polynomial(
                    [Cubic::read(element, "U")?, Cubic::read(element, "V")?],
                    range,
                    steps()?,
                )
            }
            _ => return Ok(None),
        }))
    }
}

/// By the chord, which stays exact as the curvature nears zero.
fn arc(curvature: f64, length: f64) -> Pose {
    let half_turn = curvature * length / 2.0;
    let (sin, cos) = half_turn.sin_cos();
    let chord = if half_turn == 0.0 { length } else { length * sin / half_turn };
    Pose { x: chord * cos, y: chord * sin, heading: 2.0 * half_turn }
}

/// A chain of short arcs, each with the curvature of its middle.
fn spiral(first: f64, last: f64, length: f64, steps: usize) -> Shape {
    let (step, mut rows) = (length / steps as f64, vec![(0.0, Pose::default())]);
    for index in 0..steps {
        let curvature = first + (last - first) * (index as f64 + 0.5) / steps as f64;
        let (distance, pose) = rows[index];
        rows.push((distance + step, pose.then(arc(curvature, step))));
    }
    Shape::Table(rows)
}

/// The curve (u(p), v(p)) for p up to `range`. As in CARLA, distance is measured along it.
fn polynomial([u, v]: [Cubic; 2], range: f64, steps: usize) -> Shape {
    use std::f64::consts::{PI, TAU};
    let mut rows = Vec::<(f64, Pose)>::with_capacity(steps + 1);
    for p in (0..=steps).map(|index| range * index as f64 / steps as f64) {
        let mut pose = Pose { x: u.at(p), y: v.at(p), heading: v.slope(p).atan2(u.slope(p)) };
        let mut distance = 0.0;
        if let Some((so_far, last)) = rows.last() {
            distance = so_far + (pose.x - last.x).hypot(pose.y - last.y);
            pose.heading = last.heading + (pose.heading - last.heading + PI).rem_euclid(TAU) - PI;
        }
        rows.push((distance, pose));
    }
    Shape::Table(rows)
}

fn look_up(rows: &[(f64, Pose)], distance: f64) -> Pose {
    let after = rows.partition_point(|row| row.0 <= distance).clamp(1, rows.len() - 1);
    let ((near, from), (far, to)) = (rows[after - 1], rows[after]);
    let share = if far > near { (distance - near) / (far - near) } else { 0.0 };
    let between = |from: f64, to: f64| from + (to - from) * share;
    Pose {
        x: between(from.x, to.x),
        y: between(from.y, to.y),
        heading: between(from.heading, to.heading),
    }
}
