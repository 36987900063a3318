use std::collections::HashSet;
use std::net::TcpListener;

use carlad_launch::*;

use crate::support::{Tree, unrecorded};

#[test]
fn separate_allocators_hand_out_disjoint_ports() {
    let threads: Vec<_> = (0..32)
        .map(|_| std::thread::spawn(|| PortAllocator::default().reserve("x", None).unwrap()))
        .collect();
    let held: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    let ports = held
        .iter()
        .map(PortReservation::ports)
        .flat_map(|p| [p.rpc, p.streaming(), p.secondary(), p.traffic_manager]);
    assert_eq!(ports.collect::<HashSet<_>>().len(), 128);
}

#[test]
fn the_secondary_port_is_held_until_the_reservation_drops() {
    let allocator = PortAllocator::default();
    let first = allocator.reserve("first", None).unwrap();
    let secondary = Some(first.ports().secondary());
    let held = || matches!(allocator.reserve("second", secondary), Err(PortError::Held { holder, .. }) if holder == "first");
    assert!(held());
    assert!(matches!(
        PortAllocator::default().reserve("other", secondary),
        Err(PortError::HeldElsewhere(_))
    ));
    drop(first);
    assert!(!held());
}

#[test]
fn a_bound_port_is_refused_unless_readopted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let rpc = listener.local_addr().unwrap().port();
    let (allocator, ports) = (PortAllocator::default(), Ports { rpc, traffic_manager: rpc - 1 });
    assert!(!ports.can_bind());
    assert!(
        matches!(allocator.reserve("new", Some(rpc)), Err(PortError::InUse(port)) if port == rpc)
    );
    assert_eq!(check_ports(&allocator, Some(rpc)).status, Status::Fail);
    assert_eq!(allocator.readopt("old", ports).ports(), ports);
    assert!(matches!(allocator.reserve("new", Some(65534)), Err(PortError::OutOfRange(_))));
}

#[test]
fn adopted_ports_are_kept_although_another_carlad_has_claimed_them() {
    let other = PortAllocator::default().reserve("other", None).unwrap();
    let (allocator, ports) = (PortAllocator::default(), other.ports());
    let _adopted = allocator.readopt("old", ports);
    drop(other);
    assert_eq!(allocator.holder(ports.traffic_manager).as_deref(), Some("old"));
}

#[test]
fn ports_that_are_set_aside_are_never_picked() {
    let picked = PortAllocator::sparing(2000..3000).reserve("any", None).unwrap();
    assert!(picked.ports().rpc >= 3002, "{picked:?}");
}

#[tokio::test]
async fn the_ports_of_a_booting_simulator_are_not_picked_after_its_daemon_has_gone() {
    // No other test picks this high, so the first ports would be the next choice again.
    let pick = || PortAllocator::sparing(2000..7000).reserve("any", None).unwrap();
    let (tree, ports) = (Tree::with(&[]), pick().ports());
    let boot = tree.shell("exec sleep 1000");
    let _booting = ProcessGroup::spawn_on(Some(ports), &boot, &tree.options(), unrecorded).unwrap();
    assert!(pick().ports().rpc > ports.secondary());
    PortAllocator::default().reserve("named", Some(ports.rpc)).unwrap();
}
