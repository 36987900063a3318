//! `carlad server actors` and `carlad server look`, which change nothing.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use carlad_api::{
    Client,
    v1::{self, actor::Detail, actor_selector::By, traffic_light::State},
};
use carlad_recording::{Footprint, FootprintKind, Snapshot};
use carlad_roads::Network;
use clap::Args;
use tokio::time::{Instant, timeout_at};

use crate::{
    commands::recording::PictureFile,
    output::{Output, notify},
};

const NO_FRAME: &str = "no frame came, so there are no poses: CARLA sends them only when a \
                        synchronous world is ticked. --wait gives its job more time";

#[derive(Debug, Args)]
struct WorldArgs {
    server: String,
    /// How long to wait for a frame of a synchronous world
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    wait: Duration,
}

#[derive(Debug, Args)]
pub struct ActorsArgs {
    #[command(flatten)]
    world: WorldArgs,
    /// Only blueprints that start with this, such as vehicle.
    #[arg(long, value_name = "PREFIX", default_value = "", hide_default_value = true)]
    blueprint: String,
}

#[derive(Debug, Args)]
pub struct LookArgs {
    #[command(flatten)]
    world: WorldArgs,
    /// A .png or .svg file [default: SERVER.png]
    #[arg(short, long, value_name = "PICTURE")]
    out: Option<PathBuf>,
    /// Show only what is around this actor [default: the whole map]
    #[arg(long, value_name = "ID|ROLE")]
    follow: Option<v1::ActorSelector>,
    /// The width of that view
    #[arg(long, value_name = "METRES", default_value = "120", requires = "follow", value_parser = clap::value_parser!(u32).range(5..=100_000))]
    span: u32,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number from 0 to 86400")
}

impl WorldArgs {
    /// The first update that has a frame, or else the last in time. `added` has every actor.
    async fn read(&self, client: &Client) -> Result<v1::WorldUpdate> {
        let request = v1::WatchWorldRequest { server: self.server.clone(), ..Default::default() };
        let mut updates = client.views().watch_world(request).await?.into_inner();
        let (deadline, mut actors) = (Instant::now() + self.wait, BTreeMap::new());
        let mut last = None::<v1::WorldUpdate>;
        loop {
            let next = match &last {
                Some(whole) if !whole.more && whole.frame > 0 => break,
                Some(whole) if !whole.more => match timeout_at(deadline, updates.message()).await {
                    Ok(next) => next?,
                    Err(_) => break,
                },
                _ => updates.message().await?,
            };
            let mut update = next.context("the daemon sent no world")?;
            if last.is_some_and(|last| last.episode_id != update.episode_id) {
                actors.clear();
            }
            update.removed.iter().for_each(|id| drop(actors.remove(id)));
            actors.extend(update.added.drain(..).map(|actor| (actor.id, actor)));
            last = Some(update);
        }
        let world = last.unwrap_or_default();
        if world.frame == 0 {
            notify(format!("note: {NO_FRAME}"));
        }
        Ok(v1::WorldUpdate { added: actors.into_values().collect(), ..world })
    }
}

impl ActorsArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut actors = self.world.read(client).await?.added;
        actors.retain(|actor| actor.blueprint.starts_with(&self.blueprint));
        let heading = ["ID", "BLUEPRINT", "ROLE", "PARENT", "X", "Y", "Z", "YAW", "M/S"];
        output.table(&actors, heading, |actor| {
            let pose = actor
                .pose
                .map(|it| (it.location.unwrap_or_default(), it.rotation.unwrap_or_default()));
            let speed = actor.velocity.map_or(0.0, |it| it.x.hypot(it.y).hypot(it.z));
            let numbers = pose.map(|(at, turn)| [at.x, at.y, at.z, turn.yaw, speed]);
            let [x, y, z, yaw, speed] =
                numbers.map(|all| all.map(|it| format!("{it:.1}"))).unwrap_or_default();
            let parent = (actor.parent_id != 0).then(|| actor.parent_id.to_string());
            let (id, blueprint) = (actor.id.to_string(), actor.blueprint.clone());
            [id, blueprint, role(actor).into(), parent.unwrap_or_default(), x, y, z, yaw, speed]
        })
    }
}

