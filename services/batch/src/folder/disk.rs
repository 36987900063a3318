//! JSON files that appear whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::cannot;
use crate::{Error, Result};

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = unless_missing(fs::read(path)).map_err(cannot("read", path))? else {
        return Ok(None);
    };
    serde_json::from_slice(&bytes).map_err(|cause| {
        Error::Refused(format!("{} is damaged, or not carlad's: {cause}", path.display()))
    })
}

/// Survives a power cut once it returns.
pub(crate) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, value, File::sync_all)?;
    sync(path.parent().unwrap_or(path))
}

/// After a power cut, the file may be the earlier one, or empty.
pub(super) fn write_unsynced(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, value, |_| Ok(()))
}

/// Each file has one writer at a time, so the temporary name is fixed, and kills leave no more than one.
fn replace(path: &Path, value: &impl Serialize, finish: fn(&File) -> io::Result<()>) -> Result<()> {
    let temporary = path.with_extension("partial");
    let write = || {
        let mut file = BufWriter::new(File::create(&temporary)?);
        serde_json::to_writer(&mut file, value)?;
        writeln!(file)?;
        finish(&file.into_inner()?)?;
        fs::rename(&temporary, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(cannot("write", path))
}

pub(super) fn sync(path: &Path) -> Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // A command may keep a file to itself, and some file systems cannot sync a folder.
        Err(error)
            if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) =>
        {
            Ok(())
        }
        outcome => unless_missing(outcome).map(drop).map_err(cannot("write", path)),
    }
}

/// Syncs each file and folder below `top`, and follows no link.
pub(super) fn sync_tree(top: &Path) -> Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                Ok(kind) if kind.is_file() => sync(&entry.path())?,
                _ => {}
            }
        }
        sync(&folder)?;
    }
    Ok(())
}

/// The names in a folder that are numbers, in order.
pub(crate) fn numbers_in(folder: &Path) -> Result<Vec<u32>> {
    let entries = unless_missing(fs::read_dir(folder)).map_err(cannot("read", folder))?;
    let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut numbers = Vec::from_iter(names.filter_map(|name| name.to_str()?.parse().ok()));
    numbers.sort_unstable();
    Ok(numbers)
}

pub(crate) fn next_number(folder: &Path) -> Result<u32> {
    Ok(numbers_in(folder)?.last().map_or(1, |last| last.saturating_add(1)))
}

pub(crate) fn make_folders(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(cannot("make", path))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
