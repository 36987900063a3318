//! The one scene that every sensor looks at: boxes on the ground.

use std::sync::Arc;

use carlad_wire::{ActorId, Rotation, Transform, Vec3};

use crate::catalogue::Body;
use crate::ground::GroundHit;
use crate::maps::Town;
use crate::world::{Motion, World};

pub(super) const UP: Vec3 = Vec3::new(0.0, 0.0, 1.0);

/// A rotation's forward, right and up vectors, worked out once for many rays.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axes(pub [Vec3; 3]);

impl Axes {
    pub fn of(rotation: Rotation) -> Self {
        let [a, b, c] = rotation.matrix();
        Self([0, 1, 2].map(|column| Vec3::new(a[column], b[column], c[column])))
    }

    pub fn inward(&self, outer: Vec3) -> Vec3 {
        Vec3::new(self.0[0].dot(outer), self.0[1].dot(outer), self.0[2].dot(outer))
    }

    pub fn outward(&self, inner: Vec3) -> Vec3 {
        self.0[0] * inner.x + self.0[1] * inner.y + self.0[2] * inner.z
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Solid {
    pub id: ActorId,
    /// What an instance segmentation camera shows for it.
    pub instance: u32,
    pub lacks_collision: bool,
    pub body: Body,
    pub pose: Transform,
    pub motion: Motion,
    pub centre: Vec3,
    pub axes: Axes,
}

impl Solid {
    /// The outward normal of a face, numbered as by [`enter_box`].
    pub fn normal(&self, face: usize) -> Vec3 {
        self.axes.0[face / 2] * if face.is_multiple_of(2) { -1.0 } else { 1.0 }
    }

    fn hit(&self, origin: Vec3, direction: Vec3) -> Option<Hit> {
        let (distance, face) = self.enter(origin, direction, 0.0)?;
        let (normal, velocity) = (self.normal(face), self.motion.velocity);
        Some(Hit { distance, normal, actor: self.id, tag: self.body.tag, velocity })
    }

    /// Where a ray in world terms enters this box, grown by `margin`.
    pub fn enter(&self, origin: Vec3, direction: Vec3, margin: f32) -> Option<(f32, usize)> {
        let extent = self.body.extent + Vec3::new(margin, margin, margin);
        enter_box(
            &extent.into(),
            &self.axes.inward(origin - self.centre).into(),
            &self.axes.inward(direction).into(),
        )
    }
}

/// How far along a ray, and through which face (-x, +x, -y, +y, -z, +z), it enters a box around the origin. A ray
/// from inside sees nothing of the box, so a sensor within its vehicle looks through it.
///
/// Indexes and plain loops keep this usable in an unoptimised build, where every iterator step is a call.
#[inline]
pub(super) fn enter_box(
    extent: &[f32; 3],
    origin: &[f32; 3],
    direction: &[f32; 3],
) -> Option<(f32, usize)> {
    let (mut near, mut far, mut face, mut axis) = (0.0, f32::INFINITY, None, 0);
    while axis < 3 {
        let step = 1.0 / direction[axis];
        let side = if step < 0.0 { extent[axis] } else { -extent[axis] };
        let (enters, leaves) = ((side - origin[axis]) * step, (-side - origin[axis]) * step);
        if enters > near {
            (near, face) = (enters, Some(2 * axis + (step < 0.0) as usize));
        }
        if leaves < far {
            far = leaves;
        }
        axis += 1;
    }
    if near <= far { Some((near, face?)) } else { None }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    pub distance: f32,
    pub normal: Vec3,
    /// 0 for the ground.
    pub actor: ActorId,
    pub tag: u8,
    pub velocity: Vec3,
}

/// Unreal numbers every object, of which an actor is made of many.
fn object_id(actor: ActorId) -> u32 {
    actor.wrapping_mul(37).wrapping_add(20_011)
}

#[derive(Debug)]
pub(super) struct Scene {
    pub solids: Vec<Solid>,
    pub town: Arc<Town>,
}

impl Scene {
    pub fn of(world: &World) -> Self {
        let build = world.server.switches.build;
        let has_actor_ids =
            build.is_development() || (build.follows_0_9_16() && !world.map.is_large());
        let solids = world.visible().map(|actor| Solid {
            id: actor.id,
            // All scenery has one id, as the copies of an instanced mesh do.
            instance: if has_actor_ids && actor.id != 0 { actor.id } else { object_id(actor.id) },
            lacks_collision: actor.lacks_collision,
            body: actor.body,
            pose: actor.pose,
            motion: actor.motion,
            centre: actor.centre(),
            axes: Axes::of(actor.pose.rotation),
        });
        Self { solids: solids.collect(), town: Arc::clone(&world.map.town) }
    }

    /// The part of the scene that rays of this length can hit.
    pub fn around(&self, origin: Vec3, range: f32) -> Self {
        let near =
            |solid: &&Solid| (solid.centre - origin).length() <= range + solid.body.extent.length();
        Self {
            solids: self.tangible().filter(near).copied().collect(),
            town: Arc::clone(&self.town),
        }
    }

    /// The solids that have collision.
    pub fn tangible(&self) -> impl Iterator<Item = &Solid> {
        self.solids.iter().filter(|solid| !solid.lacks_collision)
    }

    /// The first thing that a ray with a unit direction hits.
    pub fn cast(&self, origin: Vec3, direction: Vec3, range: f32) -> Option<Hit> {
        let mut first = self.hit_ground(origin, direction, range);
        for solid in &self.solids {
            if let Some(hit) = solid.hit(origin, direction)
                && hit.distance <= first.map_or(range, |first| first.distance.next_down())
            {
                first = Some(hit);
            }
        }
        first
    }

    /// Everything that it hits, the nearest first.
    pub fn cast_through(&self, origin: Vec3, direction: Vec3, range: f32) -> Vec<Hit> {
        let hits = self.solids.iter().filter_map(|solid| solid.hit(origin, direction));
        let mut hits = Vec::from_iter(hits.filter(|hit| hit.distance <= range));
        hits.extend(self.hit_ground(origin, direction, range));
        hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        hits
    }

    fn hit_ground(&self, origin: Vec3, direction: Vec3, range: f32) -> Option<Hit> {
        let GroundHit { distance, normal, surface } =
            self.town.ground.cast(origin, direction, range)?;
        Some(Hit { distance, normal, actor: 0, tag: surface.tag(), velocity: Vec3::default() })
    }
}
