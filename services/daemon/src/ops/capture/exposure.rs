//! Lets the automatic exposure of new UE5 cameras settle before the first frame.

use std::sync::Arc;

use crate::{
    Result,
    daemon::Daemon,
    lease::Guard,
    sensor::{Sensor, StepOptions, Stepper},
};

/// Exposure adapts in simulated time, by default one stop a second towards a darker picture. Steps
/// of their own length make those seconds cost the same at every rate.
const STEP_SECONDS: f64 = 0.1;
const STEPS: usize = 50;

/// The replay must be held.
pub(super) async fn settle(
    daemon: &Daemon,
    guard: &Guard,
    sensors: &[Arc<Sensor>],
    stepping: StepOptions,
) -> Result<()> {
    let is_ue5 = guard.simulator().client()?.dialect().await?.is_ue5();
    if !is_ue5 || !sensors.iter().any(|sensor| sensor.has_automatic_exposure()) {
        return Ok(());
    }
    let hook = daemon.warm_up_hook(guard.require_lease()?);
    let mut stepper =
        Stepper::start(guard.clone(), stepping.with_delta(STEP_SECONDS), hook).await?;
    for _ in 0..STEPS {
        stepper.next().await?;
    }
    Ok(())
}
