//! The cameras. They are drawn on a thread of their own, so their frames arrive after the world state.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use bytes::Bytes;
use carlad_wire::stream::{Bgra, DvsEvent, Flow, Header, ImageHeader, Record, Records};
use carlad_wire::{SensorKind, Transform, Vec3};

use super::Sensor;
use super::exposure::Exposure;
use super::fisheye::Fisheye;
use super::scene::{Axes, Scene, UP};
use super::view::{FAR, FIRST_FACE, SKY, View};
use crate::catalogue::tag;
use crate::dialect::Build;
use crate::ground::Surface;
use crate::life::lock;
use crate::server::Server;

const MAX_IMAGE_SIDE: u32 = 8192;
const SUN: Vec3 = Vec3::new(-0.48, -0.36, 0.8);
const HORIZON: [f32; 3] = [205.0, 218.0, 230.0];
const ZENITH: [f32; 3] = [80.0, 140.0, 220.0];
/// The ground is chequered, so that motion shows. The lighter tiles are this much brighter.
const TILE_CONTRAST: f32 = 24.0;
const TILE_METRES: f32 = 3.5;
/// The distance at which haze hides half of the ground's colour.
const HAZE_METRES: f32 = 150.0;

#[derive(Debug)]
pub(super) struct Camera {
    kind: SensorKind,
    stream: u32,
    image: ImageHeader,
    fisheye: Option<Fisheye>,
    /// The changes in log brightness, up and down, that make a DVS event.
    thresholds: [f32; 2],
    ready_made: Option<Bytes>,
    /// Each DVS pixel's log brightness at its last event.
    levels: Vec<f32>,
}

/// One picture to take.
#[derive(Debug)]
pub(super) struct RenderJob {
    pub camera: Arc<Mutex<Camera>>,
    pub header: Header,
    /// The header of the game's latest frame, which may be a later one by now.
    pub latest: Arc<Mutex<Header>>,
    pub previous_pose: Transform,
    pub pose: Transform,
    pub exposure: Exposure,
}

#[derive(Debug)]
pub(crate) struct Renderer(SyncSender<(Scene, Vec<RenderJob>)>);

impl Renderer {
    pub fn start(server: Arc<Server>) -> Self {
        let (sender, frames) = sync_channel::<(Scene, Vec<RenderJob>)>(0);
        thread::spawn(move || {
            for (scene, jobs) in frames {
                jobs.iter().for_each(|job| lock(&job.camera).render_and_send(&server, &scene, job));
            }
        });
        Self(sender)
    }

    /// Queues a frame's pictures. It waits for the frame before, so a stalled renderer stalls the game.
    pub(super) fn draw(&self, scene: Scene, jobs: Vec<RenderJob>) {
        self.0.send((scene, jobs)).expect("the render thread outlives its handle");
    }
}

impl Camera {
    pub fn new(sensor: &Sensor) -> Self {
        let side = |name| (sensor.number(name) as u32).clamp(1, MAX_IMAGE_SIDE);
        let (fisheye, fov) = (Fisheye::of(sensor), sensor.number("fov"));
        Self {
            kind: sensor.kind,
            stream: sensor.stream,
            image: ImageHeader {
                width: side("image_size_x"),
                height: side("image_size_y"),
                // A fisheye's header has its vertical field, in radians.
                fov: if fisheye.is_some() { fov.to_radians() } else { fov },
            },
            fisheye,
            thresholds: ["positive_threshold", "negative_threshold"]
                .map(|name| sensor.number(name)),
            ready_made: None,
            levels: Vec::new(),
        }
    }

    fn render_and_send(&mut self, server: &Server, scene: &Scene, job: &RenderJob) {
        let (build, mut header) = (server.switches.build, job.header);
        server.life.sleep(server.switches.render_time);
        // Only 0.9.16 and ue4-dev take the whole header on the game thread.
        if build == Build::V0_9_15 {
            header.frame = lock(&job.latest).frame;
        }
        let pixels = self.ready_made.clone().unwrap_or_else(|| self.render(scene, job));
        // The DVS camera is silent while nothing changes.
        if pixels.is_empty() {
            return;
        }
        self.ready_made = server.switches.ready_made_frames.then(|| pixels.clone());
        if !build.follows_0_9_16() {
            header = Header { frame: header.frame, ..*lock(&job.latest) };
        }
        let payload = vec![Bytes::copy_from_slice(&self.image.encode()), pixels];
        server.streams.send(self.stream, &build.message(header, payload));
    }

    fn render(&mut self, scene: &Scene, job: &RenderJob) -> Bytes {
        let view = View::new(scene, job.pose, self.image, self.fisheye);
        let flat = |palette: Vec<Bgra>| {
            let palette = palette.as_slice();
            bytes(view.paint(|sample| palette[sample.surface]))
        };
        let ground = |surface: Surface| label(surface.tag(), 0);
        match self.kind {
            SensorKind::Depth => bytes(view.paint(|sample| Bgra::from_depth(sample.depth / FAR))),
            SensorKind::SemanticSegmentation => {
                flat(view.palette(label(tag::SKY, 0), ground, |solid, _| label(solid.body.tag, 0)))
            }
            SensorKind::InstanceSegmentation => {
                flat(view.palette(label(tag::SKY, 0), ground, |solid, _| {
                    label(solid.body.tag, solid.instance)
                }))
            }
            SensorKind::Normals => {
                // In view space: red is rightwards, green upwards and blue towards the camera.
                let colour = |normal| {
                    let Vec3 { x, y, z } = view.axes.inward(normal);
                    pixel([y, z, -x].map(|part| 127.5 * (part + 1.0)))
                };
                flat(view.palette(
                    colour(Vec3::default()),
                    |_| colour(UP),
                    |solid, face| colour(solid.normal(face)),
                ))
            }
            SensorKind::OpticalFlow => bytes(flow(&view, job.previous_pose)),
            SensorKind::Dvs => bytes(self.events(&colours(&view), job.header.timestamp)),
            _ => bytes(job.exposure.apply(colours(&view))),
        }
    }

