//! A tree of bounding boxes, which finds the few triangles that a ray or a camera can meet.

use carlad_roads::Point;

use super::Triangle;

const LEAF: usize = 4;
/// What each box is grown by, in metres, so that a level one has a thickness.
const MARGIN: f64 = 0.001;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub low: [f64; 3],
    pub high: [f64; 3],
}

/// Each node halves its parent's triangles. Node `n` has the children `2n` and `2n + 1`, from 1.
#[derive(Debug)]
pub(super) struct Tree {
    triangles: Vec<Triangle>,
    nodes: Vec<Bounds>,
}

impl Tree {
    pub fn new(mut triangles: Vec<Triangle>) -> Self {
        let mut nodes = vec![Bounds::EMPTY; 2 * triangles.len().div_ceil(LEAF).next_power_of_two()];
        split(&mut triangles, &mut nodes, 1);
        Self { triangles, nodes }
    }

    pub fn visit(&self, is_wanted: impl Fn(&Bounds) -> bool, mut visit: impl FnMut(&Triangle)) {
        self.descend(1, &self.triangles, &is_wanted, &mut visit);
    }

    /// Visits the triangles near a ray.
    pub fn along(&self, from: Point, along: Point, range: f64, visit: impl FnMut(&Triangle)) {
        let from = [from.x, from.y, from.z];
        let steps = [along.x.recip(), along.y.recip(), along.z.recip()];
        let is_crossed = |bounds: &Bounds| {
            let (mut near, mut far, mut axis) = (0.0_f64, range, 0);
            while axis < 3 {
                let low = (bounds.low[axis] - from[axis]) * steps[axis];
                let high = (bounds.high[axis] - from[axis]) * steps[axis];
                (near, far) = (near.max(low.min(high)), far.min(low.max(high)));
                axis += 1;
            }
            near <= far && near < f64::INFINITY
        };
        self.visit(is_crossed, visit);
    }

    fn descend(
        &self,
        node: usize,
        triangles: &[Triangle],
        is_wanted: &impl Fn(&Bounds) -> bool,
        visit: &mut impl FnMut(&Triangle),
    ) {
        if !is_wanted(&self.nodes[node]) {
            return;
        }
        if triangles.len() <= LEAF {
            return triangles.iter().for_each(visit);
        }
        let (first, second) = triangles.split_at(triangles.len() / 2);
        self.descend(2 * node, first, is_wanted, visit);
        self.descend(2 * node + 1, second, is_wanted, visit);
    }
}

/// Orders the triangles of a node, and gives its box.
fn split(triangles: &mut [Triangle], nodes: &mut [Bounds], node: usize) -> Bounds {
    nodes[node] = if triangles.len() <= LEAF {
        triangles
            .iter()
            .flat_map(|it| it.corners)
            .map(Bounds::around)
            .fold(Bounds::EMPTY, Bounds::join)
    } else {
        let middle = |it: &Triangle| it.corners[0] + it.corners[1] + it.corners[2];
        let spread =
            triangles.iter().map(middle).map(Bounds::around).fold(Bounds::EMPTY, Bounds::join);
        let is_wide = spread.high[0] - spread.low[0] > spread.high[1] - spread.low[1];
        let key = |it: &Triangle| if is_wide { middle(it).x } else { middle(it).y };
        let half = triangles.len() / 2;
        triangles.select_nth_unstable_by(half, |a, b| key(a).total_cmp(&key(b)));
        let (first, second) = triangles.split_at_mut(half);
        split(first, nodes, 2 * node).join(split(second, nodes, 2 * node + 1))
    };
    nodes[node]
}

impl Bounds {
    const EMPTY: Self = Self { low: [f64::MAX; 3], high: [f64::MIN; 3] };

    fn around(Point { x, y, z }: Point) -> Self {
        Self {
            low: [x - MARGIN, y - MARGIN, z - MARGIN],
            high: [x + MARGIN, y + MARGIN, z + MARGIN],
        }
    }

    fn join(mut self, other: Self) -> Self {
        for axis in 0..3 {
            self.low[axis] = self.low[axis].min(other.low[axis]);
            self.high[axis] = self.high[axis].max(other.high[axis]);
        }
        self
    }
}
