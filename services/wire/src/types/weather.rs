//! The weather presets of CARLA's client, which a server does not know by name.

use super::Weather;

/// Clouds, rain, puddles, wind, the sun's altitude, the fog's density, distance and falloff,
/// wetness and dust. They are the same from 0.9.15 to the development branches.
const PRESETS: [(&str, [f32; 10]); 23] = [
    ("Default", [-1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, 0.0]),
    ("ClearNoon", [5.0, 0.0, 0.0, 10.0, 45.0, 2.0, 0.75, 0.1, 0.0, 0.0]),
    ("CloudyNoon", [60.0, 0.0, 0.0, 10.0, 45.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("WetNoon", [5.0, 0.0, 50.0, 10.0, 45.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("WetCloudyNoon", [60.0, 0.0, 50.0, 10.0, 45.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("SoftRainNoon", [20.0, 30.0, 50.0, 30.0, 45.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("MidRainyNoon", [60.0, 60.0, 60.0, 60.0, 45.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("HardRainNoon", [100.0, 100.0, 90.0, 100.0, 45.0, 7.0, 0.75, 0.1, 0.0, 0.0]),
    ("ClearSunset", [5.0, 0.0, 0.0, 10.0, 15.0, 2.0, 0.75, 0.1, 0.0, 0.0]),
    ("CloudySunset", [60.0, 0.0, 0.0, 10.0, 15.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("WetSunset", [5.0, 0.0, 50.0, 10.0, 15.0, 2.0, 0.75, 0.1, 0.0, 0.0]),
    ("WetCloudySunset", [60.0, 0.0, 50.0, 10.0, 15.0, 2.0, 0.75, 0.1, 0.0, 0.0]),
    ("SoftRainSunset", [20.0, 30.0, 50.0, 30.0, 15.0, 2.0, 0.75, 0.1, 0.0, 0.0]),
    ("MidRainSunset", [60.0, 60.0, 60.0, 60.0, 15.0, 3.0, 0.75, 0.1, 0.0, 0.0]),
    ("HardRainSunset", [100.0, 100.0, 90.0, 100.0, 15.0, 7.0, 0.75, 0.1, 0.0, 0.0]),
    ("ClearNight", [5.0, 0.0, 0.0, 10.0, -90.0, 60.0, 75.0, 1.0, 0.0, 0.0]),
    ("CloudyNight", [60.0, 0.0, 0.0, 10.0, -90.0, 60.0, 0.75, 0.1, 0.0, 0.0]),
    ("WetNight", [5.0, 0.0, 50.0, 10.0, -90.0, 60.0, 75.0, 1.0, 60.0, 0.0]),
    ("WetCloudyNight", [60.0, 0.0, 50.0, 10.0, -90.0, 60.0, 0.75, 0.1, 60.0, 0.0]),
    ("SoftRainNight", [60.0, 30.0, 50.0, 30.0, -90.0, 60.0, 0.75, 0.1, 60.0, 0.0]),
    ("MidRainyNight", [80.0, 60.0, 60.0, 60.0, -90.0, 60.0, 0.75, 0.1, 80.0, 0.0]),
    ("HardRainNight", [100.0, 100.0, 90.0, 100.0, -90.0, 100.0, 0.75, 0.1, 100.0, 0.0]),
    ("DustStorm", [100.0, 0.0, 0.0, 100.0, 45.0, 2.0, 0.75, 0.1, 0.0, 100.0]),
];

impl Weather {
    /// Each preset of `carla.WeatherParameters`, with its name.
    pub fn presets() -> impl Iterator<Item = (&'static str, Self)> {
        PRESETS.into_iter().map(|(name, values)| {
            let [clouds, rain, puddles, wind, sun, fog, fog_distance, fog_falloff, wetness, dust] =
                values;
            let weather = Self {
                cloudiness: clouds,
                precipitation: rain,
                precipitation_deposits: puddles,
                wind_intensity: wind,
                sun_azimuth_angle: -1.0,
                sun_altitude_angle: sun,
                fog_density: fog,
                fog_distance,
                fog_falloff,
                wetness,
                scattering_intensity: 1.0,
                mie_scattering_scale: 0.03,
                rayleigh_scattering_scale: 0.0331,
                dust_storm: dust,
            };
            (name, weather)
        })
    }

    /// Each parameter, with the name that it has in `carla.WeatherParameters`.
    pub fn parameters(&mut self) -> [(&'static str, &mut f32); 14] {
        [
            ("cloudiness", &mut self.cloudiness),
            ("precipitation", &mut self.precipitation),
            ("precipitation_deposits", &mut self.precipitation_deposits),
            ("wind_intensity", &mut self.wind_intensity),
            ("sun_azimuth_angle", &mut self.sun_azimuth_angle),
            ("sun_altitude_angle", &mut self.sun_altitude_angle),
            ("fog_density", &mut self.fog_density),
            ("fog_distance", &mut self.fog_distance),
            ("fog_falloff", &mut self.fog_falloff),
            ("wetness", &mut self.wetness),
            ("scattering_intensity", &mut self.scattering_intensity),
            ("mie_scattering_scale", &mut self.mie_scattering_scale),
            ("rayleigh_scattering_scale", &mut self.rayleigh_scattering_scale),
            ("dust_storm", &mut self.dust_storm),
        ]
    }
}
