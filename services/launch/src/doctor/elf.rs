//! Reads an ELF file's headers: `ldd` would run the install's code.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const DT_VERDEF: u64 = 0x6fff_fffc;
const DT_VERNEED: u64 = 0x6fff_fffe;
const PROGRAM_HEADER: usize = 56;
/// The most to read at once, which is far above any real dynamic section or search path.
const MAX_READ: u64 = 64 * 1024;
/// Far above the length of any real list of versions.
const MAX_VERSIONS: usize = 256;
const WEAK_VERSION: u64 = 2;

pub(super) struct Elf {
    file: File,
    /// As `std::env::consts::ARCH` spells it.
    pub arch: &'static str,
    loaded: Vec<Segment>,
    dynamic: Vec<u8>,
}

struct Segment {
    offset: u64,
    address: u64,
    size: u64,
}

impl Elf {
    /// `None` unless the file is a 64-bit little-endian ELF.
    pub fn open(path: &Path) -> Option<Self> {
        let file = path.is_file().then(|| File::open(path).ok())??;
        let header = Some(read(&file, 0, 64))
            .filter(|header| header.len() == 64 && header.starts_with(b"\x7fELF\x02\x01"))?;
        let arch = match number(&header[18..20]) {
            62 => "x86_64",
            183 => "aarch64",
            _ => "another processor",
        };
        let table =
            read(&file, number(&header[32..40]), number(&header[56..58]) * PROGRAM_HEADER as u64);
        let segments = |kind| {
            let rows =
                table.chunks_exact(PROGRAM_HEADER).filter(move |it| number(&it[..4]) == kind);
            rows.map(|row| Segment {
                offset: number(&row[8..16]),
                address: number(&row[16..24]),
                size: number(&row[32..40]),
            })
        };
        let dynamic = segments(PT_DYNAMIC).next().map(|it| read(&file, it.offset, it.size));
        let (loaded, dynamic) = (segments(PT_LOAD).collect(), dynamic.unwrap_or_default());
        Some(Self { file, arch, loaded, dynamic })
    }

    /// Whether the file ends before its segments do.
    pub fn is_cut_short(&self) -> bool {
        let length = self.file.metadata().map_or(u64::MAX, |file| file.len());
        let end = self.loaded.iter().map(|it| it.offset.saturating_add(it.size)).max();
        end.is_none_or(|end| end > length)
    }

    pub fn needed_libraries(&self) -> Vec<String> {
        self.values(DT_NEEDED).filter_map(|index| self.text(index)).collect()
    }

    /// Its lists of folders, with colons between and `$ORIGIN` unexpanded.
    pub fn search_paths(&self) -> Vec<String> {
        let indexes = self.values(DT_RPATH).chain(self.values(DT_RUNPATH));
        indexes.filter_map(|index| self.text(index)).collect()
    }

    /// Each library with a version, such as `GLIBC_2.27`, that the loader insists on.
    pub fn needed_versions(&self) -> Vec<(String, String)> {
        let mut needed = Vec::new();
        for (at, library) in self.chain(self.offset_of(DT_VERNEED), 16) {
            for (_, version) in self.chain(at.checked_add(number(&library[8..12])), 16) {
                if number(&version[4..6]) & WEAK_VERSION == 0 {
                    let name = self.text(number(&version[8..12]));
                    needed.extend(self.text(number(&library[4..8])).zip(name));
                }
            }
        }
        needed
    }

    pub fn defined_versions(&self) -> Vec<String> {
        let definitions = self.chain(self.offset_of(DT_VERDEF), 20).into_iter();
        let name = |(at, row): (u64, Vec<u8>)| {
            self.text(number(&read(&self.file, at.checked_add(number(&row[12..16]))?, 4)))
        };
        definitions.filter_map(name).collect()
    }

    /// Rows of one size with their offsets. Each ends in the distance to the next, or in 0.
    fn chain(&self, mut next: Option<u64>, size: usize) -> Vec<(u64, Vec<u8>)> {
        let mut rows = Vec::new();
        while let Some(at) = next.filter(|_| rows.len() < MAX_VERSIONS) {
            let row = read(&self.file, at, size as u64);
            if row.len() < size {
                break;
            }
            next = at.checked_add(number(&row[size - 4..])).filter(|next| *next != at);
            rows.push((at, row));
        }
        rows
    }

    fn values(&self, tag: u64) -> impl Iterator<Item = u64> {
        let rows = self.dynamic.chunks_exact(16).filter(move |row| number(&row[..8]) == tag);
        rows.map(|row| number(&row[8..]))
    }

    /// Where in the file the address under a tag lies.
    fn offset_of(&self, tag: u64) -> Option<u64> {
        let at = self.values(tag).next()?;
        self.loaded.iter().find_map(|Segment { offset, address, size }| {
            at.checked_sub(*address).filter(|inside| inside < size)?.checked_add(*offset)
        })
    }

    fn text(&self, index: u64) -> Option<String> {
        let bytes = read(&self.file, self.offset_of(DT_STRTAB)?.checked_add(index)?, MAX_READ);
        Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
    }
}

fn read(file: &File, offset: u64, len: u64) -> Vec<u8> {
    let mut bytes = vec![0; len.min(MAX_READ) as usize];
    let count = file.read_at(&mut bytes, offset).unwrap_or(0);
    bytes.truncate(count);
    bytes
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}
