//! From CARLA's left-handed axes to those of ROS: x forward, y left, z up.

use carlad_api::v1;
use carlad_wire::{Rotation, Transform};

/// A translation, and a quaternion as x, y, z and w.
pub(super) type Pose = [f64; 7];

/// A camera's optical frame within its own: z forward, x right, y down.
pub(super) const OPTICAL: Pose = [0.0, 0.0, 0.0, -0.5, 0.5, -0.5, 0.5];

pub(super) fn vector(vector: Option<v1::Vector3>) -> [f64; 3] {
    let v1::Vector3 { x, y, z } = vector.unwrap_or_default();
    [x, -y, z]
}

/// In radians a second. A mirror reverses the sense of a turn, so the signs are the opposite ones.
pub(super) fn turn_rate(degrees: Option<v1::Vector3>) -> [f64; 3] {
    vector(degrees).map(|rate| -rate.to_radians())
}

pub(super) fn quaternion(Rotation { pitch, yaw, roll }: Rotation) -> [f64; 4] {
    let [(sr, cr), (sp, cp), (sy, cy)] =
        [roll, -pitch, -yaw].map(|angle| (f64::from(angle).to_radians() / 2.0).sin_cos());
    [
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    ]
}

pub(super) fn pose(Transform { location, rotation }: Transform) -> Pose {
    let [x, y, z, w] = quaternion(rotation);
    [location.x.into(), (-location.y).into(), location.z.into(), x, y, z, w]
}

#[cfg(test)]
mod tests {
    use carlad_wire::Vec3;

    use super::*;

    fn rotate([x, y, z, w]: [f64; 4], v: [f64; 3]) -> [f64; 3] {
        let cross = |[a, b, c]: [f64; 3]| [y * c - z * b, z * a - x * c, x * b - y * a];
        let (once, twice) = (cross(v), cross(cross(v)));
        std::array::from_fn(|i| v[i] + 2.0 * (w * once[i] + twice[i]))
    }

    #[test]
    fn turning_and_then_mirroring_is_mirroring_and_then_turning() {
        let rotation = Rotation::new(20.0, -115.0, 40.0);
        let Vec3 { x, y, z } = rotation.rotate(Vec3::new(1.0, 2.0, 3.0));
        let turned = rotate(quaternion(rotation), [1.0, -2.0, 3.0]);
        for (ours, carlas) in turned.into_iter().zip([x, -y, z]) {
            assert!((ours - f64::from(carlas)).abs() < 1e-5, "{turned:?}");
        }
    }

    #[test]
    fn the_optical_frame_looks_along_z_with_x_to_the_right() {
        let [_, _, _, rotation @ ..] = OPTICAL;
        assert_eq!(rotate(rotation, [0.0, 0.0, 1.0]), [1.0, 0.0, 0.0]);
        assert_eq!(rotate(rotation, [1.0, 0.0, 0.0]), [0.0, -1.0, 0.0]);
    }
}
