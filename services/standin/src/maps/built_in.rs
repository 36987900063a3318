//! The built-in town: a flat figure of eight with two lanes each way, drawn here with north up.
//!
//! ```text
//!    ╭──────────── road 1 ────────────╮
//!    │                                │
//!    ╰──────────── road 0 ────────────┼──╮
//!  x = -400                    road 3 │  │ road 2
//!                                     ╰──╯
//! ```
//!
//! Its text is in OpenDRIVE's frame, whose y is the opposite of CARLA's.

use std::f64::consts::{FRAC_PI_2, PI};

use carlad_wire::{Rotation, Transform, Vec3};

use super::signs::SignGroup;
use super::town::{SPAWN_HEIGHT, Town};

const LANE_WIDTH: f64 = 3.5;
const JUNCTION: u32 = 100;
/// The junction's middle on the x axis, and the distance from there to each of its arms.
const JUNCTION_X: f64 = 620.0;
const ARM: f64 = 20.0;
/// The road of each arm, anticlockwise from the west, and whether it ends there.
const ARMS: [(usize, bool); 4] = [(0, true), (3, true), (2, false), (1, false)];
/// The signals along road 0: type, value, and x and y in CARLA's frame. One more would shift
/// the id of every actor that a client spawns, which users' tests may rely on.
const SIGNALS: [(&str, u8, f64, f64); 6] = [
    (LIGHT, 0, 50.0, 9.0),
    (LIGHT, 0, 50.0, -9.0),
    (LIGHT, 0, 150.0, 9.0),
    (LIGHT, 0, 150.0, -9.0),
    ("274", 30, 25.0, 9.0),
    ("206", 0, 110.0, -9.0),
];
/// The ids count from 1.
const STOP_SIGN: usize = SIGNALS.len();
const LIGHT: &str = "1000001";
const RED_TIME: f32 = 13.0;

/// x, y and the heading in radians.
type Pose = [f64; 3];
/// A length and a curvature.
type Piece = (f64, f64);

pub(super) fn town(name: &str) -> Town {
    let lanes = [(0.5, 0.0), (1.5, 0.0), (-0.5, 180.0), (-1.5, 180.0)];
    let spawn_points = lanes.into_iter().flat_map(|(lane, yaw)| {
        (0..10u8).map(move |row| {
            let location = Vec3::new(20.0 * f32::from(row), lane * LANE_WIDTH as f32, SPAWN_HEIGHT);
            Transform::new(location, Rotation::new(0.0, yaw, 0.0))
        })
    });
    let town = Town::new(open_drive(name)).expect("the built-in town is valid");
    // The two lights that face each other show one colour, as at a pedestrian crossing.
    let pair =
        |lights: [usize; 2]| SignGroup { controllers: vec![lights.into()], red_time: RED_TIME };
    Town {
        spawn_points: spawn_points.collect(),
        light_groups: [[0, 1], [2, 3]].map(pair).into(),
        light_tolerance: 0.01,
        ..town
    }
}

fn open_drive(name: &str) -> String {
    let junction = format!(r#"elementType="junction" elementId="{JUNCTION}""#);
    let north = [(60.0, 0.0), bend(40.0, FRAC_PI_2), (980.0, 0.0), bend(60.0, PI)];
    // Two roads, as the client mixes up the ends of one that returns to its own junction.
    let east = [(40.0, 0.0), bend(-60.0, -PI)];
    let south = [bend(-60.0, -FRAC_PI_2), (40.0, 0.0)];
    let streets = [
        street(0, [-400.0, 0.0, 0.0], &[(1000.0, 0.0)], [&contact(1, true), &junction]),
        street(1, [JUNCTION_X, ARM, FRAC_PI_2], &north, [&junction, &contact(0, false)]),
        street(2, [JUNCTION_X + ARM, 0.0, 0.0], &east, [&junction, &contact(3, false)]),
        street(3, [JUNCTION_X + 60.0, -120.0, PI], &south, [&contact(2, true), &junction]),
    ];
    let (streets, crossing) = (streets.concat(), crossing());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<OpenDRIVE>
<header revMajor="1" revMinor="4" name="{name}" vendor="carlad stand-in">
<geoReference><![CDATA[+proj=tmerc +lat_0=0 +lon_0=0]]></geoReference>
</header>
{streets}{crossing}</OpenDRIVE>
"#
    )
}

fn bend(radius: f64, turn: f64) -> Piece {
    (radius * turn, radius.recip())
}

