//! Which installs a request may start, which maps it may have read, and which hosts it may attach to.

use std::path::{Component, Path, PathBuf};

use carlad_api::v1::ErrorReason;
use carlad_launch::{Environment, Install};

use crate::names::is_loopback;
use crate::{Error, Result};

const ENGINE_VARIABLES: [&str; 2] = ["UE4_ROOT", "CARLA_UNREAL_ENGINE_PATH"];

/// Who wrote a spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    Caller,
    /// In a `[[pools]]` table.
    Operator,
}

impl Author {
    /// For a server of this pool. The empty name is no pool.
    pub(super) fn of_pool(pool: &str) -> Self {
        if pool.is_empty() { Self::Caller } else { Self::Operator }
    }
}

/// The folders that the operator allows programs to be started from, or maps to be read from.
#[derive(Debug)]
pub(super) struct Roots(Vec<PathBuf>);

impl Roots {
    /// Resolved anew for each request, as an install may be mounted or relinked at any time.
    pub(super) fn new(installs: &[PathBuf], env: &Environment) -> Self {
        let engines = ENGINE_VARIABLES.into_iter().filter_map(|name| env.get(name)).map(Path::new);
        let named =
            installs.iter().map(PathBuf::as_path).chain(engines).map(|root| env.resolve(root));
        let folder = |path: PathBuf| match path.canonicalize() {
            Ok(launcher) if launcher.is_file() => launcher.parent().map_or(path, Path::to_owned),
            Ok(folder) => folder,
            Err(_) => path,
        };
        Self(named.map(folder).collect())
    }

    /// For the stand-in's maps. They too are resolved anew for each request.
    pub(super) fn of_maps(folders: &[PathBuf]) -> Self {
        Self(folders.iter().map(|path| path.canonicalize().unwrap_or(path.clone())).collect())
    }

    /// Comes before detection, so that errors reveal nothing of what lies outside the roots.
    pub(super) fn check_path(&self, path: &Path) -> Result<()> {
        if self.contain(path) { Ok(()) } else { Err(outside(path)) }
    }

    /// Checks a folder and its OpenDRIVE files, which may be links. The stand-in itself reports a
    /// folder that cannot be read.
    pub(super) fn check_maps(&self, folder: &Path) -> Result<()> {
        if !self.contain(folder) {
            return Err(outside_maps(folder, "is outside"));
        }
        let is_map =
            |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xodr"));
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        match files.filter(is_map).find(|file| !self.contain(file)) {
            Some(link) => Err(outside_maps(&link, "is a link to a file outside")),
            None => Ok(()),
        }
    }

    fn contain(&self, path: &Path) -> bool {
        let resolved = path.canonicalize().ok().or_else(|| {
            let plain = !path.components().any(|part| part == Component::ParentDir);
            path.ancestors().find_map(|above| above.canonicalize().ok()).filter(|_| plain)
        });
        let under = |root: &PathBuf| {
            path == root || resolved.as_ref().is_some_and(|path| path.starts_with(root))
        };
        self.0.iter().any(under)
    }

    /// A launcher inside a root may be a link to a program outside.
    pub(super) fn check_install(&self, install: &Install) -> Result<()> {
        if install.is_under(&self.0) { Ok(()) } else { Err(outside(&install.program)) }
    }
}

fn outside(path: &Path) -> Error {
    Error::new(
        ErrorReason::NotAllowed,
        format!(
            "{} is outside the installs that this daemon may start; give it to \
             'carlad serve --install', or list it under 'installs' in the configuration",
            path.display()
        ),
    )
}

fn outside_maps(path: &Path, fault: &str) -> Error {
    Error::new(
        ErrorReason::NotAllowed,
        format!(
            "{} {fault} the folders that this daemon may read maps from; give that folder to \
             'carlad serve --standin-maps', or list it under 'standin_maps' in the configuration",
            path.display()
        ),
    )
}

pub(super) fn check_host(host: &str, listed: &[String]) -> Result<()> {
    if is_loopback(host) || listed.iter().any(|known| known.eq_ignore_ascii_case(host)) {
        return Ok(());
    }
    Err(Error::new(
        ErrorReason::NotAllowed,
        format!("{host:?} is not on loopback; list it under 'attach_hosts' in the configuration"),
    ))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_spelling_leads_out_of_a_root() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        for name in ["root/carla", "root-other", "outside"] {
            fs::create_dir_all(base.join(name)).unwrap();
        }
        symlink(base.join("outside"), base.join("root/link")).unwrap();
        let roots = Roots::new(&[base.join("root")], &Environment::new("/"));
        let allowed = |path: &str| roots.check_path(&base.join(path)).is_ok();

        for inside in ["root", "root/carla", "root/missing", "outside/../root/carla"] {
            assert!(allowed(inside), "{inside}");
        }
        for outside in [
            "root/../outside",
            "root/link",
            "root/link/missing",
            "root-other",
            "root/missing/../../outside",
        ] {
            assert!(!allowed(outside), "{outside}");
        }
    }

    #[test]
    fn only_loopback_and_listed_hosts_pass() {
        let listed = ["sim.example".to_owned()];
        for (host, allowed) in [
            ("127.0.0.9", true),
            ("::1", true),
            ("localhost", true),
            ("SIM.example", true),
            ("localhost.example", false),
            ("0.0.0.0", false),
        ] {
            assert_eq!(check_host(host, &listed).is_ok(), allowed, "{host}");
        }
    }
}
