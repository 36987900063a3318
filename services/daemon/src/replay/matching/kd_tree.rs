//! Finds the nearest actor that fits, without looking at each one.

use std::ops::RangeInclusive;

use carlad_recording::Vector;

/// A recorded or a live actor. Two fit if their times overlap and each is in the other's range.
#[derive(Clone, Debug)]
pub(super) struct Point {
    /// An actor without a location is infinitely far from every other.
    pub location: Option<Vector>,
    pub times: RangeInclusive<usize>,
    /// In metres. Infinite for no limit.
    pub range: f64,
}

/// A point of a tree, by its index. They are ordered by distance, and then by index.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Neighbour {
    pub distance: f64,
    pub index: usize,
}

/// Encloses the points that are left under a node.
#[derive(Clone, Copy, Debug)]
struct Bounds {
    /// Infinite and inside out if no point has a location.
    low: [f64; 3],
    high: [f64; 3],
    earliest: usize,
    latest: usize,
    range: f64,
    least_index: usize,
}

/// A balanced k-d tree with a leaf for each point. Points can be removed, but not added.
#[derive(Clone, Debug)]
pub(super) struct KdTree {
    /// In preorder. `None` once every point under the node is removed.
    nodes: Vec<Option<Bounds>>,
    /// The node of each point.
    leaves: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Subtree {
    root: usize,
    leaves: usize,
}

#[cfg(test)]
thread_local! {
    /// How many nodes this thread's searches have looked at.
    pub(super) static VISITS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

impl KdTree {
    /// `points` is not empty.
    pub(super) fn new(points: &[Point]) -> Self {
        let count = points.len();
        let mut tree = Self { nodes: Vec::with_capacity(2 * count), leaves: vec![0; count] };
        let leaves = points.iter().enumerate().map(|(index, point)| Bounds::of(index, point));
        tree.build(&mut Vec::from_iter(leaves));
        tree
    }

    fn build(&mut self, leaves: &mut [Bounds]) {
        let Some(bounds) = leaves.iter().copied().reduce(Bounds::union) else { return };
        self.nodes.push(Some(bounds));
        if let [leaf] = leaves {
            self.leaves[leaf.least_index] = self.nodes.len() - 1;
            return;
        }
        // Points that fit different actors are parted first, so that a search skips whole subtrees.
        let class = |leaf: &Bounds| {
            (leaf.low[0].is_finite(), leaf.range.is_finite(), leaf.earliest, leaf.latest)
        };
        let width = |axis: &usize| bounds.high[*axis] - bounds.low[*axis];
        let axis = (0..3).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
        let middle = leaves.len() / 2;
        leaves.select_nth_unstable_by(middle, |a, b| {
            (class(a).cmp(&class(b)))
                .then(a.low[axis].total_cmp(&b.low[axis]))
                .then(a.least_index.cmp(&b.least_index))
        });
        let (left, right) = leaves.split_at_mut(middle);
        self.build(left);
        self.build(right);
    }

    fn whole(&self) -> Subtree {
        Subtree { root: 0, leaves: self.leaves.len() }
    }

    pub(super) fn contains(&self, index: usize) -> bool {
        self.nodes[self.leaves[index]].is_some()
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.remove_under(self.whole(), self.leaves[index]);
    }

    fn remove_under(&mut self, subtree: Subtree, leaf: usize) {
        self.nodes[subtree.root] = subtree.children().and_then(|[left, right]| {
            self.remove_under(if leaf < right.root { left } else { right }, leaf);
            self.nodes[left.root].into_iter().chain(self.nodes[right.root]).reduce(Bounds::union)
        });
    }

    /// The least neighbour that fits `point`, leaving out the index `except`.
    pub(super) fn nearest(&self, point: &Point, except: Option<usize>) -> Option<Neighbour> {
        let bound = |subtree: Subtree| {
            #[cfg(test)]
            VISITS.set(VISITS.get() + 1);
            Some((self.nodes[subtree.root].as_ref()?.least_neighbour(point)?, subtree))
        };
        let mut best = None;
        let mut pending = Vec::from_iter(bound(self.whole()));
        while let Some((least, subtree)) = pending.pop() {
            if best.is_some_and(|best| best <= least) {
                continue;
            }
            match subtree.children().map(|children| children.map(bound)) {
                // The better child is taken first, so that the other can often be skipped.
                Some([Some(left), Some(right)]) if left.0 < right.0 => {
                    pending.extend([right, left]);
                }
                Some(children) => pending.extend(children.into_iter().flatten()),
                None if except == Some(least.index) => {}
                None => best = Some(least),
            }
        }
        best
    }
}

impl Subtree {
    fn children(self) -> Option<[Self; 2]> {
        let half = self.leaves / 2;
        let left = Self { root: self.root + 1, leaves: half };
        let right = Self { root: self.root + 2 * half, leaves: self.leaves - half };
        (half > 0).then_some([left, right])
    }
}

impl Bounds {
    fn of(index: usize, point: &Point) -> Self {
        let location = point.location.map(|Vector { x, y, z }| [x, y, z]);
        Self {
            low: location.unwrap_or([f64::INFINITY; 3]),
            high: location.unwrap_or([f64::NEG_INFINITY; 3]),
            earliest: *point.times.start(),
            latest: *point.times.end(),
            range: point.range,
            least_index: index,
        }
    }

    fn union(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
            earliest: self.earliest.min(other.earliest),
            latest: self.latest.max(other.latest),
            range: self.range.max(other.range),
            least_index: self.least_index.min(other.least_index),
        }
    }

    /// No neighbour in here is less than this, and for a leaf it is exact. `None` if none can fit.
    fn least_neighbour(&self, point: &Point) -> Option<Neighbour> {
        let distance = point.location.map_or(f64::INFINITY, |at| {
            let clamp = |value: f64, axis: usize| value.min(self.high[axis]).max(self.low[axis]);
            at.distance(Vector { x: clamp(at.x, 0), y: clamp(at.y, 1), z: clamp(at.z, 2) })
        });
        let overlaps = self.earliest <= *point.times.end() && *point.times.start() <= self.latest;
        (overlaps && distance <= self.range.min(point.range))
            .then_some(Neighbour { distance, index: self.least_index })
    }
}
