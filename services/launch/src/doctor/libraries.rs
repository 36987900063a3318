//! Whether the dynamic loader would find what a binary needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::elf::Elf;
use crate::Environment;

const SYSTEM_DIRS: [&str; 6] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

#[derive(Debug)]
pub(super) struct Binary {
    /// As `std::env::consts::ARCH` spells it.
    pub arch: &'static str,
    /// The binary, or a library of it, that ends too early.
    pub cut_short: Option<PathBuf>,
    /// Of those that the binary names itself.
    pub missing_libraries: Vec<String>,
    /// Such as `GLIBC_2.27 in libm.so.6`, for the binary or any of its libraries.
    pub missing_versions: BTreeSet<String>,
}

/// `None` unless the file is a 64-bit little-endian ELF.
pub(super) fn inspect(path: &Path, env: &Environment) -> Option<Binary> {
    let binary = Elf::open(path)?;
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cache = String::from_utf8_lossy(&cache);
    let named = binary.needed_libraries();
    let arch = binary.arch;

    // Each loaded file by its name, in the loader's order. The binary has the empty name.
    let mut files = vec![(String::new(), path.to_owned(), binary)];
    let mut next = 0;
    while let Some((_, user_path, user)) = files.get(next) {
        let mut dirs = own_dirs(user, user_path);
        dirs.extend(own_dirs(&files[0].2, path));
        dirs.splice(..0, env.path_list("LD_LIBRARY_PATH"));
        for name in user.needed_libraries() {
            if files.iter().any(|(loaded, ..)| *loaded == name) {
                continue;
            }
            let cached = cache.split('\0').map(Path::new);
            let cached = cached.filter(|file| file.is_absolute() && file.ends_with(&name));
            let places = (dirs.iter().map(|dir| dir.join(&name)))
                .chain(cached.map(Path::to_owned))
                .chain(SYSTEM_DIRS.map(|dir| Path::new(dir).join(&name)));
            let found = places
                .filter_map(|place| Some((Elf::open(&place).filter(|it| it.arch == arch)?, place)))
                .next();
            files.extend(found.map(|(library, place)| (name, place, library)));
        }
        next += 1;
    }

    let defined: BTreeMap<_, _> =
        files.iter().map(|(name, _, file)| (name, file.defined_versions())).collect();
    // The loader only warns of a library that has no versions at all.
    let is_missing = |(library, version): &(String, String)| {
        defined.get(library).is_some_and(|all| !all.is_empty() && !all.contains(version))
    };
    let missing = files.iter().flat_map(|(.., file)| file.needed_versions()).filter(is_missing);
    Some(Binary {
        arch,
        cut_short: files.iter().find(|(.., file)| file.is_cut_short()).map(|it| it.1.clone()),
        missing_versions: missing
            .map(|(library, version)| format!("{version} in {library}"))
            .collect(),
        missing_libraries: named.into_iter().filter(|name| !defined.contains_key(name)).collect(),
    })
}

/// The folders that a file names for its libraries.
fn own_dirs(file: &Elf, path: &Path) -> Vec<PathBuf> {
    let origin = path.parent().unwrap_or(path).to_string_lossy();
    let expand = |dir: &str| dir.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into();
    file.search_paths().iter().flat_map(|list| list.split(':')).map(expand).collect()
}
