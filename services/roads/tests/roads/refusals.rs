use carlad_roads::{Error, MAX_BYTES, Network};

use crate::{LINE, file, one_road};

fn refusal(text: &str) -> String {
    Network::parse(text).unwrap_err().to_string()
}

#[test]
fn a_broken_file_is_refused_with_its_line_and_the_cause() {
    let good = one_road(LINE);
    for (from, to, message) in [
        (
            r#"x="0""#,
            r#"x="0,5""#,
            r#"line 3: <geometry> needs a number such as 1.5 in x, not "0,5""#,
        ),
        (r#"x="0""#, r#"x="NaN""#, "line 3: <geometry> needs a number"),
        (
            r#"x="0""#,
            "x=\"\u{1b}[2J\"",
            "line 3: <geometry> needs a number such as 1.5 in x, not \"\u{fffd}[2J",
        ),
        (r#" hdg="0""#, "", "line 3: <geometry> needs the attribute hdg"),
        (r#"hdg="0""#, "hdg=0", "line 3: <geometry> has broken XML"),
        ("<line/>", "<circle/>", "line 3: <geometry> needs a line, arc"),
        (LINE, "", "line 2: <road> needs a <planView>"),
        (r#"length="100" j"#, r#"length="-1" j"#, "line 2: <road> has the impossible length"),
        (r#"id="-1""#, r#"id="1""#, "line 3: <laneSection> has two lanes with the id 1"),
        (r#"a="4""#, r#"d="1e308""#, "line 3: <laneSection> lies more than 1e8 m from the origin"),
        ("</lanes>", "", "line 4: broken XML"),
        ("</OpenDRIVE>", "", "line 5: the file is cut off inside <OpenDRIVE>"),
    ] {
        let found = refusal(&good.replace(from, to));
        assert!(found.starts_with(message), "{to}: {found}");
    }
}

#[test]
fn no_cut_off_file_is_taken_for_a_whole_one() {
    let whole = include_str!("../files/polynomials.xodr").trim_end();
    assert!((0..whole.len()).step_by(7).all(|length| Network::parse(&whole[..length]).is_err()));
}

#[test]
fn another_kind_of_file_is_no_opendrive() {
    for text in ["", "CARLA_RECORDER\0\u{1}<", "<OpenSCENARIO/>", "{\"roads\": []}", "</a>"] {
        assert!(matches!(Network::parse(text), Err(Error::NotOpenDrive)), "{text}");
    }
}

#[test]
fn deep_nesting_is_refused_where_it_passes_the_limit() {
    let nested = file(&"<userData>\n".repeat(1_000_000));
    assert_eq!(refusal(&nested), "line 33: elements are nested more than 32 deep");
}

#[test]
fn entities_are_not_expanded() {
    let entity = r#"<!DOCTYPE OpenDRIVE [<!ENTITY far "1000">]>"#;
    let text = entity.to_owned() + &one_road(LINE).replace(r#"x="0""#, r#"x="&far;""#);
    assert!(refusal(&text).ends_with(r#"not "&far;""#));
}

#[test]
fn a_few_bytes_cannot_ask_for_endless_points() {
    for shape in [r#"<arc curvature="1"/>"#, r#"<spiral curvStart="0" curvEnd="1"/>"#] {
        let coil = one_road(&LINE.replace("<line/>", shape)).replace(r#""100""#, r#""9e7""#);
        assert!(refusal(&coil).contains("needs more points than a file of this size may"));
    }
}

#[test]
fn a_spiral_far_longer_than_its_road_counts_too() {
    let plan = LINE.replace("<line/>", r#"<spiral curvStart="0" curvEnd="0"/>"#);
    assert!(refusal(&one_road(&plan.replace("100", "3900000"))).contains("needs more points"));
}

#[test]
fn a_huge_file_is_refused_unread() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(MAX_BYTES as u64 + 1).unwrap();
    let refusal = Network::open(huge.path()).unwrap_err().to_string();
    assert_eq!(refusal, "the road network is larger than the limit of 256 MiB");
}
