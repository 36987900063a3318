//! Sensors: when each one captures, and those whose values follow from poses alone.

mod camera;
mod exposure;
mod fisheye;
mod ranging;
mod raster;
mod scene;
mod view;

use std::cell::LazyCell;
use std::f32::consts::TAU;
use std::sync::{Arc, Mutex};

use carlad_wire::stream::{Collision, Gnss, Header, Imu, Obstacle, Payload};
use carlad_wire::{Description, SensorKind, Vec3};

pub(crate) use self::camera::Renderer;
use self::camera::{Camera, RenderJob};
use self::exposure::Exposure;
use self::scene::{Axes, Scene, UP};
use crate::catalogue::variant_index;
use crate::dialect::Build;
use crate::life::{SEGFAULT, lock};
use crate::server::Server;
use crate::world::{Actor, GRAVITY, World};

const EARTH_RADIUS: f64 = 6_378_137.0;
/// The slack on `sensor_tick`, so that rounding cannot push a due capture into the next frame.
const TICK_TOLERANCE: f64 = 1e-6;
const NULLRHI_CRASH: &str = "Unhandled Exception: SIGSEGV: invalid attempt to read memory at address 0x0000000000000000\n\
    [Callstack] 0x0000000000000000 ImageUtil::ReadImageDataBegin()";

#[derive(Debug)]
pub(crate) struct Sensor {
    pub kind: SensorKind,
    pub stream: u32,
    pub enabled_for_ros: bool,
    settings: Description,
    /// Simulation time since the last capture.
    waited: f64,
    /// How often it has been due, with a subscriber or without.
    captures: u64,
    /// Where a lidar's head points, in radians.
    angle: f32,
    /// The scan that a lidar repeats, with ready-made frames.
    ready_made: Option<Payload>,
    random: fastrand::Rng,
    camera: Option<Arc<Mutex<Camera>>>,
    exposure: Exposure,
    /// Its header in the game's latest frame.
    latest: Arc<Mutex<Header>>,
}

/// Runs every sensor that is due and has a subscriber.
pub(crate) fn capture(world: &mut World, renderer: &Renderer, frame: Header, delta: f64) {
    // The sensors are taken out, so that each can change while it looks at the world.
    let mut sensors = Vec::from_iter(
        world.actors.values_mut().filter_map(|actor| Some((actor.id, actor.sensor.take()?))),
    );
    let (server, scene, mut jobs) = (&world.server, LazyCell::new(|| Scene::of(world)), Vec::new());
    for (id, sensor) in &mut sensors {
        if sensor.lacks_renderer(server) {
            if server.switches.build == Build::V1_0 {
                continue;
            }
            server.life.crash(NULLRHI_CRASH, SEGFAULT);
            break;
        }
        let (actor, build) = (&world.actors[id], server.switches.build);
        let sensor_index = variant_index(build, &sensor.settings.id).unwrap_or(sensor.kind.index());
        let header = Header { sensor_index, transform: world.local(actor.pose), ..frame };
        *lock(&sensor.latest) = header;
        let Some(seconds) = sensor.due(delta) else { continue };
        sensor.captures += 1;
        if !server.streams.is_watched(sensor.stream)
            || server.switches.silent_sensors.contains(&sensor.settings.id)
        {
            continue;
        }
        if let Some(camera) = &sensor.camera {
            jobs.push(RenderJob {
                camera: Arc::clone(camera),
                header,
                latest: Arc::clone(&sensor.latest),
                previous_pose: actor.motion.from,
                pose: actor.pose,
                exposure: if build.is_ue5() { sensor.exposure } else { Exposure::default() },
            });
            sensor.exposure.adapt(seconds, sensor.number("exposure_speed_down"));
            continue;
        }
        for payload in sensor.measure(world, actor, &scene, seconds) {
            server.streams.send(
                sensor.stream,
                &server.switches.build.message(header, vec![payload.encode().into()]),
            );
        }
    }
    if !jobs.is_empty() {
        renderer.draw(Scene::of(world), jobs);
    }
    for (id, sensor) in sensors {
        world.actors.entry(id).and_modify(|actor| actor.sensor = Some(sensor));
    }
}

/// The point and the semantic tag of what a lidar's ray with this unit direction would hit.
pub(crate) fn cast(world: &World, from: Vec3, direction: Vec3, range: f32) -> Option<(Vec3, u8)> {
    let hit = Scene::of(world).around(from, range).cast(from, direction, range)?;
    Some((from + direction * hit.distance, hit.tag))
}

/// The same for everything that lies between two points.
pub(crate) fn cast_through(world: &World, from: Vec3, to: Vec3) -> Vec<(Vec3, u8)> {
    let range = (to - from).length();
    let direction = (to - from) * range.recip();
    let hits = Scene::of(world).around(from, range).cast_through(from, direction, range);
    hits.iter().map(|hit| (from + direction * hit.distance, hit.tag)).collect()
}

