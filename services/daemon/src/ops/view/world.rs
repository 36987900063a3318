//! The changes of one world.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc, time::Duration};

use carlad_api::v1::{self, ErrorReason, actor::Detail};
use carlad_wire::{Actor, ActorId, WorldFrame, stream::ActorState};
use futures::{Stream, TryStreamExt, stream};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout};

use super::{frame_rate::FrameRate, parts, subscribe};
use crate::{
    Error, Result, convert,
    daemon::Daemon,
    names::ReplayName,
    sensor::Rig,
    server::Server,
    simulator::{Simulator, WorldFeed},
};

const RATES: RangeInclusive<f64> = 0.1..=30.0;
const DEFAULT_RATE: f64 = 10.0;
const SETTINGS_INTERVAL: Duration = Duration::from_secs(1);
/// How often all actors are asked for again. A replay can give a known id to another actor between
/// two updates, and a world that stands still tells of no new actor.
const ACTORS_INTERVAL: Duration = Duration::from_secs(10);
/// A world that sends no frame in this time is first shown without poses.
const FIRST_FRAME_WAIT: Duration = Duration::from_millis(300);
/// In metres a second. A faster move is a leap, as in a reset.
const TOP_SPEED: f32 = 100.0;

struct Watcher {
    daemon: Arc<Daemon>,
    server: Arc<Server>,
    simulator: Arc<Simulator>,
    feed: WorldFeed,
    pace: Interval,
    rate: FrameRate,
    /// The last update, without its actors.
    sent: v1::WorldUpdate,
    /// The actors as the client has them.
    known: HashMap<ActorId, Known>,
    /// That of the newest frame, which may be older than the world's.
    frame_episode: Option<u64>,
    settings_read_at: Option<Instant>,
    actors_read_at: Option<Instant>,
}

struct Known {
    actor: Actor,
    state: Option<v1::ActorState>,
}

/// What the simulator said of some actors.
enum Described {
    /// All that there are, also those that were spawned after the last frame.
    Live(Vec<Actor>),
    /// Some or all of the frame's.
    OfFrame(Vec<Actor>),
}

impl Daemon {
    pub(crate) async fn watch_world(
        self: Arc<Self>,
        server: &str,
        rate_hz: f64,
    ) -> Result<impl Stream<Item = Result<v1::WorldUpdate>> + use<>> {
        let rate_hz = if rate_hz == 0.0 { DEFAULT_RATE } else { rate_hz };
        if !RATES.contains(&rate_hz) {
            let (least, most) = RATES.into_inner();
            let message = format!("rate_hz is {rate_hz}; give {least} to {most} updates a second");
            return Err(Error::invalid(message));
        }
        let server = self.servers.get(server)?;
        let simulator = server.simulator()?;
        let feed = subscribe(&simulator).await??;
        drop(timeout(FIRST_FRAME_WAIT, feed.wait(|_| true)).await);
        let mut pace = interval(Duration::from_secs_f64(rate_hz.recip()));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (rate, sent, known, frame_episode, settings_read_at, actors_read_at) =
            Default::default();
        let watcher = Watcher {
            daemon: self,
            server,
            simulator,
            feed,
            pace,
            rate,
            sent,
            known,
            frame_episode,
            settings_read_at,
            actors_read_at,
        };
        let updates = stream::try_unfold(watcher, |mut watcher| async move {
            let simulator = watcher.simulator.clone();
            let updates = tokio::select! {
                biased;
                end = simulator.ended() => return Err(end),
                updates = watcher.next() => updates?,
            };
            Ok(Some((stream::iter(updates.into_iter().map(Ok)), watcher)))
        });
        Ok(updates.try_flatten())
    }
}

impl Watcher {
    /// The messages of one update. None if nothing has changed, or the simulator is busy.
    async fn next(&mut self) -> Result<Vec<v1::WorldUpdate>> {
        self.pace.tick().await;
        // Calls to a simulator that does not answer would only hold one of its threads.
        let outcome = match self.server.simulator() {
            Ok(_) => self.update().await,
            Err(not_ready) => Err(not_ready),
        };
        let mut update = match outcome {
            Ok(Some(update)) => update,
            // A caller who has had nothing yet gets the cause in place of silence.
            Err(error) if self.settings_read_at.is_none() || !passes(&error) => return Err(error),
            _ => return Ok(Vec::new()),
        };
        let mut added = parts(std::mem::take(&mut update.added));
        let last = v1::WorldUpdate { added: added.pop().unwrap_or_default(), ..update };
        let earlier = |added| v1::WorldUpdate { added, more: true, ..self.sent.clone() };
        Ok(added.into_iter().map(earlier).chain([last]).collect())
    }

