//! Encodes a file of BGRA pixels as a capture does, and prints the seconds and the bytes of one picture.
//!
//! `cargo run --release --example encode_picture -- FILE WIDTH fast|small|jpeg`

use std::{fs, path::PathBuf, time::Instant};

use anyhow::Result;
use carlad_api::v1;
use carlad_dataset::picture::{PictureOptions, Png};
use clap::{Parser, ValueEnum};

const ROUNDS: u32 = 20;

#[derive(Parser)]
struct Args {
    file: PathBuf,
    width: u32,
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Fast,
    Small,
    Jpeg,
}

fn main() -> Result<()> {
    let Args { file, width, kind } = Args::parse();
    let pixels = fs::read(file)?;
    let (height, encoding) = (pixels.len() as u32 / 4 / width, v1::image::Encoding::Bgra8.into());
    let image = v1::Image { width, height, encoding, ..Default::default() };
    let options = match kind {
        Kind::Fast => PictureOptions { png: Some(Png::Fast), jpeg_quality: None },
        Kind::Small => PictureOptions { png: Some(Png::Small), jpeg_quality: None },
        Kind::Jpeg => PictureOptions { png: None, jpeg_quality: Some(90) },
    };
    let (began, mut size) = (Instant::now(), 0);
    for _ in 0..ROUNDS {
        size = options.encode(&image, &pixels)?.1.len();
    }
    println!("{} {size}", (began.elapsed() / ROUNDS).as_secs_f64());
    Ok(())
}
