//! An item's name, which depends on its values alone.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

const MAX_VALUE_BYTES: usize = 40;
const MAX_READABLE_BYTES: usize = 100;
const HASH_BYTES: usize = 5;

/// Such as `town01_seed-3_ClearNoon-0f3a9c2d1b`. The hash tells apart what the readable part leaves out.
pub(crate) fn of(values: &BTreeMap<String, String>) -> String {
    let mut hash = Sha256::new();
    for (key, value) in values {
        [key, "\0", value, "\0"].into_iter().for_each(|text| hash.update(text));
    }
    let filled = values.iter().filter(|(_, value)| !value.is_empty());
    let parts = Vec::from_iter(filled.map(|(key, value)| readable(key, value)));
    let all = if parts.is_empty() { "item".into() } else { parts.join("_") };
    let hash = hex::encode(&hash.finalize()[..HASH_BYTES]);
    format!("{}-{hash}", &all[..all.floor_char_boundary(MAX_READABLE_BYTES)])
}

/// A path gives its file's stem, and a value that starts with no letter gets its key in front.
fn readable(key: &str, value: &str) -> String {
    let file = value.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_extension = |end: &str| end.len() <= 4 && end.starts_with(char::is_alphabetic);
    let stem = file.rsplit_once('.').filter(|(_, end)| is_extension(end)).map_or(file, |it| it.0);
    let words = stem.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let key = Some(key).filter(|_| !stem.starts_with(char::is_alphabetic));
    let text = Vec::from_iter(key.into_iter().chain(words).filter(|it| !it.is_empty())).join("-");
    text[..text.floor_char_boundary(MAX_VALUE_BYTES)].into()
}
