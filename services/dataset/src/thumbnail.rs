//! Small JPEG pictures of measurements, for the eye alone.

use carlad_api::v1::{self, frame::Measurement, image::Encoding};

use crate::{Result, cloud::Cloud, picture::jpeg, pixels};

/// The longest side of a camera's thumbnail, in pixels.
pub const MAX_SIDE: usize = 800;
const SCAN_SIDE: usize = 480;
const QUALITY: u8 = 80;
/// In a picture of events or of a scan.
const GROUND: Pixel = [30, 24, 20, 255];
/// In metres. Depth is coloured by its logarithm between these.
const DEPTHS: [f32; 2] = [1.0, 300.0];
/// In metres from the sensor, which is mostly on a roof. The ground is then dim but visible.
const HEIGHTS: [f32; 2] = [-3.3, 0.5];
/// From dark blue to yellow, rising in brightness.
const RAMP: [Pixel; 4] =
    [[120, 62, 52, 255], [170, 150, 30, 255], [110, 215, 120, 255], [120, 240, 255, 255]];

/// Blue, green, red and alpha.
type Pixel = [u8; 4];

struct Picture {
    width: usize,
    pixels: Vec<Pixel>,
}

/// A camera's frame, shrunk by a whole factor. `None` if it has no picture.
pub fn of_camera(frame: &v1::Frame) -> Result<Option<Vec<u8>>> {
    let Some(Measurement::Image(image)) = &frame.measurement else { return Ok(None) };
    let (width, height) = (image.width as usize, image.height as usize);
    let (step, raw) = (width.max(height).div_ceil(MAX_SIDE), frame.data.as_chunks().0);
    let pixel_bytes = match image.encoding() {
        Encoding::OpticalFlow => 8,
        Encoding::DvsEvents => 0,
        _ => 4,
    };
    if width * height == 0 || frame.data.len() < width * height * pixel_bytes {
        return Ok(None);
    }
    let shrink = |colour: &dyn Fn(usize) -> Pixel| Picture::sampled(width, height, step, colour);
    let picture = match image.encoding() {
        Encoding::Depth => shrink(&|at| {
            let [near, far] = DEPTHS;
            ramp(1.0 - (pixels::metres(raw[at]) / near).ln() / (far / near).ln())
        }),
        Encoding::Semantic => shrink(&|at| tag_colour(raw[at])),
        Encoding::Instance => shrink(&|at| instance_colour(raw[at])),
        Encoding::OpticalFlow => shrink(&|at| flow_colour([raw[2 * at], raw[2 * at + 1]])),
        Encoding::DvsEvents => {
            let mut bgr = vec![0; 3 * width * height];
            pixels::draw_events(&frame.data, width, &mut bgr);
            shrink(&|at| [bgr[3 * at], bgr[3 * at + 1], bgr[3 * at + 2], 255])
        }
        _ => {
            // Four samples for each pixel keep edges from flickering, and read little of the frame.
            let (across, down) = ((step / 2).min(width - 1), (step / 2).min(height - 1) * width);
            Picture::sampled(width, height, step, |at| {
                let pair = |at: usize| mean(raw[at], raw[at + across]);
                mean(pair(at), pair(at + down))
            })
        }
    };
    picture.encode().map(Some)
}

/// The points of a lidar's or a radar's frames from above, facing up and coloured by height.
/// `range` is the metres from the middle to the edges.
pub fn of_scans(frames: &[v1::Frame], range: f32) -> Result<Vec<u8>> {
    let mut picture = Picture { width: SCAN_SIDE, pixels: vec![GROUND; SCAN_SIDE * SCAN_SIDE] };
    let (middle, mut heights) = (SCAN_SIDE as f32 / 2.0, vec![f32::MIN; SCAN_SIDE * SCAN_SIDE]);
    for frame in frames {
        let size = if matches!(frame.measurement, Some(Measurement::Radar(_))) { 5 } else { 3 };
        for point in Cloud::of(frame, 0.0).iter().flat_map(Cloud::points) {
            let place = [point.y, -point.x].map(|metres| middle + metres / range * middle);
            if !place.iter().all(|at| (0.0..(SCAN_SIDE - size) as f32).contains(at)) {
                continue;
            }
            let ([x, y], [low, high]) = (place.map(|at| at as usize), HEIGHTS);
            let colour = ramp((point.z - low) / (high - low));
            for at in (y..y + size).flat_map(|y| (x..x + size).map(move |x| y * SCAN_SIDE + x)) {
                if point.z > heights[at] {
                    (heights[at], picture.pixels[at]) = (point.z, colour);
                }
            }
        }
    }
    picture.encode()
}

impl Picture {
    /// `colour` is given the index of the first pixel of each square of `step` pixels a side.
    fn sampled(width: usize, height: usize, step: usize, colour: impl Fn(usize) -> Pixel) -> Self {
        let [columns, rows] = [width, height].map(|side| (side / step).max(1));
        let mut pixels = Vec::with_capacity(columns * rows);
        for row in 0..rows {
            pixels.extend((0..columns).map(|column| colour((row * width + column) * step)));
        }
        Self { width: columns, pixels }
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let (width, height) = (self.width as u32, (self.pixels.len() / self.width) as u32);
        jpeg(
            &v1::Image { width, height, ..Default::default() },
            self.pixels.as_flattened(),
            QUALITY,
        )
    }
}

