//! Puts sensors into the world, and takes them out.

use std::{collections::HashSet, sync::Arc};

use carlad_api::v1::{self, ErrorReason};
use carlad_wire::{Actor, ActorId};
use futures::future::join_all;

use super::{
    Rig, Sensor, Sensors,
    handle::Placement,
    origin::Origins,
    plan::{SensorPlan, about, plan_rig},
    queue::End,
    ros,
    silence::check_alive,
    too_many,
};
use crate::{
    Error, Result,
    lease::{Change, Guard, Lease},
    selector::Selector,
};

impl Sensors {
    /// Attaches every sensor of the rig to the guard's lease, or none.
    pub(crate) async fn attach(&self, guard: &Guard, spec: v1::Rig) -> Result<Vec<Arc<Sensor>>> {
        let (lease, simulator) = (guard.require_lease()?, guard.simulator());
        self.check_server(lease, &spec)?;
        let mut change = guard.change().await?;
        let episode = simulator.current_episode().await?.id;
        let error = match self.attach_in(&mut change, episode, spec.clone()).await {
            Ok(sensors) => return Ok(sensors),
            Err(error) if error.reason() == ErrorReason::SimulatorTimeout => return Err(error),
            Err(error) => error,
        };
        // Another client's map load has cut in. The caller wants the world as it is afterwards.
        match guard.run(simulator.current_episode()).await {
            Ok(Ok(now)) if now.id != episode => self.attach_in(&mut change, now.id, spec).await,
            _ => Err(error),
        }
    }

    async fn attach_in(
        &self,
        change: &mut Change<'_>,
        episode: u64,
        spec: v1::Rig,
    ) -> Result<Vec<Arc<Sensor>>> {
        let (lease, simulator) = (change.guard.require_lease()?, change.guard.simulator());
        let rig = Rig::under(change.guard)?;
        rig.retire_stale(episode);
        let taken = rig.present().iter().map(|sensor| sensor.id.clone()).collect();

        let mut planned: Vec<(Arc<Sensor>, Option<Actor>)> = Vec::new();
        for plan in plan_rig(simulator, spec, taken).await? {
            let v1::SensorSpec { id, parent: selector, .. } = &plan.spec;
            let sibling = planned.iter().find(|(other, _)| other.plan.spec.parent == *selector);
            let parent = match (sibling, Selector::of(selector.as_ref())) {
                (Some((_, parent)), _) => parent.clone(),
                (None, None) => None,
                (None, Some(selector)) => {
                    Some(simulator.find_actor(&selector).await.map_err(|error| about(id, &error))?)
                }
            };
            let sensor =
                Sensor::new(lease, plan, self.reserve(&simulator.name)?, self.counts.clone());
            planned.push((Arc::new(sensor), parent));
        }

        let sensors: Vec<_> = planned.iter().map(|(sensor, _)| sensor.clone()).collect();
        let mount_all = async {
            for (sensor, parent) in &planned {
                mount(change, episode, sensor, parent.as_ref()).await?;
            }
            check_alive(simulator, &sensors).await?;
            change.guard.check()
        };
        if let Err(error) = mount_all.await {
            if let Err(error) = remove(change, &sensors).await {
                tracing::debug!(lease = lease.id, %error, "part of a rig stays until the teardown");
            }
            sensors.iter().for_each(|sensor| sensor.retire(End::Failed(error.clone())));
            return Err(error);
        }
        rig.add(&sensors);
        Ok(sensors)
    }

    /// Refuses a rig that cannot be attached, whatever its parents.
    pub(crate) async fn check_rig(&self, lease: &Lease, rig: &v1::Rig) -> Result<Vec<SensorPlan>> {
        self.check_server(lease, rig)?;
        plan_rig(&lease.simulator, rig.clone(), HashSet::new()).await
    }

    fn check_server(&self, lease: &Lease, rig: &v1::Rig) -> Result<()> {
        let server = &lease.simulator.name;
        if rig.sensors.len() > self.limit {
            return Err(too_many(server, self.limit));
        }
        if rig.sensors.iter().any(|spec| spec.ros) && lease.server.status().view.ros.is_none() {
            let message = format!("{server} has no ROS 2; start or attach it with --ros2");
            return Err(Error::new(ErrorReason::UnsupportedBySimulator, message));
        }
        Ok(())
    }
}

