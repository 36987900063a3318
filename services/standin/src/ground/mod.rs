//! The ground: roads, marks and pavements as triangles, and one level plane of terrain.
//!
//! A road hides the terrain even where it lies lower, as if it ran in a cutting.

mod mesh;
mod tree;

use carlad_roads::{Network, Point};
use carlad_wire::{Vec3, tag};

pub(crate) use self::tree::Bounds;
use self::tree::Tree;

/// How far above an actor's feet a road, and the terrain, may be and still lift it. Scenarios hide
/// actors far below.
const ROAD_REACH: f32 = 2.0;
const TERRAIN_REACH: f32 = 20.0;
/// A surface covers one that is earlier in its order, even if it is this many times as far away.
pub(crate) const COVER: f32 = 1.01;
/// How far outside a triangle a ray still hits it, as a share of its size, so that none slips between two.
const SEAM: f64 = 1e-9;

/// Where two lie in one place, the later one is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Surface {
    Terrain,
    Pavement,
    Road,
    WhiteLine,
    YellowLine,
}

impl Surface {
    pub const ALL: [Self; 5] =
        [Self::Terrain, Self::Pavement, Self::Road, Self::WhiteLine, Self::YellowLine];

    pub fn tag(self) -> u8 {
        match self {
            Self::Terrain => tag::TERRAIN,
            Self::Pavement => tag::SIDEWALK,
            Self::Road => tag::ROAD,
            Self::WhiteLine | Self::YellowLine => tag::ROAD_LINE,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Triangle {
    pub corners: [Point; 3],
    pub surface: Surface,
}

/// Where a ray meets the ground.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GroundHit {
    /// In lengths of the ray's direction.
    pub distance: f32,
    /// It points upwards.
    pub normal: Vec3,
    pub surface: Surface,
}

#[derive(Debug)]
pub(crate) struct Ground {
    /// The terrain's height: the median of the roads'.
    level: f32,
    is_flat: bool,
    tree: Tree,
}

impl Ground {
    pub fn of(network: &Network) -> Self {
        let points = network.lanes.iter().flat_map(|lane| &lane.points);
        let mut heights = Vec::from_iter(points.map(|point| point.inner.z as f32));
        heights.sort_unstable_by(f32::total_cmp);
        Self {
            level: heights.get(heights.len() / 2).copied().unwrap_or(0.0),
            is_flat: heights.first() == heights.last(),
            tree: Tree::new(mesh::triangles(network)),
        }
    }

    /// How far along a ray the terrain lies: infinitely, if the ray misses it.
    #[inline]
    pub fn reach_terrain(&self, height: f32, rise: f32) -> f32 {
        if height > self.level && rise < 0.0 { (self.level - height) / rise } else { f32::INFINITY }
    }

    /// The height and the normal of what feet at this place stand on or fall to.
    pub fn under(&self, feet: Vec3) -> Option<(f32, Vec3)> {
        let (from, down) = (Vec3 { z: feet.z + ROAD_REACH, ..feet }, Vec3::new(0.0, 0.0, -1.0));
        let road = if self.is_flat { None } else { self.cast_at_roads(from, down, f32::INFINITY) };
        let terrain = (feet.z > self.level - TERRAIN_REACH).then_some((self.level, -down));
        road.map(|hit| (from.z - hit.distance, hit.normal)).or(terrain)
    }

    pub fn cast(&self, origin: Vec3, direction: Vec3, range: f32) -> Option<GroundHit> {
        let distance = self.reach_terrain(origin.z, direction.z);
        let terrain =
            GroundHit { distance, normal: Vec3::new(0.0, 0.0, 1.0), surface: Surface::Terrain };
        let terrain = (distance <= range && distance.is_finite()).then_some(terrain);
        if self.is_flat && terrain.is_none() {
            return None;
        }
        self.cast_at_roads(origin, direction, range).or(terrain)
    }

    /// Calls `visit` for the triangles in all boxes that are wanted, and for a few beside them.
    pub fn visit(&self, is_wanted: impl Fn(&Bounds) -> bool, visit: impl FnMut(&Triangle)) {
        self.tree.visit(is_wanted, visit);
    }

    fn cast_at_roads(&self, origin: Vec3, direction: Vec3, range: f32) -> Option<GroundHit> {
        let (from, along) = (point(origin), point(direction));
        let mut best = None::<GroundHit>;
        self.tree.along(from, along, range.into(), |triangle| {
            let Some(hit) = triangle.hit(from, along).filter(|hit| hit.distance <= range) else {
                return;
            };
            let covers = |upper: GroundHit, lower: GroundHit| {
                upper.surface > lower.surface && upper.distance < lower.distance * COVER
            };
            if best.is_none_or(|old| {
                covers(hit, old) || (hit.distance < old.distance && !covers(old, hit))
            }) {
                best = Some(hit);
            }
        });
        best
    }
}

impl Triangle {
    /// The planes through `origin` and each edge, and the volume that the corners span with it. A ray
    /// from there passes through the triangle if it has a positive product with all three planes, and
    /// the volume over the sum of those products is its distance.
    pub fn seen_from(&self, origin: Point) -> ([Point; 3], f64) {
        let [a, b, c] = self.corners;
        let (a, b, c) = (a - origin, b - origin, c - origin);
        let [first, second, third] = [a.cross(b), b.cross(c), c.cross(a)];
        let volume = first.dot(c);
        let sign = volume.signum();
        ([first * sign, second * sign, third * sign], volume.abs())
    }

    fn hit(&self, origin: Point, direction: Point) -> Option<GroundHit> {
        let ([a, b, c], volume) = self.seen_from(origin);
        let shares = [a.dot(direction), b.dot(direction), c.dot(direction)];
        let sum = shares[0] + shares[1] + shares[2];
        if !(sum > 0.0 && volume > 0.0 && shares[0].min(shares[1]).min(shares[2]) >= -SEAM * sum) {
            return None;
        }
        let normal = a + b + c;
        let Point { x, y, z } = normal * normal.length().recip().copysign(normal.z);
        let normal = Vec3::new(x as f32, y as f32, z as f32);
        Some(GroundHit { distance: (volume / sum) as f32, normal, surface: self.surface })
    }
}

pub(crate) fn point(Vec3 { x, y, z }: Vec3) -> Point {
    Point { x: x.into(), y: y.into(), z: z.into() }
}
