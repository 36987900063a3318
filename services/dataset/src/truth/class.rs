//! The classes of objects, and the size that each class of vehicle has.

use std::collections::BTreeMap;

use carlad_api::v1;
use carlad_wire::{
    Vec3,
    models::{ModelClass, class_and_extent},
    tag,
};
use serde::{Deserialize, Serialize};

use crate::geometry::vector_view;

/// A reported half size is believed if it lies between these multiples of the model's.
const BELIEVABLE: std::ops::RangeInclusive<f64> = 0.4..=2.5;
/// A two-wheeler's box that is lower than this share of the model's lacks the rider.
const WITH_RIDER: f64 = 0.8;
/// A two-wheeler's box whose centre is further to one side is misplaced.
const MAX_SIDEWAYS_METRES: f64 = 0.1;

/// What an object is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each name is its description")]
pub enum Class {
    Car,
    Van,
    Truck,
    Bus,
    Motorcycle,
    Bicycle,
    Pedestrian,
    TrafficLight,
    TrafficSign,
    #[default]
    Prop,
}

impl Class {
    /// In the order of the class numbers in exports.
    #[rustfmt::skip]
    pub(crate) const NAMES: [&str; 10] = [
        "car", "van", "truck", "bus", "motorcycle", "bicycle", "pedestrian", "traffic_light",
        "traffic_sign", "prop",
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The Leaderboard parks vehicles as props, whose mesh lies in a folder named for its tag.
    pub(crate) fn of_actor(blueprint: &str, attributes: &BTreeMap<String, String>) -> Self {
        let mesh = attributes.get("mesh_path").and_then(|path| path.split('/').nth(4));
        match (likeness(blueprint, attributes).map(|(class, _)| class), mesh) {
            (Some(ModelClass::Car), _) | (None, Some("Car")) => Self::Car,
            (Some(ModelClass::Van), _) => Self::Van,
            (Some(ModelClass::Truck), _) | (None, Some("Truck")) => Self::Truck,
            (Some(ModelClass::Bus), _) | (None, Some("Bus")) => Self::Bus,
            (Some(ModelClass::Motorcycle), _) | (None, Some("Motorcycle")) => Self::Motorcycle,
            (Some(ModelClass::Bicycle), _) | (None, Some("Bicycle")) => Self::Bicycle,
            (Some(_), _) => Self::Pedestrian,
            (None, _) => Self::Prop,
        }
    }

    /// The class of a mesh with this tag. CARLA has no tag for vans.
    pub(crate) fn of_tag(tag: u8) -> Option<Self> {
        Some(match tag {
            tag::CAR => Self::Car,
            tag::TRUCK => Self::Truck,
            tag::BUS => Self::Bus,
            tag::MOTORCYCLE => Self::Motorcycle,
            tag::BICYCLE => Self::Bicycle,
            tag::PEDESTRIAN => Self::Pedestrian,
            tag::TRAFFIC_LIGHT => Self::TrafficLight,
            tag::TRAFFIC_SIGN => Self::TrafficSign,
            tag::DYNAMIC => Self::Prop,
            _ => return None,
        })
    }

    /// Whether a pixel with this tag can show such an object. A blueprint's tag need not be that of
    /// its class, and a rider counts as a part of the two-wheeler.
    pub(crate) fn may_show_as(self, tag: u8) -> bool {
        match self {
            Self::Pedestrian | Self::TrafficLight | Self::TrafficSign => {
                Self::of_tag(tag) == Some(self)
            }
            Self::Prop => (tag::STATIC..=tag::OTHER).contains(&tag),
            _ => (tag::RIDER..=tag::BICYCLE).contains(&tag),
        }
    }

    pub(crate) fn has_two_wheels(self) -> bool {
        matches!(self, Self::Motorcycle | Self::Bicycle)
    }
}

fn likeness(
    blueprint: &str,
    attributes: &BTreeMap<String, String>,
) -> Option<(ModelClass, [f32; 3])> {
    class_and_extent(blueprint, |key| attributes.get(key).map(String::as_str))
}

/// Gives a vehicle its model's box if the one that it reports is faulty, as a two-wheeler's can be.
/// Says whether it did.
pub fn mend_box(actor: &mut v1::Actor) -> bool {
    if !actor.blueprint.starts_with("vehicle.") {
        return false;
    }
    let Some((class, model)) = likeness(&actor.blueprint, &actor.attributes) else { return false };
    let v1::BoundingBox { center, extent, .. } = actor.bounding_box.unwrap_or_default();
    let (centre, v1::Vector3 { x, y, z }) =
        (center.unwrap_or_default(), extent.unwrap_or_default());
    let shares = [x / f64::from(model[0]), y / f64::from(model[1]), z / f64::from(model[2])];
    // A custom car or truck may have any size, so only an empty box is a faulty one.
    let is_sound = if class.has_two_wheels() {
        shares.iter().all(|share| BELIEVABLE.contains(share))
            && shares[2] >= WITH_RIDER
            && centre.y.abs() <= MAX_SIDEWAYS_METRES
    } else {
        shares.iter().all(|share| share.is_finite() && *share > 0.0)
    };
    if !is_sound {
        actor.bounding_box = Some(v1::BoundingBox {
            center: Some(vector_view(Vec3::new(0.0, 0.0, model[2]))),
            extent: Some(vector_view(model.into())),
            rotation: Some(v1::Rotation::default()),
        });
    }
    !is_sound
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(blueprint: &str, attribute: (&str, &str)) -> &'static str {
        Class::of_actor(blueprint, &[(attribute.0.into(), attribute.1.into())].into()).name()
    }