/// Spawns a sensor and subscribes to it. If that fails, its actor is destroyed again. Follow it
/// with [`check_alive`].
pub(super) async fn mount(
    change: &mut Change<'_>,
    episode: u64,
    sensor: &Arc<Sensor>,
    parent: Option<&Actor>,
) -> Result<()> {
    let named = |error: Error| about(&sensor.id, &error);
    let (lease, parent_id) = (change.guard.require_lease()?, parent.map(|actor| actor.id));
    let (description, topics) = ros::prepare(lease, &sensor.plan, parent).await.map_err(named)?;
    let origins = Origins::follow(&lease.simulator, episode).await.map_err(named)?;
    let actor = change.spawn(description, &[sensor.mount], parent_id).await.map_err(named)?;
    let subscribe = async {
        if sensor.plan.spec.ros {
            change.enable_ros(&actor).await?;
        }
        let (guard, client) = (change.guard, change.guard.client()?);
        let own = actor.token().ok_or_else(|| {
            Error::new(ErrorReason::SimulatorGarbled, "the simulator gave it no stream")
        })?;
        let token = client.sensor_token(own.stream_id).await?;
        let subscription = client.subscribe(token).await?;
        sensor.place(episode, &actor, parent, topics);
        sensor.listen(Rig::under(guard)?, guard.simulator().clone(), token, subscription, origins);
        Ok(())
    };
    let subscribed = subscribe.await;
    if subscribed.is_err() {
        change.destroy_own(&[actor.id]).await?;
    }
    subscribed.map_err(named)
}

/// Closes the subscriptions, and then destroys the actors in one batch. Returns how many.
pub(super) async fn remove(change: &mut Change<'_>, sensors: &[Arc<Sensor>]) -> Result<u32> {
    join_all(sensors.iter().map(|sensor| sensor.unsubscribe())).await;
    let ids: Vec<_> = sensors.iter().map(|sensor| sensor.placement().actor).collect();
    change.destroy_own(&ids).await
}

/// Returns whether the sensor was still in the world.
pub(crate) async fn destroy(guard: &Guard, sensor: Arc<Sensor>) -> Result<bool> {
    let end = End::Asked("it was destroyed");
    sensor.cut(end.clone());
    let mut change = guard.change().await?;
    destroy_carried(&mut change, sensor.placement().actor).await?;
    let count = remove(&mut change, std::slice::from_ref(&sensor)).await?;
    sensor.retire(end);
    Ok(count > 0)
}

/// Destroys an actor of the lease, and first the lease's sensors on it, which CARLA would leave
/// where they are. Returns whether the actor was still in the world.
pub(crate) async fn destroy_with_sensors(guard: &Guard, actor: ActorId) -> Result<bool> {
    let sensors = Rig::of(guard.require_lease()?).present();
    if let Some(sensor) = sensors.iter().find(|it| actor != 0 && it.placement().actor == actor) {
        return destroy(guard, sensor.clone()).await;
    }
    let mut change = guard.change().await?;
    if change.owns(actor)? {
        destroy_carried(&mut change, actor).await?;
    }
    Ok(change.destroy_own(&[actor]).await? > 0)
}

/// Destroys the lease's sensors on an actor, and those on them.
async fn destroy_carried(change: &mut Change<'_>, actor: ActorId) -> Result<()> {
    let mut carriers = HashSet::from([actor]);
    let mut sensors = Rig::of(change.guard.require_lease()?).present();
    // A sensor is listed after the one that carries it.
    sensors.retain(|sensor| {
        let Placement { actor, parent, .. } = sensor.placement();
        parent != 0 && carriers.contains(&parent) && carriers.insert(actor)
    });
    if sensors.is_empty() {
        return Ok(());
    }
    let end = End::Asked("its parent was destroyed");
    sensors.iter().for_each(|sensor| sensor.cut(end.clone()));
    remove(change, &sensors).await?;
    sensors.iter().for_each(|sensor| sensor.retire(end.clone()));
    Ok(())
}
