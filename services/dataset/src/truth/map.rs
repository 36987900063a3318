//! The map's own traffic lights, signs, props and parked vehicles, from the boxes of its meshes.

use carlad_api::v1;
use carlad_wire::{ActorId, Transform, tag};
use glam::Vec3Swizzles;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Class, Cuboid, Xyz};
use crate::geometry::{box_in_world, pose_view, transform, vector_view};

/// The tags whose meshes are needed. Those of `STATIC` only give spawned props their boxes.
pub const MESH_TAGS: [u8; 9] = {
    use tag::*;
    [TRAFFIC_LIGHT, TRAFFIC_SIGN, CAR, TRUCK, BUS, MOTORCYCLE, BICYCLE, DYNAMIC, STATIC]
};
/// The track ids of the map's objects lie between this and its double.
const FIRST_TRACK_ID: u64 = 1 << 48;
/// Two boxes whose centres are nearer are those of one mesh.
const SAME_METRES: f64 = 0.05;
/// How far outside a vehicle's box the centre of its mesh's box may lie.
const VEHICLE_METRES: f64 = 0.3;
/// How far to the side of its actor a sign may hang.
const SIGN_METRES: f64 = 1.5;

/// The box of one mesh of the level.
#[derive(Clone, Copy, Debug)]
pub struct Mesh {
    /// Its semantic tag.
    pub tag: u8,
    /// In the world.
    pub bounds: Cuboid,
}

/// A part of the map that gets labels.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[allow(missing_docs, reason = "the manual describes the fields")]
pub struct MapObject {
    pub track_id: u64,
    pub class: Class,
    #[serde(rename = "box")]
    pub bounds: Cuboid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor_id: Option<ActorId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blueprint: Option<String>,
}

/// The objects among `meshes` that are none of the world's `actors`, in order of track id. `heads`
/// are the centres of the traffic lights' heads.
pub fn map_objects(
    meshes: &[Mesh],
    actors: &[v1::Actor],
    heads: &[(ActorId, Xyz)],
) -> Vec<MapObject> {
    let with_prefix = |prefix: &str| {
        let chosen = actors.iter().filter(|actor| actor.blueprint.starts_with(prefix));
        Vec::from_iter(chosen.map(|actor| (actor, Cuboid::of_actor(actor))))
    };
    let [vehicles, props, signals] = ["vehicle.", "static.prop.", "traffic."].map(with_prefix);
    let mut objects: Vec<MapObject> = Vec::new();
    let mut meshes = Vec::from_iter(meshes.iter().filter(|mesh| is_sound(mesh.bounds)));
    meshes.sort_by(|a, b| b.bounds.volume().total_cmp(&a.bounds.volume()));
    for &Mesh { tag, bounds } in meshes {
        let Some(class) = Class::of_tag(tag) else { continue };
        let is_vehicle = class < Class::Pedestrian;
        let centre = bounds.location;
        // A parked car's doors and wheels can be meshes of their own.
        let mut wholes = objects.iter().filter(|whole| whole.class == class);
        if is_vehicle && vehicles.iter().any(|(_, it)| holds(*it, centre, VEHICLE_METRES))
            || props.iter().any(|(_, it)| is_same(it.location, centre))
            || is_vehicle && wholes.any(|whole| holds(whole.bounds, centre, 0.0))
        {
            continue;
        }
        let head = heads.iter().find(|(_, head)| is_same(*head, centre));
        let owner = signals.iter().map(|(actor, _)| *actor).find(|actor| match class {
            Class::TrafficLight => head.is_some_and(|(id, _)| *id == actor.id),
            Class::TrafficSign if !actor.blueprint.ends_with("traffic_light") => {
                let foot = Xyz::from(transform(actor.pose).location).precise();
                foot.xy().distance(centre.precise().xy()) <= SIGN_METRES
            }
            _ => false,
        });
        let (actor_id, blueprint) = owner.map(|it| (it.id, it.blueprint.clone())).unzip();
        objects.push(MapObject {
            track_id: track_id(tag, centre),
            class,
            bounds: if class == Class::TrafficLight { squared(bounds) } else { bounds },
            actor_id,
            blueprint,
        });
    }
    objects.sort_by_key(|object| object.track_id);
    objects.dedup_by_key(|object| object.track_id);
    objects
}

