//! The lens of a fisheye camera, from its blueprint's attributes.

use std::collections::BTreeMap;

/// The values of the attribute `camera_model`.
pub const FISHEYE_MODELS: [&str; 6] =
    ["perspective", "stereographic", "equidistant", "equisolid", "orthographic", "kannala-brandt"];

/// CARLA takes a `fov` of 0 for this, in degrees.
const DEFAULT_FOV: f64 = 90.0;

/// A ray at an angle to the axis lands `focal` times the model's radius from the picture's centre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fisheye<'a> {
    pub model: &'a str,
    /// In pixels.
    pub focal: f64,
    /// In pixels from the picture's top left corner.
    pub centre: [f64; 2],
    /// Those of the Kannala-Brandt polynomial. All zero for the other models.
    pub coefficients: [f64; 4],
}

impl<'a> Fisheye<'a> {
    /// `None` for an ordinary camera, and for a picture that CARLA projects a second time.
    pub(crate) fn of(attributes: &'a BTreeMap<String, String>) -> Option<Self> {
        let number = |name: &str| attributes.get(name)?.trim().parse::<f64>().ok();
        let given = |name| number(name).filter(|value| *value != 0.0);
        let is_on = |name| attributes.get(name).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let model = attributes.get("camera_model")?.as_str();
        if is_on("perspective") || is_on("equirectangular") {
            return None;
        }
        let mut coefficients = [0.0; 4];
        if model == "kannala-brandt" {
            coefficients = [number("k0")?, number("k1")?, number("k2")?, number("k3")?];
        }
        // Unlike an ordinary camera's, this `fov` is vertical.
        let angle = given("fov").unwrap_or(DEFAULT_FOV).to_radians() / 2.0;
        let radius = match model {
            "perspective" => angle.tan(),
            "stereographic" => 2.0 * (angle / 2.0).tan(),
            "equisolid" => 2.0 * (angle / 2.0).sin(),
            "orthographic" => angle.sin(),
            "equidistant" | "kannala-brandt" => {
                let terms = coefficients.iter().rev().fold(0.0, |sum, k| (sum + k) * angle * angle);
                angle * (1.0 + terms)
            }
            _ => return None,
        };
        let centre = [number("image_size_x")? / 2.0, number("image_size_y")? / 2.0];
        let focal = given("focal_length").unwrap_or(centre[1] / radius);
        Some(Self { model, focal, centre, coefficients })
    }

    /// Whether ROS's and OpenCV's `equidistant` model, which is Kannala-Brandt's, describes it.
    pub(crate) fn is_equidistant(&self) -> bool {
        matches!(self.model, "equidistant" | "kannala-brandt")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn focal(settings: &[(&str, &str)]) -> Option<f64> {
        let size = [("image_size_x", "800"), ("image_size_y", "600"), ("fov", "120")];
        let pairs = size.iter().chain(settings).map(|&(key, value)| (key.into(), value.into()));
        Fisheye::of(&pairs.collect()).map(|lens| (lens.focal * 10.0).round() / 10.0)
    }

    #[test]
    fn the_vertical_field_fits_the_pictures_height_in_each_model() {
        let k = [("k0", "0.1"), ("k1", "0.01"), ("k2", "0"), ("k3", "0")];
        let lengths =
            FISHEYE_MODELS.map(|model| focal(&[&[("camera_model", model)], &k[..]].concat()));
        assert_eq!(lengths, [173.2, 259.8, 286.5, 300.0, 346.4, 255.4].map(Some));
    }

    #[test]
    fn a_given_focal_length_counts_and_a_second_projection_has_no_lens() {
        let model = ("camera_model", "equidistant");
        assert_eq!(focal(&[model, ("focal_length", "250")]), Some(250.0));
        assert_eq!(focal(&[model, ("equirectangular", "True")]), None);
        assert_eq!(focal(&[]), None);
    }
}
