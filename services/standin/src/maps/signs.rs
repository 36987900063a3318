//! The traffic lights and signs of a road network, with their trigger volumes.

use std::collections::{HashMap, HashSet};

use carlad_roads::{Network, Signal, SignalKind, Stop};
use carlad_wire::{Rotation, Transform, Vec3};

use super::town::{lane_pose, vector};
use crate::volume::Volume;

/// How far before a stop or a light the middle of its trigger lies, in metres.
const TRIGGER_SETBACK: f32 = 3.0;
const TRIGGER_HALF_LENGTH: f32 = 1.5;
/// CARLA's seconds of red after a turn in a junction, and for a light that has no controller.
const RED_TIME: f32 = 2.0;
const LONE_RED_TIME: f32 = 10.0;

/// A traffic light or a sign.
#[derive(Clone, Debug)]
pub(crate) struct Sign {
    /// The signal's id in the file.
    pub id: String,
    pub kind: SignalKind,
    /// As in CARLA, its x runs across the lanes.
    pub pose: Transform,
    pub is_painted: bool,
    /// One for each lane that it governs.
    pub triggers: Vec<Volume>,
}

/// Traffic lights that take turns.
#[derive(Debug)]
pub(crate) struct SignGroup {
    /// The lights of each controller, as indexes of the town's signs.
    pub controllers: Vec<Vec<usize>>,
    /// The seconds of red that end each turn.
    pub red_time: f32,
}

pub(super) fn of(network: &Network) -> (Vec<Sign>, Vec<SignGroup>) {
    let controllers = network.junctions.iter().flat_map(|junction| &junction.controllers);
    let controlled = HashSet::<usize>::from_iter(controllers.flatten().copied());
    let (mut signs, mut lights, mut groups) = (Vec::new(), HashMap::new(), Vec::new());
    for (index, signal) in network.signals.iter().enumerate() {
        match signal.kind {
            SignalKind::Other => continue,
            SignalKind::TrafficLight if controlled.contains(&index) => {
                lights.insert(index, signs.len());
            }
            // CARLA makes no light of one in a junction that has no controller.
            SignalKind::TrafficLight if network.roads[signal.road].junction.is_some() => continue,
            SignalKind::TrafficLight => groups
                .push(SignGroup { controllers: vec![vec![signs.len()]], red_time: LONE_RED_TIME }),
            _ => {}
        }
        signs.push(Sign::new(network, signal));
    }
    for junction in &network.junctions {
        let among = |signals: &Vec<_>| {
            Vec::from_iter(signals.iter().flat_map(|it| lights.get(it)).copied())
        };
        let controllers = junction.controllers.iter().map(among);
        let controllers = controllers.filter(|lights| !lights.is_empty()).collect();
        groups.push(SignGroup { controllers, red_time: RED_TIME });
    }
    groups.retain(|group| !group.controllers.is_empty());
    (signs, groups)
}

impl Sign {
    fn new(network: &Network, signal: &Signal) -> Self {
        let triggers =
            Vec::from_iter(signal.stops.iter().map(|stop| trigger(network, signal, stop)));
        let ahead = triggers.first().map_or(signal.yaw as f32, |trigger| trigger.yaw);
        let yaw = (ahead + 270.0).rem_euclid(360.0) - 180.0;
        Self {
            id: signal.id.clone(),
            kind: signal.kind,
            pose: Transform::new(vector(signal.location), Rotation::new(0.0, yaw, 0.0)),
            is_painted: signal.is_painted,
            triggers,
        }
    }

    pub fn blueprint(&self) -> String {
        match self.kind {
            SignalKind::TrafficLight => "traffic.traffic_light".into(),
            SignalKind::Stop => "traffic.stop".into(),
            SignalKind::Yield => "traffic.yield".into(),
            SignalKind::SpeedLimit(limit) => format!("traffic.speed_limit.{limit:.0}"),
            SignalKind::Other => "traffic.unknown".into(),
        }
    }

    /// The centre and the half sizes, in its own frame, of one box around the triggers that it faces.
    pub fn trigger_volume(&self) -> Option<(Vec3, Vec3)> {
        let (first, inward) = (self.triggers.first()?, self.pose.inverse());
        let (mut low, mut high) = ([f32::MAX; 3], [f32::MIN; 3]);
        let is_beside = |other: &&Volume| {
            let offset =
                inward.transform_point(other.centre) - inward.transform_point(first.centre);
            (other.yaw - first.yaw).to_radians().cos() > 0.7
                && offset.y.abs() < 2.0 * TRIGGER_SETBACK
        };
        for trigger in self.triggers.iter().filter(is_beside) {
            let centre = <[f32; 3]>::from(inward.transform_point(trigger.centre));
            let extent = [trigger.extent.y, trigger.extent.x, trigger.extent.z];
            for axis in 0..3 {
                low[axis] = low[axis].min(centre[axis] - extent[axis]);
                high[axis] = high[axis].max(centre[axis] + extent[axis]);
            }
        }
        let (low, high) = (Vec3::from(low), Vec3::from(high));
        Some(((low + high) * 0.5, (high - low) * 0.5))
    }
}

/// With the sizes that CARLA gives the triggers of a generated map.
fn trigger(network: &Network, signal: &Signal, stop: &Stop) -> Volume {
    let lane = &network.lanes[stop.lane];
    let is_limit = matches!(signal.kind, SignalKind::SpeedLimit(_));
    // A vehicle waits before a junction, wherever in it the signal applies.
    let s = match (network.roads[lane.road].junction.is_some() && !is_limit, lane.is_forward) {
        (false, _) => stop.s,
        (true, true) => lane.span().0,
        (true, false) => lane.span().1,
    };
    let (pose, width) = (lane_pose(lane, s), lane.at(s).width() as f32);
    let (setback, extent) = match is_limit {
        true => (0.35 * width, Vec3::new(0.35, 0.35, 0.35) * width),
        false => (TRIGGER_SETBACK, Vec3::new(TRIGGER_HALF_LENGTH, width / 4.0, 1.0)),
    };
    Volume { centre: pose.location - pose.forward() * setback, yaw: pose.rotation.yaw, extent }
}
