//! Which vehicles and walkers each build has. Vehicles are listed by the name after `vehicle.`.

use carlad_wire::models::{Model, model};

use crate::dialect::Build;

/// Whether the stand-in offers names that its build lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Catalogue {
    /// Only the vehicles and walkers of the dialect's build
    Exact,
    /// Also thirty vehicles and three walkers of UE4, the same in every dialect
    Extended,
}

const UE4: &str = "audi.a2 audi.etron audi.tt bh.crossbike bmw.grandtourer carlamotors.carlacola \
    carlamotors.european_hgv carlamotors.firetruck chevrolet.impala citroen.c3 \
    diamondback.century dodge.charger_2020 dodge.charger_police dodge.charger_police_2020 \
    ford.ambulance ford.crown ford.mustang gazelle.omafiets harley-davidson.low_rider \
    jeep.wrangler_rubicon kawasaki.ninja lincoln.mkz_2017 lincoln.mkz_2020 mercedes.coupe \
    mercedes.coupe_2020 mercedes.sprinter micro.microlino mini.cooper_s mini.cooper_s_2021 \
    mitsubishi.fusorosa nissan.micra nissan.patrol nissan.patrol_2021 seat.leon \
    tesla.cybertruck tesla.model3 toyota.prius vespa.zx125 volkswagen.t2 volkswagen.t2_2021 \
    yamaha.yzf";
/// The packaged 0.10.0. Its documents list more.
const UE5: &str = "ambulance.ford carlacola.actors dodge.charger dodgecop.charger firetruck.actors \
    fuso.mitsubishi lincoln.mkz mini.cooper nissan.patrol sprinter.mercedes taxi.ford";
/// Models of UE4 that came back after 0.10.0.
const UE5_PORTED: &str = "ue4.audi.tt ue4.chevrolet.impala ue4.ford.crown ue4.ford.mustang \
    ue4.mercedes.ccc";
const UE5_DEV_ONLY: &str = "ue4.bmw.grantourer";
const V1_0_ONLY: &str = "bh.crossbike diamondback.century gazelle.omafiets harley-davidson.low_rider \
    kawasaki.ninja kia.niro tesla.model3 vespa.zx125 yamaha.yzf";

/// The vehicles that [`Catalogue::Extended`] has in every dialect, with their default colours.
const EXTENDED: [(&str, &str); 30] = [
    ("tesla.model3", "17,37,103"),
    ("lincoln.mkz2017", "15,11,44"),
    ("lincoln.mkz_2017", "16,16,16"),
    ("dodge.charger_2020", "211,142,0"),
    ("nissan.patrol", "183,187,162"),
    ("carlamotors.carlacola", "200,30,30"),
    ("carlamotors.firetruck", "234,0,0"),
    ("mitsubishi.fusorosa", "235,235,225"),
    ("yamaha.yzf", "20,60,190"),
    ("diamondback.century", "30,150,90"),
    ("mercedes.sprinter", "240,240,240"),
    ("volkswagen.t2", "60,170,180"),
    ("ford.ambulance", "250,250,250"),
    ("audi.a2", "168,0,27"),
    ("audi.etron", "40,90,160"),
    ("audi.tt", "220,90,20"),
    ("bmw.grandtourer", "110,110,120"),
    ("chevrolet.impala", "90,20,30"),
    ("citroen.c3", "200,200,60"),
    ("dodge.charger_police", "10,10,10"),
    ("ford.crown", "255,185,0"),
    ("ford.mustang", "20,80,40"),
    ("jeep.wrangler_rubicon", "100,110,60"),
    ("lincoln.mkz_2020", "50,50,60"),
    ("mercedes.coupe", "190,190,200"),
    ("mini.cooper_s", "180,20,20"),
    ("nissan.micra", "120,180,220"),
    ("seat.leon", "130,40,140"),
    ("toyota.prius", "225,225,230"),
    ("micro.microlino", "40,190,220"),
];
/// The default colour of the other vehicles.
const BLUE: &str = "20,45,120";

/// In the order of their indexes, which differs from one build to the next.
pub(super) fn vehicles(build: Build, catalogue: Catalogue) -> Vec<Model> {
    let lists: &[&str] = match build {
        Build::V0_9_15 | Build::V0_9_16 | Build::Dev | Build::Unknown => &[UE4],
        Build::V0_10_0 => &[UE5],
        Build::Ue5Dev => &[UE5, UE5_PORTED, UE5_DEV_ONLY],
        Build::V1_0 => &[UE5, UE5_PORTED, V1_0_ONLY],
    };
    let mut own: Vec<_> = lists.iter().flat_map(|list| list.split_whitespace()).collect();
    let mut names = match catalogue {
        Catalogue::Exact => std::mem::take(&mut own),
        Catalogue::Extended => EXTENDED.map(|(name, _)| name).to_vec(),
    };
    names.rotate_right(build as usize);
    own.retain(|name| !names.contains(name));

    let named = |name: &str| model(&format!("vehicle.{name}"));
    let sized = |name| {
        let mut vehicle = named(name)?;
        // UE5 gave the old Patrol's name to the newer one.
        if build.is_ue5() && name == "nissan.patrol" {
            vehicle.extent = named("nissan.patrol_2021")?.extent;
        }
        Some(vehicle)
    };
    names.into_iter().chain(own).filter_map(sized).collect()
}

pub(super) fn walkers(build: Build, catalogue: Catalogue) -> Vec<Model> {
    let own = match build {
        Build::V0_9_15 => 1..=51,
        Build::V0_9_16 | Build::Dev | Build::Unknown => 1..=52,
        Build::V0_10_0 | Build::Ue5Dev | Build::V1_0 => 15..=51,
    };
    let extra = (1..=3).filter(|number| catalogue == Catalogue::Extended && !own.contains(number));
    let numbers = extra.chain(own.clone());
    numbers.filter_map(|number| model(&format!("walker.pedestrian.{number:04}"))).collect()
}

/// Red, green and blue, as the `color` attribute has them.
pub(super) fn default_colour(vehicle: &Model) -> &'static str {
    let listed =
        EXTENDED.iter().find(|(name, _)| vehicle.id.strip_prefix("vehicle.") == Some(name));
    listed.map_or(BLUE, |(_, colour)| colour)
}
