use carlad_roads::{Network, SignalKind};

use crate::{LINE, assert_near, file, read, road, section};

fn road_with(id: u32, signals: &str) -> String {
    road(id, &format!("{LINE}<lanes>{}{}</lanes>{signals}", section(0.0), section(50.0)))
}

/// The road, section, lane and distance of each of a signal's stops.
fn stops(town: &Network, signal: usize) -> Vec<(&str, usize, i32, f64)> {
    let lanes = town.signals[signal].stops.iter().map(|stop| (&town.lanes[stop.lane], stop.s));
    lanes.map(|(lane, s)| (town.roads[lane.road].id.as_str(), lane.section, lane.id, s)).collect()
}

#[test]
fn a_signal_applies_where_it_and_its_references_say() {
    let reference = r#"<signals><signalReference id="7" s="60"><validity fromLane="1" toLane="-1"/></signalReference></signals>"#;
    let signals = r#"<signals>
        <signal id="7" s="10" t="-6" type="1000001"><validity fromLane="0" toLane="0"/></signal>
        <signal id="8" s="20" t="6" type="274" value="50" orientation="+"/></signals>
        <objects><object id="9" name="Speed_60" s="120" t="-6" orientation="-"/>
        <object id="10" name="Stencil_STOP" s="5" t="-2" orientation="-"/><object name="Tree"/></objects>"#;
    let town = read(&file(&(road_with(1, reference) + &road_with(2, signals))));
    let kinds = Vec::from_iter(town.signals.iter().map(|it| (it.kind, it.is_painted)));
    let limits = [50.0, 60.0].map(|limit| (SignalKind::SpeedLimit(limit), false));
    assert_eq!(
        kinds,
        [(SignalKind::TrafficLight, false), limits[0], limits[1], (SignalKind::Stop, true)]
    );
    assert_near(town.signals[0].location, [10.0, 6.0, 0.0]);
    assert_eq!(stops(&town, 0), [("1", 1, -1, 60.0), ("1", 1, 1, 60.0)]);
    assert_eq!(stops(&town, 1), [("2", 0, 1, 20.0)]);
    assert_eq!(stops(&town, 2), [("2", 1, -1, 100.0)]);
}

#[test]
fn a_junction_has_its_roads_and_each_signal_once() {
    let light = |id| format!(r#"<signal id="{id}" s="1" t="0" type="1000001"/>"#);
    let lights = format!("<signals>{}{}</signals>", light("a"), light("b"));
    let crossing = road_with(2, "").replace(r#"junction="-1""#, r#"junction="5""#);
    let junction = r#"<junction id="5"><controller id="2"/><controller id="9"/><controller id="1"/></junction>
        <controller id="1"><control signalId="a"/><control signalId="a"/><control signalId="b"/></controller>
        <controller id="2"><control signalId="b"/><control signalId="gone"/></controller>"#;
    let town = read(&file(&format!("{junction}{}{crossing}", road_with(1, &lights))));
    assert_eq!(town.junctions[0].roads, [1]);
    assert_eq!(town.junctions[0].controllers, [[1], [0]]);
}
