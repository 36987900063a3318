//! From a path or the user's variables to one install.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::{self, ENGINES, LAUNCHERS};
use super::{Engine, Install, Shape};
use crate::command::quote;
use crate::environment::{Environment, is_executable};
use crate::names::names;

/// The variables that name an install, in the order that they are tried.
pub const ROOT_VARIABLES: [&str; 4] =
    ["CARLA_TARGET", "CARLA_PACKAGE_ROOT", "CARLA_UE4_ROOT", "CARLA_UE58_ROOT"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// A cooked build if there is one, else the editor.
    #[default]
    Auto,
    Package,
    Editor,
}
names!(Mode { Auto => "auto", Package => "package", Editor => "editor" });

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    /// An install's folder, launcher or project file. By default the root variables decide,
    /// then the working directory.
    pub path: Option<PathBuf>,
    pub mode: Mode,
    /// The Unreal Engine tree. By default `UE4_ROOT` or `CARLA_UNREAL_ENGINE_PATH`.
    pub engine_root: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DetectError {
    #[error("cannot open {path} ({origin}): {}", crate::with_remedy(error))]
    Unreadable { path: PathBuf, origin: &'static str, error: io::Error },
    #[error(
        "no CARLA for mode {mode} in {path} ({origin}); {}. Looked for: {}",
        advice(path),
        looked_for.join(", ")
    )]
    NotFound { path: PathBuf, origin: &'static str, mode: Mode, looked_for: Vec<String> },
    #[error("{} is not executable: run chmod a+rx {}", .0.display(), quote(.0.as_ref()))]
    NotExecutable(PathBuf),
    #[error(
        "{checkout} is a source checkout without a package: download a release, cook a package, or set {variable} to the engine's folder to run it in the Unreal editor"
    )]
    NoEngineRoot { checkout: PathBuf, variable: &'static str },
}

/// Finds the install. The first root that is named decides: there is no fallback from it to
/// another, which would start a CARLA that the user did not mean.
pub fn detect(search: &Search, env: &Environment) -> Result<Install, DetectError> {
    let (named, origin) = (search.path.as_deref().map(|path| (path, "the given path")))
        .or_else(|| {
            ROOT_VARIABLES.into_iter().find_map(|name| Some((Path::new(env.get(name)?), name)))
        })
        .unwrap_or((&env.cwd, "the working directory"));
    let path = canonical(&env.resolve(named), origin)?;
    let (root, mode) = root_of(&path, search.mode);

    let mut not_executable = None;
    if mode != Mode::Editor {
        for (shape, engine, patterns) in LAUNCHERS {
            for launcher in layout::launchers(root, shape, patterns) {
                if is_executable(&launcher) {
                    return Ok(cooked(shape, engine, root, canonical(&launcher, origin)?));
                }
                not_executable.get_or_insert(launcher);
            }
        }
    }
    if let Some(engine) = checkout_engine(root).filter(|_| mode != Mode::Package) {
        return editor(engine, root, search, env);
    }
    Err(match not_executable {
        Some(launcher) => DetectError::NotExecutable(launcher),
        None => {
            DetectError::NotFound { path: path.clone(), origin, mode, looked_for: looked_for(mode) }
        }
    })
}

fn checkout_engine(root: &Path) -> Option<Engine> {
    ENGINES.into_iter().find(|engine| root.join(engine.project_file()).is_file())
}

/// What to do about a path in which nothing was found.
fn advice(path: &Path) -> String {
    match checkout_engine(root_of(path, Mode::Auto).0) {
        Some(engine) => format!(
            "it is a source checkout without a package: download a release, or {}",
            engine.how_to_package()
        ),
        None => "name an install, or set CARLA_TARGET".into(),
    }
}

fn canonical(path: &Path, origin: &'static str) -> Result<PathBuf, DetectError> {
    path.canonicalize().map_err(|error| DetectError::Unreadable {
        path: path.to_owned(),
        origin,
        error,
    })
}

/// The folder to search when `path` may be a launcher or a project file, and the mode that implies.
fn root_of(path: &Path, mode: Mode) -> (&Path, Mode) {
    let up = |levels| path.ancestors().nth(levels).unwrap_or(path);
    if ENGINES.iter().any(|engine| path.ends_with(engine.launcher_name())) {
        (up(1), mode)
    } else if ENGINES.iter().any(|engine| path.ends_with(engine.project_file())) {
        (up(3), if mode == Mode::Auto { Mode::Editor } else { mode })
    } else {
        (path, mode)
    }
}

fn cooked(shape: Shape, engine: Engine, root: &Path, launcher: PathBuf) -> Install {
    Install {
        version: layout::version(&launcher),
        ros2_built: if shape == Shape::Dist { layout::ros2_built(engine, root) } else { None },
        ..Install::bare(shape, engine, root.to_owned(), launcher)
    }
}

fn editor(
    engine: Engine,
    root: &Path,
    search: &Search,
    env: &Environment,
) -> Result<Install, DetectError> {
    let variable = engine.root_variable();
    let named = (search.engine_root.as_deref().or_else(|| env.get(variable).map(Path::new)))
        .ok_or_else(|| DetectError::NoEngineRoot { checkout: root.to_owned(), variable })?;
    let engine_root = canonical(&env.resolve(named), variable)?;
    // An editor that is not built yet is left for the doctor to report.
    let program = engine_root.join(engine.editor_binary());
    let program = program.canonicalize().unwrap_or(program);
    Ok(Install {
        project: Some(canonical(&root.join(engine.project_file()), "the project")?),
        engine_root: Some(engine_root),
        ros2_built: layout::ros2_built(engine, root),
        ..Install::bare(Shape::Editor, engine, root.to_owned(), program)
    })
}

fn looked_for(mode: Mode) -> Vec<String> {
    let launchers =
        LAUNCHERS.iter().flat_map(|(_, _, patterns)| *patterns).map(ToString::to_string);
    let projects = ENGINES.map(Engine::project_file);
    match mode {
        Mode::Auto => launchers.chain(projects).collect(),
        Mode::Package => launchers.collect(),
        Mode::Editor => projects.into(),
    }
}
