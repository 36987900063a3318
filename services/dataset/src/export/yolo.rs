//! YOLO, as Ultralytics reads it: a text file of boxes for each picture.

use super::{Export, Written, pictures::Picture, split::Split};
use crate::{Result, truth::Class};

pub(super) fn write(export: &Export<'_>) -> Result<Written> {
    let mut written = Written::default();
    let work = |Picture { camera, stem, objects, .. }| {
        let [width, height] = camera.size.map(f64::from);
        let rows = objects.iter().map(|(label, bounds)| {
            let [left, top, right, bottom] = bounds.map(f64::from);
            let (x, y) = (left.midpoint(right) / width, top.midpoint(bottom) / height);
            let (wide, high) = ((right - left) / width, (bottom - top) / height);
            format!("{} {x:.6} {y:.6} {wide:.6} {high:.6}\n", label.class as u8)
        });
        export.output.write(&format!("labels/{stem}.txt"), String::from_iter(rows))?;
        Ok(objects.len() as u64)
    };
    export.each_picture(work, |labels| {
        (written.samples, written.labels) = (written.samples + 1, written.labels + labels);
        Ok(())
    })?;

    // Ultralytics refuses a dataset that lacks either part.
    let [train, val] = [[Split::Train, Split::Val], [Split::Val, Split::Train]]
        .map(|[own, other]| if export.names(own).is_empty() { other } else { own }.name());
    let names = String::from_iter(
        (0..).zip(Class::NAMES).map(|(number, name)| format!("  {number}: {name}\n")),
    );
    export
        .output
        .write("data.yaml", format!("train: images/{train}\nval: images/{val}\nnames:\n{names}"))?;
    Ok(written)
}
