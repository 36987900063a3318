//! Signals, the lanes that they apply to, and their controllers. These name each other in any order.

use std::collections::{HashMap, HashSet};

use crate::budget::Budget;
use crate::road::Layout;
use crate::xml::Element;
use crate::{LaneKind, Network, Result, Signal, SignalKind, Stop};

#[derive(Debug, Default)]
pub(crate) struct Signals {
    signals: Vec<Signal>,
    indexes: HashMap<String, usize>,
    /// By the signal's id.
    stops: HashMap<String, Vec<Stop>>,
    /// The ids of each controller's signals.
    controllers: HashMap<String, Vec<String>>,
    claimed: HashSet<usize>,
}

impl Signals {
    pub fn add_road(
        &mut self,
        element: &Element,
        road: &Layout,
        network: &Network,
        budget: &mut Budget,
    ) -> Result<()> {
        let groups = element.children("signals").chain(element.children("objects"));
        for element in groups.flat_map(Element::all) {
            let kind = match element.name() {
                "signal" => Some(signal_kind(element)?),
                "signalReference" => None,
                "object" => match object_kind(&element.word("name")?) {
                    None => continue,
                    kind => kind,
                },
                _ => continue,
            };
            let (id, s) = (element.word("id")?, element.number("s")?);
            let stops = stops(element, s, road, network)?;
            budget.spend(stops.len(), element)?;
            self.stops.entry(id.clone()).or_default().extend(stops);
            // As in CARLA, an id stands for one signal.
            if let Some(kind) = kind.filter(|_| !self.indexes.contains_key(&id)) {
                let crossing = road.crossing(s);
                let turn = element.optional("hOffset")?.or(element.optional("hdg")?);
                self.indexes.insert(id.clone(), self.signals.len());
                self.signals.push(Signal {
                    id,
                    name: element.word("name")?,
                    kind,
                    road: road.index,
                    location: crossing.point(element.number("t")?, element)?,
                    yaw: (crossing.yaw - turn.unwrap_or(0.0).to_degrees()) % 360.0,
                    is_painted: element.name() == "object" && kind == SignalKind::Stop,
                    stops: Vec::new(),
                });
            }
        }
        Ok(())
    }

    pub fn add_controller(&mut self, element: &Element) -> Result<()> {
        let signals = element.children("control").map(|control| control.word("signalId"));
        self.controllers.insert(element.word("id")?, signals.collect::<Result<_>>()?);
        Ok(())
    }

    /// Gives a controller those of its signals that have no other yet, if there are any.
    pub fn claim(&mut self, controller: &str) -> Option<Vec<usize>> {
        let ids = self.controllers.remove(controller)?;
        let known = ids.iter().filter_map(|id| self.indexes.get(id).copied());
        let signals = Vec::from_iter(known.filter(|signal| self.claimed.insert(*signal)));
        (!signals.is_empty()).then_some(signals)
    }

    pub fn finish(mut self) -> Vec<Signal> {
        for signal in &mut self.signals {
            signal.stops = self.stops.remove(&signal.id).unwrap_or_default();
        }
        self.signals
    }
}

/// By the codes that CARLA knows.
fn signal_kind(signal: &Element) -> Result<SignalKind> {
    let code = signal.word("type")?;
    Ok(match (code.as_str(), code.parse::<u32>()) {
        ("F" | "W" | "A", _) | (_, Ok(1_000_001 | 1_000_002 | 1_000_007..=1_000_020)) => {
            SignalKind::TrafficLight
        }
        ("205", _) => SignalKind::Yield,
        ("206", _) => SignalKind::Stop,
        ("274", _) => signal.optional("value")?.map_or(SignalKind::Other, SignalKind::SpeedLimit),
        _ => SignalKind::Other,
    })
}

/// CARLA's towns have some signals as objects, which it knows by their names.
fn object_kind(name: &str) -> Option<SignalKind> {
    if name.contains("Stencil_STOP") {
        return Some(SignalKind::Stop);
    }
    let limit = name.strip_prefix("Speed_").or(name.strip_prefix("speed_"))?;
    let limit: u16 = limit.trim_start_matches("STATIC_").parse().ok()?;
    Some(SignalKind::SpeedLimit(limit.into()))
}

fn stops(element: &Element, s: f64, road: &Layout, network: &Network) -> Result<Vec<Stop>> {
    let mut valid = Vec::new();
    for validity in element.children("validity") {
        let (from, to) = (validity.number("fromLane")?, validity.number("toLane")?);
        valid.push(from.min(to)..=from.max(to));
    }
    if valid.is_empty() {
        // CARLA takes the sign for that of the lanes' ids, where the standard means the traffic's direction.
        valid.push(match element.word("orientation")?.as_str() {
            "+" => 1.0..=f64::MAX,
            "-" => f64::MIN..=-1.0,
            _ => f64::MIN..=f64::MAX,
        });
    }
    let lanes = &network.lanes[road.lanes.clone()];
    let started = lanes.partition_point(|lane| lane.span().0 <= s).saturating_sub(1);
    let Some(section) = lanes.get(started).map(|lane| lane.section) else { return Ok(Vec::new()) };
    let first = lanes.partition_point(|lane| lane.section < section);
    let across = lanes[first..].iter().take_while(|lane| lane.section == section);
    let governed = across.zip(road.lanes.start + first..).filter(|(lane, _)| {
        lane.kind == LaneKind::Driving && valid.iter().any(|ids| ids.contains(&lane.id.into()))
    });
    Ok(governed.map(|(lane, index)| Stop { lane: index, s: lane.at(s).s }).collect())
}
