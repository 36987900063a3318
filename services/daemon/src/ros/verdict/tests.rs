use Condition::*;

use super::*;

fn ids(names: &[&str]) -> Publishers {
    names.iter().map(ToString::to_string).collect()
}

/// A healthy development build on domain 5, with `change` applied.
fn facts(change: impl FnOnce(&mut Facts, &mut Observation)) -> Facts {
    let mut seen = Observation {
        clock_publishers: ids(&["clock"]),
        clock_ticking: true,
        map_publishers: ids(&["map"]),
        map_bytes: Some(1000),
        ..Observation::default()
    };
    let mut facts = Facts {
        network: Network::new(Rmw::Fastdds, 5),
        map_topic: MapTopic::Unspecified,
        dialect: "dev".into(),
        disabled_by: None,
        state: ProbeState::Pending,
        preexisting: Publishers::new(),
        clock_on_default_domain: false,
        world: World::Advancing,
    };
    change(&mut facts, &mut seen);
    Facts { state: ProbeState::Running(seen), ..facts }
}

#[track_caller]
fn certain(facts: &Facts) -> Condition {
    let Finding::Certain(verdict) = facts.judge() else { panic!("{:?}", facts.judge()) };
    verdict.condition
}

#[track_caller]
fn suspected(facts: &Facts) -> Condition {
    let Finding::Suspected(verdict) = facts.judge() else { panic!("{:?}", facts.judge()) };
    verdict.condition
}

fn without_map(dialect: &str, map_topic: MapTopic) -> Facts {
    facts(|facts, seen| {
        (facts.dialect, facts.map_topic) = (dialect.into(), map_topic);
        (seen.map_publishers, seen.map_bytes) = (ids(&[]), None);
    })
}

#[test]
fn ready_needs_a_publisher_and_a_sample_on_both_topics() {
    assert_eq!(certain(&facts(|_, _| {})), Publishing);
    assert_eq!(suspected(&facts(|_, seen| seen.clock_publishers.clear())), NoPublisher);
    assert_eq!(suspected(&facts(|_, seen| seen.clock_ticking = false)), NoData);
    assert_eq!(suspected(&facts(|_, seen| seen.map_publishers.clear())), NoMap);
    assert_eq!(suspected(&facts(|_, seen| seen.map_bytes = None)), NoData);
}

#[test]
fn the_map_is_waived_only_for_a_build_that_lacks_it_or_on_request() {
    for release in ["0.9.16", "0.10.0", "ue5-dev", "1.0"] {
        assert_eq!(certain(&without_map(release, MapTopic::Unspecified)), ClockOnly);
        assert_eq!(suspected(&without_map(release, MapTopic::Required)), NoMap);
    }
    for other in ["dev", "unknown"] {
        assert_eq!(suspected(&without_map(other, MapTopic::Unspecified)), NoMap);
        assert_eq!(certain(&without_map(other, MapTopic::Waived)), ClockOnly);
    }
    let lookalike = facts(|facts, seen| (facts.dialect, seen.map_bytes) = ("0.10.0".into(), None));
    assert_eq!(suspected(&lookalike), NoData);
}

#[test]
fn a_silent_clock_is_judged_by_what_the_world_does() {
    let silent = |world| facts(|facts, seen| (facts.world, seen.clock_ticking) = (world, false));
    assert_eq!(certain(&silent(World::AwaitingTick)), WaitingForTick);
    assert_eq!(silent(World::Busy).judge(), Finding::Undecided);
    let mapless = Facts { world: World::AwaitingTick, ..without_map("dev", MapTopic::Unspecified) };
    assert_eq!(suspected(&mapless), NoMap);
}

#[test]
fn preexisting_publishers_do_not_count() {
    assert_eq!(suspected(&facts(|facts, _| facts.preexisting = ids(&["clock"]))), NoPublisher);
    assert_eq!(suspected(&facts(|facts, _| facts.preexisting = ids(&["map"]))), NoMap);
    let two = facts(|facts, seen| {
        (facts.preexisting, seen.clock_publishers) = (ids(&["bag"]), ids(&["bag", "clock"]))
    });
    assert_eq!(certain(&two), MultipleClocks);
}

#[test]
fn a_new_clock_on_domain_zero_matters_only_when_ours_is_missing() {
    assert_eq!(certain(&facts(|facts, _| facts.clock_on_default_domain = true)), Publishing);
    let wrong_domain = facts(|facts, seen| {
        (facts.clock_on_default_domain, *seen) = (true, Observation::default())
    });
    assert_eq!(suspected(&wrong_domain), WrongDomain);
    assert_eq!(certain(&Facts { dialect: "0.9.16".into(), ..wrong_domain }), WrongDomain);
}

#[test]
fn without_a_probe_nothing_is_ready_and_the_log_still_counts() {
    let broken = Facts { state: ProbeState::Failed("no such file".into()), ..facts(|_, _| {}) };
    assert_eq!(certain(&broken), CannotVerify);
    assert_eq!(suspected(&Facts { state: ProbeState::Pending, ..broken.clone() }), CannotVerify);
    assert_eq!(
        certain(&Facts { disabled_by: Some((String::new(), Ros2Notice::NotBuilt)), ..broken }),
        Disabled
    );
}

#[test]
fn a_suspected_fault_is_reported_only_once_it_has_lasted() {
    let start = Instant::now();
    let mut debounce = Debounce::new(Duration::from_secs(10));
    let mut at = |seconds, finding| {
        debounce
            .update(finding, start + Duration::from_secs(seconds))
            .map(|verdict| verdict.condition)
    };
    let suspect = |condition| Finding::Suspected(verdict(condition, "", ""));
    assert_eq!(at(0, suspect(NoPublisher)), None);
    assert_eq!(at(9, suspect(NoData)), None);
    assert_eq!(at(10, suspect(NoData)), Some(NoData));
    assert_eq!(at(11, Finding::Certain(verdict(Publishing, "", ""))), Some(Publishing));
    assert_eq!(at(12, suspect(NoData)), None);
    assert_eq!(at(20, Finding::Undecided), None);
    assert_eq!(at(100, suspect(NoData)), None);
    assert_eq!(at(110, suspect(NoData)), Some(NoData));
}
