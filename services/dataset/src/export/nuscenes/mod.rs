//! nuScenes: thirteen tables, and the sensors' files as key frames and the sweeps between them.

mod annotations;
mod channels;
mod clouds;
mod scene;
mod tables;
mod taxonomy;

use std::{collections::BTreeMap, io::Cursor};

use serde_json::json;

use self::{
    scene::SceneWriter,
    tables::{Tables, Token, VERSION},
};
use super::{Export, Written, split::Split};
use crate::Result;

/// The time stamp of second 0 of the first scene's recording: the start of 2020, in microseconds.
const FIRST_STAMP: u64 = 1_577_836_800_000_000;
const HOUR: u64 = 3_600_000_000;
const BLANK_MAP: &str = "maps/blank.png";

pub(super) fn write(export: &Export<'_>) -> Result<Written> {
    let (mut scenes, mut clock) = (Vec::new(), FIRST_STAMP);
    for source in export.sources {
        scenes.push(SceneWriter::new(export, source, clock)?);
        // Training code sorts by time stamp, so no two scenes may overlap.
        clock = clock.saturating_add(
            HOUR.saturating_mul(1 + (source.scene.end_seconds() / 3600.0).round() as u64),
        );
    }
    let (mut tables, mut channels) = (Tables::begin(export.output)?, BTreeMap::new());
    for scene in &scenes {
        scene.write(&mut tables)?;
        channels.extend(scene.channels.iter().map(|it| (&it.name, it.modality.name())));
    }
    let written = Written {
        samples: tables.sample.len,
        labels: tables.sample_annotation.len,
        warnings: warnings(&scenes),
    };
    tables.finish()?;

    let sensors = channels.into_iter().map(|(channel, modality)| {
        json!({ "token": Token::named(channel), "channel": channel, "modality": modality })
    });
    let map = json!({
        "token": Token::named(BLANK_MAP),
        "category": "semantic_prior",
        "filename": BLANK_MAP,
        "log_tokens": Vec::from_iter(scenes.iter().map(SceneWriter::log_token)),
    });
    let splits = Split::BOTH.map(|split| (format!("carlad_{}", split.name()), export.names(split)));
    let small = [
        ("sensor", sensors.collect()),
        ("map", json!([map])),
        ("splits", splits.into_iter().collect()),
    ];
    for (name, content) in taxonomy::tables().into_iter().chain(small) {
        export.output.write(&format!("{VERSION}/{name}.json"), format!("{content:#}\n"))?;
    }
    // The devkit opens a map for each log.
    let mut blank = Cursor::new(Vec::new());
    image::GrayImage::new(1, 1).write_to(&mut blank, image::ImageFormat::Png)?;
    export.output.write(BLANK_MAP, blank.into_inner())?;
    export.output.folder("sweeps")?;
    Ok(written)
}

fn warnings(scenes: &[SceneWriter<'_>]) -> Vec<String> {
    let lacks_lidar = scenes.iter().any(|scene| scene.main_lidar().is_none());
    let warning = "without a lidar there is no LIDAR_TOP, which the devkit's evaluation and most training code need";
    Vec::from_iter(lacks_lidar.then(|| warning.into()))
}