impl LookArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let id = self.world.server.rsplit('/').next().unwrap_or_default();
        let out = self.out.clone().unwrap_or_else(|| format!("{id}.png").into());
        let picture = PictureFile::begin(&out)?;
        let world = self.world.read(client).await?;
        let roads = read_roads(client, &self.world.server).await?;
        let view = self.follow.as_ref().map(|it| middle(it, &world.added)).transpose()?;
        let (title, notes) = match world.frame {
            0 => {
                (format!("{id}: {}", world.map), vec!["no frame came, so no actor is shown".into()])
            }
            frame => {
                let title =
                    format!("{id}: {}, frame {frame}, {:.1} s", world.map, world.time_seconds);
                (title, Vec::new())
            }
        };
        let actors = world.added.iter().filter_map(footprint).collect();
        let view = view.map(|middle| (middle, self.span.into()));
        picture.write(&Snapshot { title, notes, roads: &roads, actors, view }.plot(), output)
    }
}

/// No roads if they cannot be read, as the actors are still worth a look.
async fn read_roads(client: &Client, server: &str) -> Result<Network> {
    let request = v1::ReadOpenDriveRequest { server: server.into() };
    let mut pieces = client.world().read_open_drive(request).await?.into_inner();
    let mut text = Vec::new();
    while let Some(reply) = pieces.message().await? {
        text.extend_from_slice(&reply.piece);
    }
    Ok(Network::parse(&String::from_utf8_lossy(&text)).unwrap_or_else(|error| {
        notify(format!("warning: the picture has no roads, as they cannot be read: {error}"));
        Network::default()
    }))
}

fn role(actor: &v1::Actor) -> &str {
    actor.attributes.get("role_name").map_or("", String::as_str)
}

fn middle(selector: &v1::ActorSelector, actors: &[v1::Actor]) -> Result<[f64; 2]> {
    let (found, wanted) = match selector.by.as_ref().context("name an actor")? {
        By::Id(id) => (actors.iter().find(|actor| actor.id == *id), format!("the id {id}")),
        By::Role(name) => {
            (actors.iter().find(|actor| role(actor) == name), format!("the role {name:?}"))
        }
    };
    let found = found
        .with_context(|| format!("no actor has {wanted}; 'carlad server actors' lists them"))?;
    let at =
        found.pose.and_then(|pose| pose.location).context("the actor has no pose to follow")?;
    Ok([at.x, at.y])
}

/// `None` for what takes up no room, such as a sensor.
fn footprint(actor: &v1::Actor) -> Option<Footprint> {
    let kind = match (actor.blueprint.split('.').next()?, &actor.detail) {
        ("vehicle", _) if ["hero", "ego", "ego_vehicle"].contains(&role(actor)) => {
            FootprintKind::Hero
        }
        ("vehicle", _) => FootprintKind::Vehicle,
        ("walker", _) => FootprintKind::Walker,
        ("static", _) => FootprintKind::Prop,
        (_, Some(Detail::TrafficLight(light))) => match light.state() {
            State::Red => FootprintKind::RedLight,
            State::Yellow => FootprintKind::YellowLight,
            State::Green => FootprintKind::GreenLight,
            _ => FootprintKind::Prop,
        },
        _ => return None,
    };
    let (at, yaw) = (actor.pose?.location?, actor.pose?.rotation?.yaw);
    let bounds = actor.bounding_box.filter(|_| !actor.blueprint.starts_with("traffic."));
    let [offset, extent] = [bounds.and_then(|it| it.center), bounds.and_then(|it| it.extent)]
        .map(Option::unwrap_or_default);
    let (sin, cos) = yaw.to_radians().sin_cos();
    let centre = [at.x + offset.x * cos - offset.y * sin, at.y + offset.x * sin + offset.y * cos];
    let name = if kind == FootprintKind::Hero { role(actor) } else { "" };
    let label = format!("#{} {name}", actor.id).trim_end().into();
    Some(Footprint { kind, label, centre, yaw, extent: [extent.x.max(0.3), extent.y.max(0.3)] })
}
