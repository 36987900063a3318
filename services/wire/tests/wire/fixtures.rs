//! What the official clients sent and accepted.

use carlad_wire::{Actor, Transform, Vec3};
use serde_json::{Value as Json, json};

pub const VERSIONS: [&str; 2] = ["0.9.15", "0.9.16"];

pub fn rows(name: &str) -> Vec<Json> {
    let path = format!("{}/tests/data/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn accepted(version: &str) -> Vec<Json> {
    rows(&format!("client-{version}-accepted"))
}

pub fn bytes(row: &Json) -> Vec<u8> {
    hex::decode(row["hex"].as_str().unwrap()).unwrap()
}

pub fn value(bytes: &[u8]) -> rmpv::Value {
    rmpv::decode::read_value(&mut &*bytes).unwrap()
}

/// The result in the first accepted response to `method`.
pub fn result(version: &str, method: &str) -> rmpv::Value {
    let row = accepted(version).into_iter().find(|row| row["method"] == method).unwrap();
    value(&bytes(&row))[3].clone()
}

/// Everything that Python read must be in `ours`, but for what only its own classes know.
#[track_caller]
pub fn assert_reads_back(ours: &Json, python: &Json) {
    match python {
        Json::Object(fields) => {
            for (key, field) in fields.iter().filter(|(key, _)| *key != "python_class") {
                assert_reads_back(ours.get(key).unwrap_or_else(|| panic!("no {key}")), field);
            }
        }
        Json::Array(items) => {
            assert_eq!(ours.as_array().unwrap().len(), items.len(), "{ours} is not {python}");
            items.iter().enumerate().for_each(|(at, item)| assert_reads_back(&ours[at], item));
        }
        _ => assert_eq!(ours, python),
    }
}

/// A JSON object of the named fields of a value.
macro_rules! fields {
    ($of:expr, $($field:ident),+) => {
        serde_json::Value::from_iter([$((stringify!($field), serde_json::json!(({ $of.$field })))),+])
    };
}
pub(crate) use fields;

// These go by field name, so that a mistake in the order of fields cannot cancel itself out.

pub fn vector(v: Vec3) -> Json {
    json!([v.x, v.y, v.z])
}

pub fn pose(Transform { location, rotation }: Transform) -> Json {
    json!([vector(location), [rotation.pitch, rotation.yaw, rotation.roll]])
}

pub fn actor(actor: &Actor) -> Json {
    let bounds = actor.bounding_box;
    let attributes = actor.description.attributes.iter().map(|a| (&a.id, a.value.as_str()));
    json!({
        "id": actor.id, "parent_id": actor.parent_id, "type_id": actor.type_id(),
        "bounding_box": {"location": vector(bounds.location), "extent": vector(bounds.extent)},
        "attributes": Json::from_iter(attributes), "semantic_tags": actor.semantic_tags.to_vec(),
    })
}
