//! What rosbag2 wants to know of a bag: each topic's QoS, and `metadata.yaml`.

use std::collections::BTreeMap;

use carlad_api::v1;
use serde_json::json;

use crate::ros::{MAP_OBJECTS_TOPIC, world::static_tf_topic};

/// Humble's, which later releases read too. It gives QoS policies as numbers.
const VERSION: u32 = 5;

#[derive(Debug)]
pub(super) struct Channel {
    pub id: u16,
    pub kind: &'static str,
    pub qos: String,
    pub count: u64,
}

/// The `offered_qos_profiles` of a topic. rosbag2 takes an empty one for the default.
pub(super) fn qos(topic: &str) -> String {
    const KEEP_LAST: u8 = 1;
    const RELIABLE: u8 = 1;
    const TRANSIENT_LOCAL: u8 = 1;
    const AUTOMATIC: u8 = 1;
    if topic != static_tf_topic().name && topic != MAP_OBJECTS_TOPIC {
        return String::new();
    }
    let unset = json!({ "sec": 0, "nsec": 0 });
    let profile = json!({
        "history": KEEP_LAST,
        "depth": 1,
        "reliability": RELIABLE,
        "durability": TRANSIENT_LOCAL,
        "deadline": unset,
        "lifespan": unset,
        "liveliness": AUTOMATIC,
        "liveliness_lease_duration": unset,
        "avoid_ros_namespace_conventions": false,
    });
    format!("{:#}", json!([profile]))
}

/// It is written as JSON, which is also YAML. The times are in nanoseconds.
pub(super) fn file(
    bag: &str,
    channels: &BTreeMap<String, Channel>,
    (first, last): (u64, u64),
) -> v1::FileWrite {
    let topics = channels.iter().map(|(name, channel)| {
        let topic = json!({
            "name": name,
            "type": channel.kind.replace('/', "/msg/"),
            "serialization_format": "cdr",
            "offered_qos_profiles": channel.qos,
        });
        json!({ "topic_metadata": topic, "message_count": channel.count })
    });
    let start = json!({ "nanoseconds_since_epoch": first });
    let duration = json!({ "nanoseconds": last - first });
    let count: u64 = channels.values().map(|channel| channel.count).sum();
    let information = json!({
        "version": VERSION,
        "storage_identifier": "mcap",
        "relative_file_paths": [bag],
        "starting_time": start,
        "duration": duration,
        "message_count": count,
        "topics_with_message_count": Vec::from_iter(topics),
        // These are for rosbag2's own compression, not for that within an MCAP file.
        "compression_format": "",
        "compression_mode": "",
        "files": [{ "path": bag, "starting_time": start, "duration": duration, "message_count": count }],
    });
    let text = format!("{:#}\n", json!({ "rosbag2_bagfile_information": information }));
    v1::FileWrite { path: "metadata.yaml".into(), offset: 0, data: text.into() }
}
