//! Flat polylines, for drawing.

/// x and y, in any unit.
type Point = [f64; 2];

/// The line without the points that change it by less than `tolerance`.
pub fn simplified(points: &[Point], tolerance: f64) -> Vec<Point> {
    /// Bounds the work for each point.
    const MAX_SKIPPED: usize = 64;

    let (mut kept, mut anchor) = (Vec::from_iter(points.first().copied()), 0);
    for next in 2..points.len() {
        let skipped = &points[anchor + 1..next];
        let strays =
            |point: &Point| distance_to_segment(*point, points[anchor], points[next]) > tolerance;
        if skipped.len() > MAX_SKIPPED || skipped.iter().any(strays) {
            anchor = next - 1;
            kept.push(points[anchor]);
        }
    }
    kept.extend(points.iter().skip(1).next_back());
    kept
}

/// The distance to the nearest point between `from` and `to`.
#[inline]
pub fn distance_to_segment(point: Point, from: Point, to: Point) -> f64 {
    let dot = |end: Point| (0..2).map(|i| (end[i] - from[i]) * (to[i] - from[i])).sum::<f64>();
    let share = (dot(point) / dot(to).max(f64::EPSILON)).clamp(0.0, 1.0);
    let [x, y] = [0, 1].map(|i| point[i] - (from[i] + (to[i] - from[i]) * share));
    x.hypot(y)
}
