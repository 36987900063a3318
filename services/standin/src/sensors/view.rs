//! What a camera sees of the scene, row by row.

use std::ops::Range;

use carlad_wire::stream::ImageHeader;
use carlad_wire::{Transform, Vec3};

use super::fisheye::Fisheye;
use super::raster::{Raster, Rays};
use super::scene::{Axes, Scene, Solid, enter_box};
use crate::ground::{Surface, point};

/// The range of CARLA's depth camera, in metres.
pub(super) const FAR: f32 = 1000.0;
const NEAR: f32 = 0.01;

/// Surfaces are numbered: the sky, those of the ground, then six faces for each solid.
pub(super) const SKY: usize = 0;
pub(super) const FIRST_FACE: usize = 1 + Surface::ALL.len();

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// Along the camera's axis, not along the ray.
    pub depth: f32,
    pub surface: usize,
    /// The ray in the world, scaled so that `depth` times it reaches the surface.
    pub ray: Vec3,
}

impl Sample {
    /// The number of a surface of the ground.
    pub const fn ground(surface: Surface) -> usize {
        1 + surface as usize
    }
}

#[derive(Debug)]
pub(super) struct View<'a> {
    pub scene: &'a Scene,
    pub origin: Vec3,
    pub axes: Axes,
    width: usize,
    height: usize,
    /// In pixels.
    focal: f32,
    fisheye: Option<Fisheye>,
}

impl<'a> View<'a> {
    pub fn new(
        scene: &'a Scene,
        pose: Transform,
        image: ImageHeader,
        fisheye: Option<Fisheye>,
    ) -> Self {
        let focal = image.width as f32 / 2.0 / (image.fov.to_radians() / 2.0).tan();
        let (width, height) = (image.width as usize, image.height as usize);
        Self {
            scene,
            origin: pose.location,
            axes: Axes::of(pose.rotation),
            width,
            height,
            focal,
            fisheye,
        }
    }

    /// One value for each surface, to be indexed by [`Sample::surface`].
    pub fn palette<T>(
        &self,
        sky: T,
        ground: impl Fn(Surface) -> T,
        face: impl Fn(&Solid, usize) -> T,
    ) -> Vec<T> {
        let faces =
            self.scene.solids.iter().flat_map(|solid| (0..6).map(move |index| (solid, index)));
        [sky]
            .into_iter()
            .chain(Surface::ALL.map(ground))
            .chain(faces.map(|(solid, index)| face(solid, index)))
            .collect()
    }

    /// Where a point in the camera's frame lands, from -1 to 1, rightwards and downwards.
    pub fn project(&self, point: Vec3) -> [f32; 2] {
        let scale = 2.0 * self.focal / point.x;
        [scale * point.y / self.width as f32, -scale * point.z / self.height as f32]
    }

    /// Shades every pixel, in rows from the top left. The loops are plain for the sake of unoptimised builds.
    pub fn paint<P: Copy + Default>(&self, shade: impl Fn(&Sample) -> P) -> Vec<P> {
        if let Some(lens) = self.fisheye {
            let pixels = 0..self.width * self.height;
            return pixels.map(|pixel| shade(&self.through(lens, pixel))).collect();
        }
        let visible = self
            .scene
            .solids
            .iter()
            .enumerate()
            .map(|(index, solid)| (index, solid, self.outline(solid)));
        let visible = Vec::from_iter(
            visible.filter(|(.., [columns, rows])| !columns.is_empty() && !rows.is_empty()),
        );
        let step = self.axes.0[1] * self.focal.recip();
        let mut samples = vec![Sample { depth: FAR, surface: SKY, ray: step }; self.width];
        let (mut pixels, mut line) =
            (Vec::with_capacity(self.width * self.height), vec![P::default(); self.width]);
        let (samples, line) = (samples.as_mut_slice(), line.as_mut_slice());

        let (ground, terrain) = (&self.scene.town.ground, Sample::ground(Surface::Terrain));
        let raster = Raster::new(ground, self.rays());

        for row in 0..self.height {
            let first = self.first_ray(row);
            let mut column = 0;
            while column < self.width {
                let steps = column as i32 as f32;
                let ray = Vec3 {
                    x: first.x + step.x * steps,
                    y: first.y + step.y * steps,
                    z: first.z + step.z * steps,
                };
                let depth = ground.reach_terrain(self.origin.z, ray.z);
                samples[column] = if depth < FAR {
                    Sample { depth, surface: terrain, ray }
                } else {
                    Sample { depth: FAR, surface: SKY, ray }
                };
                column += 1;
            }
            raster.draw(row, samples);
            for (index, solid, [columns, _]) in
                visible.iter().filter(|(.., [_, rows])| rows.contains(&row))
            {
                let first = first + step * columns.start as f32;
                self.draw(
                    &mut samples[columns.clone()],
                    solid,
                    FIRST_FACE + 6 * index,
                    first,
                    step,
                );
            }
            column = 0;
            while column < self.width {
                line[column] = shade(&samples[column]);
                column += 1;
            }
            pixels.extend_from_slice(line);
        }
        pixels
    }

