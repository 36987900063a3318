//! Reads lines of `ROAD SECTION LANE S`, and prints x, y and z of that lane's centre for each.
//!
//! `echo 0 0 -1 12.5 | cargo run --example lane_centres -- FILE.xodr`

use std::collections::HashMap;
use std::io;

use carlad_roads::{Network, Point};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let town = Network::open(std::env::args_os().nth(1).ok_or("give an OpenDRIVE file")?)?;
    let lanes =
        HashMap::<_, _>::from_iter(town.lanes.iter().map(|lane| {
            (format!("{} {} {}", town.roads[lane.road].id, lane.section, lane.id), lane)
        }));
    for line in io::stdin().lines() {
        let line = line?;
        let (name, s) = line.rsplit_once(' ').ok_or("a line needs four numbers")?;
        let lane = lanes.get(name).ok_or_else(|| format!("there is no lane {name}"))?;
        let Point { x, y, z } = lane.at(s.parse()?).centre();
        println!("{x} {y} {z}");
    }
    Ok(())
}
