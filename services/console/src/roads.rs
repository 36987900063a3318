//! A map's roads as flat outlines, which are a small part of their size as proto3 JSON.

use carlad_api::{
    Client,
    v1::{self, lane, road_mark},
};
use carlad_roads::polyline;
use futures::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use tonic::Status;

/// In metres. A point that lies this near the line between its neighbours is left out.
const TOLERANCE: f64 = 0.02;

/// Whose roads to read.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Server(String),
    Map(String),
}

/// Each shape is x and y in turns, in centimetres. The surfaces are polygons, and the rest lines.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Outlines {
    road: Vec<Vec<i32>>,
    pavement: Vec<Vec<i32>>,
    verge: Vec<Vec<i32>>,
    solid: Vec<Vec<i32>>,
    broken: Vec<Vec<i32>>,
    yellow: Vec<Vec<i32>>,
}

pub(crate) async fn outlines(
    client: &Client,
    source: Source,
) -> Result<impl Stream<Item = Result<Outlines, Status>> + use<>, Status> {
    let parts = match source {
        Source::Server(server) => client.world().read_roads(v1::ReadRoadsRequest { server }).await,
        Source::Map(map) => client.views().read_map_roads(v1::ReadMapRoadsRequest { map }).await,
    };
    Ok(parts?.into_inner().map_ok(|part| Outlines::of(&part)))
}

impl Outlines {
    fn of(network: &v1::RoadNetwork) -> Self {
        use {lane::Kind::*, road_mark::Kind::*};
        let mut outlines = Self::default();
        for lane in &network.lanes {
            let surface = match lane.kind() {
                Driving | Bidirectional | Parking | Biking => &mut outlines.road,
                Sidewalk => &mut outlines.pavement,
                _ => &mut outlines.verge,
            };
            surface.push(polygon(lane));
        }
        for mark in &network.marks {
            let lines = match mark.kind() {
                Curb | road_mark::Kind::Other | road_mark::Kind::Unspecified => continue,
                _ if mark.color == "yellow" => &mut outlines.yellow,
                Broken | BrokenBroken | BottsDots => &mut outlines.broken,
                Solid | SolidSolid | SolidBroken | BrokenSolid => &mut outlines.solid,
            };
            lines.push(flat(&simplified(&mark.points)));
        }
        outlines
    }
}

/// Clockwise, so that overlapping lanes fill as one.
fn polygon(lane: &v1::Lane) -> Vec<i32> {
    let mut points = simplified(&lane.inner_edge);
    points.extend(simplified(&lane.outer_edge).iter().rev());
    let sides = points.iter().zip(points.iter().cycle().skip(1));
    if sides.map(|([x1, y1], [x2, y2])| x1 * y2 - x2 * y1).sum::<f64>() < 0.0 {
        points.reverse();
    }
    flat(&points)
}

fn simplified(points: &[v1::Vector3]) -> Vec<[f64; 2]> {
    polyline::simplified(&Vec::from_iter(points.iter().map(|it| [it.x, it.y])), TOLERANCE)
}

fn flat(points: &[[f64; 2]]) -> Vec<i32> {
    points.as_flattened().iter().map(|it| (it * 100.0).round() as i32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(points: &[[f64; 2]]) -> Vec<v1::Vector3> {
        points.iter().map(|&[x, y]| v1::Vector3 { x, y, z: 0.0 }).collect()
    }

    #[test]
    fn a_line_keeps_its_corners_and_ends() {
        let bent = line(&[[0.0, 0.0], [1.0, 0.01], [2.0, 0.0], [2.0, 1.0], [2.0, 2.5]]);
        assert_eq!(flat(&simplified(&bent)), [0, 0, 200, 0, 200, 250]);
    }

    #[test]
    fn lanes_on_both_sides_turn_the_same_way() {
        let lane = |side: f64| v1::Lane {
            inner_edge: line(&[[0.0, 0.0], [9.0, 0.0]]),
            outer_edge: line(&[[0.0, side], [9.0, side]]),
            ..Default::default()
        };
        assert_eq!(polygon(&lane(3.0)), [0, 0, 900, 0, 900, 300, 0, 300]);
        assert_eq!(polygon(&lane(-3.0)), [0, -300, 900, -300, 900, 0, 0, 0]);
    }
}