    /// The ray of a row's leftmost pixel.
    fn first_ray(&self, row: usize) -> Vec3 {
        let (right, up) =
            (0.5 - self.width as f32 / 2.0, self.height as f32 / 2.0 - 0.5 - row as f32);
        self.axes.outward(Vec3::new(1.0, right / self.focal, up / self.focal))
    }

    fn rays(&self) -> Rays {
        let [_, right, up] = self.axes.0.map(|axis| point(axis * self.focal.recip()));
        let (origin, first) = (point(self.origin), point(self.first_ray(0)));
        Rays { origin, first, right, down: up * -1.0, width: self.width, height: self.height }
    }

    /// What one pixel of a fisheye camera sees. Its rays lie on no plane, so each is cast alone.
    fn through(&self, lens: Fisheye, pixel: usize) -> Sample {
        let right = (pixel % self.width) as f32 + 0.5 - self.width as f32 / 2.0;
        let up = self.height as f32 / 2.0 - 0.5 - (pixel / self.width) as f32;
        let ray = self.axes.outward(lens.ray(right, up));
        let hit = self.scene.town.ground.cast(self.origin, ray, FAR);
        let (depth, surface) =
            hit.map_or((FAR, SKY), |hit| (hit.distance, Sample::ground(hit.surface)));
        let mut sample = [Sample { depth, surface, ray }];
        for (index, solid) in self.scene.solids.iter().enumerate() {
            self.draw(&mut sample, solid, FIRST_FACE + 6 * index, ray, Vec3::default());
        }
        sample[0]
    }

    /// Draws a solid into a run of samples whose rays start at `first` and differ by `step`.
    fn draw(
        &self,
        samples: &mut [Sample],
        solid: &Solid,
        first_face: usize,
        first: Vec3,
        step: Vec3,
    ) {
        let (extent, origin) =
            (solid.body.extent.into(), solid.axes.inward(self.origin - solid.centre).into());
        let (first, step) = (solid.axes.inward(first), solid.axes.inward(step));
        let (mut column, count) = (0, samples.len());
        while column < count {
            let steps = column as i32 as f32;
            let ray =
                [first.x + step.x * steps, first.y + step.y * steps, first.z + step.z * steps];
            if let Some((depth, face)) = enter_box(&extent, &origin, &ray)
                && depth < samples[column].depth
            {
                (samples[column].depth, samples[column].surface) = (depth, first_face + face);
            }
            column += 1;
        }
    }

    /// The columns and rows that a solid can cover.
    fn outline(&self, solid: &Solid) -> [Range<usize>; 2] {
        let Vec3 { x, y, z } = solid.body.extent;
        let corners = (0..8).map(|bits| {
            let signed = |bit: u8, size: f32| if bits & bit == 0 { -size } else { size };
            let corner = solid.centre
                + solid.axes.outward(Vec3::new(signed(1, x), signed(2, y), signed(4, z)));
            self.axes.inward(corner - self.origin)
        });
        let (mut points, behind): (Vec<_>, Vec<_>) = corners.partition(|corner| corner.x > NEAR);
        // A box that reaches behind the camera is cut at the near plane.
        for front in points.clone() {
            points.extend(
                behind
                    .iter()
                    .map(|&back| front + (back - front) * ((front.x - NEAR) / (front.x - back.x))),
            );
        }
        [(0, self.width), (1, self.height)].map(|(axis, size)| {
            let places =
                points.iter().map(|point| (self.project(*point)[axis] + 1.0) / 2.0 * size as f32);
            let (low, high) =
                places.fold((f32::INFINITY, 0f32), |(low, high), at| (low.min(at), high.max(at)));
            (low as usize).min(size)..(high.ceil() as usize).min(size)
        })
    }
}