impl Sensor {
    pub fn new(kind: SensorKind, stream: u32, settings: Description) -> Self {
        let random = fastrand::Rng::with_seed(0);
        let mut sensor = Self {
            kind,
            stream,
            enabled_for_ros: false,
            settings,
            waited: 0.0,
            captures: 0,
            angle: 0.0,
            ready_made: None,
            random,
            camera: None,
            exposure: Exposure::default(),
            latest: Arc::default(),
        };
        sensor.exposure = Exposure::of(&sensor);
        sensor.random.seed(sensor.number("noise_seed") as u64);
        sensor.camera = kind.is_camera().then(|| Arc::new(Mutex::new(Camera::new(&sensor))));
        sensor
    }

    pub fn lacks_renderer(&self, server: &Server) -> bool {
        self.kind.is_camera() && server.flags.has("nullrhi")
    }

    /// An attribute's value. As in Unreal, text that is no number reads as 0.
    fn number(&self, name: &str) -> f32 {
        self.settings.attribute(name).and_then(|text| text.parse().ok()).unwrap_or(0.0)
    }

    /// The time since the last capture, if `sensor_tick` has passed.
    fn due(&mut self, delta: f64) -> Option<f32> {
        self.waited += delta;
        (self.waited + TICK_TOLERANCE >= self.number("sensor_tick").into())
            .then(|| std::mem::take(&mut self.waited) as f32)
    }

    /// Normally distributed, by the Box-Muller transform.
    fn noise(&mut self, deviation: f32) -> f32 {
        deviation * (-2.0 * (1.0 - self.random.f32()).ln()).sqrt() * (TAU * self.random.f32()).cos()
    }

    /// The error that a pair of `*_bias` and `*_stddev` attributes asks for; `name` has `*` for those words.
    fn error(&mut self, name: &str) -> f32 {
        self.number(&name.replace('*', "bias"))
            + self.noise(self.number(&name.replace('*', "stddev")))
    }

    fn measure(
        &mut self,
        world: &World,
        actor: &Actor,
        scene: &Scene,
        seconds: f32,
    ) -> Vec<Payload> {
        let describe = |id| world.actors[&id].describe(&world.server);
        match self.kind {
            SensorKind::Lidar => {
                let made = self.ready_made.take();
                let scan = made.unwrap_or_else(|| self.lidar(actor, scene, seconds));
                self.ready_made = world.server.switches.ready_made_frames.then(|| scan.clone());
                vec![scan]
            }
            SensorKind::SemanticLidar => vec![self.semantic_lidar(actor, scene, seconds)],
            SensorKind::Radar => vec![self.radar(actor, scene, seconds)],
            SensorKind::Imu => vec![self.imu(actor, world.actors.get(&actor.parent()), seconds)],
            SensorKind::Gnss => vec![self.gnss(actor.pose.location, world.map.town.geo_origin)],
            SensorKind::Obstacle => {
                Vec::from_iter(self.obstacle(actor, scene).map(|(other, distance)| {
                    Payload::Obstacle(
                        Obstacle { actor: describe(actor.id), other: describe(other), distance }
                            .into(),
                    )
                }))
            }
            SensorKind::Collision => {
                // The replayer may have destroyed the other side since the hit.
                let hits = world.contacts.iter().filter(|hit| {
                    hit.actor == actor.parent() && world.actors.contains_key(&hit.other)
                });
                let events = hits.map(|hit| Collision {
                    actor: describe(hit.actor),
                    other: describe(hit.other),
                    impulse: hit.impulse,
                });
                events.map(|event| Payload::Collision(event.into())).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The gyroscope reads the parent's physics. The accelerometer takes the last three places,
    /// and its second reading takes the world's origin for the one before the first.
    fn imu(&mut self, actor: &Actor, parent: Option<&Actor>, seconds: f32) -> Payload {
        let turn = parent.map(Actor::angular_velocity).unwrap_or_default();
        let acceleration = match self.captures {
            2 => actor.pose.location * -seconds.powi(-2),
            _ => actor.motion.acceleration,
        };
        let axes = Axes::of(actor.pose.rotation);
        let mut errors = |name: &str| {
            Vec3::from(['x', 'y', 'z'].map(|axis| self.error(&format!("noise_{name}_*_{axis}"))))
        };
        Payload::Imu(Imu {
            accelerometer: axes.inward(acceleration + UP * GRAVITY) + errors("accel"),
            gyroscope: axes.inward(turn * 1f32.to_radians()) + errors("gyro"),
            // North is -y.
            compass: (actor.pose.rotation.yaw + 90.0).to_radians().rem_euclid(TAU),
        })
    }

    /// A Mercator projection that is true to scale at the map's origin.
    fn gnss(&mut self, location: Vec3, origin: [f64; 2]) -> Payload {
        let [latitude, longitude] = origin.map(f64::to_radians);
        let [east, north] = [location.x, -location.y]
            .map(|metres| f64::from(metres) / (EARTH_RADIUS * latitude.cos()));
        let (east, north) = (longitude + east, latitude.tan().asinh() + north);
        Payload::Gnss(Gnss {
            latitude: north.sinh().atan().to_degrees() + f64::from(self.error("noise_lat_*")),
            longitude: east.to_degrees() + f64::from(self.error("noise_lon_*")),
            altitude: f64::from(location.z + self.error("noise_alt_*")),
        })
    }
}