    #[test]
    fn the_class_comes_from_the_catalogue_and_else_from_the_attributes() {
        assert_eq!(class("vehicle.mercedes.sprinter", ("base_type", "")), "van");
        assert_eq!(class("vehicle.harley-davidson.low rider", ("", "")), "motorcycle");
        assert_eq!(class("vehicle.custom.coach", ("base_type", "Bus")), "bus");
        assert_eq!(class("walker.pedestrian.0011", ("", "")), "pedestrian");
        let parked = "/Game/Carla/Static/Car/4Wheeled/ParkedVehicles/Tesla/SM_Tesla.SM_Tesla";
        assert_eq!(class("static.prop.mesh", ("mesh_path", parked)), "car");
        assert_eq!(class("static.prop.trafficcone01", ("", "")), "prop");
    }

    #[test]
    fn each_reported_fault_of_a_two_wheelers_box_is_mended_and_a_sound_box_stays() {
        let half_sizes = |blueprint: &str, sideways: f32, extent: [f32; 3]| {
            let center = Some(vector_view(Vec3::new(0.0, sideways, extent[2])));
            let reported = v1::BoundingBox {
                center,
                extent: Some(vector_view(extent.into())),
                rotation: None,
            };
            let (blueprint, bounding_box) = (blueprint.into(), Some(reported));
            let mut actor = v1::Actor { blueprint, bounding_box, ..Default::default() };
            let mended = mend_box(&mut actor);
            assert_eq!(mended, actor.bounding_box != bounding_box || extent[0].is_nan());
            <[f32; 3]>::from(Vec3::from(crate::truth::Cuboid::of_actor(&actor).extent))
        };
        let (bike, model) = ("vehicle.diamondback.century", [0.83, 0.29, 0.81]);
        for (sideways, extent) in [
            (0.0, [0.83, 0.0, 0.81]),
            (0.0, [0.0; 3]),
            (0.0, [0.83, 0.29, 250.0]),
            (0.0, [0.83, 0.29, 0.5]),
            (0.0, [f32::NAN, 0.29, 0.81]),
            (0.3, model),
        ] {
            assert_eq!(half_sizes(bike, sideways, extent), model);
        }
        assert_eq!(half_sizes(bike, 0.0, [0.8, 0.3, 0.9]), [0.8, 0.3, 0.9]);
        assert_eq!(half_sizes("vehicle.custom.train", 0.0, [20.0, 2.0, 2.0]), [20.0, 2.0, 2.0]);
    }
}
