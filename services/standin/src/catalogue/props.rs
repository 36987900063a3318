//! The props: name and half sizes in metres.

pub(super) const PROPS: [(&str, [f32; 3]); 4] = [
    ("dirtdebris01", [0.93, 0.76, 0.075]),
    ("mesh", [0.3, 0.3, 0.4]),
    ("trafficcone01", [0.44, 0.44, 0.57]),
    ("streetbarrier", [0.61, 0.19, 0.53]),
];

/// The others that scenario_runner and the Leaderboard's routes spawn. Their sizes are estimates.
pub(super) const SCENARIO_PROPS: [(&str, [f32; 3]); 12] = [
    ("advertisement", [0.75, 0.15, 1.2]),
    ("busstoplb", [1.9, 0.95, 1.35]),
    ("chainbarrier", [0.15, 0.75, 0.5]),
    ("constructioncone", [0.17, 0.17, 0.3]),
    ("container", [0.95, 0.6, 0.85]),
    ("dirtdebris02", [0.9, 0.75, 0.07]),
    ("foodcart", [1.1, 2.3, 1.75]),
    ("haybalelb", [0.75, 0.65, 0.7]),
    ("trafficwarning", [1.2, 1.45, 1.8]),
    ("vendingmachine", [0.55, 0.45, 1.05]),
    ("warningaccident", [0.65, 0.55, 0.9]),
    ("warningconstruction", [0.65, 0.55, 0.9]),
];