    fn events(&mut self, picture: &[Bgra], time: f64) -> Vec<DvsEvent> {
        let brightness = picture.iter().map(|Bgra { r, g, b, .. }| {
            ((0.299 * f32::from(*r) + 0.587 * f32::from(*g) + 0.114 * f32::from(*b)) / 255.0
                + 0.001)
                .ln()
        });
        if self.levels.is_empty() {
            self.levels.extend(brightness.clone());
        }
        let (width, [up, down]) = (self.image.width as usize, self.thresholds);
        let mut events = Vec::new();
        for (index, (now, level)) in brightness.zip(&mut self.levels).enumerate() {
            if now - *level > up || *level - now > down {
                let (x, y) = ((index % width) as u16, (index / width) as u16);
                events.push(DvsEvent {
                    x,
                    y,
                    t: (time * 1e9) as i64,
                    polarity: (now > *level).into(),
                });
                *level = now;
            }
        }
        events
    }
}

fn bytes<P: Record + Send + 'static>(pixels: Vec<P>) -> Bytes {
    Records::from(pixels).bytes().clone()
}

fn label(tag: u8, id: u32) -> Bgra {
    Bgra { r: tag, g: id as u8, b: (id >> 8) as u8, a: u8::MAX }
}

fn pixel([r, g, b]: [f32; 3]) -> Bgra {
    Bgra { r: r as u8, g: g as u8, b: b as u8, a: u8::MAX }
}

/// 256 steps from one colour to another, so that a pixel costs a look-up.
fn gradient(from: [f32; 3], to: [f32; 3]) -> [Bgra; 256] {
    std::array::from_fn(|step| {
        pixel([0, 1, 2].map(|c| from[c] + (to[c] - from[c]) * step as f32 / 255.0))
    })
}

/// A surface's colour on the dark tiles and on the light ones.
fn tiles(surface: Surface) -> [[f32; 3]; 2] {
    let dark = match surface {
        Surface::Terrain => [84.0, 118.0, 72.0],
        Surface::Pavement => [156.0, 150.0, 142.0],
        Surface::Road => [88.0, 90.0, 94.0],
        Surface::WhiteLine => return [[240.0; 3]; 2],
        Surface::YellowLine => return [[236.0, 196.0, 60.0]; 2],
    };
    [dark, dark.map(|channel| channel + TILE_CONTRAST)]
}

fn colours(view: &View) -> Vec<Bgra> {
    static GROUND: LazyLock<[[[Bgra; 256]; 2]; Surface::ALL.len()]> = LazyLock::new(|| {
        Surface::ALL.map(|surface| tiles(surface).map(|it| gradient(it, HORIZON)))
    });
    let (sky, ground) = (gradient(HORIZON, ZENITH), &*GROUND);
    let faces = view.palette(
        sky[0],
        |_| sky[0],
        |solid, face| {
            let light = 0.72 + 0.35 * solid.normal(face).dot(SUN);
            pixel(solid.body.colour.map(|channel| (f32::from(channel) + 12.0) * light))
        },
    );
    let faces = faces.as_slice();
    // The offset keeps tile numbers positive, so that truncating them rounds down.
    let (x, y) = (view.origin.x / TILE_METRES + 4096.0, view.origin.y / TILE_METRES + 4096.0);
    view.paint(|sample| match sample.surface {
        SKY => sky[(sample.ray.z * 400.0) as u8 as usize],
        surface @ ..FIRST_FACE => {
            let tiles = sample.depth * (1.0 / TILE_METRES);
            let parity =
                ((x + sample.ray.x * tiles) as i32 ^ (y + sample.ray.y * tiles) as i32) & 1;
            ground[surface - 1][parity as usize]
                [(290.0 * sample.depth / (sample.depth + HAZE_METRES)) as u8 as usize]
        }
        face => faces[face],
    })
}

/// How far each pixel's point has moved across the screen, which spans 2, since the frame before.
fn flow(view: &View, previous_pose: Transform) -> Vec<Flow> {
    let into_previous_view = |back: Transform| {
        let Transform { location, rotation } = previous_pose.inverse().compose(back);
        (location, Axes::of(rotation))
    };
    let still = into_previous_view(Transform::default());
    let moves = view.palette(
        still,
        |_| still,
        |solid, _| into_previous_view(solid.motion.from.compose(solid.pose.inverse())),
    );
    view.paint(|sample| {
        let (shift, turn) = &moves[sample.surface];
        let before = view.project(*shift + turn.outward(view.origin + sample.ray * sample.depth));
        let now = view.project(view.axes.inward(sample.ray));
        Flow { x: (now[0] - before[0]).clamp(-2.0, 2.0), y: (now[1] - before[1]).clamp(-2.0, 2.0) }
    })
}
