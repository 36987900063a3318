//! Which module may use which, in the command line and in the daemon.

// Helpers here fail by panicking, as the tests that call them do.
#![allow(clippy::unwrap_used)]

mod graph;
mod layers;

#[test]
fn the_modules_of_the_command_line_form_no_cycle() {
    let sources = graph::read_crate("carlad");
    assert!(sources.len() > 30);
    let cyclic = graph::cyclic(graph::uses(&sources));
    assert!(cyclic.is_empty(), "{cyclic:#?}");
}
