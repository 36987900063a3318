//! The boxes of a key frame.

use std::collections::HashMap;

use serde::Serialize;

use super::{
    super::axes,
    channels::{Channel, MAIN_LIDAR, Modality},
    tables::{Placement, Token},
    taxonomy,
};
use crate::{
    Result,
    folder::LABELS,
    labels::points::MARGIN_METRES,
    scene::Frame,
    truth::{Truth, Xyz},
};

/// An object this near to a sensor has a box even where nothing sees it. The evaluation reaches to 50 m.
const NEAR_METRES: f64 = 60.0;

#[derive(Serialize)]
pub(super) struct Annotation {
    sample_token: Token,
    pub instance_token: Token,
    visibility_token: &'static str,
    attribute_tokens: Vec<Token>,
    #[serde(flatten)]
    placement: Placement,
    /// Width, length and height.
    size: [f64; 3],
    num_lidar_pts: u32,
    num_radar_pts: u32,
    #[serde(skip)]
    pub category: &'static str,
    #[serde(skip)]
    pub track_id: u64,
}

/// What the sensors have of one object.
#[derive(Clone, Copy, Default)]
struct Seen {
    lidar_points: u32,
    radar_points: u32,
    /// Summed over the cameras: the share that is in view, and the share that is also not hidden.
    in_view: f32,
    visible: f32,
}

/// `places` are where the sensors are. The vehicle that carries the rig has no box.
pub(super) fn of_frame(
    frame: &Frame<'_>,
    truth: &Truth,
    (channels, places): (&[Channel<'_>], &[Xyz]),
    (scene_token, sample_token): (Token, Token),
) -> Result<Vec<(Token, Annotation)>> {
    let seen = seen(frame, channels)?;
    let others = truth
        .objects(&frame.map_objects)
        .filter(|it| truth.ego.is_none_or(|ego| ego.track_id != it.track_id));
    let annotations = others.filter_map(|object| {
        let (track_id, seen) = (object.track_id, seen.get(&object.track_id).copied());
        let is_near =
            |place: &Xyz| place.precise().distance(object.bounds.location.precise()) <= NEAR_METRES;
        let seen = seen.or_else(|| places.iter().any(is_near).then(Seen::default))?;
        let [length, width, height] =
            (2.0 * (object.bounds.extent.precise() + f64::from(MARGIN_METRES))).into();
        let annotation = Annotation {
            category: taxonomy::category(&object)?,
            sample_token,
            instance_token: scene_token.of(track_id),
            // Where views overlap, the shares add up to more than the whole.
            visibility_token: taxonomy::visibility(seen.visible / seen.in_view.max(1.0)),
            attribute_tokens: Vec::from_iter(taxonomy::attribute(&object).map(Token::named)),
            placement: axes::pose(object.bounds.pose()).into(),
            size: [width, length, height],
            num_lidar_pts: seen.lidar_points,
            num_radar_pts: seen.radar_points,
            track_id,
        };
        Some((sample_token.of(track_id), annotation))
    });
    Ok(annotations.collect())
}

fn seen(frame: &Frame<'_>, channels: &[Channel<'_>]) -> Result<HashMap<u64, Seen>> {
    let (labels, mut all) = (frame.labels()?, HashMap::<u64, Seen>::new());
    for Channel { name, modality, sensor } in channels {
        if *modality == Modality::Camera {
            for label in &frame.part(LABELS, &labels.cameras, sensor)?.objects {
                if label.pixels > 0 {
                    let seen = all.entry(label.track_id).or_default();
                    seen.in_view += 1.0 - label.truncation;
                    seen.visible += (1.0 - label.truncation) * label.visible_share;
                }
            }
            continue;
        }
        for label in frame.part(LABELS, &labels.clouds, sensor)? {
            let seen = all.entry(label.track_id).or_default();
            match modality {
                Modality::Radar => {
                    seen.radar_points = seen.radar_points.saturating_add(label.points)
                }
                _ if name == MAIN_LIDAR => seen.lidar_points = label.points,
                _ => {}
            }
        }
    }
    Ok(all)
}
