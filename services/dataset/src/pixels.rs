//! CARLA's BGRA pixels in the layouts that others read.

/// Fills `rgb`, which is three quarters of the size of `bgra`.
pub(crate) fn fill_rgb(bgra: &[u8], rgb: &mut [u8]) {
    // Four pixels make three whole words, which is about twice as fast as moving single bytes.
    let (quads, rest) = bgra.as_chunks::<16>();
    let (triples, rest_out) = rgb.as_chunks_mut::<12>();
    for (quad, out) in quads.iter().zip(triples) {
        let pixel = |at: usize| {
            u64::from(u32::from_be_bytes([quad[at], quad[at + 1], quad[at + 2], quad[at + 3]]) >> 8)
        };
        let third = pixel(8);
        out[..8].copy_from_slice(&(pixel(0) | pixel(4) << 24 | third << 48).to_le_bytes());
        out[8..].copy_from_slice(&((third >> 16 | pixel(12) << 8) as u32).to_le_bytes());
    }
    for (&[blue, green, red, _], out) in rest.as_chunks().0.iter().zip(rest_out.as_chunks_mut().0) {
        *out = [red, green, blue];
    }
}

/// Fills `out`, which is the size of `bgra`, with an f32 for each pixel of a depth image.
pub(crate) fn fill_metres(bgra: &[u8], out: &mut [u8]) {
    for (pixel, out) in bgra.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        *out = metres(*pixel).to_le_bytes();
    }
}

/// What a pixel of a depth image stands for.
pub(crate) fn metres([blue, green, red, _]: [u8; 4]) -> f32 {
    const METRES_PER_UNIT: f32 = 1000.0 / 16_777_215.0;
    u32::from_le_bytes([red, green, blue, 0]) as f32 * METRES_PER_UNIT
}

/// Fills `tags`, which is a quarter of the size of `bgra`, from a semantic image.
pub(crate) fn fill_tags(bgra: &[u8], tags: &mut [u8]) {
    for (&[_, _, red, _], out) in bgra.as_chunks().0.iter().zip(tags) {
        *out = red;
    }
}

/// Fills `colours`, which is the size of `bgra`, with the colour that CARLA shows each tag in.
pub(crate) fn fill_tag_colours(bgra: &[u8], colours: &mut [u8]) {
    #[rustfmt::skip]
    const PALETTE: [u32; 30] = [
        0x000000, 0x804080, 0xf423e8, 0x464646, 0x66669c, 0xbe9999, 0x999999, 0xfaaa1e,
        0xdcdc00, 0x6b8e23, 0x98fb98, 0x4682b4, 0xdc143c, 0xff0000, 0x00008e, 0x000046,
        0x003c64, 0x005064, 0x0000e6, 0x770b20, 0x6ebea0, 0xaa7832, 0x375a50, 0x2d3c96,
        0x9dea32, 0x510051, 0x966464, 0xe6968c, 0xb4a5b4, 0xb48246,
    ];
    const OPAQUE: u32 = 0xff << 24;
    for (&[_, _, tag, _], out) in bgra.as_chunks().0.iter().zip(colours.as_chunks_mut().0) {
        *out = (PALETTE.get(usize::from(tag)).unwrap_or(&0) | OPAQUE).to_le_bytes();
    }
}

/// Marks each DVS event in a black picture: red where the light grew, and blue where it fell.
pub(crate) fn draw_events(events: &[u8], width: usize, bgr: &mut [u8]) {
    for &[x0, x1, y0, y1, .., polarity] in events.as_chunks::<13>().0 {
        let [x, y] = [[x0, x1], [y0, y1]].map(|it| usize::from(u16::from_le_bytes(it)));
        if let Some(byte) = bgr.get_mut(3 * (y * width + x) + if polarity == 0 { 0 } else { 2 }) {
            *byte = u8::MAX;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rgb_is_right_for_any_width() {
        for width in 0..=9u8 {
            let bgra: Vec<_> = (0..width * 4).map(|byte| 255 - byte).collect();
            let expected: Vec<_> = bgra.chunks(4).flat_map(|p| [p[2], p[1], p[0]]).collect();
            let mut rgb = vec![0; expected.len()];
            fill_rgb(&bgra, &mut rgb);
            assert_eq!(rgb, expected);
        }
    }
}
