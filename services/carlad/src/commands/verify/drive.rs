//! The drive that one check records and others read back.

use std::{fs::File, path::Path};

use anyhow::Result;
use carlad_wire::{Actor, Client, Transform, Vec3};

use super::report::Inconclusive::Skip;

const METRES_A_FRAME: f32 = 0.25;

/// The recording of a car that was moved along a straight line.
#[derive(Clone, Debug)]
pub struct RecordedDrive {
    pub path: String,
    pub car: Actor,
    pub start: Transform,
}

impl RecordedDrive {
    /// Skips the check unless the file is on this machine.
    pub fn open(&self, client: &Client) -> Result<File> {
        let here = client.peer().ip().is_loopback() && Path::new(&self.path).is_file();
        let file = here.then(|| File::open(&self.path).ok()).flatten();
        Ok(file.ok_or_else(|| Skip("the simulator's files cannot be read from here".into()))?)
    }

    /// Where the car was in a frame, counted from 0.
    pub fn place(&self, frame: u16) -> Vec3 {
        self.start.location + self.start.forward() * (f32::from(frame) * METRES_A_FRAME)
    }
}
