//! What a file is read into.

use std::ops::{Add, Mul, Sub};

/// The polylines lie within about a centimetre of the file's curves.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Network {
    /// The header's projection, as PROJ parameters, or empty.
    pub geo_reference: String,
    pub roads: Vec<Road>,
    pub lanes: Vec<Lane>,
    pub marks: Vec<Mark>,
    pub junctions: Vec<Junction>,
    pub signals: Vec<Signal>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Road {
    pub id: String,
    pub length: f64,
    /// The id of the junction that it crosses.
    pub junction: Option<String>,
}

/// One lane of one section of a road.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lane {
    /// An index of [`Network::roads`].
    pub road: usize,
    /// Which of the road's sections, from 0.
    pub section: usize,
    /// Positive on the left of the road and negative on its right.
    pub id: i32,
    pub kind: LaneKind,
    /// Whether traffic runs in the order of the points.
    pub is_forward: bool,
    /// At least two, by rising `s`.
    pub points: Vec<LanePoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneKind {
    /// Ramps, entries and exits too.
    Driving,
    Bidirectional,
    Parking,
    Biking,
    /// A shoulder, a border or a hard shoulder.
    Shoulder,
    Sidewalk,
    Median,
    /// For trains or trams.
    Rail,
    Other,
}

/// A lane's two edges at one distance along its road.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LanePoint {
    pub s: f64,
    /// The edge nearer to the road's middle.
    pub inner: Point,
    pub outer: Point,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mark {
    /// An index of [`Network::roads`].
    pub road: usize,
    pub kind: MarkKind,
    /// The file's word, such as `white` or `yellow`.
    pub colour: String,
    /// Of each line.
    pub width: f64,
    /// How far along the road it starts.
    pub s: f64,
    /// At least two, along the edge between two lanes.
    pub points: Vec<Point>,
}

/// Two lines are named from left to right, looking along the points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Solid,
    Broken,
    SolidSolid,
    SolidBroken,
    BrokenSolid,
    BrokenBroken,
    BottsDots,
    Curb,
    Other,
}

impl MarkKind {
    /// For each painted line, how many widths it lies to the right, and whether it is broken.
    pub fn lines(self) -> &'static [(f64, bool)] {
        match self {
            Self::Solid => &[(0.0, false)],
            Self::Broken | Self::BottsDots => &[(0.0, true)],
            Self::SolidSolid => &[(-1.0, false), (1.0, false)],
            Self::SolidBroken => &[(-1.0, false), (1.0, true)],
            Self::BrokenSolid => &[(-1.0, true), (1.0, false)],
            Self::BrokenBroken => &[(-1.0, true), (1.0, true)],
            Self::Curb | Self::Other => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Junction {
    pub id: String,
    /// Indexes of [`Network::roads`].
    pub roads: Vec<usize>,
    /// For each controller, in the order in which they take turns, the signals that it switches.
    /// They are indexes of [`Network::signals`], and no signal has two controllers.
    pub controllers: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signal {
    pub id: String,
    pub name: String,
    pub kind: SignalKind,
    /// An index of [`Network::roads`].
    pub road: usize,
    /// At the height of the road.
    pub location: Point,
    pub yaw: f64,
    /// Whether it is painted on the road.
    pub is_painted: bool,
    /// Where it applies, in each driving lane.
    pub stops: Vec<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignalKind {
    TrafficLight,
    Stop,
    Yield,
    /// CARLA takes the number for kilometres an hour, whatever the file's unit.
    SpeedLimit(f64),
    Other,
}

/// A place in a lane at which a signal applies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    /// An index of [`Network::lanes`].
    pub lane: usize,
    pub s: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Lane {
    /// The lowest and the highest `s`.
    pub fn span(&self) -> (f64, f64) {
        (self.points[0].s, self.points[self.points.len() - 1].s)
    }

    /// The edges at `s`, or at the nearer end.
    pub fn at(&self, s: f64) -> LanePoint {
        let [from, to] = self.segment(s);
        let share = ((s - from.s) / (to.s - from.s)).clamp(0.0, 1.0);
        LanePoint {
            s: from.s + (to.s - from.s) * share,
            inner: from.inner.towards(to.inner, share),
            outer: from.outer.towards(to.outer, share),
        }
    }

    /// The unit vector along which traffic runs at `s`.
    pub fn direction(&self, s: f64) -> Point {
        // A stretch and not one segment, which may be a step between two records of the file.
        const REACH: f64 = 0.25;
        let s = self.at(s).s;
        let along = self.at(s + REACH).centre() - self.at(s - REACH).centre();
        along * (if self.is_forward { 1.0 } else { -1.0 } / along.length().max(f64::EPSILON))
    }

    fn segment(&self, s: f64) -> [LanePoint; 2] {
        let after = self.points.partition_point(|point| point.s <= s);
        let after = after.clamp(1, self.points.len() - 1);
        [self.points[after - 1], self.points[after]]
    }
}

impl LanePoint {
    pub fn centre(&self) -> Point {
        self.inner.towards(self.outer, 0.5)
    }

    pub fn width(&self) -> f64 {
        (self.outer - self.inner).length()
    }
}

impl Point {
    #[inline]
    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    #[inline]
    pub fn cross(self, other: Self) -> Self {
        Self {
            x: self.y * other.z - self.z * other.y,
            y: self.z * other.x - self.x * other.z,
            z: self.x * other.y - self.y * other.x,
        }
    }

    #[inline]
    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The point that lies this share of the way to `other`.
    #[inline]
    pub fn towards(self, other: Self, share: f64) -> Self {
        self + (other - self) * share
    }
}

impl Add for Point {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

impl Sub for Point {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

impl Mul<f64> for Point {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }
}
