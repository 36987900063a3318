//! Drives a car in a closed loop, reads its cameras, and prints the steps a second.
//!
//! `cargo run --release --example step_loop -- SERVER STEPS CAMERAS WIDTH HEIGHT`

use std::time::Instant;

use anyhow::{Result, ensure};
use carlad_api::{
    Client, ConnectOptions, StepLoop,
    v1::{self, acquire_lease_request::Target, actor_selector::By},
};
use clap::Parser;

const WARM_UP_STEPS: u32 = 20;

#[derive(Parser)]
struct Args {
    server: String,
    steps: u32,
    cameras: usize,
    width: u32,
    height: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { server, steps, cameras, width, height } = Args::parse();
    let client = Client::new(&ConnectOptions::from_env())?;
    let target = Some(Target::Server(server));
    let request = v1::AcquireLeaseRequest { target, ..Default::default() };
    let lease = client.leases().acquire_lease(request).await?.into_inner().name;
    // While this call is open the lease lives, and if we die it is torn down.
    let _hold = client.leases().hold_lease(v1::HoldLeaseRequest { name: lease.clone() }).await?;

    let blueprint = "vehicle.nissan.patrol".into();
    let request = v1::SpawnActorRequest { lease: lease.clone(), blueprint, ..Default::default() };
    let car = client.world().spawn_actor(request).await?.into_inner().id;
    let size = [("image_size_x", width), ("image_size_y", height)];
    let camera = v1::SensorSpec {
        blueprint: "sensor.camera.rgb".into(),
        attributes: size.map(|(key, value)| (key.into(), value.to_string())).into(),
        parent: Some(v1::ActorSelector { by: Some(By::Id(car)) }),
        ..Default::default()
    };
    if cameras > 0 {
        let rig = Some(v1::Rig { sensors: vec![camera; cameras], parent: None });
        client.sensors().attach_rig(v1::AttachRigRequest { lease: lease.clone(), rig }).await?;
    }

    let mut sim = client.step_loop(&lease).await?;
    drive(&mut sim, car, cameras, WARM_UP_STEPS).await?;
    let began = Instant::now();
    drive(&mut sim, car, cameras, steps).await?;
    println!("{}", f64::from(steps) / began.elapsed().as_secs_f64());

    client.leases().release_lease(v1::ReleaseLeaseRequest { name: lease }).await?;
    Ok(())
}

async fn drive(sim: &mut StepLoop, car: u32, cameras: usize, steps: u32) -> Result<()> {
    for index in 0..steps {
        let throttle = (index % 10) as f32 / 100.0;
        let controls = [(car, v1::VehicleControl { throttle, ..Default::default() })].into();
        let stepped = sim.step(v1::StepRequest { controls, ..Default::default() }).await?;
        ensure!(stepped.frames.len() == cameras, "a picture is missing");
        for frame in stepped.frames {
            ensure!(frame.data.iter().fold(0, |seen, byte| seen | byte) != 0, "a picture is blank");
        }
    }
    Ok(())
}
