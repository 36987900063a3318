//! The attributes that the CARLA Leaderboard renames or sets by itself.

use std::collections::BTreeMap;

/// What the Leaderboard sets by itself, where that is not CARLA's default.
const PRESETS: [(&str, &[(&str, &str)]); 3] = [
    (
        "sensor.lidar.ray_cast",
        &[
            ("range", "85"),
            ("channels", "64"),
            ("points_per_second", "600000"),
            ("rotation_frequency", "10"),
        ],
    ),
    (
        "sensor.other.gnss",
        &[
            ("noise_alt_stddev", "0.000005"),
            ("noise_lat_stddev", "0.000005"),
            ("noise_lon_stddev", "0.000005"),
        ],
    ),
    (
        "sensor.other.imu",
        &[
            ("noise_accel_stddev_x", "0.001"),
            ("noise_accel_stddev_y", "0.001"),
            ("noise_accel_stddev_z", "0.015"),
            ("noise_gyro_stddev_x", "0.001"),
            ("noise_gyro_stddev_y", "0.001"),
            ("noise_gyro_stddev_z", "0.001"),
        ],
    ),
];

/// Turns a sensor's keys into its blueprint's attributes.
pub fn translate(kind: &str, attributes: &mut BTreeMap<String, String>) {
    let mut rename = |from: &str, to: &[&str]| {
        if let Some(value) = attributes.remove(from) {
            attributes.extend(to.iter().map(|key| (key.to_string(), value.clone())));
        }
    };
    rename("width", &["image_size_x"]);
    rename("height", &["image_size_y"]);
    if kind == "sensor.other.radar" {
        rename("fov", &["horizontal_fov", "vertical_fov"]);
    }
    let presets = PRESETS.iter().filter(|(blueprint, _)| *blueprint == kind);
    for (key, value) in presets.flat_map(|(_, presets)| *presets) {
        attributes.entry(key.to_string()).or_insert_with(|| value.to_string());
    }
}
