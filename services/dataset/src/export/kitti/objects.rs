//! One line of a KITTI label file.

use std::f64::consts::{PI, TAU};

use glam::{DAffine3, DMat3, DVec3};

use super::{super::axes, frames::Frames};
use crate::{
    labels::{
        PictureLabel,
        points::MARGIN_METRES,
        solid::{Outline, Pinhole, Solid},
    },
    truth::{Class, Object},
};

/// The least visible shares of an object that is fully visible, and of one that is partly occluded.
const VISIBLE_SHARES: [f32; 2] = [0.9, 0.5];
/// The truncations that the tracking set's levels 0 and 1 reach to. They are those of the object
/// set's easy and hard cases.
const TRUNCATIONS: [f32; 2] = [0.15, 0.5];

pub(super) struct Row {
    /// `None` for a region that the evaluation ignores.
    pub track_id: Option<u64>,
    kind: &'static str,
    truncation: f32,
    /// The columns after the truncation.
    rest: String,
}

impl Row {
    /// `None` for what KITTI has no type for, and for what cannot be seen.
    pub(super) fn new(
        object: &Object<'_>,
        label: &PictureLabel,
        camera: Pinhole,
        (frames, vehicle): (&Frames, DAffine3),
        min_pixels: u32,
    ) -> Option<Self> {
        let kind = kind(object).filter(|_| label.pixels > 0)?;
        let pose = (vehicle * frames.reference).inverse() * axes::pose(object.bounds.pose());
        let (centre, ahead) = (pose.translation, pose.matrix3.x_axis);
        let (extent, turn) =
            (object.bounds.extent.precise() + f64::from(MARGIN_METRES), (-ahead.z).atan2(ahead.x));

        // The 2D box is that of the box as it is written, without its own pitch and roll.
        let upright =
            DMat3::from_rotation_y(turn) * DMat3::from_cols(DVec3::X, DVec3::Z, DVec3::NEG_Y);
        let written = frames.camera.inverse()
            * frames.reference
            * DAffine3::from_mat3_translation(upright, centre);
        let Outline { low, high, share } =
            Solid::at(axes::mirrored(written), extent.as_vec3a()).outline(camera)?;
        let corners = format!("{:.2} {:.2} {:.2} {:.2}", low.x, low.y, high.x, high.y);
        if label.pixels < min_pixels {
            return Some(Self::ignored(&corners));
        }
        let occlusion = VISIBLE_SHARES.iter().filter(|least| label.visible_share < **least).count();
        let alpha = (turn - centre.x.atan2(centre.z) + PI).rem_euclid(TAU) - PI;
        let ([length, width, height], [x, y, z]) =
            ((2.0 * extent).into(), (centre + DVec3::Y * extent.z).into());
        let rest = format!(
            "{occlusion} {alpha:.4} {corners} {height:.4} {width:.4} {length:.4} {x:.4} {y:.4} {z:.4} {turn:.5}"
        );
        Some(Self { track_id: Some(object.track_id), kind, truncation: 1.0 - share, rest })
    }

    pub(super) fn ignored(corners: &str) -> Self {
        let rest = format!("-1 -10 {corners} -1 -1 -1 -1000 -1000 -1000 -10");
        Self { track_id: None, kind: "DontCare", truncation: -1.0, rest }
    }

    pub(super) fn for_objects(&self) -> String {
        format!("{} {:.2} {}", self.kind, self.truncation, self.rest)
    }

    /// Without the frame and the id.
    pub(super) fn for_tracking(&self) -> String {
        let level = TRUNCATIONS.iter().filter(|most| self.truncation > **most).count() as i8;
        format!("{} {} {}", self.kind, self.track_id.map_or(-1, |_| level), self.rest)
    }
}

fn kind(object: &Object<'_>) -> Option<&'static str> {
    Some(match object.class {
        Class::Car => "Car",
        Class::Van => "Van",
        Class::Truck => "Truck",
        Class::Pedestrian => "Pedestrian",
        Class::Bicycle if object.is_traffic() => "Cyclist",
        Class::Bus | Class::Motorcycle | Class::Bicycle => "Misc",
        Class::TrafficLight | Class::TrafficSign | Class::Prop => return None,
    })
}
