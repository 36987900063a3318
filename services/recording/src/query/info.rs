use std::io::Read;

use super::ContactTracker;
use crate::format::id;
use crate::{ActorKind, Ending, Error, Header, PacketOrder, Reader, Result, Width};

/// A summary of a recording's whole frames.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Info {
    pub header: Header,
    pub frames: u64,
    /// The time of the last frame.
    pub duration: f64,
    /// `None` for a recording of one frame.
    pub step: Option<Step>,
    pub ending: Ending,
    /// `None` if the recording holds no vector, and so fits any server.
    pub width: Option<Width>,
    pub packet_order: PacketOrder,
    /// How many times a contact began.
    pub collisions: u64,
    actors: [u64; ActorKind::ALL.len()],
}

/// The seconds from one frame to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub shortest: f64,
    pub mean: f64,
    pub longest: f64,
}

impl Step {
    /// Whether the steps differ by more than rounding.
    pub fn varies(self) -> bool {
        self.longest - self.shortest > 1e-6
    }
}

impl Info {
    /// How many actors were created.
    pub fn actors(&self) -> u64 {
        self.actors.iter().sum()
    }

    /// How many actors of one kind were created.
    pub fn actors_of(&self, kind: ActorKind) -> u64 {
        self.actors[kind as usize]
    }

    /// Fails if a server that reads vectors of the given width would hang on this recording or
    /// misread it. CARLA checks neither.
    pub fn check_playable(&self, server: Width) -> Result<()> {
        match (self.ending, self.width) {
            (Ending::CutOff { lost_bytes }, _) => Err(Error::CutOff { lost_bytes }),
            (_, Some(recording)) if recording != server => {
                Err(Error::WrongWidth { recording, server })
            }
            _ => Ok(()),
        }
    }
}

/// Summarises a recording, and checks every frame on the way.
pub fn info(mut reader: Reader<impl Read>) -> Result<Info> {
    let (mut frames, mut duration, mut collisions) = (0, 0.0, 0);
    let mut actors = [0; ActorKind::ALL.len()];
    let (mut shortest, mut longest) = (f64::INFINITY, 0.0);
    let mut contacts = ContactTracker::default();
    let ending = reader.for_each(|frame| {
        if frames > 0 {
            let step = frame.time() - duration;
            (shortest, longest) = (step.min(shortest), step.max(longest));
        }
        frames += 1;
        duration = frame.time();
        collisions += contacts.begun_in(frame).len() as u64;
        if frame.may_hold(&[id::SPAWN]) {
            frame.raw_spawns().for_each(|spawn| actors[spawn.kind as usize] += 1);
        }
    })?;
    let (header, width) = (reader.header().clone(), reader.width());
    let packet_order = reader.packet_order();
    let step =
        (frames > 1).then(|| Step { shortest, mean: duration / (frames - 1) as f64, longest });
    Ok(Info { header, frames, duration, step, ending, width, packet_order, collisions, actors })
}
