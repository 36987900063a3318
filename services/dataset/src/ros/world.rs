//! The world's state as messages. Each stamp is in nanoseconds.

use carlad_api::v1;
use carlad_wire::Transform;

use super::{Topic, axes, cdr::Cdr, names, sensor::covariance};
use crate::geometry::{box_in_world, transform};

/// How many steps a marker outlives its actor, and the least time in seconds.
const MARKER_LIFE: (f64, f64) = (2.0, 0.5);

/// The types of the messages that this module writes.
pub mod kind {
    #![allow(missing_docs, reason = "each value is its description")]
    pub const ODOMETRY: &str = "nav_msgs/Odometry";
    pub const SPEED: &str = "std_msgs/Float32";
    pub const MARKERS: &str = "visualization_msgs/MarkerArray";
    pub const TEXT: &str = "std_msgs/String";
}

/// A frame's pose within another.
#[derive(Clone, Debug)]
pub struct Link {
    pub(super) parent: String,
    pub(super) child: String,
    pub(super) pose: axes::Pose,
}

impl Link {
    /// The pose is in CARLA's axes.
    pub fn new(parent: &str, child: &str, pose: Transform) -> Self {
        Self { parent: parent.into(), child: child.into(), pose: axes::pose(pose) }
    }
}

/// Where [`clock`] goes.
pub fn clock_topic() -> Topic {
    Topic::new("/clock", "rosgraph_msgs/Clock")
}

/// Where the [`transforms`] go that change.
pub fn tf_topic() -> Topic {
    Topic::new("/tf", "tf2_msgs/TFMessage")
}

/// Where the [`transforms`] go that stay.
pub fn static_tf_topic() -> Topic {
    Topic::new("/tf_static", "tf2_msgs/TFMessage").latched()
}

/// Where the [`markers`] go that show only the vehicle with this name.
pub fn own_marker_topic(vehicle: &str) -> Topic {
    Topic::new(names::live_topic(vehicle) + "/marker", kind::MARKERS)
}

/// A `rosgraph_msgs/Clock`.
pub fn clock(stamp: u64) -> Vec<u8> {
    Cdr::new().time(stamp).finish()
}

/// A `std_msgs/String`.
pub fn text(text: &str) -> Vec<u8> {
    Cdr::new().string(text).finish()
}

/// A `tf2_msgs/TFMessage`.
pub fn transforms(stamp: u64, links: &[Link]) -> Vec<u8> {
    let add = |cdr: Cdr, it: &Link| cdr.header(stamp, &it.parent).string(&it.child).put(it.pose);
    links.iter().fold(Cdr::new().length(links.len()), add).finish()
}

/// A `nav_msgs/Odometry`, whose twist is in the actor's own `frame`.
pub fn odometry(stamp: u64, frame: &str, actor: &v1::Actor) -> Vec<u8> {
    let pose = transform(actor.pose);
    let own = |vector: Option<_>| vector.map(|it| axes::rotated(pose.rotation.inverse(), it));
    (Cdr::stamped(stamp, names::WORLD).string(frame).put(axes::pose(pose)).put([0f64; 36]))
        .put(axes::vector(own(actor.velocity)))
        .put(axes::turn_rate(own(actor.angular_velocity)))
        .put(covariance::<36>(actor.velocity))
        .finish()
}

/// Metres a second along the actor's own x. NaN if its velocity is not known.
pub fn forward_speed(actor: &v1::Actor) -> f64 {
    let inward = transform(actor.pose).rotation.inverse();
    actor.velocity.map_or(f64::NAN, |velocity| axes::rotated(inward, velocity).x)
}

/// A `std_msgs/Float32` of [`forward_speed`].
pub fn speedometer(actor: &v1::Actor) -> Vec<u8> {
    Cdr::new().put([forward_speed(actor) as f32]).finish()
}

/// The length, width and height of an actor's box.
pub fn box_size(actor: &v1::Actor) -> [f64; 3] {
    axes::vector(actor.bounding_box.unwrap_or_default().extent).map(|half| 2.0 * half.abs())
}

/// A `visualization_msgs/MarkerArray` of boxes, in ros-bridge's colours: green if they are `own`,
/// and otherwise red for a vehicle and blue for a walker. `step` is the seconds between messages.
pub fn markers(stamp: u64, step: f64, actors: &[&v1::Actor], own: bool) -> Vec<u8> {
    const CUBE: u32 = 1;
    const ADD: u32 = 0;
    let life = ((MARKER_LIFE.0 * step).max(MARKER_LIFE.1) * 1e9) as u64;
    let add = |cdr: Cdr, actor: &&v1::Actor| {
        let colour: [f32; 4] = match (own, actor.blueprint.starts_with("walker.")) {
            (true, _) => [0.0, 1.0, 0.0, 0.3],
            (false, false) => [1.0, 0.0, 0.0, 0.3],
            (false, true) => [0.0, 0.0, 1.0, 0.3],
        };
        let cube = (cdr.header(stamp, names::WORLD).string("").put([actor.id, CUBE, ADD]))
            .put(axes::pose(box_in_world(actor)))
            .put(box_size(actor))
            .put(colour)
            .time(life);
        // What a cube leaves empty: its points, then its texture, and then its text and mesh.
        let cube = cube.put([false]).length(0).length(0);
        let cube = cube.string("").header(0, "").string("").length(0).length(0);
        cube.string("").string("").string("").length(0).put([false])
    };
    actors.iter().fold(Cdr::new().length(actors.len()), add).finish()
}

/// A `vision_msgs/Detection3DArray`.
pub(super) fn boxes(stamp: u64, actors: &[v1::Actor]) -> Vec<u8> {
    const CERTAIN: f64 = 1.0;
    let add = |cdr: Cdr, actor: &v1::Actor| {
        (cdr.header(stamp, names::WORLD).length(1).string(&actor.blueprint).put([CERTAIN]))
            .put(axes::pose(transform(actor.pose)))
            .put([0f64; 36])
            .put(axes::pose(box_in_world(actor)))
            .put(box_size(actor))
            .string(&actor.id.to_string())
    };
    actors.iter().fold(Cdr::stamped(stamp, names::WORLD).length(actors.len()), add).finish()
}
