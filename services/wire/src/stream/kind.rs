use serde::{Deserialize, Serialize};

/// A type of sensor. The discriminant is its index in a message header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SensorKind {
    Collision,
    Depth,
    Normals,
    Dvs,
    Gnss,
    Imu,
    LaneInvasion,
    Obstacle,
    OpticalFlow,
    Radar,
    SemanticLidar,
    Lidar,
    Rss,
    Rgb,
    SemanticSegmentation,
    InstanceSegmentation,
    /// From 0.9.16. Before it, this index was the world state's.
    CosmosVisualization,
}

use SensorKind::*;

const BLUEPRINTS: [(SensorKind, &str); 17] = [
    (Collision, "sensor.other.collision"),
    (Depth, "sensor.camera.depth"),
    (Normals, "sensor.camera.normals"),
    (Dvs, "sensor.camera.dvs"),
    (Gnss, "sensor.other.gnss"),
    (Imu, "sensor.other.imu"),
    (LaneInvasion, "sensor.other.lane_invasion"),
    (Obstacle, "sensor.other.obstacle"),
    (OpticalFlow, "sensor.camera.optical_flow"),
    (Radar, "sensor.other.radar"),
    (SemanticLidar, "sensor.lidar.ray_cast_semantic"),
    (Lidar, "sensor.lidar.ray_cast"),
    (Rss, "sensor.other.rss"),
    (Rgb, "sensor.camera.rgb"),
    (SemanticSegmentation, "sensor.camera.semantic_segmentation"),
    (InstanceSegmentation, "sensor.camera.instance_segmentation"),
    (CosmosVisualization, "sensor.camera.cosmos_visualization"),
];

impl SensorKind {
    pub fn all() -> impl Iterator<Item = Self> {
        BLUEPRINTS.into_iter().map(|(kind, _)| kind)
    }

    /// Also takes the [variants](super::sensor_variants), such as the fisheye cameras.
    pub fn from_blueprint(id: &str) -> Option<Self> {
        let own = Self::all().map(|kind| (kind.blueprint(), kind));
        own.chain(super::sensor_variants()).find(|(known, _)| *known == id).map(|(_, kind)| kind)
    }

    /// To classify a message, use [`super::Message::kind`], which also knows the world state.
    pub fn from_index(index: u64) -> Option<Self> {
        Self::all().find(|kind| kind.index() == index)
    }

    pub fn blueprint(self) -> &'static str {
        BLUEPRINTS[self as usize].1
    }

    pub fn index(self) -> u64 {
        self as u64
    }

    /// Whether it needs a renderer.
    pub fn is_camera(self) -> bool {
        self.blueprint().starts_with("sensor.camera.")
    }

    /// Whether it is a lidar, plain or semantic.
    pub fn is_lidar(self) -> bool {
        matches!(self, Lidar | SemanticLidar)
    }

    /// Whether it sends on every capture. The others send only when something happens, which for
    /// the DVS camera means a change in brightness.
    pub fn is_periodic(self) -> bool {
        !matches!(self, Collision | Obstacle | Dvs) && !self.is_client_side()
    }

    /// Whether CARLA's own client computes it, so that the simulator sends nothing.
    pub fn is_client_side(self) -> bool {
        matches!(self, LaneInvasion | Rss)
    }
}
