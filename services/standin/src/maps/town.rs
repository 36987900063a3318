//! What the stand-in makes of one OpenDRIVE file.

use carlad_roads::{Lane, LaneKind, Network, Point};
use carlad_wire::{Rotation, Transform, Vec3};

use super::signs::{self, Sign, SignGroup};
use crate::ground::Ground;

/// The least distance between two spawn points of a lane, in metres.
const SPAWN_SPACING: f64 = 20.0;
/// Past about this many spawn points, they are spread more widely.
const MAX_SPAWN_POINTS: f64 = 20_000.0;
/// A shorter road or a narrower lane has no room for a vehicle.
const SPAWN_ROOM: [f64; 2] = [12.0, 2.5];
pub(super) const SPAWN_HEIGHT: f32 = 0.3;
/// CARLA's lights are placed by hand, a little beside the file's signals.
const LIGHT_TOLERANCE: f32 = 0.5;
/// The latitude and the longitude that CARLA assumes for a file that has none.
const DEFAULT_GEO_ORIGIN: [f64; 2] = [42.0, 2.0];

#[derive(Debug)]
pub(crate) struct Town {
    pub open_drive: String,
    pub spawn_points: Vec<Transform>,
    pub signs: Vec<Sign>,
    pub light_groups: Vec<SignGroup>,
    /// How far, in metres, a recording may have a traffic light from where it stands here.
    pub light_tolerance: f32,
    pub ground: Ground,
    /// The latitude and the longitude of the origin, in degrees.
    pub geo_origin: [f64; 2],
}

impl Town {
    pub fn new(open_drive: String) -> carlad_roads::Result<Self> {
        let network = Network::parse(&open_drive)?;
        let (signs, light_groups) = signs::of(&network);
        let [latitude, longitude] = ["+lat_0=", "+lon_0="].map(|key| {
            let mut words = network.geo_reference.split_whitespace();
            words.find_map(|word| word.strip_prefix(key)?.parse().ok())
        });
        let geo_origin = latitude.zip(longitude).map_or(DEFAULT_GEO_ORIGIN, Into::into);
        Ok(Self {
            open_drive,
            spawn_points: spawn_points(&network),
            signs,
            light_groups,
            light_tolerance: LIGHT_TOLERANCE,
            ground: Ground::of(&network),
            geo_origin,
        })
    }
}

/// Evenly along the driving lanes outside junctions. CARLA's own are placed by hand, and not in the file.
fn spawn_points(network: &Network) -> Vec<Transform> {
    let mut points = Vec::new();
    let lanes = || network.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving);
    let total_length: f64 = lanes().map(|lane| lane.span().1 - lane.span().0).sum();
    let spacing = SPAWN_SPACING.max(total_length / MAX_SPAWN_POINTS);
    for lane in lanes() {
        let (road, (from, to)) = (&network.roads[lane.road], lane.span());
        if road.junction.is_some() || road.length < SPAWN_ROOM[0] {
            continue;
        }
        let step = road.length / (road.length / spacing).floor().max(1.0);
        let places = ((from / step) as u32..).map(|index| (f64::from(index) + 0.5) * step);
        for s in places.take_while(|s| *s < to) {
            if s >= from && lane.at(s).width() >= SPAWN_ROOM[1] {
                let mut pose = lane_pose(lane, s);
                pose.location.z += SPAWN_HEIGHT;
                points.push(pose);
            }
        }
    }
    points
}

/// The middle of a lane, facing as its traffic does.
pub(super) fn lane_pose(lane: &Lane, s: f64) -> Transform {
    let ahead = lane.direction(s);
    let [pitch, yaw] = [ahead.z.asin(), ahead.y.atan2(ahead.x)].map(|it| it.to_degrees() as f32);
    Transform::new(vector(lane.at(s).centre()), Rotation::new(pitch, yaw, 0.0))
}

pub(super) fn vector(Point { x, y, z }: Point) -> Vec3 {
    Vec3::new(x as f32, y as f32, z as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_long_road_has_its_spawn_points_farther_apart() {
        let lanes = String::from_iter((1..=100).map(|id| {
            format!(r#"<lane id="{id}" type="driving"><width sOffset="0" a="3"/></lane>"#)
        }));
        let network = Network::parse(&format!(
            r#"<OpenDRIVE><road id="1" length="20000" junction="-1"><planView>
            <geometry s="0" x="0" y="0" hdg="0" length="20000"><line/></geometry></planView>
            <lanes><laneSection s="0"><left>{lanes}</left></laneSection></lanes></road></OpenDRIVE>"#
        ));
        assert_eq!(spawn_points(&network.unwrap()).len(), 20_000);
    }
}
