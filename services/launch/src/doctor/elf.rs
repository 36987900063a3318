//! What a binary needs, read from its headers: `ldd` would run the install's code.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Environment;

const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const PROGRAM_HEADER: usize = 56;
/// The most to read at once, which is far above any real dynamic section or search path.
const MAX_READ: u64 = 64 * 1024;
const SYSTEM_DIRS: [&str; 6] = [
    "/lib",
    "/usr/lib",
    "/lib64",
    "/usr/lib64",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
];

#[derive(Debug)]
pub(super) struct Binary {
    /// As `std::env::consts::ARCH` spells it.
    pub arch: &'static str,
    pub missing_libraries: Vec<String>,
}

/// `None` unless the file is a 64-bit little-endian ELF.
pub(super) fn inspect(path: &Path, env: &Environment) -> Option<Binary> {
    let file = File::open(path).ok()?;
    let read = |offset: u64, len: u64| {
        let mut bytes = vec![0; len.min(MAX_READ) as usize];
        let count = file.read_at(&mut bytes, offset).unwrap_or(0);
        bytes.truncate(count);
        bytes
    };
    let header = Some(read(0, 64))
        .filter(|header| header.len() == 64 && header.starts_with(b"\x7fELF\x02\x01"))?;
    let arch = match number(&header[18..20]) {
        62 => "x86_64",
        183 => "aarch64",
        _ => "another processor",
    };
    let table = read(number(&header[32..40]), number(&header[56..58]) * PROGRAM_HEADER as u64);
    // Each segment of a kind, as its offset in the file, its address and its size.
    let segments = |kind| {
        let of_kind =
            table.chunks_exact(PROGRAM_HEADER).filter(move |row| number(&row[..4]) == kind);
        of_kind.map(|row| (number(&row[8..16]), number(&row[16..24]), number(&row[32..40])))
    };
    let dynamic =
        segments(PT_DYNAMIC).next().map(|(offset, _, size)| read(offset, size)).unwrap_or_default();
    let values = |tag| {
        dynamic
            .chunks_exact(16)
            .filter(move |row| number(&row[..8]) == tag)
            .map(|row| number(&row[8..]))
    };
    let strings = values(DT_STRTAB).next().and_then(|at| {
        segments(PT_LOAD).find_map(|(offset, address, size)| {
            at.checked_sub(address).filter(|inside| *inside < size)?.checked_add(offset)
        })
    });
    let text = |index: u64| {
        let bytes = read(strings?.checked_add(index)?, MAX_READ);
        Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
    };

    let origin = path.parent()?.to_string_lossy();
    let mut dirs: Vec<PathBuf> =
        env.path_list("LD_LIBRARY_PATH").chain(SYSTEM_DIRS.map(PathBuf::from)).collect();
    for list in values(DT_RPATH).chain(values(DT_RUNPATH)).filter_map(text) {
        dirs.extend(
            list.split(':')
                .map(|dir| dir.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()),
        );
    }
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cache = String::from_utf8_lossy(&cache);
    let found = |name: &String| {
        dirs.iter().any(|dir| dir.join(name).exists()) || cache.contains(&format!("/{name}\0"))
    };
    Some(Binary {
        arch,
        missing_libraries: values(DT_NEEDED).filter_map(text).filter(|name| !found(name)).collect(),
    })
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}
