//! Reads datasets, and checks that each is what its manifest says.

use std::{collections::BTreeSet, fs, io::Cursor, path::Path};

use serde_json::Value;

pub fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn json_lines(path: impl AsRef<Path>) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Its width, and its pixels as red, green and blue.
pub fn picture(path: impl AsRef<Path>) -> (usize, Vec<[u8; 3]>) {
    let mut reader = png::Decoder::new(Cursor::new(fs::read(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width;
    (width as usize, pixels.as_chunks().0.to_vec())
}

/// The manifest of a folder that has no gap, no cut-off file and no file that is not listed.
pub fn checked_folder(folder: &Path) -> Value {
    let manifest = json(folder.join("manifest.json"));
    let [frames, actors, events] =
        ["frames", "actors", "events"].map(|name| json_lines(folder.join(format!("{name}.jsonl"))));
    assert_eq!(manifest["frame_count"], frames.len());
    assert_eq!(actors.len(), frames.len());
    for (index, frame) in frames.iter().enumerate() {
        assert_eq!(frame["frame"], index);
        let ticks = number(&frame["simulator_frame"]) - number(&frames[0]["simulator_frame"]);
        assert_eq!(ticks, index as f64);
    }
    for (id, sensor) in manifest["sensors"].as_object().unwrap() {
        let periodic = frames.iter().filter_map(|frame| frame["sensors"].get(id));
        let entries: Vec<_> =
            periodic.chain(events.iter().filter(|it| it["sensor"] == **id)).collect();
        assert_eq!(sensor["count"], entries.len(), "{id}");
        let listed: Vec<_> = entries.iter().filter_map(|entry| entry["file"].as_str()).collect();
        assert_eq!(fs::read_dir(folder.join(id)).map_or(0, Iterator::count), listed.len(), "{id}");
        for file in listed.into_iter().filter(|file| file.ends_with(".png")) {
            picture(folder.join(file));
        }
    }
    manifest
}

/// The manifest in an MCAP file whose records run without a gap to its footer, and whether the
/// file has an index. Independent readers open these files in the interop suite.
pub fn checked_mcap(path: &Path) -> (Value, bool) {
    const MAGIC: &[u8] = b"\x89MCAP0\r\n";
    let (footer, chunk, metadata) = (0x02, 0x06, 0x0c);
    let bytes = fs::read(path).unwrap();
    let mut rest = bytes.strip_prefix(MAGIC).unwrap().strip_suffix(MAGIC).unwrap();
    let mut records = Vec::new();
    while let Some((&[op, ref length @ ..], after)) = rest.split_first_chunk::<9>() {
        let body;
        (body, rest) = after.split_at(u64::from_le_bytes(*length) as usize);
        records.push((op, body));
    }
    let bodies =
        |wanted| records.iter().filter(move |(op, _)| *op == wanted).map(|(_, body)| *body);
    let before_manifest = 4 * size_of::<u32>() + "carlad".len() + "manifest".len();
    let manifest: Value =
        serde_json::from_slice(&bodies(metadata).next().unwrap()[before_manifest..]).unwrap();
    assert_eq!(manifest["frame_count"], bodies(chunk).count());
    assert_eq!(manifest, json(path.with_extension("manifest.json")));
    let (last, summary) = records.last().unwrap();
    assert_eq!((*last, rest.len()), (footer, 0));
    (manifest, summary[..8] != [0; 8])
}

/// Two folders have the same files, but for the numbers that the simulator gives out.
pub fn assert_same_frames(first: &Path, second: &Path) {
    let names = |folder: &Path| {
        BTreeSet::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name()))
    };
    assert_eq!(names(first), names(second));
    for name in names(first) {
        let paths = [first.join(&name), second.join(&name)];
        let values = match paths[0].extension().and_then(|end| end.to_str()) {
            _ if paths[0].is_dir() => {
                assert_same_frames(&paths[0], &paths[1]);
                continue;
            }
            Some("jsonl") => paths.each_ref().map(json_lines),
            Some("json") => paths.each_ref().map(|path| vec![json(path)]),
            _ => {
                assert!(
                    fs::read(&paths[0]).unwrap() == fs::read(&paths[1]).unwrap(),
                    "{paths:?} differ"
                );
                continue;
            }
        };
        assert_eq!(values[0].len(), values[1].len(), "{name:?}");
        for (one, other) in values[0].iter().zip(&values[1]) {
            assert_eq!(without_live_numbers(one), without_live_numbers(other), "{name:?}");
        }
    }
}

fn without_live_numbers(value: &Value) -> Value {
    const LIVE: [&str; 5] = ["id", "actor_id", "parent_id", "simulator_frame", "horizontal_angle"];
    match value {
        Value::Array(all) => all.iter().map(without_live_numbers).collect(),
        Value::Object(all) => {
            let kept = all
                .iter()
                .filter(|(key, value)| !(value.is_number() && LIVE.contains(&key.as_str())));
            kept.map(|(key, value)| (key, without_live_numbers(value))).collect()
        }
        other => other.clone(),
    }
}

/// The x, y, z and fourth value of each point in a lidar's or a radar's file.
pub fn points(path: impl AsRef<Path>) -> Vec<[f32; 4]> {
    let file = fs::read(path).unwrap();
    let start = file.windows(11).position(|text| text == b"end_header\n").unwrap() + 11;
    file[start..]
        .as_chunks()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|point| point.map(f32::from_le_bytes))
        .collect()
}
