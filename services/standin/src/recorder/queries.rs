//! The recorder's three queries, as text in CARLA's layout. The rows are right, without CARLA's own mistakes.

use std::path::Path;

use carlad_recording::{
    self as log, ActorKind, BlockedOptions, Error, Participant, Party, Reader, Selection, Vector,
};

pub(super) fn not_found(path: &Path) -> String {
    format!("File {} not found on server\n", path.display())
}

/// Six significant digits, as C++ streams print.
pub(super) fn figure(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

fn centimetres(Vector { x, y, z }: Vector) -> String {
    let [x, y, z] = [x, y, z].map(|metres| figure(100.0 * metres));
    format!("({x}, {y}, {z})")
}

/// Puts the header and the footer that all three share around a body.
fn report(path: &Path, body: impl FnOnce(Reader) -> log::Result<String>) -> String {
    let text = Reader::open(path).and_then(log::info).and_then(
        |log::Info { header, frames, duration, .. }| {
            Ok(format!(
                "Version: {}\nMap: {}\nDate: {}\n\n{}\nFrames: {frames}\nDuration: {} seconds\n",
                header.version,
                header.map,
                header.date,
                body(Reader::open(path)?)?,
                figure(duration),
            ))
        },
    );
    match text {
        Ok(text) => text,
        Err(Error::Io(_)) => not_found(path),
        Err(error @ Error::BadArgument { .. }) => format!("{error}\n"),
        Err(_) => "File is not a CARLA recorder\n".into(),
    }
}

pub(crate) fn info(path: &Path, show_all: bool) -> String {
    report(path, |mut reader| {
        let mut text = String::new();
        while let Some(frame) = reader.next_frame()? {
            let mut lines = Vec::new();
            for spawn in frame.spawns() {
                let (kind, place) = (spawn.kind as u8, centimetres(spawn.pose.location));
                lines.push(format!("Create {}: {} ({kind}) at {place}", spawn.id, spawn.blueprint));
                lines.extend(
                    spawn
                        .attributes
                        .iter()
                        .map(|attribute| format!(" {} = {}", attribute.key, attribute.value)),
                );
            }
            lines.extend(frame.destroyed().map(|id| format!("Destroy {id}")));
            lines.extend(
                frame
                    .parentings()
                    .map(|link| format!("Parenting {} with {} (parent)", link.child, link.parent)),
            );
            lines.extend(frame.contacts().map(|hit| {
                let [first, second] = [hit.actor_is_hero, hit.other_is_hero]
                    .map(|hero| if hero { " (hero)" } else { "" });
                format!(
                    "Collision id {} between {}{first} with {}{second}",
                    hit.serial, hit.actor, hit.other
                )
            }));
            if show_all {
                lines.extend(frame.positions().map(|at| {
                    format!(" Id: {} Location: {}", at.id, centimetres(at.pose.location))
                }));
            }
            if !lines.is_empty() {
                text += &format!(
                    "Frame {} at {} seconds\n {}\n",
                    frame.number(),
                    figure(frame.time()),
                    lines.join("\n ")
                );
            }
        }
        Ok(text)
    })
}

pub(crate) fn collisions(path: &Path, wanted: [u8; 2]) -> String {
    let letter = |side: &Participant| match side.spawn.as_ref().map(|spawn| spawn.kind) {
        Some(ActorKind::Vehicle) => b'v',
        Some(ActorKind::Walker) => b'w',
        Some(ActorKind::TrafficLight) => b't',
        _ => b'o',
    };
    let fits = |side: &Participant, wanted| {
        wanted == b'a' || wanted == letter(side) || (wanted == b'h' && side.is_hero)
    };
    let cell = |side: &Participant| {
        format!("{:>6} {:<35}", side.id, side.spawn.as_ref().map_or("", |spawn| &spawn.blueprint))
    };
    report(path, |reader| {
        let mut text = format!(
            "{:>8} {:>6} {:>6} {:<35} {:>6} Actor 2\n",
            "Time", "Types", "Id", "Actor 1", "Id"
        );
        for log::Collision { time, actor, other, .. } in
            log::collisions(reader, Party::Any, Party::Any)?.rows
        {
            if fits(&actor, wanted[0]) && fits(&other, wanted[1]) {
                let [first, second] = [&actor, &other].map(|side| char::from(letter(side)));
                text +=
                    &format!("{time:>8.0}    {first} {second} {} {}\n", cell(&actor), cell(&other));
            }
        }
        Ok(text)
    })
}

pub(crate) fn blocked(path: &Path, min_time: f64, min_centimetres: f64) -> String {
    let mut options = BlockedOptions::new(min_time, min_centimetres / 100.0);
    options.selection = Selection::kinds([ActorKind::Other, ActorKind::Vehicle, ActorKind::Walker]);
    report(path, |reader| {
        let mut text = format!("{:>8} {:>6} {:<35} {:>10}\n", "Time", "Id", "Actor", "Duration");
        for log::Spell { spawn, start, duration, .. } in log::blocked(reader, &options)?.rows {
            text +=
                &format!("{start:>8.0} {:>6} {:<35} {duration:>10.0}\n", spawn.id, spawn.blueprint);
        }
        Ok(text)
    })
}
