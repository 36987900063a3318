//! Triangles for a road network's lanes and marks. A pavement is level with its road.

use carlad_roads::{LaneKind, Mark, Network, Point};

use super::{Surface, Triangle};

/// The length of a broken line's dash, and the distance from one's start to the next's, in metres.
const DASH: f64 = 3.0;
const DASH_PERIOD: f64 = 9.0;
/// Past this many, a broken line is drawn whole, so that a very long one cannot fill the memory.
const MAX_DASHES: usize = 1_000_000;
/// How far each lane reaches past its ends, in metres, to close the gaps that files leave between roads.
const OVERHANG: f64 = 0.02;

#[derive(Debug, Default)]
struct Mesh {
    triangles: Vec<Triangle>,
    dashes: usize,
}

pub(super) fn triangles(network: &Network) -> Vec<Triangle> {
    let mut mesh = Mesh::default();
    for lane in &network.lanes {
        let is_paved = matches!(lane.kind, LaneKind::Sidewalk | LaneKind::Median);
        let surface = if is_paved { Surface::Pavement } else { Surface::Road };
        let mut edges = Vec::from_iter(lane.points.iter().map(|it| [it.inner, it.outer]));
        let ((from, to), last) = (lane.span(), edges.len() - 1);
        let overhang = if lane.is_forward { OVERHANG } else { -OVERHANG };
        edges[0] = edges[0].map(|corner| corner - lane.direction(from) * overhang);
        edges[last] = edges[last].map(|corner| corner + lane.direction(to) * overhang);
        edges.windows(2).for_each(|pair| mesh.add_quad(pair[0], pair[1], surface));
    }
    for mark in &network.marks {
        for &(offset, is_broken) in mark.kind.lines() {
            mesh.add_line(mark, offset, is_broken);
        }
    }
    mesh.triangles
}

impl Mesh {
    fn add_line(&mut self, mark: &Mark, offset: f64, is_broken: bool) {
        let surface =
            if mark.colour == "yellow" { Surface::YellowLine } else { Surface::WhiteLine };
        let mut start = mark.s;
        for pair in mark.points.windows(2) {
            let along = pair[1] - pair[0];
            let length = along.x.hypot(along.y);
            let right = Point { x: -along.y, y: along.x, z: 0.0 } * (mark.width / length);
            let edges = |at: f64| {
                let middle = pair[0] + along * ((at - start) / length).clamp(0.0, 1.0);
                [middle + right * (offset - 0.5), middle + right * (offset + 0.5)]
            };
            let dashes =
                (start / DASH_PERIOD) as usize..((start + length) / DASH_PERIOD).ceil() as usize;
            if is_broken && self.dashes + dashes.len() <= MAX_DASHES {
                self.dashes += dashes.len();
                for from in dashes.map(|dash| dash as f64 * DASH_PERIOD) {
                    self.add_quad(edges(from), edges(from + DASH), surface);
                }
            } else {
                self.add_quad(edges(start), edges(start + length), surface);
            }
            start += length;
        }
    }

    /// Leaves out a half that has no area, or no finite corners.
    fn add_quad(&mut self, [a, b]: [Point; 2], [c, d]: [Point; 2], surface: Surface) {
        let has_area =
            |[a, b, c]: &[Point; 3]| (1e-9..1e18).contains(&(*b - *a).cross(*c - *a).z.abs());
        let halves = [[a, b, c], [b, d, c]].into_iter().filter(has_area);
        self.triangles.extend(halves.map(|corners| Triangle { corners, surface }));
    }
}
