//! The props: name and half sizes in metres.

pub(super) const PROPS: [(&str, [f32; 3]); 4] = [
    ("dirtdebris01", [0.93, 0.76, 0.075]),
    ("mesh", [0.3, 0.3, 0.4]),
    ("trafficcone01", [0.44, 0.44, 0.57]),
    ("streetbarrier", [0.61, 0.19, 0.53]),
];
