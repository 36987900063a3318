//! The weather, between the API's form and the simulator's.

use carlad_api::v1;
use carlad_wire::Weather;

macro_rules! conversions {
    ($($field:ident),*) => {
        /// As the API gives it.
        pub fn weather_view(weather: Weather) -> v1::Weather {
            v1::Weather { $($field: weather.$field),* }
        }

        /// As the simulator takes it.
        pub fn weather(view: v1::Weather) -> Weather {
            Weather { $($field: view.$field),* }
        }
    };
}

conversions!(
    cloudiness,
    precipitation,
    precipitation_deposits,
    wind_intensity,
    sun_azimuth_angle,
    sun_altitude_angle,
    fog_density,
    fog_distance,
    fog_falloff,
    wetness,
    scattering_intensity,
    mie_scattering_scale,
    rayleigh_scattering_scale,
    dust_storm
);
