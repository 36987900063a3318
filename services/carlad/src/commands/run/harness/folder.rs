//! A folder that looks like an install, with carlad as its launcher.

use std::{
    env,
    ffi::OsString,
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process,
};

use carlad_launch::{Command, Environment};
use serde::{Deserialize, Serialize};

use crate::commands::leasing::say;

const LAUNCHERS: [&str; 2] = ["CarlaUE4.sh", "CarlaUnreal.sh"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootFolder {
    path: OsString,
    /// The install that it has links to.
    real: Option<OsString>,
}

impl RootFolder {
    pub fn make(real: Option<PathBuf>, socket: &str) -> io::Result<Self> {
        // A harness under root starts its launcher as another user.
        let open = || Permissions::from_mode(0o755);
        let folder =
            tempfile::Builder::new().prefix("carlad-root-").permissions(open()).tempdir()?;
        let entries =
            real.iter().flat_map(|real| fs::read_dir(real).into_iter().flatten().flatten());
        for entry in entries {
            symlink(entry.path(), folder.path().join(entry.file_name()))?;
        }
        // A harness may look at which launcher there is, to tell the engine.
        let is_there = |name: &&str| folder.path().join(name).is_symlink();
        let has_launcher = LAUNCHERS.iter().any(is_there);
        let names: Vec<_> =
            LAUNCHERS.into_iter().filter(|it| !has_launcher || is_there(it)).collect();
        let carlad =
            Command::new(env::current_exe()?, ["launcher", socket], &Environment::new("/"));
        for script in names.into_iter().map(|name| folder.path().join(name)) {
            if has_launcher {
                fs::remove_file(&script)?;
            }
            fs::write(&script, format!("#!/bin/sh\nexec {carlad} -- \"$@\"\n"))?;
            fs::set_permissions(&script, open())?;
        }
        Ok(Self { path: folder.keep().into(), real: real.map(Into::into) })
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// What the command has made at the top moves into the install. If it cannot, it stays here.
    pub fn remove(&self) {
        for entry in fs::read_dir(self.path()).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let original = self.real.as_ref().map(|real| Path::new(real).join(&name));
            let is_link = original.is_some() && fs::read_link(&path).ok() == original;
            if is_link || LAUNCHERS.iter().any(|launcher| name == *launcher) {
                let _ = fs::remove_file(path);
            } else if let Some(real) = &self.real {
                // Unlike a rename, it moves a tree to another file system.
                let _ = process::Command::new("mv").arg("-n").arg(path).arg(real).output();
            }
        }
        if fs::remove_dir(self.path()).is_err() && self.path().exists() {
            let path = self.path().display();
            say(&format!("warning: what the command wrote to the top of CARLA_ROOT is in {path}"));
        }
    }
}
