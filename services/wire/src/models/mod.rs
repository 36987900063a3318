//! CARLA's vehicles and walkers, from 0.9.6 to the UE5 development branches: class, size and other names.
//!
//! A server tells a blueprint's size only once it is spawned, and nothing about blueprints that it lacks.

mod vehicles;

use self::vehicles::{SAME_MODEL, VEHICLES};

/// A vehicle or walker blueprint.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// The blueprint id, such as `vehicle.nissan.patrol`.
    pub id: &'static str,
    pub class: ModelClass,
    /// Half the length, width and height of its bounding box, in metres.
    pub extent: [f32; 3],
}

/// A vehicle's `base_type`, or a walker's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelClass {
    Car,
    Van,
    Truck,
    Bus,
    Motorcycle,
    Bicycle,
    /// Also the two teenagers, whose boxes are an adult's.
    Adult,
    Child,
}

impl ModelClass {
    /// Whether it is a bicycle or a motorcycle.
    pub fn has_two_wheels(self) -> bool {
        matches!(self, Self::Bicycle | Self::Motorcycle)
    }
}

/// How far apart two models are, each given by its class and half sizes. The class counts first.
pub fn difference(a: (ModelClass, [f32; 3]), b: (ModelClass, [f32; 3])) -> impl Ord {
    let metres: f32 = a.1.iter().zip(b.1).map(|(a, b)| (a - b).abs()).sum();
    (a.0.has_two_wheels() != b.0.has_two_wheels(), a.0 != b.0, (100.0 * metres) as u32)
}

macro_rules! walker_ids {
    ($($number:literal)+) => { [$(concat!("walker.pedestrian.", $number)),+] };
}

/// No walker has been renamed. UE5 lacks the first fourteen.
const WALKERS: [&str; 52] = walker_ids!(
    "0001" "0002" "0003" "0004" "0005" "0006" "0007" "0008" "0009" "0010" "0011" "0012" "0013"
    "0014" "0015" "0016" "0017" "0018" "0019" "0020" "0021" "0022" "0023" "0024" "0025" "0026"
    "0027" "0028" "0029" "0030" "0031" "0032" "0033" "0034" "0035" "0036" "0037" "0038" "0039"
    "0040" "0041" "0042" "0043" "0044" "0045" "0046" "0047" "0048" "0049" "0050" "0051" "0052"
);

/// Whether a blueprint id is of such a kind, a custom one included.
pub fn is_vehicle_or_walker(id: &str) -> bool {
    id.starts_with("vehicle.") || id.starts_with("walker.")
}

/// The vehicle or walker with this blueprint id in any release.
pub fn model(id: &str) -> Option<Model> {
    vehicles().chain(walkers()).find(|model| model.id == id)
}

/// A vehicle's or walker's class and half sizes. A model that is not CARLA's own gets the class that
/// its attributes say, and a typical size.
pub fn class_and_extent<'a>(
    id: &str,
    attribute: impl Fn(&str) -> Option<&'a str>,
) -> Option<(ModelClass, [f32; 3])> {
    if let Some(known) = model(id) {
        return Some((known.class, known.extent));
    }
    let is = |key, value: &str| attribute(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
    Some(match id.split('.').next()? {
        "walker" if is("age", "child") => (ModelClass::Child, [0.2, 0.2, 0.6]),
        "walker" => (ModelClass::Adult, [0.2, 0.2, 0.9]),
        "vehicle" if is("base_type", "bicycle") => (ModelClass::Bicycle, [0.8, 0.3, 0.8]),
        "vehicle" if is("number_of_wheels", "2") => (ModelClass::Motorcycle, [1.1, 0.4, 0.7]),
        "vehicle" if is("base_type", "bus") => (ModelClass::Bus, [5.0, 1.5, 1.8]),
        "vehicle" if is("base_type", "truck") => (ModelClass::Truck, [3.5, 1.3, 1.6]),
        "vehicle" if is("base_type", "van") => (ModelClass::Van, [2.7, 1.0, 1.2]),
        "vehicle" => (ModelClass::Car, [2.3, 1.0, 0.75]),
        _ => return None,
    })
}

/// The ids that the same model has in other releases, older and newer. The closest likeness comes first.
pub fn other_names(id: &str) -> impl Iterator<Item = &'static str> + use<> {
    let mut names = Vec::new();
    for name in SAME_MODEL.into_iter().filter(|names| names.contains(&id)).flatten() {
        if *name != id && !names.contains(name) {
            names.push(*name);
        }
    }
    names.into_iter()
}

fn vehicles() -> impl Iterator<Item = Model> {
    VEHICLES.iter().map(|&(id, class, extent)| Model { id, class, extent })
}

/// The boxes are those of 0.9.16. UE5's are up to 3 cm higher or lower.
fn walkers() -> impl Iterator<Item = Model> {
    WALKERS.into_iter().zip(1..).map(|(id, number)| {
        let (class, extent) = match number {
            9..=11 | 48 | 49 => (ModelClass::Child, [0.25, 0.25, 0.55]),
            12..=14 => (ModelClass::Child, [0.19, 0.19, 0.65]),
            _ => (ModelClass::Adult, [0.19, 0.19, 0.93]),
        };
        Model { id, class, extent }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_one_row_and_keeps_its_class_under_every_name() {
        for row in vehicles().chain(walkers()) {
            assert_eq!(vehicles().chain(walkers()).filter(|it| it.id == row.id).count(), 1);
            for name in other_names(row.id) {
                assert_eq!(model(name).map(|other| other.class), Some(row.class), "{name}");
                assert!(other_names(name).any(|back| back == row.id), "{name}");
            }
        }
    }

    #[test]
    fn other_names_are_older_and_newer_with_the_closest_first() {
        let others = |id| other_names(id).collect::<Vec<_>>();
        assert_eq!(others("vehicle.mini.cooperst"), ["vehicle.mini.cooper_s"]);
        assert_eq!(
            others("vehicle.lincoln.mkz_2017"),
            ["vehicle.lincoln.mkz2017", "vehicle.lincoln.mkz"]
        );
        assert_eq!(others("vehicle.lincoln.mkz")[0], "vehicle.lincoln.mkz_2020");
        assert!(others("vehicle.seat.leon").is_empty() && others("vehicle.from.mars").is_empty());
    }

    #[test]
    fn walkers_are_told_apart_by_number() {
        let class = |number| model(&format!("walker.pedestrian.{number}")).map(|it| it.class);
        assert_eq!(class("0008"), Some(ModelClass::Adult));
        assert_eq!(class("0014"), Some(ModelClass::Child));
        assert_eq!(class("14"), None);
    }
}
