//! Opens the folders as scenes, names them, and divides them into training and validation.

use std::{collections::HashSet, fs, path::Path};

use sha2::{Digest, Sha256};

use super::{Options, Source};
use crate::{Error, Result, scene::Scene};

const MAX_NAME_CHARS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Split {
    Train,
    Val,
}

impl Split {
    pub(super) const BOTH: [Self; 2] = [Self::Train, Self::Val];

    pub(super) fn name(self) -> &'static str {
        ["train", "val"][self as usize]
    }
}

/// In the order of the folders. A folder that is given twice counts once.
pub(super) fn sources(options: &Options) -> Result<Vec<Source>> {
    let real = |folder: &Path| fs::canonicalize(folder).map_err(Error::of_file(folder));
    let for_val = options.val_folders.iter().map(|it| real(it)).collect::<Result<HashSet<_>>>()?;
    let (mut sources, mut folders, mut names) = (Vec::new(), HashSet::new(), HashSet::new());
    for folder in options.folders.iter().chain(&options.val_folders) {
        let real = real(folder)?;
        if folders.insert(real.clone()) {
            let split = if for_val.contains(&real) { Split::Val } else { Split::Train };
            sources.push(Source {
                scene: open(folder)?,
                name: free_name(&real, &mut names),
                split,
            });
        }
    }
    if for_val.is_empty() {
        set_aside(&mut sources, options.val_share);
    }
    Ok(sources)
}

fn open(folder: &Path) -> Result<Scene> {
    let scene = Scene::open(folder)?;
    let unlabelled =
        (!scene.has_labels()).then(|| "has no labels; capture it again with --labels".into());
    unlabelled.or(scene.shortfall()).map_or(Ok(scene), |why: String| Err(Error::unfit(folder, why)))
}

/// The folder's own name, or for a batch's `NAME/out` that `NAME`, with a number if it is taken.
fn free_name(folder: &Path, taken: &mut HashSet<String>) -> String {
    let named = folder.parent().filter(|_| folder.ends_with("out")).and_then(Path::file_name);
    let own = named.or(folder.file_name()).unwrap_or_default().to_string_lossy();
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let own = String::from_iter(own.chars().take(MAX_NAME_CHARS).map(plain));
    let (mut name, mut number) = (own.clone(), 1);
    // Some file systems ignore case.
    while !taken.insert(name.to_lowercase()) {
        number += 1;
        name = format!("{own}_{number}");
    }
    name
}

/// Captures that share a moment of one recording stay together, as a model would know the one
/// from the other. The recordings decide, so the folders' names and order do not.
fn set_aside(sources: &mut [Source], share: f64) {
    let mut ranges = Vec::from_iter(sources.iter().enumerate().map(|(index, source)| {
        (
            source.scene.recording(),
            source.scene.manifest.first_frame_seconds,
            source.scene.end_seconds(),
            index,
        )
    }));
    ranges.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (mut groups, mut last) = (Vec::<(_, Vec<usize>)>::new(), (String::new(), 0.0));
    for (recording, start, end, index) in ranges {
        if recording != last.0 || start > last.1 {
            groups.push((Sha256::digest(format!("{recording} {start}")), Vec::new()));
            last = (recording, end);
        }
        last.1 = end.max(last.1);
        groups.last_mut().into_iter().for_each(|(_, members)| members.push(index));
    }
    groups.sort();
    let count = match share {
        ..=0.0 => 0,
        1.0.. => groups.len(),
        _ => ((groups.len() as f64 * share).round() as usize)
            .max(1)
            .min(groups.len().saturating_sub(1)),
    };
    for index in groups.into_iter().take(count).flat_map(|(_, members)| members) {
        sources[index].split = Split::Val;
    }
}
