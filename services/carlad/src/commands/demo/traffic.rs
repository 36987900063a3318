//! Drivers for the demo's cars. They follow lanes, take random turns, and wait for lights and cars.

use std::collections::{BTreeMap, HashMap, VecDeque};

use carlad_api::v1::{self, actor::Detail, lane::Kind, traffic_light::State};
use glam::DVec2;

/// In metres, between the points of a lane.
const SPACING: f64 = 1.0;
/// How many points ahead a car steers towards.
const LOOK_AHEAD: usize = 5;
const ROUTE_POINTS: usize = 14;
/// In metres a second.
const CRUISE: f64 = 8.0;
/// In metres, from a route to the middle of a car that is in its way.
const CLEARANCE: f64 = 2.2;
/// In seconds. Cars that wait for each other in a junction go on after this.
const MAX_WAIT: f64 = 4.0;

pub(super) struct Traffic {
    /// The middle of each driving lane, in the direction of traffic.
    lanes: Vec<Vec<DVec2>>,
    drivers: HashMap<u32, Driver>,
    step_seconds: f64,
}

#[derive(Default)]
struct Driver {
    route: VecDeque<DVec2>,
    /// Seconds for which it has stood before a car that goes another way.
    waited: f64,
}

struct Car {
    at: DVec2,
    heading: DVec2,
    speed: f64,
}

impl Traffic {
    pub(super) fn on(lanes: &[v1::Lane], step_seconds: f64) -> Self {
        let lanes = lanes.iter().filter(|lane| lane.kind() == Kind::Driving).map(middle);
        Self {
            lanes: lanes.filter(|it| it.len() > 1).collect(),
            drivers: HashMap::new(),
            step_seconds,
        }
    }

    pub(super) fn controls(
        &mut self,
        cars: &[v1::Actor],
        lights: &[v1::Actor],
    ) -> BTreeMap<u32, v1::VehicleControl> {
        let states = Vec::from_iter(cars.iter().map(Car::of));
        let control = |(actor, car): (&v1::Actor, &Car)| {
            let light = lights.iter().find(|light| light.id == actor.traffic_light_id);
            let is_red = matches!(
                light.and_then(|light| light.detail.as_ref()),
                Some(Detail::TrafficLight(light)) if light.state() == State::Red
            );
            let driver = self.drivers.entry(actor.id).or_default();
            driver.plan(car, &self.lanes);
            let is_blocked = driver.is_blocked(car, &states, self.step_seconds);
            (actor.id, driver.control(car, is_red || is_blocked))
        };
        cars.iter().zip(&states).map(control).collect()
    }
}

impl Driver {
    /// Drops what lies behind, and adds lanes until the route is long enough.
    fn plan(&mut self, car: &Car, lanes: &[Vec<DVec2>]) {
        while self.route.len() > 1 && (self.route[0] - car.at).dot(car.heading) < 0.0 {
            self.route.pop_front();
        }
        if self.route.front().is_none_or(|next| next.distance(car.at) > 8.0) {
            let cost = |rest: &&[DVec2]| {
                rest[0].distance(car.at)
                    - 5.0 * (rest[1] - rest[0]).normalize_or_zero().dot(car.heading)
            };
            let rests = lanes.iter().flat_map(|lane| (0..lane.len() - 1).map(|from| &lane[from..]));
            let nearest = rests.min_by(|a, b| cost(a).total_cmp(&cost(b)));
            self.route = nearest.unwrap_or_default().iter().copied().collect();
        }
        while let Some(end) = self.route.back().filter(|_| self.route.len() < ROUTE_POINTS) {
            let following =
                Vec::from_iter(lanes.iter().filter(|lane| lane[0].distance(*end) < SPACING));
            let Some(lane) = fastrand::choice(following) else { break };
            self.route.extend(&lane[1..]);
        }
    }

    fn is_blocked(&mut self, car: &Car, others: &[Car], seconds: f64) -> bool {
        let ahead = || self.route.iter().take(ROUTE_POINTS).skip(2);
        let mut in_the_way = others.iter().filter(|other| {
            (other.at - car.at).dot(car.heading) > 1.0
                && ahead().any(|point| point.distance(other.at) < CLEARANCE)
        });
        if in_the_way.clone().any(|other| other.heading.dot(car.heading) > 0.7) {
            return true;
        }
        self.waited = if in_the_way.next().is_some() { self.waited + seconds } else { 0.0 };
        self.waited > 0.0 && self.waited < MAX_WAIT
    }

    fn control(&self, car: &Car, stops: bool) -> v1::VehicleControl {
        let Some(target) = self.route.get(LOOK_AHEAD).filter(|_| !stops) else {
            return v1::VehicleControl { brake: 1.0, ..Default::default() };
        };
        let turn = car.heading.angle_to(*target - car.at);
        let shortfall = CRUISE / (1.0 + 3.0 * turn.abs()) - car.speed;
        v1::VehicleControl {
            throttle: (0.3 + shortfall * 0.3).clamp(0.0, 0.7) as f32,
            brake: ((-shortfall - 1.0) * 0.2).clamp(0.0, 1.0) as f32,
            steer: turn.clamp(-1.0, 1.0) as f32,
            ..Default::default()
        }
    }
}

impl Car {
    fn of(actor: &v1::Actor) -> Self {
        let pose = actor.pose.unwrap_or_default();
        Self {
            at: flat(pose.location.unwrap_or_default()),
            heading: DVec2::from_angle(pose.rotation.unwrap_or_default().yaw.to_radians()),
            speed: flat(actor.velocity.unwrap_or_default()).length(),
        }
    }
}

fn flat(vector: v1::Vector3) -> DVec2 {
    DVec2::new(vector.x, vector.y)
}

/// With a point about every [`SPACING`], and both ends.
fn middle(lane: &v1::Lane) -> Vec<DVec2> {
    let edges = lane.inner_edge.iter().zip(&lane.outer_edge);
    let (mut points, mut end) = (Vec::<DVec2>::new(), None);
    for next in edges.map(|(inner, outer)| flat(*inner).midpoint(flat(*outer))) {
        points.extend(end.replace(next).is_none().then_some(next));
        while let Some(last) = points.last().filter(|last| last.distance(next) > SPACING) {
            points.push(last.move_towards(next, SPACING));
        }
    }
    points.extend(end);
    points
}
