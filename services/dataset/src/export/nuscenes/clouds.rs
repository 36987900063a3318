//! The files of lidars and radars.

use glam::{DVec3, Vec3A};

use super::taxonomy::MOVING_SPEED;
use crate::{cloud::Cloud, scene::Entry, truth::Actor};

const RADAR_FIELDS: &str = "\
FIELDS x y z dyn_prop id rcs vx vy vx_comp vy_comp is_quality_valid ambig_state x_rms y_rms invalid_state pdh0 vx_rms vy_rms
SIZE 4 4 4 1 2 4 4 4 4 4 1 1 1 1 1 1 1 1
TYPE F F F I I F F F F F I I I I I I I I
COUNT 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1";
/// The last eight fields of a detection that is valid, unambiguous and no false alarm.
const RADAR_STATES: [u8; 8] = [1, 3, 0, 0, 0, 1, 0, 0];

/// Five floats for each point: x, y, z, the intensity up to 255, and the ring from the lowest on.
pub(super) fn lidar(cloud: &Cloud, counts: &[u32]) -> Vec<[[u8; 4]; 5]> {
    let (mut points, mut values) = (Vec::with_capacity(cloud.count()), cloud.values());
    for (count, ring) in counts.iter().zip((0..counts.len()).rev()) {
        points.extend(values.by_ref().take(*count as usize).map(
            |[ahead, right, up, intensity]| {
                [right, ahead, up, intensity * 255.0, ring as f32].map(f32::to_le_bytes)
            },
        ));
    }
    points
}

/// A PCD file. `carrier` is the radar's parent, whose motion the compensated velocities are without.
pub(super) fn radar(cloud: &Cloud, entry: &Entry, carrier: Option<&Actor>) -> Vec<u8> {
    let own = carrier.map_or(DVec3::ZERO, |it| it.velocity_at(entry.pose.location));
    let own = entry.pose.affine().inverse().transform_vector3(own).as_vec3a();
    // The devkit takes one point that is no number for an empty cloud.
    let empty = (cloud.count() == 0).then_some([f32::NAN; 4]);
    let count = cloud.count().max(1);
    let mut file = Vec::from(format!(
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\n{RADAR_FIELDS}\nWIDTH {count}\n\
         HEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA binary\n"
    ));
    for (id, [x, y, z, speed]) in cloud.values().chain(empty).enumerate() {
        let direction = Vec3A::new(x, y, z).normalize_or_zero();
        // A capture that could not read its recording has no speeds.
        let speeds = if speed.is_nan() { [0.0; 2] } else { [speed, speed + own.dot(direction)] };
        let [relative, absolute] = speeds.map(|speed| direction * speed);
        let stands_still = f64::from(absolute.length()) <= MOVING_SPEED;
        file.extend([x, -y, z].map(f32::to_le_bytes).as_flattened());
        file.push(stands_still.into());
        file.extend((id as u16 & 0x7fff).to_le_bytes());
        // CARLA measures no cross section.
        file.extend(
            [0.0, relative.x, -relative.y, absolute.x, -absolute.y]
                .map(f32::to_le_bytes)
                .as_flattened(),
        );
        file.extend(RADAR_STATES);
    }
    // The devkit wants a byte after the last point.
    file.push(b'\n');
    file
}
