//! The variables and working directory that a call works with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A process environment as a value, so that a request can bring its own.
#[derive(Clone, Debug)]
pub struct Environment {
    pub(crate) vars: BTreeMap<OsString, OsString>,
    pub(crate) cwd: PathBuf,
}

impl Environment {
    /// An environment with no variables.
    pub fn new(cwd: impl Into<PathBuf>) -> Self {
        Self { vars: BTreeMap::new(), cwd: cwd.into() }
    }

    /// The environment of this process.
    pub fn current() -> io::Result<Self> {
        Ok(Self { vars: std::env::vars_os().collect(), cwd: std::env::current_dir()? })
    }

    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// A variable's value. An empty one counts as unset, as in CARLA's scripts.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.vars.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Makes a path absolute, expanding a leading `~` that no shell has expanded.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.cwd.join(path),
        }
    }

    /// The first executable of that name on `PATH`.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        self.path_list("PATH").map(|dir| dir.join(name)).find(|path| is_executable(path))
    }

    /// The entries of a colon-separated variable.
    pub(crate) fn path_list(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.get(name).into_iter().flat_map(std::env::split_paths).map(|dir| self.cwd.join(dir))
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// The entries of a folder in order; none if it cannot be read.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
