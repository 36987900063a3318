//! Steps a server through carlad, with a 1080p camera or none, and prints the frames a second.
//!
//! `cargo run --release --example step -- SERVER FRAMES [--camera]`

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use carlad_api::{
    Client, ConnectOptions,
    v1::{self, acquire_lease_request::Target, step_request::Source, step_response::Event},
};
use clap::Parser;

const IMAGE_BYTES: u64 = 1920 * 1080 * 4;

#[derive(Parser)]
struct Args {
    server: String,
    frames: u64,
    #[arg(long)]
    camera: bool,
    /// The frames that each call asks for; all of them by default
    #[arg(long)]
    per_call: Option<u64>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { server, frames, camera, per_call } = Args::parse();
    let client = Client::new(&ConnectOptions::from_env())?;
    let target = Some(Target::Server(server));
    let request = v1::AcquireLeaseRequest { target, ..Default::default() };
    let lease = client.leases().acquire_lease(request).await?.into_inner().name;
    // While this call is open the lease lives, and if we die it is torn down.
    let _hold = client.leases().hold_lease(v1::HoldLeaseRequest { name: lease.clone() }).await?;
    if camera {
        let size = [("image_size_x", "1920"), ("image_size_y", "1080")];
        let camera = v1::SensorSpec {
            blueprint: "sensor.camera.rgb".into(),
            attributes: size.map(|(key, value)| (key.into(), value.into())).into(),
            ..Default::default()
        };
        let rig = Some(v1::Rig { sensors: vec![camera], parent: None });
        client.sensors().attach_rig(v1::AttachRigRequest { lease: lease.clone(), rig }).await?;
    }

    // The first call warms up.
    step(&client, &lease, 10).await?;
    let per_call = per_call.unwrap_or(frames);
    let calls = frames.checked_div(per_call).context("a call needs at least one frame")?;
    let (began, mut bytes) = (Instant::now(), 0);
    for _ in 0..calls {
        bytes += step(&client, &lease, per_call).await?;
    }
    let stepped = calls * per_call;
    println!("{}", stepped as f64 / began.elapsed().as_secs_f64());
    ensure!(bytes == u64::from(camera) * stepped * IMAGE_BYTES, "pixels are missing");

    client.leases().release_lease(v1::ReleaseLeaseRequest { name: lease }).await?;
    Ok(())
}

/// Returns the bytes of sensor data that came.
async fn step(client: &Client, lease: &str, count: u64) -> Result<u64> {
    let source = Some(Source::Lease(lease.into()));
    let request = v1::StepRequest { source, count, ..Default::default() };
    let mut messages = client.sensors().step(request).await?.into_inner();
    let (mut bundles, mut bytes) = (0, 0);
    while let Some(message) = messages.message().await? {
        match message.event {
            Some(Event::Bundle(_)) => bundles += 1,
            Some(Event::Frame(frame)) => bytes += frame.data.len() as u64,
            Some(Event::DataPiece(piece)) => bytes += piece.len() as u64,
            None => {}
        }
    }
    ensure!(bundles == count, "{bundles} of {count} bundles came");
    Ok(bytes)
}
