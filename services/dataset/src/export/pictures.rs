//! What COCO and YOLO share: each picture is one sample, with the objects that it shows.

use std::path::Path;

use super::{Export, Source};
use crate::{
    Result,
    folder::{FRAMES, LABELS},
    labels::{PictureLabel, PictureLabels},
    scene::{Frame, Sensor},
};

/// A picture that is in the export's `images` folder.
pub(super) struct Picture<'a> {
    pub source: &'a Source,
    pub camera: &'a Sensor,
    pub frame: u64,
    /// Its path below `images`, without the extension.
    pub stem: String,
    /// Its path in the export.
    pub path: String,
    pub mask: String,
    /// The labels of what is visible, each with its visible box.
    pub objects: Vec<(PictureLabel, [u32; 4])>,
}

impl<'a> Export<'a> {
    /// Links every picture, and runs `work` for each on every core, and then `take` in order.
    pub(super) fn each_picture<T: Send>(
        &self,
        work: impl Fn(Picture<'a>) -> Result<T> + Sync,
        mut take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let cameras = self.sources.iter().map(|source| self.needed_cameras(&source.scene));
        for (source, cameras) in self.sources.iter().zip(cameras.collect::<Result<Vec<_>>>()?) {
            let scene = &source.scene;
            let of_frame = |frame: &Frame<'_>| {
                let is_due =
                    |it: &&Sensor| frame.index.is_multiple_of(self.key_stride(scene, &[it], None));
                let due = Vec::from_iter(cameras.iter().copied().filter(is_due));
                if due.is_empty() {
                    return Ok(Vec::new());
                }
                let (entries, labels) = (frame.measurements()?.sensors, frame.labels()?);
                let of_camera = |camera| {
                    let file = &frame.part(FRAMES, &entries, camera)?.file;
                    let seen = frame.part(LABELS, &labels.cameras, camera)?;
                    work(self.link_picture(source, camera, frame.index, file, seen)?)
                };
                due.into_iter().map(of_camera).collect()
            };
            self.each_frame(scene, of_frame, |all: Vec<T>| {
                all.into_iter().try_for_each(&mut take)
            })?;
        }
        Ok(())
    }

    fn link_picture(
        &self,
        source: &'a Source,
        camera: &'a Sensor,
        frame: u64,
        file: &str,
        seen: &PictureLabels,
    ) -> Result<Picture<'a>> {
        let Source { scene, name, split } = source;
        let stem = format!("{}/{name}.{}.{frame:06}", split.name(), camera.id);
        let path = format!("images/{stem}.{}", extension(file));
        self.output.link(&scene.picture_path(file, camera)?, &path)?;

        let large = seen.objects.iter().filter(|it| it.pixels >= self.options.min_pixels);
        let objects = Vec::from_iter(large.filter_map(|it| Some((it.clone(), it.visible_box?))));
        let [width, height] = camera.size;
        let fits = |[left, top, right, bottom]: [u32; 4]| {
            left < right && right <= width && top < bottom && bottom <= height
        };
        if !objects.iter().all(|(_, bounds)| fits(*bounds)) {
            let why = format!("line {} has a box outside its picture", frame + 1);
            return Err(scene.damaged(LABELS, why));
        }
        Ok(Picture { source, camera, frame, stem, path, mask: seen.mask.clone(), objects })
    }
}

/// That of a picture's file.
pub(super) fn extension(file: &str) -> &'static str {
    if Path::new(file).extension().is_some_and(|end| end == "jpg") { "jpg" } else { "png" }
}