fn contact(road: usize, is_end: bool) -> String {
    let point = if is_end { "end" } else { "start" };
    format!(r#"elementType="road" elementId="{road}" contactPoint="{point}""#)
}

/// A road outside the junction, with its marks, pavements and signals.
fn street(id: usize, start: Pose, pieces: &[Piece], links: [&str; 2]) -> String {
    let side = |sign: i32| {
        let kinds = [(1, "driving", "broken"), (2, "driving", "solid"), (3, "sidewalk", "curb")];
        kinds.map(|(id, kind, mark)| lane(sign * id, kind, mark, [sign * id; 2])).concat()
    };
    let mut signals = String::new();
    for ((kind, value, x, y), index) in SIGNALS.into_iter().zip(1..).filter(|_| id == 0) {
        signals += &signal(index, kind, value, x - start[0], -y);
    }
    // The stop sign applies at each arm too, or a Traffic Manager's cars would not give way there.
    for (_, is_end) in ARMS.into_iter().filter(|(road, _)| *road == id) {
        let length: f64 = pieces.iter().map(|(length, _)| length).sum();
        let (s, t) = if is_end { (length - 0.5, -1.0) } else { (0.5, 1.0) };
        signals +=
            &format!("\n<signalReference id=\"{STOP_SIGN}\" {}</signalReference>", place(s, t));
    }
    let lanes =
        format!("<left>{}</left>{}<right>{}</right>", side(1), centre("solid solid"), side(-1));
    let name = ["Main", "North loop", "East bend", "South bend"][id];
    road(
        &format!(r#"name="{name}" id="{id}" junction="-1""#),
        start,
        pieces,
        links,
        &lanes,
        &signals,
    )
}

/// The junction. From each arm both lanes go straight on, the inner one left and the outer one right.
fn crossing() -> String {
    let (mut roads, mut inside) = (String::new(), String::new());
    let turns = [
        (1, bend(-ARM, -FRAC_PI_2), [2].as_slice()),
        (2, (2.0 * ARM, 0.0), &[1, 2]),
        (3, bend(ARM, FRAC_PI_2), &[1]),
    ];
    for (arm, (from, from_end)) in ARMS.into_iter().enumerate() {
        let heading = arm as f64 * FRAC_PI_2;
        let start = [JUNCTION_X - ARM * heading.cos(), -ARM * heading.sin(), heading];
        for (turn, piece, driven) in turns {
            let (id, (to, to_end)) = (10 * (arm + 1) + turn, ARMS[(arm + turn) % 4]);
            let (mut lanes, mut lane_links) = (String::new(), String::new());
            for number in 1..=driven[driven.len() - 1] {
                let [before, after] =
                    [from_end, !to_end].map(|right| if right { -number } else { number });
                let is_driven = driven.contains(&number);
                lanes += &lane(
                    -number,
                    if is_driven { "driving" } else { "none" },
                    "none",
                    [before, after],
                );
                if is_driven {
                    lane_links += &format!(r#"<laneLink from="{before}" to="-{number}"/>"#);
                }
            }
            let names = format!(r#"name="Turn" id="{id}" junction="{JUNCTION}""#);
            let links = [contact(from, from_end), contact(to, to_end)];
            let lanes = format!("{}<right>{lanes}</right>", centre("none"));
            roads += &road(&names, start, &[piece], [&links[0], &links[1]], &lanes, "");
            inside += &format!(
                "<connection id=\"{id}\" incomingRoad=\"{from}\" connectingRoad=\"{id}\" \
                 contactPoint=\"start\">{lane_links}</connection>\n"
            );
        }
    }
    format!("{roads}<junction id=\"{JUNCTION}\" name=\"Crossing\">\n{inside}</junction>\n")
}

fn road(
    names: &str,
    start: Pose,
    pieces: &[Piece],
    links: [&str; 2],
    lanes: &str,
    signals: &str,
) -> String {
    let ([mut x, mut y, mut heading], mut s, mut plan) = (start, 0.0, String::new());
    for &(length, curvature) in pieces {
        let half_turn = curvature * length / 2.0;
        let (shape, chord) = match curvature {
            0.0 => ("<line/>".into(), length),
            _ => (format!(r#"<arc curvature="{curvature}"/>"#), 2.0 * half_turn.sin() / curvature),
        };
        plan += &format!(
            "<geometry s=\"{s}\" x=\"{x:.6}\" y=\"{y:.6}\" hdg=\"{heading}\" length=\"{length}\">{shape}</geometry>\n"
        );
        let (sin, cos) = (heading + half_turn).sin_cos();
        (s, x, y, heading) =
            (s + length, x + chord * cos, y + chord * sin, heading + 2.0 * half_turn);
    }
    let [before, after] = links;
    format!(
        r#"<road {names} length="{s}">
<link><predecessor {before}/><successor {after}/></link>
<planView>{plan}</planView>
<elevationProfile><elevation s="0" a="0" b="0" c="0" d="0"/></elevationProfile>
<lanes><laneOffset s="0" a="0" b="0" c="0" d="0"/><laneSection s="0">{lanes}</laneSection></lanes>
<signals>{signals}</signals>
</road>
"#
    )
}

fn lane(id: i32, kind: &str, mark: &str, [before, after]: [i32; 2]) -> String {
    let change = if mark == "broken" { "both" } else { "none" };
    format!(
        r#"
<lane id="{id}" type="{kind}" level="false"><link><predecessor id="{before}"/><successor id="{after}"/></link>
<width sOffset="0" a="{LANE_WIDTH}" b="0" c="0" d="0"/>
<roadMark sOffset="0" type="{mark}" color="white" width="0.15" laneChange="{change}"/></lane>"#
    )
}

fn centre(mark: &str) -> String {
    format!(
        r#"
<center><lane id="0" type="none" level="false">
<roadMark sOffset="0" type="{mark}" color="yellow" width="0.15" laneChange="none"/></lane></center>"#
    )
}

fn signal(id: usize, kind: &str, value: u8, s: f64, t: f64) -> String {
    let (dynamic, place) = (if kind == LIGHT { "yes" } else { "no" }, place(s, t));
    format!(
        r#"
<signal id="{id}" dynamic="{dynamic}" country="OpenDRIVE" type="{kind}" subtype="{value}" value="{value}"
 {place}</signal>"#
    )
}

/// The end of the opening tag of a signal that governs both lanes of its side of the road.
fn place(s: f64, t: f64) -> String {
    let (orientation, from, to) = if t < 0.0 { ('-', -2, -1) } else { ('+', 1, 2) };
    format!(
        r#"s="{s}" t="{t}" orientation="{orientation}"><validity fromLane="{from}" toLane="{to}"/>"#
    )
}
