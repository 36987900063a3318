//! COCO's instances: the visible box and the mask of each object in each picture.

use serde::Serialize;
use serde_json::json;

use super::{
    Export, Written,
    output::{Array, Output},
    pictures::Picture,
};
use crate::{
    Result,
    truth::{Class, LightState},
};

#[derive(Serialize)]
struct Image<'a> {
    id: u64,
    file_name: String,
    width: u32,
    height: u32,
    scene: &'a str,
    camera: &'a str,
    frame: u64,
}

#[derive(Serialize)]
struct Annotation {
    id: u64,
    image_id: u64,
    category_id: u8,
    bbox: [u32; 4],
    area: u32,
    iscrowd: u8,
    segmentation: Mask,
    track_id: u64,
    projected_bbox: [f32; 4],
    visible_share: f32,
    truncation: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<LightState>,
}

#[derive(Serialize)]
struct Mask {
    size: [u32; 2],
    counts: String,
}

/// One annotation file. Its annotations wait in a file of their own until the images are written.
struct Instances {
    images: Array,
    annotations: Array,
}

pub(super) fn write(export: &Export<'_>) -> Result<Written> {
    let begin = |name| Instances::begin(export.output, name);
    let mut all = begin("annotations.json")?;
    let mut splits = [begin("annotations_train.json")?, begin("annotations_val.json")?];
    export.each_picture(
        |picture| Ok((picture.source.split, annotations(&picture)?, image(picture))),
        |(split, mut annotations, mut image)| {
            // The evaluation takes the id 0 for no match.
            image.id = all.images.len + 1;
            for (id, annotation) in (all.annotations.len + 1..).zip(&mut annotations) {
                (annotation.id, annotation.image_id) = (id, image.id);
            }
            for file in [&mut all, &mut splits[split as usize]] {
                file.images.push(&image)?;
                annotations.iter().try_for_each(|it| file.annotations.push(it))?;
            }
            Ok(())
        },
    )?;
    let written =
        Written { samples: all.images.len, labels: all.annotations.len, warnings: Vec::new() };
    splits.into_iter().chain([all]).try_for_each(Instances::finish)?;
    Ok(written)
}

impl Instances {
    fn begin(output: &Output, name: &str) -> Result<Self> {
        let info = json!({ "description": "Captured from CARLA by carlad", "version": env!("CARGO_PKG_VERSION") });
        let category = |(id, name)| json!({ "id": id, "name": name, "supercategory": name });
        let categories = json!(Vec::from_iter((1..).zip(Class::NAMES).map(category)));
        let mut text = output.text(name)?;
        write!(text, r#"{{"info":{info},"licenses":[],"categories":{categories},"images":"#)?;
        Ok(Self { images: Array::new(text)?, annotations: Array::new(output.scratch()?)? })
    }

    fn finish(self) -> Result<()> {
        let mut text = self.images.close()?;
        write!(text, r#","annotations":"#)?;
        text.append(self.annotations.close()?)?;
        writeln!(text, "}}")?;
        text.finish()
    }
}

fn image(Picture { source, camera, frame, path, .. }: Picture<'_>) -> Image<'_> {
    let [width, height] = camera.size;
    Image { id: 0, file_name: path, width, height, scene: &source.name, camera: &camera.id, frame }
}

fn annotations(
    Picture { source, camera, mask, objects, .. }: &Picture<'_>,
) -> Result<Vec<Annotation>> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let (mask, [width, height]) = (source.scene.mask(mask, camera)?, camera.size);
    let annotations = objects.iter().map(|(label, bounds @ [left, top, right, bottom])| {
        let [x, y, far_x, far_y] = label.projected_box;
        let counts = compress(&run_lengths(&mask, camera.size, label.mask_id, *bounds));
        Annotation {
            id: 0,
            image_id: 0,
            category_id: label.class as u8 + 1,
            bbox: [*left, *top, right - left, bottom - top],
            area: label.pixels,
            iscrowd: 0,
            segmentation: Mask { size: [height, width], counts },
            track_id: label.track_id,
            projected_bbox: [x, y, far_x - x, far_y - y].map(|it| (it * 100.0).round() / 100.0),
            visible_share: label.visible_share,
            truncation: label.truncation,
            state: label.state,
        }
    });
    Ok(annotations.collect())
}

/// Column by column, the pixels that lack `id` and that have it, in turn. It occurs only in `bounds`.
fn run_lengths(
    mask: &[u16],
    [width, height]: [u32; 2],
    id: u16,
    [left, top, right, bottom]: [u32; 4],
) -> Vec<u32> {
    let mut edges = vec![0];
    for column in left..right {
        let mut is_inside = false;
        for row in top..=bottom {
            if is_inside != (row < bottom && mask[(row * width + column) as usize] == id) {
                is_inside = !is_inside;
                let edge = column * height + row;
                // A run goes on from the foot of one column to the head of the next.
                if edges.len() > 1 && edges.last() == Some(&edge) {
                    edges.pop();
                } else {
                    edges.push(edge);
                }
            }
        }
    }
    edges.extend(Some(width * height).filter(|end| edges.last() != Some(end)));
    edges.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// COCO's text for run lengths. From the fourth on, each is given less the one before the last. A
/// number is signed, and has five bits in each character, the lowest first.
fn compress(lengths: &[u32]) -> String {
    const MORE: u8 = 32;
    let mut text = String::new();
    for (index, length) in lengths.iter().enumerate() {
        let base = if index > 2 { lengths[index - 2] } else { 0 };
        let mut rest = i64::from(*length) - i64::from(base);
        while !(-16..16).contains(&rest) {
            text.push(char::from(b'0' + MORE + (rest & 31) as u8));
            rest >>= 5;
        }
        text.push(char::from(b'0' + (rest & 31) as u8));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_begin_with_the_background_and_go_on_across_columns() {
        let mask = [7, 7, 0, 7, 0, 9];
        assert_eq!(run_lengths(&mask, [3, 2], 7, [0, 0, 2, 2]), [0, 3, 3]);
        assert_eq!(run_lengths(&mask, [3, 2], 9, [2, 1, 3, 2]), [5, 1]);
    }
}
