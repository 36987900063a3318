//! What a recording holds, from its file or, for one that only the simulator can read, from
//! CARLA's description of it.

use std::{collections::HashMap, path::Path, sync::Arc};

use carlad_recording::{Attribute, Info, Reader, Spawn, Vector};

use super::Window;
use crate::{
    Result,
    selector::{Selectable, Selector},
};

#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub map: String,
    pub duration: f64,
    /// In order of creation.
    pub(super) recorded_actors: Vec<RecordedActor>,
    /// `None` if carlad has not read the file itself.
    pub info: Option<Info>,
}

/// One life of a recorded actor.
#[derive(Clone, Debug)]
pub(crate) struct RecordedActor {
    pub spawn: Arc<Spawn>,
    pub created: f64,
    /// Infinite if it lives to the end.
    pub destroyed: f64,
    /// Its first recorded position, if any is known.
    pub location: Option<Vector>,
    /// Its half sizes, if they are recorded.
    pub extent: Option<Vector>,
    /// The recorded blueprint, where `spawn` has a substitute.
    pub stands_for: Option<String>,
}

impl RecordedActor {
    /// One that lives to the end, and of which no more is known.
    fn new(spawn: Arc<Spawn>, created: f64) -> Self {
        let destroyed = f64::INFINITY;
        Self { spawn, created, destroyed, location: None, extent: None, stands_for: None }
    }

    /// Whether it is alive at any moment from `from` to `to`.
    pub(crate) fn lives_in(&self, from: f64, to: f64) -> bool {
        self.created <= to && from < self.destroyed
    }
}

impl Selectable for RecordedActor {
    fn id(&self) -> u32 {
        self.spawn.id
    }

    fn role(&self) -> Option<&str> {
        self.spawn.role()
    }
}

impl Summary {
    /// The recorded actor that a selector means in a window: of several, the one that is there
    /// first. It lies outside the window only if all that match do.
    pub(crate) fn find(&self, selector: &Selector, window: Window) -> Result<&RecordedActor> {
        let matching =
            self.recorded_actors.iter().filter(|recorded_actor| selector.matches(*recorded_actor));
        let inside =
            matching.filter(|recorded_actor| recorded_actor.lives_in(window.start, window.end));
        let first_seen =
            inside.map(|recorded_actor| recorded_actor.created.max(window.start)).reduce(f64::min);
        let candidates = self
            .recorded_actors
            .iter()
            .filter(|recorded_actor| first_seen.is_none_or(|at| recorded_actor.lives_in(at, at)));
        selector.resolve(candidates, "the recording", "'carlad recording actors' lists them")
    }

    /// Blocks while it reads the whole file.
    pub(crate) fn of_file(path: &Path) -> Result<Self> {
        let info = carlad_recording::info(Reader::open(path)?)?;
        let actors = carlad_recording::actors(Reader::open(path)?)?.rows.into_iter();
        let recorded_actors = actors.map(|actor| RecordedActor {
            destroyed: actor.destroyed.unwrap_or(f64::INFINITY),
            location: actor.first_pose.map(|pose| pose.location),
            extent: actor.bounding_box.map(|shape| shape.extent),
            ..RecordedActor::new(actor.spawn, actor.created)
        });
        let (map, duration) = (info.header.map.clone(), info.duration);
        Ok(Self { map, duration, recorded_actors: recorded_actors.collect(), info: Some(info) })
    }

    /// Reads the answer to `show_recorder_file_info`.
    pub(super) fn of_description(text: &str) -> Option<Self> {
        let (mut map, mut duration, mut time) = (None, None, 0.0);
        let (mut recorded_actors, mut alive) = (Vec::<RecordedActor>::new(), HashMap::new());
        for line in text.lines() {
            if let Some(attribute) = line.strip_prefix("  ") {
                if let Some(((key, value), recorded_actor)) =
                    attribute.split_once(" = ").zip(recorded_actors.last_mut())
                {
                    let attribute =
                        Attribute { key: key.into(), value: value.into(), type_code: 0 };
                    Arc::make_mut(&mut recorded_actor.spawn).attributes.push(attribute);
                }
                continue;
            }
            match line.split(' ').collect::<Vec<_>>().as_slice() {
                ["Map:", name @ ..] => map = Some(name.join(" ")),
                ["Duration:", seconds, "seconds"] => duration = seconds.parse().ok(),
                ["Frame", _, "at", seconds, "seconds"] => time = seconds.parse().ok()?,
                ["", "Create", id, blueprint, ..] => {
                    let id = id.strip_suffix(':')?.parse().ok()?;
                    let spawn = Spawn { id, blueprint: (*blueprint).into(), ..Spawn::default() };
                    alive.insert(id, recorded_actors.len());
                    recorded_actors.push(RecordedActor::new(Arc::new(spawn), time));
                }
                ["", "Destroy", id] => {
                    if let Some(index) = alive.remove(&id.parse::<u32>().ok()?) {
                        recorded_actors[index].destroyed = time;
                    }
                }
                _ => {}
            }
        }
        Some(Self { map: map?, duration: duration?, recorded_actors, info: None })
    }
}

#[cfg(test)]
impl RecordedActor {
    pub(super) fn example(id: u32, blueprint: &str, role: &str, created: f64, x: f64) -> Self {
        let role = Attribute { key: "role_name".into(), value: role.into(), type_code: 3 };
        let spawn =
            Spawn { id, blueprint: blueprint.into(), attributes: vec![role], ..Spawn::default() };
        let location = Some(Vector { x, ..Vector::default() });
        Self { location, ..Self::new(Arc::new(spawn), created) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn carlas_description_gives_the_map_the_length_and_the_actors() {
        let text = "Version: 1\nMap: Town05\nDate: 02/21/19 10:46:20\n\n\
            Frame 1 at 0 seconds\n Create 2190: spectator (0) at (-260, -200, 382.001)\n \
            Create 2258: vehicle.audi.tt (1) at (1, 2, 3)\n  color = \n  role_name = Map: a = b\n\
            Frame 2350 at 60.2805 seconds\n Destroy 2258\n\nFrames: 2354\nDuration: 60.3753 seconds\n";
        let Summary { map, duration, recorded_actors, .. } = Summary::of_description(text).unwrap();
        assert_eq!((map.as_str(), duration, recorded_actors.len()), ("Town05", 60.3753, 2));
        assert_eq!(
            (recorded_actors[0].destroyed, recorded_actors[1].destroyed),
            (f64::INFINITY, 60.2805)
        );
        assert_eq!(
            (recorded_actors[1].spawn.role(), recorded_actors[1].spawn.attributes.len()),
            (Some("Map: a = b"), 2)
        );
        assert!(Summary::of_description("Version: 1\nMap: Town05\n").is_none());
    }
}
