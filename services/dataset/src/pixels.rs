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

/// Fills `metres`, which is the size of `bgra`, with an f32 for each pixel of a depth image.
pub(crate) fn fill_metres(bgra: &[u8], metres: &mut [u8]) {
    const METRES_PER_UNIT: f32 = 1000.0 / 16_777_215.0;
    for (&[blue, green, red, _], out) in bgra.as_chunks().0.iter().zip(metres.as_chunks_mut().0) {
        *out = (u32::from_le_bytes([red, green, blue, 0]) as f32 * METRES_PER_UNIT).to_le_bytes();
    }
}

/// Fills `tags`, which is a quarter of the size of `bgra`, from a semantic image.
pub(crate) fn fill_tags(bgra: &[u8], tags: &mut [u8]) {
    for (&[_, _, red, _], out) in bgra.as_chunks().0.iter().zip(tags) {
        *out = red;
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
