//! The MCAP format: ROS 2 messages in one file, with a chunk for each frame.

mod schemas;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use carlad_wire::SensorKind;
use mcap::{
    McapResult, WriteOptions, Writer,
    records::{MessageHeader, Metadata, op},
    write::NoSeek,
};
use parking_lot::Mutex;

use super::{
    dataset::{DatasetSpec, Format, FrameTruth, Reading},
    files::Files,
};
use crate::{
    Result,
    ros::{self, Message},
};

const FILE: &str = "dataset.mcap";
/// The metadata record that holds the manifest, so that the file can travel alone, and its key.
const METADATA: [&str; 2] = ["carlad", "manifest"];

/// ROS 2 messages in one MCAP file, in ROS axes.
pub struct Mcap {
    writer: Writer<NoSeek<SharedBuffer>>,
    buffer: SharedBuffer,
    channels: HashMap<String, u16>,
}

impl fmt::Debug for Mcap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcap").field("channels", &self.channels).finish_non_exhaustive()
    }
}

/// What the writer has written and the client has yet to get.
#[derive(Clone, Debug, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl Write for SharedBuffer {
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

    fn drain_into(&self, files: &mut Files) {
        files.append(FILE, std::mem::take(&mut *self.buffer.0.lock()).into());
    }
}

impl Format for Mcap {
    const NAME: &str = "mcap";

    type Encoded = Vec<Message>;

    fn check<'a>(sensors: impl IntoIterator<Item = (&'a str, SensorKind)>) -> Result<()> {
        ros::check_distinct(sensors)
    }

    fn begin(_spec: &DatasetSpec, files: &mut Files) -> Result<Self> {
        let buffer = SharedBuffer::default();
        let options = (WriteOptions::new().profile("ros2"))
            .library(concat!("carlad ", env!("CARGO_PKG_VERSION")))
            .disable_seeking(true)
            .chunk_size(None)
            // Each chunk has a checksum of its own.
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(buffer.clone()))?;
        let mcap = Self { writer, buffer, channels: HashMap::new() };
        mcap.drain_into(files);
        Ok(mcap)
    }

    fn encode(spec: &DatasetSpec, reading: Reading) -> Result<Vec<Message>> {
        Ok(ros::of_reading(spec, &reading))
    }

    fn add(
        &mut self,
        spec: &DatasetSpec,
        truth: &FrameTruth,
        readings: Vec<Vec<Message>>,
        files: &mut Files,
    ) -> Result<()> {
        let time = spec.span.nanoseconds_at(truth.index);
        let of_truth = ros::of_truth(spec, truth);
        for message in of_truth.into_iter().chain(readings.into_iter().flatten()) {
            self.write(&message, truth.index as u32, time)?;
        }
        self.writer.flush()?;
        self.drain_into(files);
        Ok(())
    }

    /// The manifest and a footer without an index, as an index would grow with every frame. The
    /// `mcap` crate cannot end a file and then go on, so these records are spelt out.
    fn trailer(manifest: &str) -> Bytes {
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
        self.writer.write_metadata(&metadata).and_then(|()| self.writer.finish())?;
        self.drain_into(files);
        Ok(())
    }
}
