//! A UE5 colour camera's automatic exposure, which starts too bright and takes seconds to settle.

use carlad_wire::SensorKind;
use carlad_wire::stream::Bgra;

use super::Sensor;

/// How much too bright a new camera is. Each stop doubles the brightness.
const FIRST_STOPS: f32 = 3.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Exposure {
    excess_stops: f32,
}

impl Exposure {
    pub fn of(sensor: &Sensor) -> Self {
        let is_automatic = sensor.kind == SensorKind::Rgb
            && sensor.settings.attribute("exposure_mode") != Some("manual");
        Self { excess_stops: if is_automatic { FIRST_STOPS } else { 0.0 } }
    }

    /// Follows each picture, with the simulated time that it covers.
    pub fn adapt(&mut self, seconds: f32, stops_a_second: f32) {
        self.excess_stops = (self.excess_stops - stops_a_second * seconds).max(0.0);
    }

    pub fn apply(self, mut picture: Vec<Bgra>) -> Vec<Bgra> {
        if self.excess_stops > 0.0 {
            let gain = self.excess_stops.exp2();
            let levels: [u8; 256] = std::array::from_fn(|level| (level as f32 * gain) as u8);
            for Bgra { r, g, b, .. } in &mut picture {
                (*r, *g, *b) = (levels[*r as usize], levels[*g as usize], levels[*b as usize]);
            }
        }
        picture
    }
}
