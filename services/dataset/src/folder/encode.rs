//! The files of single measurements besides pictures: PLY and NumPy.

use carlad_api::v1;

use crate::cloud::{Cloud, Scalar};

pub(super) fn ply(cloud: &Cloud) -> Vec<u8> {
    let mut header =
        format!("ply\nformat binary_little_endian 1.0\nelement vertex {}\n", cloud.count());
    for (name, scalar) in cloud.fields {
        let kind = match scalar {
            Scalar::I8 => "char",
            Scalar::U8 => "uchar",
            Scalar::U16 => "ushort",
            Scalar::U32 => "uint",
            Scalar::F32 => "float",
            Scalar::F64 => "double",
        };
        header += &format!("property {kind} {name}\n");
    }
    [header.as_bytes(), b"end_header\n", &cloud.data].concat()
}

/// An array of height by width by two f32.
pub(super) fn npy(image: &v1::Image, flow: &[u8]) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    // Makes the data start at byte 128, as the format wants a multiple of 64.
    const HEADER_BYTES: u16 = 118;
    let v1::Image { width, height, .. } = image;
    let shape =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({height}, {width}, 2)}}");
    let header = format!("{shape:0$}\n", usize::from(HEADER_BYTES) - 1);
    [MAGIC, &HEADER_BYTES.to_le_bytes(), header.as_bytes(), flow].concat()
}
