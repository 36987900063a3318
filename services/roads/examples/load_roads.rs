//! Prints the seconds that it takes to turn an OpenDRIVE file's text into polylines.
//!
//! `cargo run --release --example load_roads -- FILE.xodr`

use std::hint::black_box;
use std::time::Instant;

use carlad_roads::{Network, read_text};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = read_text(std::env::args_os().nth(1).ok_or("give an OpenDRIVE file")?)?;
    let began = Instant::now();
    black_box(Network::parse(&text)?);
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
