//! Scenes that the stand-in cannot draw, as its meshes are their boxes.

use std::collections::BTreeMap;

use carlad_api::v1;
use carlad_wire::tag;
use glam::DAffine3;

use super::{
    PictureLabel, camera,
    pixels::Pictures,
    solid::{Pinhole, Solid},
};
use crate::truth::{Actor, Class, Cuboid, MapObject, Pose, Truth, Xyz};

const CAMERA: Pinhole = Pinhole { width: 200, height: 200, focal: 200.0 };

/// A box whose near face is `depth` ahead, from `left` to `right` and from 1 m below to 1 m above.
fn cuboid(depth: f32, left: f32, right: f32) -> Cuboid {
    let location = Xyz { x: depth + 0.005, y: left.midpoint(right), z: 0.0 };
    Cuboid {
        location,
        extent: Xyz { x: 0.005, y: (right - left) / 2.0, z: 1.0 },
        ..Cuboid::default()
    }
}

/// The labels of actors, whose track ids count from 1, and of map objects, from 101. Each mesh is
/// drawn with its tag and id.
fn labels(
    actors: &[(Class, Cuboid)],
    map: &[(Class, Cuboid)],
    meshes: &[(u8, u8, Cuboid)],
) -> BTreeMap<u64, PictureLabel> {
    let (mut instances, mut depths) = (Vec::new(), Vec::new());
    for pixel in 0..CAMERA.width * CAMERA.height {
        let ray = CAMERA.ray(pixel % CAMERA.width, pixel / CAMERA.width);
        let hits = meshes.iter().filter_map(|&(tag, id, mesh)| {
            Some((Solid::new(mesh, DAffine3::IDENTITY).enter(ray)?, tag, id))
        });
        let (depth, tag, id) =
            hits.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((999.0, tag::SKY, 0));
        let [red, green, blue, _] = ((depth * 16_777.215) as u32).to_le_bytes();
        instances.push([0, id, tag, 255]);
        depths.push([blue, green, red, 255]);
    }
    let actors = actors.iter().zip(1..).map(|(&(class, bounds), id)| {
        let plain = Actor::new(&v1::Actor { id, ..Default::default() }, Some((id, 0)), f32::MIN);
        Actor { class, bounds, ..plain }
    });
    let map = Vec::from_iter(map.iter().zip(101..).map(|(&(class, bounds), track_id)| MapObject {
        track_id,
        class,
        bounds,
        actor_id: None,
        blueprint: None,
    }));
    let truth = Truth { actors: actors.collect(), ..Truth::default() };
    let pictures = Pictures { camera: CAMERA, instances: &instances, depths: &depths };
    let (labels, _) =
        camera::label(pictures, Pose::default(), truth.objects(&map), None, &BTreeMap::new());
    labels.into_iter().map(|label| (label.track_id, label)).collect()
}

fn columns(label: &PictureLabel) -> Option<[u32; 2]> {
    label.visible_box.map(|[left, _, right, _]| [left, right])
}

#[test]
fn an_arm_in_anothers_box_stays_with_its_walker() {
    let (first, second) = (cuboid(10.0, -0.2, 0.2), cuboid(10.02, 0.3, 0.7));
    let mut arm = cuboid(10.0, 0.2, 0.5);
    arm.extent.z = 0.1;
    let meshes = [(7, first), (7, arm), (9, second)].map(|(id, it)| (tag::PEDESTRIAN, id, it));
    let found = labels(&[(Class::Pedestrian, first), (Class::Pedestrian, second)], &[], &meshes);
    assert_eq!((columns(&found[&1]), found[&1].pixels), (Some([96, 110]), 8 * 40 + 6 * 4));
    assert_eq!((columns(&found[&2]), found[&2].pixels), (Some([106, 114]), 8 * 40 - 4 * 4));
}

#[test]
fn a_rider_belongs_to_the_bicycle_which_is_visible_though_it_fills_little_of_its_box() {
    let meshes =
        [(tag::BICYCLE, 7, cuboid(10.0, -1.0, -0.8)), (tag::RIDER, 8, cuboid(10.0, 0.0, 0.2))];
    let found = labels(&[(Class::Bicycle, cuboid(10.0, -1.0, 1.0))], &[], &meshes);
    assert_eq!((columns(&found[&1]), found[&1].visible_share), (Some([80, 104]), 1.0));
}

#[test]
fn objects_with_one_id_are_told_apart_by_their_boxes() {
    let [left, right, far] =
        [cuboid(10.0, -2.0, 0.0), cuboid(10.0, 0.0, 2.0), cuboid(20.0, 6.0, 8.0)];
    let meshes = [left, right, far].map(|mesh| (tag::CAR, 7, mesh));
    let parked = labels(&[], &[(Class::Car, left), (Class::Car, right)], &meshes);
    assert_eq!([101, 102].map(|id| columns(&parked[&id])), [Some([60, 100]), Some([100, 140])]);
    let actors = labels(&[(Class::Car, left), (Class::Car, far)], &[], &[meshes[0], meshes[2]]);
    assert_eq!([1, 2].map(|id| columns(&actors[&id])), [Some([60, 100]), Some([160, 180])]);
}

#[test]
fn an_object_without_a_box_hides_a_car_and_is_not_taken_for_it() {
    let (car, bus) = (cuboid(10.0, -1.0, 1.0), cuboid(5.0, 0.0, 2.0));
    let found = labels(&[(Class::Car, car)], &[], &[(tag::CAR, 7, car), (tag::BUS, 8, bus)]);
    assert_eq!((columns(&found[&1]), found[&1].visible_share), (Some([80, 100]), 0.5));
}

#[test]
fn a_cone_does_not_take_the_hydrant_beside_it() {
    let (cone, hydrant) = (cuboid(10.0, -0.2, 0.2), cuboid(10.0, 0.5, 0.8));
    let meshes = [(tag::DYNAMIC, 7, cone), (tag::STATIC, 8, hydrant)];
    assert_eq!(columns(&labels(&[(Class::Prop, cone)], &[], &meshes)[&1]), Some([96, 104]));
}

#[test]
fn a_lights_head_has_the_back_plate_that_is_wider_than_its_box() {
    let meshes = [(tag::TRAFFIC_LIGHT, 7, cuboid(10.0, -0.5, 0.5))];
    let found = labels(&[], &[(Class::TrafficLight, cuboid(10.0, -0.3, 0.3))], &meshes);
    assert_eq!(columns(&found[&101]), Some([90, 110]));
}