/// Of all four bytes at once.
fn mean(a: Pixel, b: Pixel) -> Pixel {
    let [a, b] = [a, b].map(u32::from_le_bytes);
    ((a & b) + (((a ^ b) & 0xfefe_fefe) >> 1)).to_le_bytes()
}

/// `share` is from 0 to 1.
fn ramp(share: f32) -> Pixel {
    let place = share.clamp(0.0, 0.999) * (RAMP.len() - 1) as f32;
    let (from, to) = (RAMP[place as usize], RAMP[place as usize + 1]);
    let mix = |from: f32, to: f32| (from + (to - from) * place.fract()) as u8;
    std::array::from_fn(|part| mix(from[part].into(), to[part].into()))
}

fn tag_colour(pixel: Pixel) -> Pixel {
    let mut colour = Pixel::default();
    pixels::fill_tag_colours(&pixel, &mut colour);
    colour
}

/// The colour of its tag, tinted so that neighbouring objects differ.
fn instance_colour(pixel @ [blue, green, ..]: Pixel) -> Pixel {
    let tint = u32::from(u16::from_le_bytes([green, blue])).wrapping_mul(0x9e37_79b1);
    mean(tag_colour(pixel), tint.to_be_bytes())
}

/// Grey stands still. Motion to the right is red, and motion downwards is blue.
fn flow_colour(motion: [[u8; 4]; 2]) -> Pixel {
    let [x, y] = motion.map(f32::from_le_bytes).map(|it| it.signum() * (it.abs() * 10.0).sqrt());
    let shade = |share: f32| (128.0 + 127.0 * share) as u8;
    [shade(y), shade(-(x + y) / 2.0), shade(x), 255]
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    fn camera(encoding: Encoding, [width, height]: [u32; 2], data: Vec<u8>) -> Option<RgbImage> {
        let image = v1::Image { encoding: encoding.into(), width, height, ..Default::default() };
        let measurement = Some(Measurement::Image(image));
        let frame = v1::Frame { measurement, data: data.into(), ..Default::default() };
        of_camera(&frame).unwrap().map(|file| decoded(&file))
    }

    fn decoded(file: &[u8]) -> RgbImage {
        image::load_from_memory(file).unwrap().into_rgb8()
    }

    fn is_near(pixel: &image::Rgb<u8>, rgb: [u8; 3]) -> bool {
        pixel.0.iter().zip(rgb).all(|(got, wanted)| got.abs_diff(wanted) < 6)
    }

    #[test]
    fn a_picture_of_any_shape_fits_and_keeps_its_colours() {
        for (size, shrunk) in [
            ([1920, 1080], (640, 360)),
            ([800, 600], (800, 600)),
            ([801, 3], (400, 1)),
            ([1, 4000], (1, 800)),
            ([4000, 1], (800, 1)),
            ([1, 1], (1, 1)),
        ] {
            let data = [30, 90, 200, 0].repeat((size[0] * size[1]) as usize);
            let picture = camera(Encoding::Bgra8, size, data).unwrap();
            assert_eq!(picture.dimensions(), shrunk);
            assert!(picture.pixels().all(|pixel| is_near(pixel, [200, 90, 30])), "{size:?}");
        }
    }

    #[test]
    fn numbers_become_colours() {
        let one =
            |encoding, pixel: &[u8]| camera(encoding, [8, 8], pixel.repeat(64)).unwrap()[(0, 0)];
        assert!(is_near(&one(Encoding::Semantic, &[0, 0, 1, 255]), [128, 64, 128]));
        assert!(is_near(&one(Encoding::OpticalFlow, &[0; 8]), [128; 3]));
        let [near, far] = [[0, 80, 0, 255], [255; 4]].map(|it| one(Encoding::Depth, &it)[0]);
        assert!(near > 200 && far < 80, "{near} {far}");
        assert_ne!(
            one(Encoding::Instance, &[0, 1, 14, 0]),
            one(Encoding::Instance, &[0, 2, 14, 0])
        );
    }

    #[test]
    fn a_frame_without_its_pixels_has_no_picture() {
        assert!(camera(Encoding::Bgra8, [8, 8], Vec::new()).is_none());
        assert!(camera(Encoding::DvsEvents, [8, 8], Vec::new()).is_some());
    }

    #[test]
    fn a_point_ahead_and_to_the_right_is_up_and_to_the_right() {
        let points = [[5.0, 2.5, 1.5, 0.0], [f32::NAN; 4], [1e9, 0.0, 0.0, 0.0]];
        let encoding = v1::point_cloud::Encoding::XyzIntensity.into();
        let frame = v1::Frame {
            measurement: Some(Measurement::PointCloud(v1::PointCloud {
                encoding,
                ..Default::default()
            })),
            data: points.as_flattened().iter().flat_map(|it| it.to_le_bytes()).collect(),
            ..Default::default()
        };
        let picture = decoded(&of_scans(&[frame], 10.0).unwrap());
        let lit = picture.enumerate_pixels().filter(|(.., pixel)| pixel[1] > 128);
        let lit = Vec::from_iter(lit.map(|(x, y, _)| (x, y)));
        assert_eq!((lit.len(), lit[0], lit[8]), (9, (300, 120), (302, 122)));
    }
}
