//! What a recording holds, from its file or, for one that only the simulator can read, from
//! CARLA's description of it.

use std::{collections::HashMap, path::Path, sync::Arc};

use carlad_recording::{Attribute, Info, Reader, Spawn, Vector};

use crate::Result;

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub map: String,
    pub duration: f64,
    /// In order of creation.
    pub parts: Vec<Part>,
    /// `None` if carlad has not read the file itself.
    pub info: Option<Info>,
}

/// One life of a recorded actor.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub spawn: Arc<Spawn>,
    pub created: f64,
    /// Infinite if it lives to the end.
    pub destroyed: f64,
    /// Its first recorded position, if any is known.
    pub place: Option<Vector>,
}

impl Part {
    /// Whether it is alive at any moment from `from` to `to`.
    pub(super) fn lives_in(&self, from: f64, to: f64) -> bool {
        self.created <= to && from < self.destroyed
    }
}

impl Survey {
    /// Blocks while it reads the whole file.
    pub(super) fn of_file(path: &Path) -> Result<Self> {
        let info = carlad_recording::info(Reader::open(path)?)?;
        let actors = carlad_recording::actors(Reader::open(path)?)?.rows.into_iter();
        let parts = actors.map(|actor| Part {
            spawn: actor.spawn,
            created: actor.created,
            destroyed: actor.destroyed.unwrap_or(f64::INFINITY),
            place: actor.first_pose.map(|pose| pose.location),
        });
        let (map, duration) = (info.header.map.clone(), info.duration);
        Ok(Self { map, duration, parts: parts.collect(), info: Some(info) })
    }

    /// Reads the answer to `show_recorder_file_info`.
    pub(super) fn of_description(text: &str) -> Option<Self> {
        let (mut map, mut duration, mut time) = (None, None, 0.0);
        let (mut parts, mut alive) = (Vec::<Part>::new(), HashMap::new());
        for line in text.lines() {
            if let Some(attribute) = line.strip_prefix("  ") {
                if let Some(((key, value), part)) =
                    attribute.split_once(" = ").zip(parts.last_mut())
                {
                    let attribute =
                        Attribute { key: key.into(), value: value.into(), type_code: 0 };
                    Arc::make_mut(&mut part.spawn).attributes.push(attribute);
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
                    alive.insert(id, parts.len());
                    let (spawn, destroyed) = (Arc::new(spawn), f64::INFINITY);
                    parts.push(Part { spawn, created: time, destroyed, place: None });
                }
                ["", "Destroy", id] => {
                    if let Some(index) = alive.remove(&id.parse::<u32>().ok()?) {
                        parts[index].destroyed = time;
                    }
                }
                _ => {}
            }
        }
        Some(Self { map: map?, duration: duration?, parts, info: None })
    }
}

#[cfg(test)]
impl Part {
    pub(super) fn example(id: u32, blueprint: &str, role: &str, created: f64, x: f64) -> Self {
        let role = Attribute { key: "role_name".into(), value: role.into(), type_code: 3 };
        let spawn =
            Spawn { id, blueprint: blueprint.into(), attributes: vec![role], ..Spawn::default() };
        let place = Some(Vector { x, ..Vector::default() });
        Self { spawn: Arc::new(spawn), created, destroyed: f64::INFINITY, place }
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
        let Survey { map, duration, parts, .. } = Survey::of_description(text).unwrap();
        assert_eq!((map.as_str(), duration, parts.len()), ("Town05", 60.3753, 2));
        assert_eq!((parts[0].destroyed, parts[1].destroyed), (f64::INFINITY, 60.2805));
        assert_eq!(
            (parts[1].spawn.role(), parts[1].spawn.attributes.len()),
            (Some("Map: a = b"), 2)
        );
        assert!(Survey::of_description("Version: 1\nMap: Town05\n").is_none());
    }
}
