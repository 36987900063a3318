//! The rig's vehicles and sensors in one world: spawned, or found among another client's or a
//! replay's.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context as _, Result, bail};
use carlad_api::v1::{self, actor::Detail, actor_selector::By};
use carlad_dataset::{Mount, rig::Vehicle};
use carlad_wire::SensorKind;

use super::{
    Context, blueprints,
    driver::{BRAKE, Driver},
    lease::Lease,
    settings::Settings,
    speed::Chassis,
};

/// Where the rig's vehicles come from.
#[derive(Clone, Default)]
pub enum VehicleSource {
    #[default]
    Own,
    /// A replay has the vehicles, except for the first ego if it leaves out its hero.
    Replay { name: String, options: Box<v1::ReplayOptions> },
}

/// A vehicle of the rig that has an actor.
pub struct Placed {
    pub id: u32,
    is_spawned: bool,
    /// `None` until a frame has shown the actor.
    pub driver: Option<Driver>,
}

pub struct Scene<'a> {
    context: &'a Context,
    lease: &'a Lease,
    library: Vec<v1::Blueprint>,
    /// By the vehicle's index.
    pub vehicles: Vec<Option<Placed>>,
    /// By sensor ID: its name in the API, and how it is mounted.
    sensors: HashMap<String, (String, Arc<Mount>)>,
}

impl<'a> Scene<'a> {
    /// One that has nothing yet.
    pub async fn new(context: &'a Context, lease: &'a Lease) -> Result<Self> {
        let request = v1::ListBlueprintsRequest { server: lease.server(), prefix: String::new() };
        let library =
            lease.client.sensors().list_blueprints(request).await?.into_inner().blueprints;
        let vehicles = context.settings.objects.vehicles.iter().map(|_| None).collect();
        Ok(Self { context, lease, library, vehicles, sensors: HashMap::new() })
    }

    pub fn ids(&self) -> Vec<Option<u32>> {
        self.vehicles.iter().map(|placed| Some(placed.as_ref()?.id)).collect()
    }

    pub fn mount(&self, sensor: &str) -> Option<Arc<Mount>> {
        self.sensors.get(sensor).map(|(_, mount)| mount.clone())
    }

    pub fn has_sensors(&self) -> bool {
        !self.sensors.is_empty()
    }

    /// The egos that have no actor, with their indexes.
    pub fn missing(&self) -> impl Iterator<Item = (usize, &'a Vehicle)> {
        let all = self.context.settings.objects.vehicles.iter().enumerate();
        all.filter(|(index, vehicle)| vehicle.is_ego && self.vehicles[*index].is_none())
    }

