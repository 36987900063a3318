//! What makes an export a poor one to train on, in any format.

use super::{Export, Source, Target, split::Split};

pub(super) fn of_export(export: &Export<'_>, label_count: u64) -> Vec<String> {
    let Export { options, sources, .. } = export;
    let mut all = Vec::from_iter((label_count == 0).then(|| "the export has no label".into()));
    if matches!(options.target, Target::NuScenes | Target::Kitti) {
        all.extend(sources.iter().flat_map(|source| of_space(export, source)));
    }
    let [train, val] = Split::BOTH.map(|split| sources.iter().filter(move |it| it.split == split));
    if val.clone().count() == 0 && options.val_share > 0.0 {
        let advice = "give captures of two recordings or time ranges";
        all.push(format!("nothing is left for validation; {advice}"));
    }
    // Only scenes that were named for validation can overlap the others.
    all.extend(val.filter(|_| !options.val_folders.is_empty()).filter_map(|own| {
        let other = train.clone().find(|it| it.scene.shares_a_moment(&own.scene))?;
        let (own, other) = (&own.name, &other.name);
        Some(format!("{own} is for validation, but shows moments that {other} has for training"))
    }));
    all
}

/// Those that matter only to a format with 3D boxes.
fn of_space(export: &Export<'_>, Source { scene, name, .. }: &Source) -> Vec<String> {
    let capture = &scene.manifest.capture;
    let lidars = export.lidars(scene).unwrap_or_default();
    let partial = lidars.iter().filter(|it| it.is_partial && capture["whole_turns"] != true);
    let partial = partial.map(|lidar| {
        format!("the clouds of {} cover part of a turn; capture with --whole-turns", lidar.id)
    });
    let still = capture["server_path"].is_string().then(|| {
        format!("{name} has no velocities, so they are 0; capture it without --server-path")
    });
    partial.chain(still).collect()
}
