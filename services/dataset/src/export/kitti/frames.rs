//! KITTI's frames on the vehicle, and the calibration between them.
//!
//! Its boxes turn only about the vertical, and its tools take the lidar to look where the camera
//! does. So the reference camera and the lidar's frame are level and have the camera's heading, and
//! the projection holds the camera's pitch and roll.

use glam::{DAffine3, DMat3, DMat4};

use super::super::axes::{self, OPTICAL};
use crate::scene::Sensor;

/// Each leads into the vehicle's frame, which is also the IMU's.
pub(super) struct Frames {
    /// With x ahead, as it is mounted.
    pub camera: DAffine3,
    /// With x right, y down and z ahead.
    pub reference: DAffine3,
    pub velodyne: DAffine3,
    /// The numbers of the projection, and of the three lines after it.
    numbers: [String; 4],
}

impl Frames {
    pub(super) fn new(sensor: &Sensor, lidar: Option<&Sensor>) -> Self {
        let camera = axes::pose(sensor.mount);
        let heading = DMat3::from_rotation_z(-f64::from(sensor.mount.rotation.yaw).to_radians());
        let level = |at: &Sensor| {
            DAffine3::from_mat3_translation(heading, axes::pose(at.mount).translation)
        };
        let reference = level(sensor) * OPTICAL;
        let velodyne = level(lidar.filter(|it| it.parent == sensor.parent).unwrap_or(sensor));

        let lens = sensor.intrinsics().expect("an exported camera has a focal length");
        let lens = DMat3::from_cols_array_2d(&lens).transpose();
        let projection = axes::turned(lens * ((camera * OPTICAL).inverse() * reference).matrix3);
        let numbers = [
            rows(projection, 4),
            rows(DAffine3::IDENTITY, 3),
            rows(reference.inverse() * velodyne, 4),
            rows(velodyne.inverse(), 4),
        ];
        Self { camera, reference, velodyne, numbers }
    }

    /// The two sets have their own names for the last three lines. All four cameras are the same.
    pub(super) fn calibration(&self, [rectify, lidar, imu]: [&str; 3]) -> String {
        let [p, r, l, i] = &self.numbers;
        format!("P0: {p}\nP1: {p}\nP2: {p}\nP3: {p}\n{rectify} {r}\n{lidar} {l}\n{imu} {i}\n")
    }
}

/// The first three rows, up to this many columns.
fn rows(matrix: DAffine3, columns: usize) -> String {
    let rows =
        (0..3).flat_map(|row| DMat4::from(matrix).row(row).to_array().into_iter().take(columns));
    Vec::from_iter(rows.map(|number| format!("{number:.9e}"))).join(" ")
}
