//! The files of single measurements besides pictures: PLY and NumPy.

use carlad_api::v1;

use crate::cloud::{Cloud, KINDS, Scalar};

pub(super) fn ply(cloud: &Cloud) -> Vec<u8> {
    [ply_header(cloud.fields, cloud.count()).as_bytes(), &cloud.data].concat()
}

/// The cloud in a file that [`ply`] made. `None` for any other, such as one that is cut off.
pub(crate) fn read_ply(mut file: Vec<u8>) -> Option<Cloud> {
    const END: &[u8] = b"end_header\n";
    let start = file.windows(END.len()).take(1024).position(|text| text == END)? + END.len();
    let header = Vec::from_iter(file.drain(..start));
    let mut cloud = Cloud { fields: KINDS[0], data: file };
    for fields in KINDS {
        cloud.fields = fields;
        let is_whole = cloud.data.len().is_multiple_of(cloud.stride());
        if is_whole && ply_header(fields, cloud.count()).as_bytes() == header {
            return Some(cloud);
        }
    }
    None
}

fn ply_header(fields: &[(&str, Scalar)], count: usize) -> String {
    let mut header = format!("ply\nformat binary_little_endian 1.0\nelement vertex {count}\n");
    for (name, scalar) in fields {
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
    header + "end_header\n"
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
