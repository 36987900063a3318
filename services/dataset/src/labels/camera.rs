//! The labels and the instance mask of one camera pose.

use std::collections::BTreeMap;

use carlad_wire::ActorId;
use serde::{Deserialize, Serialize};

use super::{
    pixels::{Candidate, Pictures, Run, assign},
    solid::{Outline, Pinhole, Solid},
};
use crate::{
    Result,
    picture::{self, Png},
    truth::{Class, LightState, Object, Pose},
};

/// The range of CARLA's depth camera.
const FAR_METRES: f32 = 1000.0;
/// What is this much nearer than a box hides it.
const HIDING_METRES: f32 = 0.05;
/// A larger box is tested for being hidden at this many points along each side.
const SAMPLES: u32 = 128;

/// One object in one picture. Its boxes are left, top, right and bottom, from the picture's corner.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct PictureLabel {
    pub track_id: u64,
    pub class: Class,
    /// Its value in the mask. 0 if it has no pixels.
    pub mask_id: u16,
    pub pixels: u32,
    pub visible_box: Option<[u32; 4]>,
    pub projected_box: [f32; 4],
    pub visible_share: f32,
    pub truncation: f32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<LightState>,
}

/// The pixels of one object in a mask.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Region {
    pub pixels: u32,
    pub bounds: Option<[u32; 4]>,
}

impl Region {
    pub(crate) fn add(&mut self, row: u32, start: u32, end: u32) {
        let [left, top, right, bottom] = self.bounds.unwrap_or([start, row, end, row + 1]);
        self.bounds = Some([left.min(start), top.min(row), right.max(end), bottom.max(row + 1)]);
        self.pixels += end - start;
    }
}

/// The labels, and the runs of the mask with their values. `carrier` is the camera's parent.
pub(super) fn label<'a>(
    pictures: Pictures<'_>,
    pose: Pose,
    objects: impl Iterator<Item = Object<'a>>,
    carrier: Option<ActorId>,
    lights: &BTreeMap<ActorId, LightState>,
) -> (Vec<PictureLabel>, Vec<(Run, u16)>) {
    let (camera, into_camera) = (pictures.camera, pose.affine().inverse());
    let candidates = objects.filter_map(|object| {
        let solid = Solid::new(object.bounds, into_camera);
        Candidate::new(object, solid, camera).filter(|_| solid.centre().x < FAR_METRES)
    });
    let candidates = Vec::from_iter(candidates.take(u16::MAX.into()));
    let mut runs = vec![Vec::new(); candidates.len()];
    assign(pictures, &candidates).into_iter().for_each(|(owner, run)| runs[owner].push(run));

    let (mut labels, mut mask, mut last_id) = (Vec::new(), Vec::new(), 0u16);
    for (Candidate { object, solid, .. }, mut runs) in candidates.iter().zip(runs) {
        let Some(outline) = solid.outline(camera) else { continue };
        // A camera on a vehicle sees its bonnet, which is no car to detect. One behind it sees a car.
        let is_bonnet =
            object.actor.is_some_and(|it| Some(it.id) == carrier) && outline.share < 0.5;
        if is_bonnet || (runs.is_empty() && object.actor.is_none()) {
            continue;
        }
        last_id += u16::from(!runs.is_empty());
        let mut region = Region::default();
        runs.sort_by_key(|run| (run.row, run.start));
        runs.iter().for_each(|run| region.add(run.row, run.start, run.end));
        mask.extend(runs.iter().map(|run| (*run, last_id)));
        let (mask_id, visible_share) = match region.pixels {
            0 => (0, 0.0),
            _ => (last_id, visible_share(pictures, solid, outline, &runs)),
        };
        let Outline { low, high, share } = outline;
        labels.push(PictureLabel {
            track_id: object.track_id,
            class: object.class,
            mask_id,
            pixels: region.pixels,
            visible_box: region.bounds,
            projected_box: [low.x, low.y, high.x, high.y].map(|at| (at * 100.0).round() / 100.0),
            visible_share,
            truncation: thousandths(1.0 - share),
            state: object.owner.and_then(|light| lights.get(&light)).copied(),
        });
    }
    (labels, mask)
}

/// As a PNG file. Each row is made as it is needed, so that it stays in the cache.
pub(super) fn mask_file(camera: Pinhole, mut runs: Vec<(Run, u16)>, png: Png) -> Result<Vec<u8>> {
    runs.sort_by_key(|(run, _)| run.row);
    let mut runs = runs.into_iter().peekable();
    picture::mask(camera.width, camera.height, png, |row, numbers| {
        numbers.fill([0; 2]);
        while let Some((run, id)) = runs.next_if(|(run, _)| run.row == row) {
            numbers[run.start as usize..run.end as usize].fill(id.to_be_bytes());
        }
    })
}

/// The share of the box's projection that nothing nearer covers. Counting the object's own pixels
/// would call a bicycle mostly hidden, as it fills little of its box.
fn visible_share(pictures: Pictures<'_>, solid: &Solid, outline: Outline, own: &[Run]) -> f32 {
    let (low, high) = (outline.low.floor().as_uvec2(), outline.high.ceil().as_uvec2());
    let spread = |low: u32, high: u32| {
        let count = (high - low).min(SAMPLES);
        (0..count).map(move |index| low + (2 * index + 1) * (high - low) / (2 * count))
    };
    let (columns, mut all, mut hidden) = (Vec::from_iter(spread(low.x, high.x)), 0u32, 0u32);
    for row in spread(low.y, high.y) {
        let mut own = own[own.partition_point(|run| run.row < row)..].iter().peekable();
        for &column in &columns {
            while own.next_if(|run| run.row == row && run.end <= column).is_some() {}
            if own.peek().is_some_and(|run| run.row == row && run.start <= column) {
                all += 1;
            } else if let Some(depth) = solid.enter(pictures.camera.ray(column, row)) {
                all += 1;
                hidden += u32::from(pictures.depth(column, row) < depth - HIDING_METRES);
            }
        }
    }
    thousandths(1.0 - hidden as f32 / all.max(1) as f32).max(0.001)
}

fn thousandths(share: f32) -> f32 {
    (share * 1000.0).round() / 1000.0
}
