//! The recorder, the replayer and map loads.

use anyhow::{Context, Result, bail, ensure};
use carlad_recording::{Ending, Reader, Selection, trajectories};
use carlad_wire::{Actor, ActorId, ReplayOptions, Transform, Weather, same_map};

use super::{
    actors::{ROLE, distance},
    checker::Checker,
    clock::STEP,
    drive::RecordedDrive,
    report::Inconclusive::{Skip, Warn},
};

const FILE: &str = "carlad-verify.log";
const FRAMES: u16 = 40;
/// The replayer blends poses, and runs about a frame behind its file.
const TOLERANCE_METRES: f32 = 1.0;

impl Checker {
    pub(super) fn drive(&self) -> Result<RecordedDrive> {
        Ok(self.drive.clone().ok_or_else(|| Skip("it needs a recording".into()))?)
    }

    async fn live_actors(&mut self) -> Result<Vec<Actor>> {
        let ids: Vec<ActorId> = self.tick().await?.state.actors().map(|actor| actor.id).collect();
        Ok(self.client.actors(&ids).await?)
    }

    /// A replay takes over other clients' actors, and a reload destroys them.
    async fn check_alone(&mut self) -> Result<()> {
        let mut actors = self.live_actors().await?;
        actors.retain(|actor| {
            let of_the_map = ["spectator", "traffic.", "static.prop.mesh"];
            !of_the_map.iter().any(|kind| actor.type_id().starts_with(kind))
                && !self.spawned.contains(&actor.id)
        });
        if let Some(other) = actors.first() {
            bail!(Skip(format!(
                "it would disturb someone's {}; use an empty world",
                other.type_id()
            )));
        }
        Ok(())
    }

    /// Notes what a reload resets.
    async fn prepare_reload(&mut self) -> Result<()> {
        self.check_alone().await?;
        let spectator = self.client.spectator().await?.id;
        let spectator = self.tick().await?.state.actor(spectator).context("no spectator")?;
        // A map without weather gives zeros, and refuses them.
        let weather = self.client.weather().await.ok().filter(|it| *it != Weather::default());
        self.original_view = Some((weather, spectator.transform));
        self.needs_reload = true;
        Ok(())
    }
}

pub async fn record(checker: &mut Checker) -> Result<String> {
    let (car, start) = checker.car()?;
    checker.check_alone().await?;
    checker.recording = true;
    let drive =
        RecordedDrive { path: checker.client.start_recorder(FILE, false).await?, car, start };
    for frame in 0..FRAMES {
        let pose = Transform { location: drive.place(frame), ..start };
        checker.client.set_transform(drive.car.id, pose).await?;
        checker.tick().await?;
    }
    checker.client.stop_recorder().await?;
    checker.recording = false;
    checker.drive = Some(drive);
    let text = checker.client.recording_info(FILE, false).await?;
    let footer = text.lines().rfind(|line| line.starts_with("Frames: ")).unwrap_or_default();
    ensure!(footer.trim() == format!("Frames: {FRAMES}"), "{FRAMES} ticks gave {footer:?}");
    Ok(format!("{FRAMES} ticks gave {FRAMES} frames; {FILE} stays in the Saved folder"))
}

pub fn read_file(checker: &Checker) -> Result<String> {
    let drive = checker.drive()?;
    let file = drive.open(&checker.client)?;
    let mut samples =
        trajectories(Reader::new(file)?, &Selection::role(ROLE), 0.0..=f64::INFINITY)?;
    let track = samples.by_ref().collect::<Result<Vec<_>, _>>()?;
    ensure!(samples.ending() == Some(Ending::Whole), "a stopped recorder left a cut-off file");
    ensure!(
        track.len() == usize::from(FRAMES),
        "{FRAMES} frames hold {} poses of the car",
        track.len()
    );
    for (frame, sample) in (0..).zip(track) {
        let (found, put) = (sample.pose.location, drive.place(frame));
        let off = (found.x as f32 - put.x).hypot(found.y as f32 - put.y);
        ensure!(off < TOLERANCE_METRES, "frame {frame} has the car {off:.1} m from where it was");
    }
    Ok("carlad's reader finds the car's track in it".into())
}

