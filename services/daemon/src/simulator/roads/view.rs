//! A road network as messages of bounded size, whatever its file holds.

use std::collections::HashMap;

use carlad_api::v1::{self, lane, road_mark, road_signal};
use carlad_roads::{Lane, LaneKind, Mark, MarkKind, Network, Point, Signal, SignalKind};
use prost::Message;

/// A part ends once it has this many. With the bounds below, it then has less than 1 MiB.
const PART_BYTES: usize = 512 << 10;
const MAX_POINTS: usize = 4096;
const MAX_TEXT_BYTES: usize = 256;
/// What a repeated field adds to each item, at the most.
const ITEM_OVERHEAD: usize = 4;

/// The parts so far, and the size of the last.
struct Parts(Vec<v1::RoadNetwork>, usize);

impl Parts {
    fn add<M: Message>(&mut self, item: M, field: fn(&mut v1::RoadNetwork) -> &mut Vec<M>) {
        if self.1 >= PART_BYTES {
            self.0.push(v1::RoadNetwork::default());
            self.1 = 0;
        }
        self.1 += item.encoded_len() + ITEM_OVERHEAD;
        let last = self.0.len() - 1;
        field(&mut self.0[last]).push(item);
    }
}

/// At least one, without the map and the episode.
pub(super) fn parts(network: &Network) -> Vec<v1::RoadNetwork> {
    let mut parts = Parts(vec![v1::RoadNetwork::default()], 0);
    for lane in network.lanes.iter().flat_map(|lane| lanes(lane, network)) {
        parts.add(lane, |part| &mut part.lanes);
    }
    for mark in network.marks.iter().flat_map(|mark| marks(mark, network)) {
        parts.add(mark, |part| &mut part.marks);
    }
    junctions(network).for_each(|junction| parts.add(junction, |part| &mut part.junctions));
    signals(network).for_each(|signal| parts.add(signal, |part| &mut part.signals));
    parts.0
}

fn vector(Point { x, y, z }: Point) -> v1::Vector3 {
    v1::Vector3 { x, y, z }
}

fn text(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into()
}

/// Pieces of a line, each starting at the end of the one before.
fn pieces<T>(points: &[T]) -> impl Iterator<Item = &[T]> {
    let starts = (0..points.len().saturating_sub(1)).step_by(MAX_POINTS - 1);
    starts.map(|start| &points[start..points.len().min(start + MAX_POINTS)])
}

fn lanes(lane: &Lane, network: &Network) -> Vec<v1::Lane> {
    let (road, mut points) = (&network.roads[lane.road], lane.points.clone());
    if !lane.is_forward {
        points.reverse();
    }
    let kind = match lane.kind {
        LaneKind::Driving => lane::Kind::Driving,
        LaneKind::Bidirectional => lane::Kind::Bidirectional,
        LaneKind::Parking => lane::Kind::Parking,
        LaneKind::Biking => lane::Kind::Biking,
        LaneKind::Shoulder => lane::Kind::Shoulder,
        LaneKind::Sidewalk => lane::Kind::Sidewalk,
        LaneKind::Median => lane::Kind::Median,
        LaneKind::Rail => lane::Kind::Rail,
        LaneKind::Other => lane::Kind::Other,
    };
    let views = pieces(&points).map(|points| v1::Lane {
        road_id: text(&road.id),
        section: lane.section as u32,
        lane_id: lane.id,
        kind: kind.into(),
        junction_id: road.junction.as_deref().map(text).unwrap_or_default(),
        inner_edge: points.iter().map(|point| vector(point.inner)).collect(),
        outer_edge: points.iter().map(|point| vector(point.outer)).collect(),
    });
    views.collect()
}

fn marks(mark: &Mark, network: &Network) -> impl Iterator<Item = v1::RoadMark> {
    let kind = match mark.kind {
        MarkKind::Solid => road_mark::Kind::Solid,
        MarkKind::Broken => road_mark::Kind::Broken,
        MarkKind::SolidSolid => road_mark::Kind::SolidSolid,
        MarkKind::SolidBroken => road_mark::Kind::SolidBroken,
        MarkKind::BrokenSolid => road_mark::Kind::BrokenSolid,
        MarkKind::BrokenBroken => road_mark::Kind::BrokenBroken,
        MarkKind::BottsDots => road_mark::Kind::BottsDots,
        MarkKind::Curb => road_mark::Kind::Curb,
        MarkKind::Other => road_mark::Kind::Other,
    };
    pieces(&mark.points).map(move |points| v1::RoadMark {
        road_id: text(&network.roads[mark.road].id),
        kind: kind.into(),
        color: text(&mark.colour),
        width: mark.width,
        points: points.iter().copied().map(vector).collect(),
    })
}

fn junctions(network: &Network) -> impl Iterator<Item = v1::Junction> {
    let each = |a: Point, b: Point, pick: fn(f64, f64) -> f64| Point {
        x: pick(a.x, b.x),
        y: pick(a.y, b.y),
        z: pick(a.z, b.z),
    };
    let mut corners = HashMap::new();
    // Road by road, as an id may be long.
    for lanes in network.lanes.chunk_by(|a, b| a.road == b.road) {
        let Some(junction) = &network.roads[lanes[0].road].junction else { continue };
        let [low, high] = corners.entry(junction).or_insert([lanes[0].points[0].inner; 2]);
        for point in lanes.iter().flat_map(|lane| &lane.points).flat_map(|it| [it.inner, it.outer])
        {
            (*low, *high) = (each(*low, point, f64::min), each(*high, point, f64::max));
        }
    }
    network.junctions.iter().map(move |junction| {
        let corners = corners.get(&junction.id).copied();
        v1::Junction {
            id: text(&junction.id),
            center: corners.map(|[low, high]| vector(low.towards(high, 0.5))),
            extent: corners.map(|[low, high]| vector((high - low) * 0.5)),
        }
    })
}

fn signals(network: &Network) -> impl Iterator<Item = v1::RoadSignal> {
    let mut turns = HashMap::new();
    for junction in &network.junctions {
        for (turn, signals) in (1..).zip(&junction.controllers) {
            turns.extend(signals.iter().map(|index| (*index, (junction.id.as_str(), turn))));
        }
    }
    network.signals.iter().enumerate().map(move |(index, it)| {
        let (junction, turn) = turns.get(&index).copied().unwrap_or_default();
        v1::RoadSignal { junction_id: text(junction), turn, ..signal(it, network) }
    })
}

fn signal(signal: &Signal, network: &Network) -> v1::RoadSignal {
    let (kind, speed_limit) = match signal.kind {
        SignalKind::TrafficLight => (road_signal::Kind::TrafficLight, 0.0),
        SignalKind::Stop => (road_signal::Kind::Stop, 0.0),
        SignalKind::Yield => (road_signal::Kind::Yield, 0.0),
        SignalKind::SpeedLimit(km_per_hour) => (road_signal::Kind::SpeedLimit, km_per_hour / 3.6),
        SignalKind::Other => (road_signal::Kind::Other, 0.0),
    };
    let stops = signal.stops.iter().take(MAX_POINTS);
    v1::RoadSignal {
        id: text(&signal.id),
        display_name: text(&signal.name),
        kind: kind.into(),
        location: Some(vector(signal.location)),
        yaw: signal.yaw,
        speed_limit,
        painted: signal.is_painted,
        stops: stops.map(|stop| vector(network.lanes[stop.lane].at(stop.s).centre())).collect(),
        ..Default::default()
    }
}