/// A turned prop reports a box with the right centre and a wrong size. This gives its mesh's box,
/// in its own frame.
pub fn mend_prop_box(prop: &v1::Actor, meshes: &[Mesh]) -> Option<v1::BoundingBox> {
    let centre = box_in_world(prop).location.into();
    let own = meshes.iter().map(|mesh| mesh.bounds).filter(|it| is_same(it.location, centre));
    let own = own.max_by(|a, b| a.volume().total_cmp(&b.volume()))?;
    let relative = transform(prop.pose).inverse().compose(Transform::from(own.pose()));
    let v1::Pose { location: center, rotation } = pose_view(relative);
    Some(v1::BoundingBox { center, extent: Some(vector_view(own.extent.into())), rotation })
}

/// CARLA merges a head's meshes between two turned corners, which keeps only the diagonal of its base.
fn squared(head: Cuboid) -> Cuboid {
    let side = head.extent.x.hypot(head.extent.y) * std::f32::consts::FRAC_1_SQRT_2;
    Cuboid { extent: Xyz { x: side, y: side, ..head.extent }, ..head }
}

fn is_sound(bounds: Cuboid) -> bool {
    bounds.pose().affine().is_finite()
        && bounds.extent.is_finite()
        && bounds.extent != Xyz::default()
}

fn is_same(a: Xyz, b: Xyz) -> bool {
    a.precise().distance(b.precise()) <= SAME_METRES
}

fn holds(bounds: Cuboid, point: Xyz, margin: f64) -> bool {
    let (reach, point) = (bounds.extent.precise() + margin, point.precise());
    bounds.location.precise().distance(point) <= reach.length()
        && bounds.pose().affine().inverse().transform_point3(point).abs().cmple(reach).all()
}

/// The same for the same place, to a decimetre.
fn track_id(tag: u8, Xyz { x, y, z }: Xyz) -> u64 {
    let [x, y, z] = [x, y, z].map(|metres| (metres * 10.0).round() as i64);
    let digest = Sha256::digest(format!("{tag} {x} {y} {z}"));
    FIRST_TRACK_ID + digest[..6].iter().fold(0, |id, byte| id << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mesh(tag: u8, x: f32, half: f32) -> Mesh {
        let (location, extent) = (Xyz { x, y: 0.0, z: 1.0 }, Xyz { x: half, y: half, z: half });
        Mesh { tag, bounds: Cuboid { location, extent, ..Cuboid::default() } }
    }

    #[test]
    fn a_parked_car_of_several_meshes_is_one_object_and_an_empty_mesh_is_none() {
        let car = |x, half| mesh(tag::CAR, x, half);
        let meshes =
            [car(0.8, 0.2), car(0.0, 1.0), car(2.1, 1.0), car(9.0, 0.0), car(f32::NAN, 1.0)];
        let mut places =
            Vec::from_iter(map_objects(&meshes, &[], &[]).iter().map(|it| it.bounds.location.x));
        places.sort_by(f32::total_cmp);
        assert_eq!(places, [0.0, 2.1]);
    }

    #[test]
    fn a_light_at_45_degrees_gets_its_width_back() {
        let mut head = mesh(tag::TRAFFIC_LIGHT, 0.0, 0.25);
        (head.bounds.extent.x, head.bounds.extent.y) = (0.0, 0.25 * 2f32.sqrt());
        let extent = map_objects(&[head], &[], &[])[0].bounds.extent;
        assert!(extent.precise().distance([0.25; 3].into()) < 1e-6, "{extent:?}");
    }
}