    /// The egos that no frame has shown.
    pub fn unseen(&self) -> impl Iterator<Item = &'a Vehicle> {
        let all = self.context.settings.objects.vehicles.iter().zip(&self.vehicles);
        let is_seen =
            |placed: &Option<Placed>| placed.as_ref().is_some_and(|it| it.driver.is_some());
        all.filter(move |(it, placed)| it.is_ego && !is_seen(placed)).map(|(it, _)| it)
    }

    /// Spawns the vehicles that nobody else provides, each ego with its brake on. Returns whether
    /// there were any.
    pub async fn spawn(&mut self, vehicle_source: &VehicleSource) -> Result<bool> {
        let Settings { objects, spawn, .. } = &self.context.settings;
        let is_ours = |index| match vehicle_source {
            VehicleSource::Own => *spawn,
            VehicleSource::Replay { options, .. } => {
                *spawn && options.ignore_hero && Some(index) == Settings::first_ego(objects)
            }
        };
        let mut ours =
            Vec::from_iter(objects.vehicles.iter().enumerate().filter(|it| is_ours(it.0)));
        // One without a place takes the first free spawn point, which may be another's place.
        ours.sort_by_key(|(_, vehicle)| vehicle.pose.is_none());
        let is_any_model = ours.iter().any(|(_, vehicle)| vehicle.blueprint.is_empty());
        let present = if is_any_model { self.vehicles_in_world().await? } else { Vec::new() };
        for (index, vehicle) in ours {
            let is_there = || present.iter().any(|actor| fits(&vehicle.selector, actor));
            if let Some(By::Role(role)) = &vehicle.selector.by
                && !(vehicle.blueprint.is_empty() && is_there())
            {
                let spawning = self.spawn_one(index, vehicle, role).await;
                spawning.with_context(|| format!("cannot spawn {}", vehicle.name))?;
            }
        }
        Ok(self.vehicles.iter().any(Option::is_some))
    }

    async fn vehicles_in_world(&self) -> Result<Vec<v1::Actor>> {
        let (server, blueprint_prefix) = (self.lease.server(), "vehicle.".into());
        let request = v1::ListActorsRequest { server, blueprint_prefix, ..Default::default() };
        Ok(self.lease.client.world().list_actors(request).await?.into_inner().actors)
    }

    async fn spawn_one(&mut self, index: usize, vehicle: &Vehicle, role: &str) -> Result<()> {
        let Context { settings, bridge, .. } = self.context;
        let is_named = !vehicle.blueprint.is_empty();
        let wanted = if is_named { &vehicle.blueprint } else { &settings.vehicle_blueprint };
        let blueprint = blueprints::choose(wanted, &self.library).to_owned();
        if is_named && blueprint != *wanted && !wanted.contains('*') {
            bridge.warn(format!(
                "{} is a {blueprint}, this server's nearest to {wanted}",
                vehicle.name
            ));
        }
        let mut attributes = vehicle.attributes.clone();
        attributes.insert("role_name".into(), role.into());
        let (lease, pose) = (self.lease.name(), vehicle.pose);
        let request = v1::SpawnActorRequest { lease, blueprint, attributes, pose };
        let actor = self.lease.client.world().spawn_actor(request).await?.into_inner();
        self.vehicles[index] = Some(Placed { id: actor.id, is_spawned: true, driver: None });
        if vehicle.is_ego && actor.blueprint.starts_with("vehicle.") {
            self.lease.control(actor.id, Detail::VehicleControl(BRAKE)).await?;
        }
        Ok(())
    }

    /// Looks in a frame for the egos that others provide.
    pub async fn find(&mut self, vehicle_source: &VehicleSource, frame: &v1::Bundle) -> Result<()> {
        let missing = Vec::from_iter(self.missing());
        let replayed = match vehicle_source {
            VehicleSource::Replay { name, .. } if !missing.is_empty() => {
                self.lease.replay(name).await?.actors
            }
            _ => Vec::new(),
        };
        for (index, vehicle) in missing {
            let id = match vehicle_source {
                VehicleSource::Own => {
                    frame.actors.iter().find(|it| fits(&vehicle.selector, it)).map(|it| it.id)
                }
                VehicleSource::Replay { options, .. } => {
                    let is_first =
                        Some(index) == Settings::first_ego(&self.context.settings.objects);
                    replayed_id(&replayed, vehicle, is_first.then_some(&**options))
                }
            };
            self.vehicles[index] = id.map(|id| Placed { id, is_spawned: false, driver: None });
        }
        Ok(())
    }

    /// Gives a driver to each vehicle that this frame shows for the first time. Fails if one is gone.
    pub async fn check(&mut self, frame: &v1::Bundle) -> Result<()> {
        let Context { settings, output, reporter, bridge, .. } = self.context;
        for (index, vehicle) in settings.objects.vehicles.iter().enumerate() {
            let Some(placed) = &mut self.vehicles[index] else { continue };
            match (frame.actors.iter().find(|actor| actor.id == placed.id), &placed.driver) {
                (None, Some(_)) if vehicle.is_ego => {
                    bail!("{} is gone from the world", vehicle.name)
                }
                (None, Some(_)) => self.vehicles[index] = None,
                (Some(actor), None) => {
                    let mut physics = v1::VehiclePhysics::default();
                    if vehicle.is_ego && actor.blueprint.starts_with("vehicle.") {
                        match self.lease.physics(actor.id).await {
                            Ok(told) => physics = told,
                            Err(status) => bridge.warn(format!(
                                "{} is steered as a usual car, as its physics are unknown: {}",
                                vehicle.name,
                                bridge.explain(&status)
                            )),
                        }
                        output.publish_vehicle_info(index, actor, &physics).await?;
                    }
                    placed.driver = Some(Driver::new(Chassis::of(actor, &physics)));
                    reporter.arrived(&vehicle.name);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Attaches each sensor whose vehicle is there. Returns whether any is new.
    pub async fn attach(&mut self) -> Result<bool> {
        let all = self.context.settings.objects.sensors.iter();
        let specs = all.filter(|it| !self.sensors.contains_key(&it.spec.id)).filter_map(|sensor| {
            let parent = match sensor.vehicle {
                Some(index) => Some(By::Id(self.vehicles[index].as_ref()?.id)),
                None => None,
            };
            let parent = parent.map(|by| v1::ActorSelector { by: Some(by) });
            // The simulator would publish it a second time.
            Some(v1::SensorSpec { parent, ros: false, ..sensor.spec.clone() })
        });
        let rig = v1::Rig { sensors: specs.collect(), parent: None };
        if rig.sensors.is_empty() {
            return Ok(false);
        }
        let request = v1::AttachRigRequest { lease: self.lease.name(), rig: Some(rig) };
        let attached = self.lease.client.sensors().attach_rig(request).await?.into_inner();
        attached.warnings.iter().for_each(|warning| self.context.bridge.warn(warning));
        for sensor in attached.sensors {
            let (name, mount) = (sensor.name.clone(), self.describe(sensor)?);
            self.sensors.insert(mount.id.clone(), (name, Arc::new(mount)));
        }
        Ok(true)
    }

    fn describe(&self, sensor: v1::Sensor) -> Result<Mount> {
        let spec = sensor.spec.unwrap_or_default();
        let blueprint = self.library.iter().filter(|it| it.id == spec.blueprint);
        let defaults = blueprint.flat_map(|it| &it.attributes);
        let defaults = defaults.map(|it| (it.id.clone(), it.default_value.clone()));
        Ok(Mount {
            kind: SensorKind::from_blueprint(&spec.blueprint).context("an unknown sensor")?,
            id: spec.id,
            attributes: defaults.chain(spec.attributes).collect(),
            parent: Some(sensor.parent_id).filter(|id| *id != 0),
            pose: spec.pose.unwrap_or_default(),
            intrinsics: sensor.intrinsics,
        })
    }

    pub async fn detach(&mut self) -> Result<()> {
        for (_, (name, _)) in self.sensors.drain() {
            self.lease.client.sensors().destroy_sensor(v1::DestroySensorRequest { name }).await?;
        }
        Ok(())
    }

    /// Destroys what it has spawned, and forgets the rest.
    pub async fn clear(&mut self) -> Result<()> {
        self.detach().await?;
        for placed in self.vehicles.iter_mut().filter_map(Option::take).filter(|it| it.is_spawned) {
            let request = v1::DestroyActorRequest { lease: self.lease.name(), actor_id: placed.id };
            self.lease.client.world().destroy_actor(request).await?;
        }
        Ok(())
    }
}

fn fits(selector: &v1::ActorSelector, actor: &v1::Actor) -> bool {
    picks(selector, actor.id, actor.attributes.get("role_name").map_or("", String::as_str))
}

fn picks(selector: &v1::ActorSelector, id: u32, role: &str) -> bool {
    match &selector.by {
        Some(By::Id(wanted)) => *wanted == id,
        Some(By::Role(wanted)) => wanted == role,
        None => false,
    }
}

/// The first ego has the replay's options: it is the followed actor, or else its own role's or the hero.
fn replayed_id(
    actors: &[v1::ReplayActor],
    vehicle: &Vehicle,
    options: Option<&v1::ReplayOptions>,
) -> Option<u32> {
    let find = |selector: &v1::ActorSelector| {
        let live = actors.iter().filter(|it| it.live_id != 0);
        live.filter(|it| picks(selector, it.recorded_id, &it.role)).map(|it| it.live_id).next()
    };
    let hero = v1::ActorSelector { by: Some(By::Role("hero".into())) };
    match options.map(|options| &options.follow) {
        Some(Some(followed)) => find(followed),
        Some(None) => find(&vehicle.selector).or_else(|| find(&hero)),
        None => find(&vehicle.selector),
    }
}
