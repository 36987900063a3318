//! Reads small road networks whose geometry is known. The official client's view of them is in
//! `tests/interop/test_lane_centres.py`.
#![allow(clippy::unwrap_used)]

mod lanes;
mod refusals;
mod signals;

use carlad_roads::{Network, Point};

const LINE: &str =
    r#"<planView><geometry s="0" x="0" y="0" hdg="0" length="100"><line/></geometry></planView>"#;

fn lane(id: i32, inside: &str) -> String {
    format!(r#"<lane id="{id}" type="driving"><width sOffset="0" a="4"/>{inside}</lane>"#)
}

/// A section with one lane each way.
fn section(s: f64) -> String {
    let (left, right) = (lane(1, ""), lane(-1, ""));
    format!(r#"<laneSection s="{s}"><left>{left}</left><right>{right}</right></laneSection>"#)
}

fn road(id: u32, inside: &str) -> String {
    format!("<road id=\"{id}\" length=\"100\" junction=\"-1\">\n{inside}\n</road>\n")
}

fn file(inside: &str) -> String {
    format!("<OpenDRIVE>\n{inside}</OpenDRIVE>")
}

/// A file with one road that has one lane each way.
fn one_road(plan: &str) -> String {
    file(&road(1, &format!("{plan}<lanes>{}</lanes>", section(0.0))))
}

fn read(text: &str) -> Network {
    Network::parse(text).unwrap()
}

#[track_caller]
fn assert_near(found: Point, [x, y, z]: [f64; 3]) {
    assert!((found - Point { x, y, z }).length() < 0.015, "{found:?} is not at {x}, {y}, {z}");
}
