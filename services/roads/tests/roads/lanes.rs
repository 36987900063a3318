use std::fs;

use carlad_roads::{MarkKind, Network};

use crate::{LINE, assert_near, file, lane, one_road, read, road, section};

const SPIRALS: &str = include_str!("../files/spirals.xodr");

#[test]
fn a_straight_lane_is_two_points_in_carlas_frame() {
    let town = read(&one_road(LINE));
    let [right, left] = &town.lanes[..] else { panic!("{:?}", town.lanes) };
    assert_eq!((right.id, right.is_forward, left.id, left.is_forward), (-1, true, 1, false));
    assert_eq!((right.points.len(), right.span()), (2, (0.0, 100.0)));
    assert_near(right.at(30.0).centre(), [30.0, 2.0, 0.0]);
    assert_near(left.at(500.0).outer, [100.0, -4.0, 0.0]);
    assert_near(left.direction(0.0), [-1.0, 0.0, 0.0]);
}

#[test]
fn traffic_that_keeps_left_runs_the_other_way() {
    let town = read(&one_road(LINE).replace("<road ", r#"<road rule="LHT" "#));
    assert_near(town.lanes[0].direction(50.0), [-1.0, 0.0, 0.0]);
}

#[test]
fn a_spiral_of_one_curvature_is_the_arc() {
    for shape in [r#"<arc curvature="0.05"/>"#, r#"<spiral curvStart="0.05" curvEnd="0.05"/>"#] {
        let town = read(&one_road(&LINE.replace("<line/>", shape)));
        for s in (0..=100).map(f64::from) {
            let (sin, cos) = (s / 20.0).sin_cos();
            assert_near(town.lanes[0].at(s).outer, [24.0 * sin, 24.0 * cos - 20.0, 0.0]);
        }
    }
}

#[test]
fn an_s_bend_is_not_taken_for_its_chord() {
    // Zero at 0, 50 and 100 m.
    let lanes = format!(
        r#"<lanes><laneOffset s="0" b="0.5" c="-0.015" d="0.0001"/>{}</lanes>"#,
        section(0.0)
    );
    let town = read(&file(&road(1, &format!("{LINE}{lanes}"))));
    assert_near(town.lanes[0].at(25.0).inner, [25.0, -4.6875, 0.0]);
}

#[test]
fn a_step_between_two_records_stays_a_step() {
    let narrow = lane(-1, r#"<width sOffset="30" a="2"/>"#);
    let lanes = format!(
        r#"<lanes>{}<laneSection s="20"><right>{narrow}</right></laneSection></lanes>"#,
        section(0.0)
    );
    let town = read(&file(&road(1, &format!("{LINE}{lanes}"))));
    let lane = &town.lanes[2];
    assert_eq!((lane.section, lane.span()), (1, (20.0, 100.0)));
    assert_eq!([49.9, 50.1].map(|s| lane.at(s).width()), [4.0, 2.0]);
}

#[test]
fn marks_follow_outer_edges_and_name_their_lines_from_the_left() {
    let marks = r#"<roadMark sOffset="0" type="solid broken" color="yellow" width="0.2"/>
        <roadMark sOffset="40" type="none"/><roadMark sOffset="70" type="curb"/>"#;
    let (left, right) = (lane(1, marks), lane(-1, marks));
    let lanes = format!(
        r#"<lanes><laneSection s="0"><left>{left}</left><right>{right}</right></laneSection></lanes>"#
    );
    let town = read(&file(&road(1, &format!("{LINE}{lanes}"))));
    let found = Vec::from_iter(town.marks.iter().map(|it| (it.kind, it.colour.as_str(), it.s)));
    let curb = (MarkKind::Curb, "white", 70.0);
    assert_eq!(
        found,
        [
            (MarkKind::SolidBroken, "yellow", 0.0),
            curb,
            (MarkKind::BrokenSolid, "yellow", 0.0),
            curb
        ]
    );
    assert_near(*town.marks[0].points.last().unwrap(), [40.0, 4.0, 0.0]);
    assert_near(town.marks[3].points[0], [70.0, -4.0, 0.0]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{SPIRALS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = SPIRALS.replace("bend", "Straße").chars().map(|it| it as u8).collect();
    let saved: [Vec<u8>; 5] = [
        format!("\u{feff}{}", SPIRALS.replace('\n', "\r\n")).into(),
        format!("\n<!-- <road> -->{}", SPIRALS.replace('"', "'")).into(),
        SPIRALS.replace("=\"0", "= \" 0").replace("bend", "A & B").into(),
        utf16,
        latin1,
    ];
    let (clean, folder) = (read(SPIRALS), tempfile::tempdir().unwrap());
    assert_eq!(clean.geo_reference, "+proj=tmerc +lat_0=49 +lon_0=8");
    for (index, bytes) in saved.iter().enumerate() {
        fs::write(folder.path().join("town.xodr"), bytes).unwrap();
        assert!(Network::open(folder.path().join("town.xodr")).unwrap() == clean, "form {index}");
    }
}
