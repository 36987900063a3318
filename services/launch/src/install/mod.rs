//! What a CARLA install is, and how one is found.

mod detect;
mod layout;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::detect::{DetectError, Mode, ROOT_VARIABLES, Search, detect};
use crate::names::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// An extracted release, or the Debian package.
    Package,
    /// A build cooked inside a source checkout.
    Dist,
    /// A source checkout, run by the Unreal editor.
    Editor,
    /// The test double, which needs no GPU and runs as anyone.
    Standin,
}
names!(Shape { Package => "package", Dist => "dist", Editor => "editor", Standin => "standin" });

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// CARLA 0.9.x. The stand-in takes this engine's flags.
    Ue4,
    /// CARLA 0.10 and later.
    Ue5,
}
names!(Engine { Ue4 => "ue4", Ue5 => "ue5" });

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Install {
    pub shape: Shape,
    pub engine: Engine,
    /// The canonical folder that was searched. Detecting from it again finds this install.
    pub root: PathBuf,
    /// The launcher script, the editor binary or the stand-in.
    pub program: PathBuf,
    /// Arguments that come before CARLA's flags, for the stand-in.
    pub leading_args: Vec<String>,
    /// The editor's `.uproject` file.
    pub project: Option<PathBuf>,
    /// The Unreal Engine tree that holds the editor.
    pub engine_root: Option<PathBuf>,
    /// The `VERSION` file on one line. It is free text, often a bare hash.
    pub version: Option<String>,
    /// Whether a checkout was last configured with ROS 2. A package does not say.
    pub ros2_built: Option<bool>,
}

impl Install {
    /// The stand-in: a program that takes CARLA's flags after `leading_args`.
    pub fn standin(
        program: impl Into<PathBuf>,
        leading_args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let program = program.into();
        let root = program.parent().unwrap_or(Path::new("/")).to_owned();
        let leading_args = leading_args.into_iter().map(Into::into).collect();
        Self { leading_args, ..Self::bare(Shape::Standin, Engine::Ue4, root, program) }
    }

    fn bare(shape: Shape, engine: Engine, root: PathBuf, program: PathBuf) -> Self {
        let leading_args = Vec::new();
        Self {
            shape,
            engine,
            root,
            program,
            leading_args,
            project: None,
            engine_root: None,
            version: None,
            ros2_built: None,
        }
    }

    /// Whether all that would run, the program and an editor's project, lies under one of
    /// `roots` once links are resolved.
    pub fn is_under(&self, roots: &[PathBuf]) -> bool {
        let roots: Vec<_> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
        std::iter::once(&self.program)
            .chain(&self.project)
            .all(|path| roots.iter().any(|root| path.starts_with(root)))
    }

    /// The simulator's own executable, if it is where its shape puts it.
    pub(crate) fn binary(&self) -> Option<PathBuf> {
        match self.shape {
            Shape::Package | Shape::Dist => layout::cooked_binary(self.engine, &self.program),
            Shape::Editor => Some(self.program.clone()).filter(|editor| editor.is_file()),
            Shape::Standin => None,
        }
    }

    /// The folder of an editor project's maps and meshes.
    pub(crate) fn content(&self) -> Option<PathBuf> {
        Some(self.project.as_ref()?.with_file_name("Content/Carla"))
    }
}
