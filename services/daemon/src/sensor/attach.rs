//! Puts sensors into the world, and takes them out.

use std::{collections::HashSet, sync::Arc};

use carlad_api::v1::{self, ErrorReason};
use carlad_wire::Actor;
use futures::future::join_all;

use super::{
    Sensor,
    lane::End,
    plan::{Plan, about, plan_rig},
    too_many,
};
use crate::{
    Error, Result,
    daemon::Daemon,
    lease::{Change, Lease},
};

/// Attaches every sensor of the rig, or none. Do not cancel it.
pub(crate) async fn attach(
    daemon: &Daemon,
    lease: &Arc<Lease>,
    rig: v1::Rig,
) -> Result<Vec<Arc<Sensor>>> {
    let (simulator, limit) = (&lease.simulator, daemon.config.limits.sensors);
    check_server(daemon, lease, &rig)?;
    let mut change = lease.change().await?;
    lease.rig.sweep(simulator.current_episode().await?.id);
    let taken = lease.rig.present().iter().map(|sensor| sensor.id.clone()).collect();

    let mut planned: Vec<(Arc<Sensor>, Option<Actor>)> = Vec::new();
    for plan in plan_rig(simulator, rig, taken).await? {
        let v1::SensorSpec { id, parent: selector, .. } = &plan.spec;
        let sibling = planned.iter().find(|(other, _)| other.plan.spec.parent == *selector);
        let parent = match (sibling, selector) {
            (Some((_, parent)), _) => parent.clone(),
            (None, None) => None,
            (None, Some(by)) => {
                simulator.find_actor(by).await.map_err(|error| about(id, &error))?
            }
        };
        let place = daemon.sensors.reserve(&simulator.name, limit)?;
        let sensor = Sensor::new(lease, plan, place, daemon.sensors.counts.clone());
        planned.push((Arc::new(sensor), parent));
    }

    let sensors: Vec<_> = planned.iter().map(|(sensor, _)| sensor.clone()).collect();
    for (sensor, parent) in &planned {
        if let Err(error) = mount(lease, &mut change, sensor, parent.as_ref()).await {
            if let Err(error) = remove(&mut change, &sensors).await {
                tracing::warn!(lease = lease.id, %error, "part of a rig stays until the teardown");
            }
            return Err(error);
        }
    }
    // A teardown that began meanwhile has closed some of the subscriptions, and waits to do the rest.
    lease.rig.add(&sensors);
    lease.check_active().map(|()| sensors)
}

/// Refuses a rig that cannot be attached, whatever its parents.
pub(crate) async fn check_rig(daemon: &Daemon, lease: &Lease, rig: &v1::Rig) -> Result<Vec<Plan>> {
    check_server(daemon, lease, rig)?;
    plan_rig(&lease.simulator, rig.clone(), HashSet::new()).await
}

fn check_server(daemon: &Daemon, lease: &Lease, rig: &v1::Rig) -> Result<()> {
    let (server, limit) = (&lease.simulator.name, daemon.config.limits.sensors);
    if rig.sensors.len() > limit {
        return Err(too_many(server, limit));
    }
    if rig.sensors.iter().any(|spec| spec.ros) && lease.server.status().view.ros.is_none() {
        let message = format!("{server} has no ROS 2; start or attach it with --ros2");
        return Err(Error::new(ErrorReason::UnsupportedBySimulator, message));
    }
    Ok(())
}

/// Spawns a sensor and subscribes to it. If that fails, its actor is destroyed again.
pub(super) async fn mount(
    lease: &Arc<Lease>,
    change: &mut Change<'_>,
    sensor: &Arc<Sensor>,
    parent: Option<&Actor>,
) -> Result<()> {
    let named = |error: Error| about(&sensor.id, &error);
    let (description, parent_id) = (sensor.plan.description.clone(), parent.map(|actor| actor.id));
    let actor = change.spawn(description, sensor.mount, parent_id).await.map_err(named)?;
    let subscribe = async {
        if sensor.plan.spec.ros {
            change.enable_ros(&actor).await?;
        }
        let client = lease.simulator.client()?;
        let own = actor.token().ok_or_else(|| {
            Error::new(ErrorReason::SimulatorGarbled, "the simulator gave it no stream")
        })?;
        let (token, episode) =
            tokio::try_join!(client.sensor_token(own.stream_id), client.episode_info())?;
        sensor.listen(lease, (episode.id, &actor, parent), client.subscribe(token).await?);
        Ok(())
    };
    let subscribed = subscribe.await;
    if subscribed.is_err() {
        change.destroy_actors(&[actor.id]).await?;
    }
    subscribed.map_err(named)
}

/// Closes the subscriptions, and then destroys the actors in one batch. Returns how many.
pub(super) async fn remove(change: &mut Change<'_>, sensors: &[Arc<Sensor>]) -> Result<u32> {
    join_all(sensors.iter().map(|sensor| sensor.unsubscribe())).await;
    let ids: Vec<_> = sensors.iter().map(|sensor| sensor.placement().actor).collect();
    change.destroy_actors(&ids).await
}

/// Returns whether the sensor was still in the world.
pub(crate) async fn destroy(lease: &Lease, sensor: Arc<Sensor>) -> Result<bool> {
    let end = End::Asked("it was destroyed");
    sensor.cut(end.clone());
    let count = remove(&mut lease.change().await?, std::slice::from_ref(&sensor)).await?;
    sensor.retire(end);
    Ok(count > 0)
}
