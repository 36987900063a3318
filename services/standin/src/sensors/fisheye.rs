//! The lens of a fisheye camera: which ray each pixel sees.

use std::f32::consts::PI;

use carlad_wire::Vec3;

use super::Sensor;

/// Enough halvings to find an angle to an f32's precision.
const BISECTIONS: usize = 24;

#[derive(Clone, Copy, Debug)]
enum Model {
    Perspective,
    Stereographic,
    Equidistant,
    Equisolid,
    Orthographic,
    KannalaBrandt([f32; 4]),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fisheye {
    model: Model,
    /// In pixels.
    focal: f32,
}

impl Fisheye {
    /// `None` for an ordinary camera. As in CARLA, `fov` is vertical, and an unknown model is no
    /// error.
    pub fn of(sensor: &Sensor) -> Option<Self> {
        let model = match sensor.settings.attribute("camera_model")? {
            "stereographic" => Model::Stereographic,
            "equidistant" => Model::Equidistant,
            "equisolid" => Model::Equisolid,
            "orthographic" => Model::Orthographic,
            "kannala-brandt" => {
                Model::KannalaBrandt(["k0", "k1", "k2", "k3"].map(|name| sensor.number(name)))
            }
            _ => Model::Perspective,
        };
        let fov = Some(sensor.number("fov")).filter(|fov| *fov != 0.0).unwrap_or(90.0);
        let fitted = sensor.number("image_size_y") / 2.0 / model.radius(fov.to_radians() / 2.0);
        let focal = Some(sensor.number("focal_length")).filter(|focal| *focal != 0.0);
        Some(Self { model, focal: focal.unwrap_or(fitted) })
    }

    /// The ray of a point so many pixels from the centre, in the camera's frame. It ends on the
    /// unit cube, as CARLA takes a fisheye's picture from the faces of one.
    pub fn ray(&self, right: f32, up: f32) -> Vec3 {
        let pixels = right.hypot(up).max(f32::MIN_POSITIVE);
        let (sin, cos) = self.model.angle(pixels / self.focal).sin_cos();
        let ray = Vec3::new(cos, sin * right / pixels, sin * up / pixels);
        ray * ray.x.abs().max(ray.y.abs()).max(ray.z.abs()).recip()
    }
}

impl Model {
    /// How far from the centre a ray at this angle to the axis lands, in focal lengths.
    fn radius(self, angle: f32) -> f32 {
        match self {
            Self::Perspective => angle.tan(),
            Self::Stereographic => 2.0 * (angle / 2.0).tan(),
            Self::Equidistant => angle,
            Self::Equisolid => 2.0 * (angle / 2.0).sin(),
            Self::Orthographic => angle.sin(),
            Self::KannalaBrandt(k) => {
                angle * (1.0 + k.iter().rev().fold(0.0, |sum, k| (sum + k) * angle * angle))
            }
        }
    }

    /// The inverse of [`Self::radius`], up to the widest angle that the model can show.
    fn angle(self, radius: f32) -> f32 {
        let is_half = matches!(self, Self::Perspective | Self::Orthographic);
        let (mut low, mut high) = (0.0, if is_half { PI / 2.0 } else { PI });
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            *if self.radius(middle) < radius { &mut low } else { &mut high } = middle;
        }
        low
    }
}
