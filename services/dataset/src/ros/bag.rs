//! Which messages a dataset has, under its default names or the live ones.

use carlad_api::v1;
use carlad_wire::ActorId;

use super::{
    Part, SensorTopics, Topic, names,
    world::{self, Link, kind},
};
use crate::{
    Result,
    dataset::{DatasetSpec, FrameTruth, Mount, Reading},
    geometry::{pose_view, transform},
    rig::PseudoKind,
};

/// One message, and where it is published.
#[derive(Debug)]
pub struct Message {
    /// With its leading slash.
    pub topic: String,
    /// `package/Type`.
    pub kind: &'static str,
    /// Little-endian CDR.
    pub data: Vec<u8>,
}

impl Message {
    fn new(topic: Topic, data: Vec<u8>) -> Self {
        Self { topic: topic.name, kind: topic.kind, data }
    }
}

pub(crate) const MAP_OBJECTS_TOPIC: &str = "/carla/map_objects";

/// A dataset's names. Live ones have been through [`names::complete`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bag<'a> {
    pub spec: &'a DatasetSpec,
}

impl Bag<'_> {
    pub(crate) fn of_reading(self, reading: &Reading) -> Result<Vec<Message>> {
        let Some(mount) = self.spec.sensors.get(reading.sensor) else { return Ok(Vec::new()) };
        let (stamp, sensor) = (self.spec.span.nanoseconds_at(reading.index), self.sensor(mount));
        let mut messages = Vec::new();
        for (part, topic) in sensor.topics().into_iter().filter(|it| it.0 != Part::Compressed) {
            let data = sensor.encode(part, mount, &reading.frame, stamp, Vec::new())?;
            messages.extend(data.map(|data| Message::new(topic, data)));
        }
        Ok(messages)
    }

    /// Under the default names every frame has the whole tree, so that any slice of a dataset does.
    pub(crate) fn of_truth(self, truth: &FrameTruth) -> [Message; 3] {
        let stamp = self.spec.span.nanoseconds_at(truth.line.frame);
        let moving = truth.parent_poses.iter();
        let mut links = Vec::from_iter(
            moving.map(|(id, pose)| Link::new(names::WORLD, &self.frame(*id), *pose)),
        );
        if !self.spec.bag.live_names {
            links.extend(self.mounts());
        }
        let boxes = Topic::new("/carla/actors", "vision_msgs/Detection3DArray");
        [
            Message::new(world::clock_topic(), world::clock(stamp)),
            Message::new(world::tf_topic(), world::transforms(stamp, &links)),
            Message::new(boxes, world::boxes(stamp, &truth.actors)),
        ]
    }

    /// The lines that a folder has in `actors.jsonl` and `map_objects.jsonl`.
    pub(crate) fn of_json(self, actors: &str, map_objects: Option<String>) -> Vec<Message> {
        let text = |topic, json: &str| (topic, world::text(json));
        let mut messages = vec![text(Topic::new("/carla/ground_truth", kind::TEXT), actors)];
        let latched = Topic::new(MAP_OBJECTS_TOPIC, kind::TEXT).latched();
        messages.extend(map_objects.map(|json| text(latched, &json)));
        self.where_free(messages)
    }

    pub(crate) fn static_transforms(self) -> Message {
        let stamp = self.spec.span.nanoseconds_at(0);
        Message::new(world::static_tf_topic(), world::transforms(stamp, &self.mounts()))
    }

    /// The odometry of each actor that carries sensors, and the markers.
    pub(crate) fn of_pseudo_sensors(self, truth: &FrameTruth) -> Vec<Message> {
        let (stamp, step) =
            (self.spec.span.nanoseconds_at(truth.line.frame), self.spec.span.rate.recip());
        let topic = |vehicle: Option<&str>, sensor: PseudoKind, kind| {
            Topic::new(names::live_topic(&names::within(vehicle, sensor.usual_id())), kind)
        };
        let ego = self.spec.sensors.iter().find_map(|sensor| sensor.parent);
        let others = Vec::from_iter(truth.actors.iter().filter(|actor| Some(actor.id) != ego));
        let markers = world::markers(stamp, step, &others, false);
        let mut messages = vec![(topic(None, PseudoKind::Markers, kind::MARKERS), markers)];
        for (id, pose) in &truth.parent_poses {
            let (frame, known) = (self.frame(*id), truth.actors.iter().find(|it| it.id == *id));
            let only_placed = v1::Actor { pose: Some(pose_view(*pose)), ..Default::default() };
            let (own, actor) =
                (|it, kind| topic(Some(&frame), it, kind), known.unwrap_or(&only_placed));
            messages.extend([
                (own(PseudoKind::Odometry, kind::ODOMETRY), world::odometry(stamp, &frame, actor)),
                (own(PseudoKind::Speedometer, kind::SPEED), world::speedometer(actor)),
                (
                    world::own_marker_topic(&frame),
                    world::markers(stamp, step, known.as_slice(), true),
                ),
            ]);
        }
        self.where_free(messages)
    }

    /// A sensor of the rig may have such a topic's name, and keeps it.
    fn where_free(self, mut messages: Vec<(Topic, Vec<u8>)>) -> Vec<Message> {
        let own = self.spec.sensors.iter().flat_map(|mount| self.sensor(mount).topics());
        let own = Vec::from_iter(own.map(|(_, topic)| topic.name));
        messages.retain(|(topic, _)| !own.contains(&topic.name));
        messages.into_iter().map(|(topic, data)| Message::new(topic, data)).collect()
    }

    fn live_name(&self, mount: &Mount) -> Option<&str> {
        let name = self.spec.bag.sensor_names.get(&mount.id);
        name.filter(|_| self.spec.bag.live_names).map(String::as_str)
    }

    fn sensor(self, mount: &Mount) -> SensorTopics {
        match self.live_name(mount) {
            Some(name) => SensorTopics::live(name, mount.kind),
            None => SensorTopics::of_dataset(&mount.id, mount.kind),
        }
    }

    /// The frame of an actor that carries sensors.
    fn frame(self, actor: ActorId) -> String {
        let first = self.spec.sensors.iter().find(|mount| mount.parent == Some(actor));
        match first.and_then(|mount| self.live_name(mount)) {
            Some(name) => names::live_parent(name).into(),
            None => names::parent(self.spec, actor),
        }
    }

    fn mounts(self) -> Vec<Link> {
        let links = |mount: &Mount| {
            let parent = mount.parent.map_or(names::WORLD.into(), |id| self.frame(id));
            self.sensor(mount).links(&parent, transform(Some(mount.pose)))
        };
        self.spec.sensors.iter().flat_map(links).collect()
    }
}