pub async fn play(checker: &mut Checker) -> Result<String> {
    const TICKS: u16 = FRAMES / 2;

    let (drive, client) = (checker.drive()?, checker.client.clone());
    checker.prepare_reload().await?;
    client.set_replayer_time_factor(1.0).await?;
    client.set_replayer_ignore_hero(false).await?;
    client.set_replayer_ignore_spectator(true).await?;
    let summary = client.replay(FILE, &ReplayOptions::default()).await?;
    let length = f64::from(FRAMES - 1) * STEP;
    ensure!(
        summary.total_time.is_some_and(|total| (total - length).abs() < STEP),
        "a recording of {length:.2} s is announced as {:?}",
        summary.text
    );
    let actors = checker.live_actors().await?;
    let car = actors.iter().find(|actor| actor.description.attribute("role_name") == Some(ROLE));
    let car = car.context("the replay spawned no car with the recorded role")?;
    ensure!(car.type_id() == drive.car.type_id(), "the car came back as {}", car.type_id());
    for _ in 2..TICKS {
        checker.tick().await?;
    }
    let off = distance(&checker.tick().await?, car.id, drive.place(TICKS))?;
    ensure!(off < TOLERANCE_METRES, "after {TICKS} ticks the car is {off:.1} m off its track");

    client.stop_replayer(true).await?;
    ensure!(client.actors(&[car.id]).await?.len() == 1, "a stop that keeps actors removed the car");
    let id = if car.id == drive.car.id { "its recorded id" } else { "a new id" };
    Ok(format!("the car has {id}, follows its track to {off:.2} m, and outlasts a stop"))
}

/// Removes the car of an earlier replay, and returns that of a new one after its first tick.
pub async fn replay_anew(
    checker: &mut Checker,
    file: &str,
    options: &ReplayOptions,
) -> Result<Actor> {
    ensure!(checker.needs_reload, Skip("it needs a replay".into()));
    let is_ours = |actor: &Actor| actor.description.attribute("role_name") == Some(ROLE);
    for earlier in checker.live_actors().await?.into_iter().filter(is_ours) {
        checker.destroy(earlier.id).await?;
    }
    checker.client.replay(file, options).await?;
    let car = checker.live_actors().await?.into_iter().find(is_ours);
    car.context("the replay spawned no car with the recorded role")
}

/// Whether a lidar sees a replayed car, at once or after the daemon's remedy.
pub async fn collision(checker: &mut Checker) -> Result<String> {
    checker.drive()?;
    let client = checker.client.clone();
    let car = replay_anew(checker, FILE, &ReplayOptions::default()).await?;
    let at_once = is_hit(checker, &car).await?;
    client.set_collision(car.id, true).await?;
    let restored = is_hit(checker, &car).await?;
    client.stop_replayer(true).await?;
    if at_once {
        return Ok("a lidar's ray hits a replayed car".into());
    }
    let fault = "a lidar's ray passes through a replayed car";
    ensure!(!client.dialect().await?.replays_with_collision(), "{fault}");
    ensure!(restored, Warn(format!("{fault} even with its collision turned on")));
    Ok(format!("{fault} until its collision is turned on, as carlad does"))
}

async fn is_hit(checker: &mut Checker, car: &Actor) -> Result<bool> {
    let state = checker.tick().await?.state.actor(car.id);
    let pose = state.context("the world state lacks the car")?.transform;
    Ok(checker.client.is_hit_by_rays(car, pose).await?)
}

pub async fn map_load(checker: &mut Checker) -> Result<String> {
    if !checker.needs_reload {
        checker.prepare_reload().await?;
    }
    let before = checker.client.map_info().await?.name;
    checker.reload().await?;
    let after = checker.client.map_info().await?.name;
    ensure!(same_map(&before, &after), "a reload of {before} gave {after}");
    ensure!(
        !checker.client.settings().await?.synchronous_mode,
        "a reset left the world synchronous"
    );
    Ok("a reload gives a new episode of the same map, and resets the settings".into())
}
