//! Colours tracks by speed.

use super::tracks::{Track, Waypoint};
use super::{Colour, Point, distance, round_step};

/// From slow to fast. Each shows on white and on a road's grey, and red is kept for collisions.
const RAMP: [Colour; 7] = [
    [45, 20, 90],
    [50, 75, 170],
    [20, 135, 205],
    [0, 165, 150],
    [95, 180, 60],
    [205, 180, 0],
    [245, 130, 20],
];
/// In seconds. Speed is averaged over at least this long, as recorded steps jitter.
const WINDOW: f64 = 0.25;
/// The share of all driving that the scale covers, so that one fling does not stretch it.
const COVERED: f64 = 0.99;
/// In metres a second, so that a scene where nothing moves still has a scale.
const MIN_TOP: f64 = 1.0;
/// In metres a second. Frames with almost the same time can make a speed infinite.
const MAX_TOP: f64 = 1000.0;

/// Equal bands of speed from 0. The last has no upper end.
#[derive(Clone, Copy, Debug)]
pub(super) struct SpeedScale {
    /// In metres a second.
    step: f64,
    bands: usize,
}

impl SpeedScale {
    pub fn fitting(tracks: &[&Track]) -> Self {
        let runs = tracks.iter().flat_map(|track| track.runs());
        let mut speeds: Vec<_> = runs.flat_map(stretches).map(|(_, speed)| speed).collect();
        speeds.sort_unstable_by(f64::total_cmp);
        let top = speeds.get((speeds.len() as f64 * COVERED) as usize);
        let top = top.map_or(MIN_TOP, |speed| speed.clamp(MIN_TOP, MAX_TOP));
        let step = round_step(top / RAMP.len() as f64);
        Self { step, bands: ((top / step) as usize + 1).min(RAMP.len()) }
    }

    /// The least speed and the colour of each band.
    pub fn bands(self) -> impl ExactSizeIterator<Item = (f64, Colour)> {
        (0..self.bands).map(move |band| {
            (band as f64 * self.step, RAMP[band * (RAMP.len() - 1) / (self.bands - 1)])
        })
    }

    /// For each band, the parts of a track that were driven at such a speed.
    pub fn split(self, track: &Track) -> Vec<Vec<Vec<Point>>> {
        let mut bands = vec![Vec::<Vec<Point>>::new(); self.bands];
        for run in track.runs() {
            let mut before = None;
            for (stretch, speed) in stretches(run) {
                // Rounding must not make a steady speed on a boundary change its band.
                let band = ((speed / self.step + 1e-3) as usize).min(self.bands - 1);
                let points = stretch.iter().map(|waypoint| waypoint.at);
                match bands[band].last_mut().filter(|_| before == Some(band)) {
                    Some(line) => line.extend(points.skip(1)),
                    None => bands[band].push(points.collect()),
                }
                before = Some(band);
            }
        }
        bands
    }
}

/// Cuts a run into parts that share their ends, each with its mean speed.
fn stretches(mut run: &[Waypoint]) -> impl Iterator<Item = (&[Waypoint], f64)> {
    std::iter::from_fn(move || {
        let [first, .., last] = run else { return None };
        let is_cut =
            |at: &Waypoint| at.time - first.time >= WINDOW && last.time - at.time >= WINDOW;
        let end = run.iter().position(is_cut).unwrap_or(run.len() - 1);
        let stretch = &run[..=end];
        run = &run[end..];
        let length: f64 = stretch.windows(2).map(|pair| distance(pair[0].at, pair[1].at)).sum();
        let seconds = stretch[end].time - first.time;
        Some((stretch, if seconds > 0.0 { length / seconds } else { 0.0 }))
    })
}
