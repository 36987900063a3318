//! An actor's velocity and acceleration, from a parabola through its poses.

use super::REACH_SECONDS;
use crate::geometry::shorter_turn;
use crate::{Pose, Vector};

/// With a fixed step, the poses this near in time are fitted.
const FIXED_STEP_SECONDS: f64 = 0.1;
/// With a variable step, old releases recorded times that do not fit the poses. The first of these
/// windows is taken in which the scatter leaves the acceleration this certain, in m/s².
const WIDER_SECONDS: [f64; 2] = [0.25, 0.5];
const ACCELERATION_ERROR: f64 = 0.2;
/// Fewer poses do not show their scatter.
const SCATTER_POSES: usize = 8;
/// Steps that differ by a smaller share count as fixed.
const STEP_TOLERANCE: f64 = 0.01;

/// How a point of an actor moves, on the world's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Motion {
    /// Metres a second.
    pub velocity: Vector,
    /// Metres a second squared, without gravity.
    pub acceleration: Vector,
    /// Degrees a second, with CARLA's signs: a rising yaw is +z, a rising pitch -y, a rising roll -x.
    pub angular_velocity: Vector,
    /// Degrees a second squared.
    pub angular_acceleration: Vector,
}

impl Motion {
    /// The motion of the point of the same body that lies `offset` away, on the world's axes.
    pub fn at(self, offset: Vector) -> Self {
        let [spin, spin_up] =
            [self.angular_velocity, self.angular_acceleration].map(|it| it * 1f64.to_radians());
        let around = spin.cross(offset);
        let acceleration = self.acceleration + spin_up.cross(offset) + spin.cross(around);
        Self { velocity: self.velocity + around, acceleration, ..self }
    }

    /// `poses` are in order, each with its seconds from now, and have no teleport among them.
    pub(super) fn fit(mut poses: Vec<(f64, Pose)>) -> Self {
        let steps = poses.windows(2).map(|pair| pair[1].0 - pair[0].0);
        let (least, most) = steps.fold((f64::MAX, 0f64), |(a, b), it| (a.min(it), b.max(it)));
        let is_fixed = most <= least * (1.0 + STEP_TOLERANCE);
        poses.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        let within = |seconds: f64| {
            let near = poses.partition_point(|(time, _)| time.abs() <= seconds);
            &poses[..near.max(3).min(poses.len())]
        };
        let poses = if is_fixed {
            within(FIXED_STEP_SECONDS + most / 100.0)
        } else {
            let mut windows = WIDER_SECONDS.into_iter().map(within);
            windows.find(|poses| is_smooth(poses)).unwrap_or(within(REACH_SECONDS))
        };

        let Some(&(_, now)) = poses.first() else { return Self::default() };
        let curve = |value: &dyn Fn(Pose) -> f64| Parabola::through(poses, value).0;
        let location = [
            curve(&|it| it.location.x - now.location.x),
            curve(&|it| it.location.y - now.location.y),
            curve(&|it| it.location.z - now.location.z),
        ];
        let [pitch, yaw, roll] = [
            curve(&|it| shorter_turn(now.rotation.pitch, it.rotation.pitch)),
            curve(&|it| shorter_turn(now.rotation.yaw, it.rotation.yaw)),
            curve(&|it| shorter_turn(now.rotation.roll, it.rotation.roll)),
        ];
        let spin = |time: f64| {
            let (up, level) = (now.rotation.pitch + pitch.value(time)).to_radians().sin_cos();
            let (sin, cos) = (now.rotation.yaw + yaw.value(time)).to_radians().sin_cos();
            Vector::from([0.0, 0.0, yaw.slope(time)])
                + Vector::from([sin, -cos, 0.0]) * pitch.slope(time)
                + Vector::from([level * cos, level * sin, up]) * -roll.slope(time)
        };
        let instant = 1e-4;
        Self {
            velocity: location.map(|it| it.slope(0.0)).into(),
            acceleration: location.map(|it| 2.0 * it.0[2]).into(),
            angular_velocity: spin(0.0),
            angular_acceleration: (spin(instant) + spin(-instant) * -1.0) * (0.5 / instant),
        }
    }
}

fn is_smooth(poses: &[(f64, Pose)]) -> bool {
    let axes: [fn(Pose) -> f64; 3] = [|it| it.location.x, |it| it.location.y, |it| it.location.z];
    poses.len() >= SCATTER_POSES
        && axes.iter().all(|axis| 2.0 * Parabola::through(poses, axis).1 < ACCELERATION_ERROR)
}

/// The factors of 1, t and t².
#[derive(Clone, Copy, Debug)]
struct Parabola([f64; 3]);

impl Parabola {
    /// By least squares, as a sum of orthogonal polynomials. Two poses give a line, one a constant.
    /// Also gives the standard error of the last factor.
    fn through(poses: &[(f64, Pose)], value: &dyn Fn(Pose) -> f64) -> (Self, f64) {
        let points: Vec<_> = poses.iter().map(|&(time, pose)| (time, value(pose))).collect();
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(t, y)| term(t, y)).sum::<f64>();
        let mut basis = Vec::<Self>::new();
        for degree in 0..points.len().min(3) {
            let mut next = Self([0, 1, 2].map(|power| f64::from(power == degree)));
            for lower in &basis {
                next = next.plus(*lower, -sum(&|t, _| next.value(t) * lower.value(t)));
            }
            let length = sum(&|t, _| next.value(t).powi(2)).sqrt();
            basis.push(Self(next.0.map(|factor| factor / length)));
        }
        let add = |fit: Self, it: &Self| fit.plus(*it, sum(&|t, y| y * it.value(t)));
        let fit = basis.iter().fold(Self([0.0; 3]), add);
        let variance =
            sum(&|t, y| (y - fit.value(t)).powi(2)) / points.len().saturating_sub(3).max(1) as f64;
        (fit, variance.sqrt() * basis.get(2).map_or(0.0, |it| it.0[2]))
    }

    fn plus(self, other: Self, times: f64) -> Self {
        Self([0, 1, 2].map(|power| self.0[power] + times * other.0[power]))
    }

    fn value(self, time: f64) -> f64 {
        self.0[0] + time * (self.0[1] + time * self.0[2])
    }

    fn slope(self, time: f64) -> f64 {
        self.0[1] + 2.0 * time * self.0[2]
    }
}
