//! A camera's pictures and its calibration.

use carlad_api::v1::{self, PictureFormat, image::Encoding};

use super::cdr::Cdr;
use crate::{Result, dataset::Mount, fisheye::Fisheye, picture::Compression, pixels};

const JPEG_QUALITY: u8 = 90;

/// `is_live` has ros-bridge's encodings, which leave CARLA's pixels as they are where they can.
pub(super) fn image(header: Cdr, image: &v1::Image, data: &[u8], is_live: bool) -> Cdr {
    let begin = |encoding, pixel_bytes: u32| {
        let step = image.width * pixel_bytes;
        let cdr = header.put([image.height, image.width]).string(encoding).put([false]).put([step]);
        (cdr, step as usize * image.height as usize)
    };
    let converted =
        |(cdr, size): (Cdr, _), fill: fn(&[u8], &mut [u8])| cdr.bytes(size, |out| fill(data, out));
    match (image.encoding(), is_live) {
        (Encoding::Depth, _) => converted(begin("32FC1", 4), pixels::fill_metres),
        (Encoding::OpticalFlow, _) => begin("32FC2", 8).0.copy(data),
        (Encoding::Semantic, false) => converted(begin("mono8", 1), pixels::fill_tags),
        (Encoding::Semantic, true) => converted(begin("bgra8", 4), pixels::fill_tag_colours),
        (Encoding::DvsEvents, _) => {
            let (cdr, size) = begin("bgr8", 3);
            cdr.bytes(size, |out| pixels::draw_events(data, image.width as usize, out))
        }
        (_, false) => converted(begin("rgb8", 3), pixels::fill_rgb),
        (_, true) => begin("bgra8", 4).0.copy(data),
    }
}

/// A `sensor_msgs/CompressedImage` of the live picture, as image_transport writes it.
pub(super) fn compressed(header: Cdr, image: &v1::Image, data: &[u8]) -> Result<Option<Cdr>> {
    let mut coloured = Vec::new();
    if image.encoding() == Encoding::Semantic {
        coloured.resize(data.len(), 0);
        pixels::fill_tag_colours(data, &mut coloured);
    }
    let bgra = if coloured.is_empty() { data } else { &coloured };
    let file = Compression::Jpeg { quality: JPEG_QUALITY }.apply(image, bgra)?;
    Ok(file.map(|(format, file)| {
        let name = if format == PictureFormat::Jpeg { "jpeg" } else { "png" };
        header.string(&format!("bgr8; {name} compressed bgr8")).copy(&file)
    }))
}

/// A lens that ROS has no model for gets zeros, which ROS reads as an uncalibrated camera.
pub(super) fn camera_info(header: Cdr, image: &v1::Image, mount: Option<&Mount>) -> Cdr {
    let fisheye = mount.and_then(|it| Fisheye::of(&it.attributes)).filter(Fisheye::is_equidistant);
    let (model, distortion, lens) = match (image.intrinsics, fisheye) {
        (Some(lens), _) => ("plumb_bob", vec![0.0; 5], Some(lens)),
        (None, Some(Fisheye { focal, centre: [cx, cy], coefficients, .. })) => {
            let lens = v1::CameraIntrinsics { fx: focal, fy: focal, cx, cy };
            ("equidistant", coefficients.into(), Some(lens))
        }
        (None, None) => ("", Vec::new(), None),
    };
    // The API counts from the picture's corner, and ROS from the middle of the first pixel.
    let for_ros = |lens: v1::CameraIntrinsics| [lens.fx, lens.fy, lens.cx - 0.5, lens.cy - 0.5];
    let [fx, fy, cx, cy] = lens.map(for_ros).unwrap_or_default();
    let (binning, region) = ([0u32; 2], [0u32; 4]);
    let cdr = header.put([image.height, image.width]).string(model).length(distortion.len());
    (distortion.into_iter().fold(cdr, |cdr, coefficient| cdr.put([coefficient])))
        .put([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
        .put([1f64, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])
        .put([fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0])
        .put(binning)
        .put(region)
        .put([false])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn camera_info_counts_from_the_middle_of_the_first_pixel() {
        let lens = v1::CameraIntrinsics { fx: 200.0, fy: 200.0, cx: 160.0, cy: 90.0 };
        let image =
            v1::Image { width: 320, height: 180, intrinsics: Some(lens), ..Default::default() };
        let message = camera_info(Cdr::stamped(0, "camera"), &image, None).finish();
        let has = |matrix: &[f64]| {
            let bytes: Vec<_> = matrix.iter().flat_map(|number| number.to_le_bytes()).collect();
            message.windows(bytes.len()).any(|part| part == bytes)
        };
        assert!(has(&[200.0, 0.0, 159.5, 0.0, 200.0, 89.5, 0.0, 0.0, 1.0]), "K");
        assert!(has(&[200.0, 0.0, 159.5, 0.0, 0.0, 200.0, 89.5, 0.0]), "P");
    }
}
