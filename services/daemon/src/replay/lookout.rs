//! Keeps a running replay's cast up to date with its world.

use std::sync::Arc;

use carlad_api::v1;
use carlad_recording::{Scene, Vector};
use carlad_wire::{Actor, WorldFrame};
use parking_lot::Mutex;

use super::{
    cast::{Cast, Claim, Sighting},
    survey::Part,
};
use crate::Result;

/// A few frames of a slow simulator: what a change of speed or the last frame can put us off by.
const SLACK_SECONDS: f64 = 1.0;

#[derive(Debug)]
pub(super) struct Lookout {
    /// Shared with a blocking task, as finding a recorded pose reads the file.
    state: Arc<Mutex<(Cast, Option<Scene>)>>,
    slack: f64,
}

impl Lookout {
    /// `scene` is `None` for a file that only the simulator can read.
    pub(super) fn new(cast: Cast, scene: Option<Scene>) -> Self {
        Self { state: Arc::new(Mutex::new((cast, scene))), slack: SLACK_SECONDS }
    }

    pub(super) fn allow_for(&mut self, factor: f64) {
        self.slack = self.slack.max(SLACK_SECONDS * factor);
    }

    /// Whether the frame holds the actors of the latest census, and no others.
    pub(super) fn knows(&self, frame: &WorldFrame) -> bool {
        self.state.lock().0.knows(frame.state.actors().map(|actor| actor.id))
    }

    pub(super) fn census(&self, actors: &[Actor], position: f64) {
        self.state.lock().0.census(actors, position);
    }

    /// Gives the report on the recorded actors, and the claim on live ones.
    pub(super) async fn judge(
        &self,
        position: f64,
        frame: Option<&WorldFrame>,
    ) -> Result<(Vec<v1::ReplayActor>, Claim)> {
        let places = frame.iter().flat_map(|frame| frame.state.actors()).map(|actor| {
            let at = actor.transform.location;
            (actor.id, Vector { x: at.x.into(), y: at.y.into(), z: at.z.into() })
        });
        let sighting = Sighting { position, slack: self.slack, places: places.collect() };
        let state = self.state.clone();
        let judging = tokio::task::spawn_blocking(move || {
            let (cast, scene) = &mut *state.lock();
            cast.judge(&sighting, |part| place(scene.as_mut()?, part, position));
            (cast.report(&sighting), cast.claim())
        });
        Ok(judging.await?)
    }
}

fn place(scene: &mut Scene, part: &Part, position: f64) -> Option<Vector> {
    let first = part.place?;
    scene.advance_to(position).ok()?;
    let actor = scene.actor(part.spawn.id).filter(|actor| actor.created == part.created);
    Some(actor.map_or(first, |actor| actor.previous_pose.location))
}
