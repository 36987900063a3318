//! Steps a 1080p camera with the wire client alone, and prints this process's CPU seconds a frame.
//!
//! `cargo run --release --example wire_camera -- 127.0.0.1:2000 FRAMES`

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use carlad_wire::{
    Client, SensorKind, Settings, Subscription, Transform, WorldStates, stream::Payload,
};
use clap::Parser;
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

#[derive(Parser)]
struct Args {
    simulator: SocketAddr,
    frames: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { simulator, frames } = Args::parse();
    let client = Client::connect(simulator).await?;
    let definitions = client.definitions().await?;
    let rgb = definitions.iter().find(|it| it.id == "sensor.camera.rgb").context("no camera")?;
    let description = rgb.describe([("image_size_x", "1920"), ("image_size_y", "1080")])?;
    let camera = client.spawn(&description, Transform::default()).await?;
    let stream_id = camera.token().context("the camera has no stream")?.stream_id;
    let mut states = client.world_states().await?;
    let mut images = client.subscribe(client.sensor_token(stream_id).await?).await?;
    // Only an image shows that the subscription has taken effect.
    images.next().await?;

    let found = client.settings().await?;
    let stepped =
        Settings { synchronous_mode: true, fixed_delta_seconds: Some(0.05), ..found.clone() };
    client.set_settings(&stepped).await?;
    step(&client, &mut states, &mut images, 10).await?;
    let before = cpu_time()?;
    step(&client, &mut states, &mut images, frames).await?;
    println!("{}", (cpu_time()? - before).as_secs_f64() / f64::from(frames));

    drop(images);
    client.destroy(camera.id).await?;
    client.set_settings(&found).await?;
    Ok(())
}

async fn step(
    client: &Client,
    states: &mut WorldStates,
    images: &mut Subscription,
    count: u32,
) -> Result<()> {
    for _ in 0..count {
        let frame = client.tick_cue().await?;
        let image = loop {
            let message = images.next().await?.context("the camera is gone")?;
            if message.header.frame >= frame {
                break message.decode_as(SensorKind::Rgb)?;
            }
        };
        ensure!(matches!(image, Payload::Image(image) if image.pixels.len() == 1920 * 1080));
        while states.next().await?.context("the world is gone")?.frame < frame {}
    }
    Ok(())
}

fn cpu_time() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
}
