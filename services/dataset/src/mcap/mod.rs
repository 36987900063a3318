//! The MCAP format: ROS 2 messages in one file, with a chunk for each frame.

mod metadata;
mod schemas;

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use carlad_api::v1;
use carlad_wire::SensorKind;
use mcap::{
    Compression, WriteOptions, Writer,
    records::{MessageHeader, Metadata, op},
    write::NoSeek,
};
use parking_lot::Mutex;

use self::metadata::Channel;
use super::{
    dataset::{DatasetSpec, EncodedFrame, Format, Reading},
    files::Files,
};
use crate::{
    Error, Result,
    ros::{Bag, Message, names},
};

const FILE: &str = "dataset.mcap";
/// The metadata record that holds the manifest, so that the file can travel alone, and its key.
const METADATA: [&str; 2] = ["carlad", "manifest"];

/// Zstandard's fastest usual level.
const ZSTD_LEVEL: u32 = 1;

/// ROS 2 messages in one MCAP file, in ROS axes.
pub struct Mcap {
    writer: Writer<NoSeek<SharedBuffer>>,
    buffer: SharedBuffer,
    options: v1::BagOptions,
    /// By topic.
    channels: BTreeMap<String, Channel>,
    /// The first and the last frame's time.
    times: Option<(u64, u64)>,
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
    fn write(&mut self, message: &Message, sequence: u32, time: u64) -> Result<()> {
        let Message { topic, kind, data } = message;
        let topic = self.options.renamed_topics.get(topic).unwrap_or(topic);
        let channel = match self.channels.get_mut(topic) {
            Some(channel) if channel.kind == *kind => channel,
            Some(_) => return Err(Error::RosTopicTaken(topic.clone())),
            None => {
                let (name, definition) = (kind.replace('/', "/msg/"), schemas::definition(kind));
                let schema = self.writer.add_schema(&name, "ros2msg", definition.as_bytes())?;
                let qos = metadata::qos(&message.topic);
                let entries = BTreeMap::from([("offered_qos_profiles".into(), qos.clone())]);
                let id = self.writer.add_channel(schema, topic, "cdr", &entries)?;
                self.channels.entry(topic.clone()).or_insert(Channel { id, kind, qos, count: 0 })
            }
        };
        channel.count += 1;
        let channel_id = channel.id;
        let header = MessageHeader { channel_id, sequence, log_time: time, publish_time: time };
        Ok(self.writer.write_to_known_channel(&header, data)?)
    }

    fn drain_into(&self, files: &mut Files) {
        files.append(FILE, std::mem::take(&mut *self.buffer.0.lock()).into());
    }
}

impl Format for Mcap {
    const NAME: &str = "mcap";

    type Encoded = Vec<Message>;

    fn check<'a>(sensors: impl IntoIterator<Item = (&'a str, SensorKind)>) -> Result<()> {
        names::check_distinct(sensors)
    }

    fn begin(spec: &DatasetSpec, files: &mut Files) -> Result<Self> {
        let bag = &spec.bag;
        let buffer = SharedBuffer::default();
        let options = (WriteOptions::new().profile("ros2"))
            .library(concat!("carlad ", env!("CARGO_PKG_VERSION")))
            .disable_seeking(true)
            .chunk_size(None)
            .compression(bag.zstd.then_some(Compression::Zstd))
            .compression_level(ZSTD_LEVEL)
            // More threads would be started anew for each frame.
            .compression_threads(0)
            // Each chunk has a checksum of its own.
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(buffer.clone()))?;
        let mcap =
            Self { writer, buffer, options: bag.clone(), channels: BTreeMap::new(), times: None };
        mcap.drain_into(files);
        Ok(mcap)
    }

    fn encode(spec: &DatasetSpec, reading: Reading) -> Result<Vec<Message>> {
        Bag { spec }.of_reading(&reading)
    }

    fn add(
        &mut self,
        spec: &DatasetSpec,
        EncodedFrame { truth, readings, map_objects, .. }: EncodedFrame<'_, Vec<Message>>,
        files: &mut Files,
    ) -> Result<()> {
        let (time, bag) = (spec.span.nanoseconds_at(truth.line.frame), Bag { spec });
        let fixed = self.times.is_none().then(|| bag.static_transforms());
        let of_world = bag.of_truth(truth).into_iter().chain(fixed);
        let of_world =
            of_world.chain(bag.of_json(&serde_json::to_string(&truth.line)?, map_objects));
        self.times = Some((self.times.map_or(time, |(first, _)| first), time));
        for message in
            of_world.chain(bag.of_pseudo_sensors(truth)).chain(readings.into_iter().flatten())
        {
            self.write(&message, truth.line.frame as u32, time)?;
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

    fn summary(&self) -> Option<v1::FileWrite> {
        let times = self.times.unwrap_or_default();
        self.options.metadata.then(|| metadata::file(FILE, &self.channels, times))
    }

    fn finish(mut self, manifest: &str, files: &mut Files) -> Result<()> {
        let [name, key] = METADATA.map(String::from);
        let metadata = Metadata { name, metadata: [(key, manifest.into())].into() };
        self.writer.write_metadata(&metadata).and_then(|()| self.writer.finish())?;
        self.drain_into(files);
        Ok(())
    }
}
