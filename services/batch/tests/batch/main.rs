//! Batch files, and what is made of them for an engine. `services/carlad` has the tests that run items.
#![allow(clippy::unwrap_used)]

mod drafts;
mod files;
mod rows;

use std::fs;

use carlad_batch::{BatchFile, Folder, Work};
use tempfile::TempDir;

/// A folder with these files.
fn project(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("a [b] 'c' $(d) ").tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn open(folder: &TempDir, text: &str) -> Result<BatchFile, String> {
    let path = folder.path().join("batch.toml");
    fs::write(&path, text).unwrap();
    BatchFile::open(&path, &Folder::at(&folder.path().join("out")).unwrap())
        .map_err(|error| error.to_string())
}

/// Each item's command, as one line.
fn commands(file: &BatchFile) -> Vec<String> {
    let Work::Command(words) = &file.plan.work else { panic!("it is a capture") };
    let line = |item: carlad_batch::Item| {
        Vec::from_iter(words.iter().map(|it| item.expand(it, &[]))).join(" ")
    };
    file.plan.items().map(line).collect()
}

fn names(file: &BatchFile) -> Vec<String> {
    file.plan.items().map(|item| item.name).collect()
}
