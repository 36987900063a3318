//! The MCAP format: ROS 2 messages in one file, with a chunk for each frame.

mod axes;
mod cdr;
mod messages;
mod names;
mod schemas;

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use mcap::{
    McapResult, WriteOptions, Writer,
    records::{MessageHeader, Metadata, op},
    write::NoSeek,
};
use parking_lot::Mutex;

use self::messages::Message;
use super::{
    dataset::{Layout, Plan, Reading, Scene},
    fault,
    files::Files,
};
use crate::{Result, sensor};

const FILE: &str = "dataset.mcap";
/// The metadata record that holds the manifest, so that the file can travel alone, and its key.
const METADATA: [&str; 2] = ["carlad", "manifest"];

pub(super) struct Mcap {
    writer: Writer<NoSeek<Outbox>>,
    outbox: Outbox,
    channels: HashMap<String, u16>,
}

/// What the writer has written and the client has yet to get.
#[derive(Clone, Debug, Default)]
struct Outbox(Arc<Mutex<Vec<u8>>>);

impl Write for Outbox {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.lock().write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Mcap {
    fn write(&mut self, message: &Message, sequence: u32, time: u64) -> McapResult<()> {
        let Message { topic, kind, data } = message;
        if !self.channels.contains_key(topic) {
            let (name, definition) = (kind.replace('/', "/msg/"), schemas::definition(kind));
            let schema = self.writer.add_schema(&name, "ros2msg", definition.as_bytes())?;
            // rosbag2 looks for this entry, and takes an empty one for the default.
            let qos = BTreeMap::from([("offered_qos_profiles".into(), String::new())]);
            let channel = self.writer.add_channel(schema, topic, "cdr", &qos)?;
            self.channels.insert(topic.clone(), channel);
        }
        let channel_id = self.channels[topic];
        let header = MessageHeader { channel_id, sequence, log_time: time, publish_time: time };
        self.writer.write_to_known_channel(&header, data)
    }

    fn hand_over(&self, files: &mut Files) {
        files.append(FILE, std::mem::take(&mut *self.outbox.0.lock()).into());
    }
}

impl Layout for Mcap {
    const NAME: &str = "mcap";

    type Encoded = Vec<Message>;

    fn check(sensors: &[sensor::Plan]) -> Result<()> {
        names::check_distinct(sensors)
    }

    fn begin(_plan: &Plan, files: &mut Files) -> Result<Self> {
        let outbox = Outbox::default();
        let options = (WriteOptions::new().profile("ros2"))
            .library(concat!("carlad ", env!("CARGO_PKG_VERSION")))
            .disable_seeking(true)
            .chunk_size(None)
            // Each chunk has a checksum of its own.
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(outbox.clone())).map_err(fault)?;
        let mcap = Self { writer, outbox, channels: HashMap::new() };
        mcap.hand_over(files);
        Ok(mcap)
    }

    fn encode(plan: &Plan, reading: Reading) -> Result<Vec<Message>> {
        Ok(messages::of_reading(plan, &reading))
    }

    fn add(
        &mut self,
        plan: &Plan,
        scene: &Scene,
        readings: Vec<Vec<Message>>,
        files: &mut Files,
    ) -> Result<()> {
        let time = plan.span.nanoseconds_at(scene.index);
        let of_scene = messages::of_scene(plan, scene);
        for message in of_scene.into_iter().chain(readings.into_iter().flatten()) {
            self.write(&message, scene.index as u32, time).map_err(fault)?;
        }
        self.writer.flush().map_err(fault)?;
        self.hand_over(files);
        Ok(())
    }

    /// The manifest and a footer without an index, as an index would grow with every frame. The
    /// `mcap` crate cannot end a file and then go on, so these records are spelt out.
    fn tail(manifest: &str) -> Bytes {
        let sized = |data: &[u8]| [&(data.len() as u32).to_le_bytes(), data].concat();
        let record =
            |op: u8, body: &[u8]| [&[op][..], &(body.len() as u64).to_le_bytes(), body].concat();
        let [name, key] = METADATA.map(|text| sized(text.as_bytes()));
        let entries = sized(&[key, sized(manifest.as_bytes())].concat());
        let (no_checksum, no_summary) = ([0; 4], [0; 20]);
        let records = [
            record(op::METADATA, &[name, entries].concat()),
            record(op::DATA_END, &no_checksum),
            record(op::FOOTER, &no_summary),
            mcap::MAGIC.into(),
        ];
        records.concat().into()
    }

    fn finish(mut self, manifest: &str, files: &mut Files) -> Result<()> {
        let [name, key] = METADATA.map(String::from);
        let metadata = Metadata { name, metadata: [(key, manifest.into())].into() };
        self.writer.write_metadata(&metadata).and_then(|()| self.writer.finish()).map_err(fault)?;
        self.hand_over(files);
        Ok(())
    }
}
