#![allow(clippy::unwrap_used)]

mod copies;
mod exercise;
mod memory;
mod plots;
mod properties;
mod queries;
mod real;
mod tracks;

use std::io::Cursor;

use carlad_recording::*;

fn record_as(frames: &[Frame], width: Width, order: PacketOrder) -> Vec<u8> {
    let header = Header::new("Town03", 0);
    let mut writer = Writer::new(Cursor::new(Vec::new()), &header, width, order).unwrap();
    frames.iter().for_each(|frame| writer.write(frame).unwrap());
    writer.finish().unwrap().into_inner()
}

fn record(frames: &[Frame]) -> Vec<u8> {
    record_as(frames, Width::F32, PacketOrder::DoorsLast)
}

fn open(bytes: &[u8]) -> Reader<&[u8]> {
    Reader::new(bytes).unwrap()
}

fn spawn(id: ActorId, kind: ActorKind, role: &str) -> Spawn {
    let attributes = vec![Attribute { type_code: 3, key: "role_name".into(), value: role.into() }];
    Spawn { id, kind, blueprint: format!("{}.test", kind.name()), attributes, ..Spawn::default() }
}

/// A frame a second, in which vehicle 1 goes through `xs`.
fn drive(role: &str, xs: impl IntoIterator<Item = f64>) -> Vec<Frame> {
    let frame = |(x, second): (f64, u32)| {
        let mut frame = Frame::at(second.into());
        let rotation = Rotation { pitch: 1.0, yaw: 2.0, roll: 3.0 };
        let pose = Pose { location: Vector { x, y: 4.0, z: 0.5 }, rotation };
        frame.positions.push(Position { id: 1, pose });
        frame
    };
    let mut frames: Vec<_> = xs.into_iter().zip(0..).map(frame).collect();
    frames[0].spawns.push(spawn(1, ActorKind::Vehicle, role));
    frames
}

fn contact(other: ActorId) -> Contact {
    Contact { actor: 1, other, actor_is_hero: true, ..Contact::default() }
}
