//! Vehicles, walkers and props: name and half sizes in metres. The names are CARLA's; most sizes are only typical.

/// Name after `vehicle.`, base type, half sizes, default colour. There are thirty, so that a vehicle's index in a
/// recording of a real build lands on some vehicle here too.
pub(super) const VEHICLES: [(&str, &str, [f32; 3], &str); 30] = [
    ("tesla.model3", "car", [2.40, 1.08, 0.74], "17,37,103"),
    ("lincoln.mkz2017", "car", [2.45, 1.03, 0.74], "15,11,44"),
    ("lincoln.mkz_2017", "car", [2.45, 1.06, 0.76], "16,16,16"),
    ("dodge.charger_2020", "car", [2.50, 0.94, 0.77], "211,142,0"),
    ("nissan.patrol", "car", [2.26, 0.96, 0.94], "183,187,162"),
    ("carlamotors.carlacola", "truck", [2.60, 1.31, 1.23], "200,30,30"),
    ("carlamotors.firetruck", "truck", [4.23, 1.45, 1.91], "234,0,0"),
    ("mitsubishi.fusorosa", "bus", [5.14, 1.97, 2.13], "235,235,225"),
    ("yamaha.yzf", "motorcycle", [1.10, 0.43, 0.63], "20,60,190"),
    ("diamondback.century", "bicycle", [0.82, 0.29, 0.81], "30,150,90"),
    ("mercedes.sprinter", "van", [2.96, 0.99, 1.28], "240,240,240"),
    ("volkswagen.t2", "van", [2.24, 1.03, 1.02], "60,170,180"),
    ("ford.ambulance", "van", [3.18, 1.18, 1.22], "250,250,250"),
    ("audi.a2", "car", [1.85, 0.89, 0.77], "168,0,27"),
    ("audi.etron", "car", [2.43, 1.02, 0.82], "40,90,160"),
    ("audi.tt", "car", [2.09, 1.00, 0.69], "220,90,20"),
    ("bmw.grandtourer", "car", [2.31, 1.12, 0.83], "110,110,120"),
    ("chevrolet.impala", "car", [2.68, 1.02, 0.71], "90,20,30"),
    ("citroen.c3", "car", [1.99, 0.93, 0.81], "200,200,60"),
    ("dodge.charger_police", "car", [2.49, 1.02, 0.78], "10,10,10"),
    ("ford.crown", "car", [2.68, 0.90, 0.79], "255,185,0"),
    ("ford.mustang", "car", [2.36, 0.95, 0.65], "20,80,40"),
    ("jeep.wrangler_rubicon", "car", [1.93, 0.95, 0.94], "100,110,60"),
    ("lincoln.mkz_2020", "car", [2.45, 0.92, 0.75], "50,50,60"),
    ("mercedes.coupe", "car", [2.51, 1.08, 0.82], "190,190,200"),
    ("mini.cooper_s", "car", [1.90, 0.99, 0.74], "180,20,20"),
    ("nissan.micra", "car", [1.82, 0.92, 0.75], "120,180,220"),
    ("seat.leon", "car", [2.10, 0.91, 0.74], "130,40,140"),
    ("toyota.prius", "car", [2.26, 1.00, 0.76], "225,225,230"),
    ("micro.microlino", "car", [1.10, 0.74, 0.69], "40,190,220"),
];

pub(super) const WALKERS: [&str; 3] = ["0001", "0002", "0003"];
pub(super) const WALKER_EXTENT: [f32; 3] = [0.19, 0.19, 0.93];

pub(super) const PROPS: [(&str, [f32; 3]); 4] = [
    ("dirtdebris01", [0.93, 0.76, 0.075]),
    ("mesh", [0.3, 0.3, 0.4]),
    ("trafficcone01", [0.44, 0.44, 0.57]),
    ("streetbarrier", [0.61, 0.19, 0.53]),
];
