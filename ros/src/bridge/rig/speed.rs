//! Turns a wanted speed and curve into pedals and steering.

use carlad_api::v1;
use carlad_dataset::ros::world::box_size;

/// Pedal for each metre a second of error, and for each metre of summed error.
const PROPORTIONAL: f64 = 0.5;
const INTEGRAL: f64 = 0.25;
/// Beyond a step of this many seconds the gains shrink, or the pedals would swing.
const LONGEST_TUNED_STEP: f64 = 0.1;
/// The vehicle coasts before it brakes.
const COASTING: f64 = 0.1;
/// Metres a second below which a vehicle counts as standing.
const STANDSTILL: f64 = 0.2;
/// That of most of CARLA's cars, for a build that does not tell.
const USUAL_LOCK_DEGREES: f64 = 70.0;
const WHEELBASE_PER_LENGTH: f64 = 0.6;

/// In ROS's terms: metres, radians, and positive to the left.
#[derive(Clone, Copy)]
pub struct Goal {
    /// Negative drives backwards.
    pub speed: f64,
    pub steering: Steering,
    pub max_acceleration: Option<f64>,
    pub max_steering_rate: Option<f64>,
}

#[derive(Clone, Copy)]
pub enum Steering {
    Angle(f64),
    TurnRate(f64),
}

/// What steering depends on.
#[derive(Clone, Copy)]
pub struct Chassis {
    /// The wheels' angle at a `steer` of 1, in radians.
    lock: f64,
    wheelbase: f64,
}

impl Chassis {
    pub fn of(vehicle: &v1::Actor, physics: &v1::VehiclePhysics) -> Self {
        let wheels = || physics.wheels.iter();
        let lock = wheels().map(|it| f64::from(it.max_steer_angle)).find(|it| *it > 0.0);
        let along = || wheels().filter_map(|wheel| Some(wheel.position?.x));
        let span = along().reduce(f64::max).zip(along().reduce(f64::min)).map(|(a, b)| a - b);
        let by_box = WHEELBASE_PER_LENGTH * box_size(vehicle)[0];
        Self {
            lock: lock.unwrap_or(USUAL_LOCK_DEGREES).to_radians(),
            wheelbase: span.filter(|span| *span > 0.0).unwrap_or(by_box),
        }
    }
}

/// A PI controller on the speed.
pub struct Controller {
    /// The speed and the steering angle that are aimed at now, on the way to the goal's.
    speed: f64,
    angle: f64,
    integral: f64,
    is_reversing: bool,
}

impl Controller {
    /// Takes over a vehicle at this speed and `steer`.
    pub fn new(speed: f64, steer: f32, chassis: Chassis) -> Self {
        let angle = -f64::from(steer) * chassis.lock;
        Self { speed, angle, integral: 0.0, is_reversing: speed < -STANDSTILL }
    }

    /// `seconds` have passed since the last call, and a frame takes `step`.
    pub fn control(
        &mut self,
        goal: Goal,
        speed: f64,
        chassis: Chassis,
        seconds: f64,
        step: f64,
    ) -> v1::VehicleControl {
        let angle = match goal.steering {
            Steering::Angle(angle) => angle,
            Steering::TurnRate(_) if goal.speed == 0.0 => self.angle,
            Steering::TurnRate(rate) => (chassis.wheelbase * rate / goal.speed).atan(),
        };
        let angle = angle.clamp(-chassis.lock, chassis.lock);
        self.angle = approach(self.angle, angle, goal.max_steering_rate, seconds);
        self.speed = approach(self.speed, goal.speed, goal.max_acceleration, seconds);

        let pedal = self.pedal(speed, seconds, (LONGEST_TUNED_STEP / step).min(1.0));
        v1::VehicleControl {
            throttle: pedal.clamp(0.0, 1.0) as f32,
            brake: (-pedal - COASTING).clamp(0.0, 1.0) as f32,
            steer: (-self.angle / chassis.lock).clamp(-1.0, 1.0) as f32,
            reverse: self.is_reversing,
            ..Default::default()
        }
    }

    /// Positive for the throttle, and negative for the brake.
    fn pedal(&mut self, speed: f64, seconds: f64, gain: f64) -> f64 {
        const FULL_BRAKE: f64 = -1.0 - COASTING;
        let is_standing = speed.abs() < STANDSTILL;
        let turns_back = self.speed != 0.0 && (self.speed < 0.0) != self.is_reversing;
        if self.speed == 0.0 || turns_back {
            self.integral = 0.0;
            self.is_reversing ^= turns_back && (is_standing || speed * self.speed > 0.0);
            return FULL_BRAKE;
        }
        let error = (self.speed - speed) * self.speed.signum() * gain;
        let pedal = PROPORTIONAL * error + self.integral;
        // A pedal at its stop sums nothing, or the vehicle would overshoot.
        if (FULL_BRAKE..1.0).contains(&pedal) {
            self.integral += INTEGRAL * gain * error * seconds;
        }
        pedal
    }
}

fn approach(now: f64, goal: f64, rate: Option<f64>, seconds: f64) -> f64 {
    rate.map_or(goal, |rate| goal.clamp(now - rate * seconds, now + rate * seconds))
}
