//! Keeps the matching of a running replay's actors up to date with its world.

use std::sync::Arc;

use carlad_api::v1;
use carlad_recording::{Scene, Vector};
use carlad_wire::{Actor, WorldFrame};
use parking_lot::Mutex;

use super::{
    matching::{Claim, Matcher, Observation},
    summary::RecordedActor,
};
use crate::Result;

/// By how much the position may be off after a change of speed: a few frames of a slow simulator.
const SLACK_SECONDS: f64 = 1.0;

#[derive(Debug)]
pub(super) struct Tracker {
    /// Shared with a blocking task, as finding a recorded pose reads the file.
    state: Arc<Mutex<(Matcher, Option<Scene>)>>,
    slack: f64,
}

impl Tracker {
    /// `scene` is `None` for a file that only the simulator can read.
    pub(super) fn new(matcher: Matcher, scene: Option<Scene>) -> Self {
        Self { state: Arc::new(Mutex::new((matcher, scene))), slack: SLACK_SECONDS }
    }

    pub(super) fn allow_for(&mut self, factor: f64) {
        self.slack = self.slack.max(SLACK_SECONDS * factor);
    }

    /// Whether the frame holds the actors of the latest `update_live`, and no others.
    pub(super) fn knows(&self, frame: &WorldFrame) -> bool {
        self.state.lock().0.knows(frame.state.actors().map(|actor| actor.id))
    }

    pub(super) fn update_live(&self, actors: &[Actor], position: f64) {
        self.state.lock().0.update_live(actors, position);
    }

    /// Gives the report on the recorded actors, and the claim on live ones.
    pub(super) async fn match_actors(
        &self,
        position: f64,
        frame: Option<&WorldFrame>,
    ) -> Result<(Vec<v1::ReplayActor>, Claim)> {
        let locations = frame.iter().flat_map(|frame| frame.state.actors()).map(|actor| {
            let at = actor.transform.location;
            (actor.id, Vector { x: at.x.into(), y: at.y.into(), z: at.z.into() })
        });
        let observation =
            Observation { position, slack: self.slack, locations: locations.collect() };
        let state = self.state.clone();
        let matching = tokio::task::spawn_blocking(move || {
            let (matcher, scene) = &mut *state.lock();
            matcher.match_actors(&observation, |recorded_actor| {
                location(scene.as_mut()?, recorded_actor, position)
            });
            (matcher.report(&observation), matcher.claim())
        });
        Ok(matching.await?)
    }
}

fn location(scene: &mut Scene, recorded_actor: &RecordedActor, position: f64) -> Option<Vector> {
    let first = recorded_actor.location?;
    scene.advance_to(position).ok()?;
    let actor = scene
        .actor(recorded_actor.spawn.id)
        .filter(|actor| actor.created == recorded_actor.created);
    Some(actor.map_or(first, |actor| actor.previous_pose.location))
}
