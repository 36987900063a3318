//! The small payloads. All but the radar's are msgpack.

use super::records::record;
use crate::{Actor, Vec3};

record! {
    pub struct RadarDetection {
        /// Along the line of sight, in m/s.
        pub velocity: f32,
        /// Radians.
        pub azimuth: f32,
        /// Radians.
        pub altitude: f32,
        pub depth: f32,
    }
}

array_struct! {
    #[derive(Copy)]
    pub struct Imu {
        /// m/s².
        pub accelerometer: Vec3,
        /// rad/s.
        pub gyroscope: Vec3,
        /// Radians from north.
        pub compass: f32,
    }
}

array_struct! {
    #[derive(Copy)]
    pub struct Gnss {
        pub latitude: f64,
        pub longitude: f64,
        pub altitude: f64,
    }
}

array_struct! {
    pub struct Collision {
        /// The sensor's parent.
        pub actor: Actor,
        /// Scenery has id 0 and a `static.*` type.
        pub other: Actor,
        pub impulse: Vec3,
    }
}

array_struct! {
    pub struct Obstacle {
        /// The sensor itself.
        pub actor: Actor,
        pub other: Actor,
        pub distance: f32,
    }
}
