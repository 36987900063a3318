//! Between CARLA's left-handed axes and those of ROS: x forward, y left, z up.

use carlad_api::v1;
use carlad_wire::{Rotation, Transform, Vec3};

use crate::geometry::vector_view;

/// A translation, and a quaternion as x, y, z and w.
pub type Pose = [f64; 7];

/// A camera's optical frame within its own: z forward, x right, y down.
pub(super) const OPTICAL: Pose = [0.0, 0.0, 0.0, -0.5, 0.5, -0.5, 0.5];
/// The same rotation, in CARLA's terms.
pub(super) const TO_OPTICAL: Rotation = Rotation::new(0.0, 90.0, -90.0);

/// A place, a velocity or a force for ROS.
pub fn vector(vector: Option<v1::Vector3>) -> [f64; 3] {
    let v1::Vector3 { x, y, z } = vector.unwrap_or_default();
    [x, -y, z]
}

/// In radians a second. A mirror reverses the sense of a turn, so the signs are the opposite ones.
pub fn turn_rate(degrees: Option<v1::Vector3>) -> [f64; 3] {
    vector(degrees).map(|rate| -rate.to_radians())
}

/// The reverse of [`vector`].
pub fn carla_vector([x, y, z]: [f64; 3]) -> v1::Vector3 {
    v1::Vector3 { x, y: -y, z }
}

/// The reverse of [`turn_rate`].
pub fn carla_turn_rate(radians: [f64; 3]) -> v1::Vector3 {
    carla_vector(radians.map(|rate| -rate.to_degrees()))
}

/// The reverse of [`pose`]. The quaternion may have any length.
pub fn carla_pose([ahead, left, up, x, y, z, w]: Pose) -> v1::Pose {
    // The first column of the rotation's matrix and its last row, times the squared length.
    let forward = [w * w + x * x - y * y - z * z, 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)];
    let level = forward[0].hypot(forward[1]);
    let (yaw, roll) = if level > 1e-9 * forward[2].abs() {
        (forward[1].atan2(forward[0]), (2.0 * (y * z + w * x)).atan2(w * w - x * x - y * y + z * z))
    } else {
        // Looking straight up or down, yaw and roll share an axis.
        (2.0 * z.atan2(w), 0.0)
    };
    let [pitch, yaw, roll] = [forward[2].atan2(level), -yaw, roll].map(f64::to_degrees);
    let rotation = Some(v1::Rotation { pitch, yaw, roll });
    v1::Pose { location: Some(carla_vector([ahead, left, up])), rotation }
}

/// A vector after a rotation, both in CARLA's axes.
pub fn rotated(rotation: Rotation, v1::Vector3 { x, y, z }: v1::Vector3) -> v1::Vector3 {
    vector_view(rotation.rotate(Vec3::new(x as f32, y as f32, z as f32)))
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

/// A transform for ROS.
pub fn pose(Transform { location, rotation }: Transform) -> Pose {
    let [x, y, z, w] = quaternion(rotation);
    [location.x.into(), (-location.y).into(), location.z.into(), x, y, z, w]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::transform;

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
        let same = quaternion(TO_OPTICAL).into_iter().zip(rotation);
        assert!(same.into_iter().all(|(a, b)| (a - b).abs() < 1e-6));
    }

    #[test]
    fn a_pose_comes_back_from_ros_whatever_its_quaternions_length() {
        for (pitch, yaw, roll) in [(20.0, -115.0, 40.0), (-90.0, 30.0, 10.0), (90.0, 0.0, 50.0)] {
            let sent = Transform::new(Vec3::new(1.0, 2.0, 3.0), Rotation::new(pitch, yaw, roll));
            let mut scaled = pose(sent);
            scaled[3..].iter_mut().for_each(|part| *part *= -3.0);
            let (back, point) = (transform(Some(carla_pose(scaled))), Vec3::new(3.0, 5.0, 7.0));
            assert!((back.transform_point(point) - sent.transform_point(point)).length() < 1e-4);
        }
    }
}
