//! The recorder, the replayer and map loads.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use carlad_recording::{Ending, Reader, Selection, trajectories};
use carlad_wire::{Actor, ActorId, ReplayOptions, Transform, Vec3, same_map};

use super::{
    Lenient::Skip,
    actors::{ROLE, distance},
    clock::STEP,
    trial::Trial,
};

const FILE: &str = "carlad-verify.log";
const FRAMES: u16 = 40;
const METRES_A_FRAME: f32 = 0.25;
/// The replayer blends poses, and runs about a frame behind its file.
const TOLERANCE_METRES: f32 = 1.0;

/// The recording of a car that was moved along a straight line.
#[derive(Clone, Debug)]
pub struct Take {
    path: String,
    car: Actor,
    start: Transform,
}

impl Take {
    /// Where the car was in a frame, counted from 0.
    fn place(&self, frame: u16) -> Vec3 {
        self.start.location + self.start.forward() * (f32::from(frame) * METRES_A_FRAME)
    }
}

impl Trial {
    fn take(&self) -> Result<Take> {
        Ok(self.take.clone().ok_or_else(|| Skip("it needs a recording".into()))?)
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
    async fn owe_reload(&mut self) -> Result<()> {
        self.check_alone().await?;
        let spectator = self.client.spectator().await?.id;
        let spectator = self.tick().await?.state.actor(spectator).context("no spectator")?;
        self.scenery = Some((self.client.weather().await.ok(), spectator.transform));
        self.reload_owed = true;
        Ok(())
    }
}

pub async fn record(trial: &mut Trial) -> Result<String> {
    let (car, start) = trial.car()?;
    trial.check_alone().await?;
    trial.recording = true;
    let take = Take { path: trial.client.start_recorder(FILE, false).await?, car, start };
    for frame in 0..FRAMES {
        let pose = Transform { location: take.place(frame), ..start };
        trial.client.set_transform(take.car.id, pose).await?;
        trial.tick().await?;
    }
    trial.client.stop_recorder().await?;
    trial.recording = false;
    trial.take = Some(take);
    let text = trial.client.recording_info(FILE, false).await?;
    let footer = text.lines().rfind(|line| line.starts_with("Frames: ")).unwrap_or_default();
    ensure!(footer.trim() == format!("Frames: {FRAMES}"), "{FRAMES} ticks gave {footer:?}");
    Ok(format!("{FRAMES} ticks gave {FRAMES} frames; {FILE} stays in the Saved folder"))
}

pub fn read_file(trial: &Trial) -> Result<String> {
    let take = trial.take()?;
    let here = trial.client.peer().ip().is_loopback() && std::path::Path::new(&take.path).is_file();
    let file = here.then(|| File::open(&take.path).ok()).flatten();
    let file = file.ok_or_else(|| Skip("the simulator's files cannot be read from here".into()))?;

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
        let (found, put) = (sample.pose.location, take.place(frame));
        let off = (found.x as f32 - put.x).hypot(found.y as f32 - put.y);
        ensure!(off < TOLERANCE_METRES, "frame {frame} has the car {off:.1} m from where it was");
    }
    Ok("carlad's reader finds the car's track in it".into())
}

pub async fn play(trial: &mut Trial) -> Result<String> {
    const TICKS: u16 = FRAMES / 2;

    let (take, client) = (trial.take()?, trial.client.clone());
    trial.owe_reload().await?;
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
    let actors = trial.live_actors().await?;
    let car = actors.iter().find(|actor| actor.description.attribute("role_name") == Some(ROLE));
    let car = car.context("the replay spawned no car with the recorded role")?;
    ensure!(car.type_id() == take.car.type_id(), "the car came back as {}", car.type_id());
    for _ in 2..TICKS {
        trial.tick().await?;
    }
    let off = distance(&trial.tick().await?, car.id, take.place(TICKS))?;
    ensure!(off < TOLERANCE_METRES, "after {TICKS} ticks the car is {off:.1} m off its track");

    client.stop_replayer(true).await?;
    ensure!(client.actors(&[car.id]).await?.len() == 1, "a stop that keeps actors removed the car");
    let id = if car.id == take.car.id { "its recorded id" } else { "a new id" };
    Ok(format!("the car has {id}, follows its track to {off:.2} m, and outlasts a stop"))
}

pub async fn map_load(trial: &mut Trial) -> Result<String> {
    if !trial.reload_owed {
        trial.owe_reload().await?;
    }
    let before = trial.client.map_info().await?.name;
    trial.reload().await?;
    let after = trial.client.map_info().await?.name;
    ensure!(same_map(&before, &after), "a reload of {before} gave {after}");
    ensure!(!trial.client.settings().await?.synchronous_mode, "a reset left the world synchronous");
    Ok("a reload gives a new episode of the same map, and resets the settings".into())
}
