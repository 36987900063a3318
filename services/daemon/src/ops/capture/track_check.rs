//! Compares the vehicles and walkers of each captured frame with the recording.

use std::collections::{BTreeMap, BTreeSet};

use carlad_dataset::truth::{self, Truth};
use carlad_recording::{Pose, Position, Rotation, Tracks};
use carlad_wire::ActorId;

use crate::names::listing;

const MAX_METRES: f64 = 0.01;
const MAX_DEGREES: f64 = 0.1;

/// What has differed so far. The ids are recorded ones.
#[derive(Debug, Default)]
pub(super) struct TrackCheck {
    pub missing: BTreeSet<ActorId>,
    off_track: BTreeSet<ActorId>,
    worst_metres: f64,
    worst_degrees: f64,
}

impl TrackCheck {
    pub(super) fn compare(&mut self, truth: &Truth, tracks: &Tracks) {
        let shown = truth.actors.iter().filter_map(|actor| Some((actor.recorded_id?, actor.pose)));
        let shown = BTreeMap::from_iter(shown);
        for Position { id, pose } in tracks.traffic() {
            let Some((metres, degrees)) = shown.get(&id).map(|shown| gap(*shown, pose)) else {
                self.missing.insert(id);
                continue;
            };
            if metres > MAX_METRES || degrees > MAX_DEGREES {
                self.off_track.insert(id);
                self.worst_metres = self.worst_metres.max(metres);
                self.worst_degrees = self.worst_degrees.max(degrees);
            }
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let Self { missing, off_track, worst_metres, worst_degrees } = self;
        let missing = (!missing.is_empty()).then(|| {
            format!("the recorded actors {} were missing from the world", listing(missing))
        });
        missing.into_iter().chain((!off_track.is_empty()).then(|| {
            format!(
                "the recorded actors {} were off their tracks, by up to {worst_metres:.2} m and \
                 {worst_degrees:.1} degrees",
                listing(off_track)
            )
        }))
    }
}

/// In metres, and in degrees of the angle that differs most.
fn gap(shown: truth::Pose, Pose { location, rotation }: Pose) -> (f64, f64) {
    let [x, y, z] = [shown.location.x, shown.location.y, shown.location.z].map(f64::from);
    let [pitch, yaw, roll] =
        [shown.rotation.pitch, shown.rotation.yaw, shown.rotation.roll].map(f64::from);
    (location.distance([x, y, z].into()), rotation.largest_turn(Rotation { pitch, yaw, roll }))
}