    /// What the client has is changed only after the last call to the simulator, which may fail.
    async fn update(&mut self) -> Result<Option<v1::WorldUpdate>> {
        if self.feed.latest().is_err() {
            self.feed = subscribe(&self.simulator).await??;
        }
        let (frame, mut update) = (self.feed.latest()?, self.sent.clone());
        let is_due =
            |time: Option<Instant>, interval| time.is_none_or(|it| it.elapsed() >= interval);
        let frame_episode = frame.as_ref().map(|frame| frame.state.episode_id());
        let reads_settings =
            frame_episode != self.frame_episode || is_due(self.settings_read_at, SETTINGS_INTERVAL);
        if reads_settings {
            let client = self.simulator.client()?;
            let episode = self.simulator.current_episode().await?;
            (update.episode_id, update.map) = (episode.id, episode.map);
            update.settings = Some(convert::settings_view(&client.settings().await?));
        }
        let is_new_episode = update.episode_id != self.sent.episode_id;
        let frame = frame.filter(|frame| frame.state.episode_id() == update.episode_id);
        (update.frame, update.time_seconds) =
            frame.as_ref().map_or((0, 0.0), |it| (it.frame, it.timestamp));

        let has_moved = update.frame != self.sent.frame;
        let reads_all = is_new_episode || is_due(self.actors_read_at, ACTORS_INTERVAL);
        let may_stand_still = frame.is_none() || update.settings.is_some_and(|it| it.synchronous());
        let described = match &frame {
            _ if reads_all && may_stand_still => {
                Some(Described::Live(self.simulator.actors().await?.0))
            }
            Some(frame) if reads_all || has_moved => {
                Some(Described::OfFrame(self.describe(frame, reads_all).await?))
            }
            _ => None,
        };

        let now = Instant::now();
        self.frame_episode = frame_episode;
        self.settings_read_at = reads_settings.then_some(now).or(self.settings_read_at);
        self.actors_read_at = reads_all.then_some(now).or(self.actors_read_at);
        update.frame_rate_hz = self.rate.update(now, frame.as_ref().map(|it| it.frame));
        (update.sensors, update.replay) = (self.sensors(), self.replay());
        let before = std::mem::replace(&mut self.sent, update.clone());
        if is_new_episode {
            self.known.clear();
        }
        if let Some(described) = described {
            self.compare(described, frame.as_ref(), before.time_seconds, &mut update);
        }
        Ok((update != before).then_some(update))
    }

    /// Asks for the frame's actors: all of them, or those that are new.
    async fn describe(&self, frame: &WorldFrame, all: bool) -> Result<Vec<Actor>> {
        let ids = frame.state.actors().map(|state| state.id);
        let ids = Vec::from_iter(ids.filter(|id| all || !self.known.contains_key(id)));
        Ok(if ids.is_empty() { Vec::new() } else { self.simulator.client()?.actors(&ids).await? })
    }

    /// Fills in the update's actors. `since` is the time of the update before.
    fn compare(
        &mut self,
        described: Described,
        frame: Option<&WorldFrame>,
        since: f64,
        update: &mut v1::WorldUpdate,
    ) {
        let in_frame = || frame.iter().flat_map(|frame| frame.state.actors());
        let (live, described): (Vec<_>, _) = match described {
            Described::OfFrame(actors) => {
                (in_frame().map(|it| (it.id, Some(it))).collect(), actors)
            }
            Described::Live(actors) => {
                let mut states: HashMap<_, _> = in_frame().map(|it| (it.id, it)).collect();
                (actors.iter().map(|it| (it.id, states.remove(&it.id))).collect(), actors)
            }
        };
        let mut described: HashMap<_, _> = described.into_iter().map(|it| (it.id, it)).collect();
        let seconds = (update.time_seconds - since) as f32;
        let mut before = std::mem::take(&mut self.known);
        for (id, state) in live {
            let (actor, sent) = match (described.remove(&id), before.remove(&id)) {
                (Some(actor), Some(known)) if actor.description != known.actor.description => {
                    (actor, None)
                }
                (_, Some(known)) => (known.actor, Some(known.state)),
                (Some(actor), None) => (actor, None),
                // It was destroyed before it could be asked for.
                (None, None) => continue,
            };
            let now =
                state.as_ref().map(|state| state_view(&actor, state, sent.flatten(), seconds));
            match sent.filter(|sent| sent.is_some() == now.is_some()) {
                None => update.added.push(convert::actor_view(&actor, state.as_ref())),
                Some(sent) if sent != now => update.changed.extend(now),
                Some(_) => {}
            }
            self.known.insert(id, Known { actor, state: now });
        }
        update.removed = before.into_keys().collect();
    }

    fn replay(&self) -> Option<v1::Replay> {
        let view = self.daemon.replay(&ReplayName::parse(&self.simulator.name)).ok()?.view();
        let runs = matches!(view.state(), v1::replay::State::Playing | v1::replay::State::Paused);
        runs.then(|| v1::Replay { actors: Vec::new(), ..view })
    }

    fn sensors(&self) -> Vec<v1::Sensor> {
        let leases = self.daemon.leases.on(&self.simulator);
        leases.iter().flat_map(|lease| Rig::of(lease).present()).map(|it| it.view()).collect()
    }
}

/// Whether a later update may work, as after a map load or a lost connection.
fn passes(error: &Error) -> bool {
    use ErrorReason::*;
    matches!(
        error.reason(),
        ServerNotReady | SimulatorRefused | SimulatorTimeout | SimulatorUnreachable
    )
}

/// `before` is what the client has, from so many `seconds` earlier.
fn state_view(
    actor: &Actor,
    state: &ActorState,
    before: Option<v1::ActorState>,
    seconds: f32,
) -> v1::ActorState {
    let rounded = |number: f32| (number * 100.0).round() / 100.0;
    let (at, yaw) = (state.transform.location, state.transform.rotation.yaw);
    let [x, y, z, yaw] = [at.x, at.y, at.z, yaw].map(rounded);
    // CARLA gives no velocity for an actor without physics, such as a replayed one.
    let speed = rounded(match before.filter(|_| state.velocity.length() == 0.0) {
        Some(before) if seconds <= 0.0 => before.speed,
        Some(before) => Some((x - before.x).hypot(y - before.y) / seconds)
            .filter(|it| *it < TOP_SPEED)
            .unwrap_or(0.0),
        None => state.velocity.length(),
    });
    let light = match convert::detail_view(actor.type_id(), state).0 {
        Some(Detail::TrafficLight(light)) => light.state,
        _ => 0,
    };
    v1::ActorState { id: actor.id, x, y, z, yaw, speed, light }
}
