use carlad_roads::Network;

use super::*;

const ROAD: [u8; 3] = [205, 209, 214];
const PAVEMENT: [u8; 3] = [236, 227, 211];

fn drawn<'a>(
    frames: &[Frame],
    change: impl FnOnce(&mut PlotOptions<'a>),
    roads: Option<&'a Network>,
) -> Result<Plot> {
    let mut options = PlotOptions::default();
    change(&mut options);
    options.roads = roads;
    plot_with(open(&record(frames)), &options)
}

fn svg(plot: &Plot) -> String {
    let mut svg = Vec::new();
    plot.write_svg(&mut svg).unwrap();
    String::from_utf8(svg).unwrap()
}

/// Gives the colour at a place, in a picture of a drive along y = 4 from x = 0 to x = 100.
fn colours(plot: &Plot) -> impl Fn(f64, f64) -> [u8; 3] + use<> {
    let mut file = Vec::new();
    plot.write_png(&mut file).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    move |x, y| {
        let scale = 730.0 / 112.0;
        let (column, row) = (435.0 + (x - 50.0) * scale, 415.0 + (y - 4.0) * scale);
        bytes.as_chunks().0[row as usize * 1200 + column as usize]
    }
}

/// 2 m/s for 10 s, and then 8 m/s for 10 s.
fn slow_then_fast() -> Vec<Frame> {
    drive(
        "hero",
        (0..=20).map(|second| f64::from(if second < 10 { 2 * second } else { 8 * second - 60 })),
    )
}

/// Roads from x = -1000, one for each y of the file, with a broken line, and on their right a lane
/// of 6 m and a pavement of 2 m.
fn town(ys: impl IntoIterator<Item = f64>) -> Network {
    let lane = |id, kind, width| {
        format!(
            "<lane id='{id}' type='{kind}'><width sOffset='0' a='{width}' b='0' c='0' d='0'/></lane>"
        )
    };
    let lanes = lane(-1, "driving", 6) + &lane(-2, "sidewalk", 2);
    let road = |y| {
        format!(
            "<road length='2000'><planView><geometry s='0' x='-1000' y='{y}' hdg='0' length='2000'>\
             <line/></geometry></planView><lanes><laneSection s='0'><center><lane id='0'>\
             <roadMark sOffset='0' type='broken' color='yellow'/></lane></center>\
             <right>{lanes}</right></laneSection></lanes></road>"
        )
    };
    Network::parse(&format!(
        "<OpenDRIVE>{}</OpenDRIVE>",
        String::from_iter(ys.into_iter().map(road))
    ))
    .unwrap()
}

#[test]
fn roads_lie_under_the_track_and_end_at_the_maps_border() {
    let plot = drawn(&slow_then_fast(), |_| {}, Some(&town([0.0, 500.0]))).unwrap();
    let at = colours(&plot);
    assert_eq!([at(-5.0, 2.0), at(-5.0, 7.0), at(-5.0, -2.0)], [ROAD, PAVEMENT, [255; 3]]);
    assert_eq!([at(-7.0, 2.0), at(107.0, 2.0)], [[255; 3]; 2]);
    assert_ne!(at(30.0, 4.0), ROAD);

    let picture = svg(&plot);
    let paint = picture.lines().find(|line| line.contains("#fae88c")).unwrap();
    assert_eq!(paint.matches('M').count(), 19, "112 m have a dash every 6 m");
    let elsewhere = drawn(&slow_then_fast(), |_| {}, Some(&town([500.0]))).unwrap();
    assert!(svg(&elsewhere).contains("no road is in view") && !picture.contains("no road"));
}

#[test]
fn any_number_of_roads_makes_a_small_picture() {
    let crowded = town((0..5000).map(|road| f64::from(road) / 100.0));
    let picture = svg(&drawn(&slow_then_fast(), |_| {}, Some(&crowded)).unwrap());
    assert!(picture.len() < 2_500_000 && picture.contains("some are not shown"));
}

#[test]
fn a_tracks_colour_is_its_speed_or_else_its_actors() {
    let plot = drawn(&slow_then_fast(), |_| {}, None).unwrap();
    let (at, picture) = (colours(&plot), svg(&plot));
    let legend = |speed: &str| {
        let lines = Vec::from_iter(picture.lines().skip_while(|line| !line.contains("in m/s")));
        let band = lines.windows(2).find(|pair| pair[1].contains(&format!(">{speed}<")));
        hex::decode(&band.unwrap()[0].split_once('#').unwrap().1[..6]).unwrap()
    };
    assert_eq!([at(10.0, 4.0), at(60.0, 4.0)].map(Vec::from), [legend("2"), legend("8")]);
    assert_ne!(legend("2"), legend("8"));

    let at = colours(&drawn(&slow_then_fast(), |it| it.colour_by = ColourBy::Actor, None).unwrap());
    assert_eq!([at(10.0, 4.0), at(60.0, 4.0)], [[0, 114, 178]; 2]);
}

#[test]
fn time_marks_lie_where_the_actor_was() {
    let plot = drawn(&slow_then_fast(), |_| {}, None).unwrap();
    let picture = svg(&plot);
    assert!(picture.contains("every 2 s") && picture.contains(">12 s<"));
    let is_mark = |x: f64| {
        picture
            .contains(&format!("cx='{:.1}' cy='415.0' r='3'", 435.0 + (x - 50.0) * 730.0 / 112.0))
    };
    assert_eq!([4.0, 6.0, 36.0, 44.0].map(is_mark), [true, false, true, false]);
}

#[test]
fn a_range_leaves_out_what_happened_before_and_after() {
    let mut frames = slow_then_fast();
    for second in [1, 12, 19] {
        frames[second].contacts.push(contact(SCENERY));
    }
    for (id, second) in [(2, 1), (3, 18)] {
        frames[second].spawns.push(spawn(id, ActorKind::Walker, ""));
        frames[second].positions.push(Position { id, ..Position::default() });
        frames[second + 1].destroyed.push(id);
    }
    let between = |start, end| drawn(&frames, |it| it.times = start..=end, None);
    let picture = svg(&between(10.0, 15.0).unwrap());
    for shown in ["10.0 to 15.0 s of 20.0 s", "collision (1)", ">12.5 s<", ">10 m<"] {
        assert!(picture.contains(shown), "{shown}");
    }
    assert!(!picture.contains("walker") && !picture.contains("not shown"));
    for (start, end) in [(-1.0, 5.0), (5.0, 4.0), (21.0, 30.0), (f64::NAN, 5.0)] {
        assert!(matches!(between(start, end), Err(Error::BadArgument { .. })), "{start} {end}");
    }
}
