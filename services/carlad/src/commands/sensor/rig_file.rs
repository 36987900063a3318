//! Reads the file that `--rig` names.

use std::path::Path;

use anyhow::{Context, Result};
use carlad_api::v1;
use carlad_dataset::rig;
use clap::{Args, ValueEnum};

use crate::{output::notify, text::one_line};

/// The options of every command that has `--rig`.
#[derive(Debug, Args)]
pub struct RigFileArgs {
    /// The axes of the rig file's poses [default: by the file's shape]
    #[arg(long, value_name = "AXES", requires = "rig", ignore_case = true)]
    rig_axes: Option<Axes>,
    /// Of a rig file with several vehicles, use only this one's sensors
    #[arg(long, value_name = "ID", requires = "rig")]
    rig_vehicle: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Axes {
    /// y and yaw to the right, pitch up, as in Autoware's and the Leaderboard's files
    Carla,
    /// y and yaw to the left, pitch down, as in ros-bridge's files
    Ros,
}

impl RigFileArgs {
    /// `parent` replaces the file's. Says on standard error what it leaves out and assumes.
    pub fn read(&self, path: &Path, parent: Option<v1::ActorSelector>) -> Result<v1::Rig> {
        self.read_as(rig::read_with, path, parent)
    }

    /// As [`Self::read`], with the names that the ROS 2 bridge gives.
    pub fn read_objects(
        &self,
        path: &Path,
        parent: Option<v1::ActorSelector>,
    ) -> Result<rig::Objects> {
        self.read_as(rig::read_objects, path, parent)
    }

    fn read_as<T>(
        &self,
        read: impl Fn(&Path, &rig::Options, &mut Vec<String>) -> Result<T, rig::Error>,
        path: &Path,
        parent: Option<v1::ActorSelector>,
    ) -> Result<T> {
        let mut options = rig::Options::default();
        options.parent = parent;
        options.vehicle = self.rig_vehicle.clone();
        options.axes = self.rig_axes.map(|axes| match axes {
            Axes::Carla => rig::Axes::Carla,
            Axes::Ros => rig::Axes::Ros,
        });
        let mut notes = Vec::new();
        let rig = read(path, &options, &mut notes);
        notes.iter().for_each(|note| notify(format!("note: {}", one_line(note))));
        rig.with_context(|| format!("cannot use the rig {}", path.display()))
    }
}
