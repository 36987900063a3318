//! The `[capture]` table.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};
use toml::{Table, Value};

use super::keys::text_of;
use super::read_bytes;
use crate::plan::{Plan, Work};
use crate::{Error, Result};

/// Options of `carlad capture` that a batch sets by itself, or that make no sense in one.
const RESERVED: [&str; 7] = ["addr", "help", "json", "lease", "out", "resume", "server-path"];

/// Each other key becomes the option of that name, which the command line checks.
pub(super) fn read(mut table: Table) -> Result<Work> {
    let mut path = |key: &str| {
        let text =
            table.remove(key).ok_or("give this file's path".into()).and_then(|it| text_of(&it));
        text.map_err(|problem| Error::in_key(&format!("capture.{key}"), problem))
    };
    let (recording, rig, mut options) = (path("recording")?, path("rig")?, Vec::new());
    for (key, value) in table {
        let words = words(&key.replace('_', "-"), &value);
        options.extend(words.map_err(|problem| Error::in_key(&format!("capture.{key}"), problem))?);
    }
    options.sort();
    Ok(Work::Capture { recording, rig, options })
}

fn words(option: &str, value: &Value) -> Result<Vec<String>, String> {
    let with_value = |text: String| format!("--{option}={text}");
    match value {
        _ if RESERVED.contains(&option) => Err("a batch cannot have this option; remove it".into()),
        _ if option.is_empty() || !option.chars().all(|c| c.is_ascii_alphabetic() || c == '-') => {
            Err("there is no such key".into())
        }
        Value::Boolean(is_on) => Ok(Vec::from_iter(is_on.then(|| format!("--{option}")))),
        Value::Array(values) => values.iter().map(|it| text_of(it).map(with_value)).collect(),
        Value::Table(pairs) => (pairs.iter())
            .map(|(old, new)| Ok(with_value(format!("{old}={}", text_of(new)?))))
            .collect(),
        value => Ok(vec![with_value(text_of(value)?)]),
    }
}

pub(super) fn rig_hashes(plan: &Plan) -> Result<BTreeMap<String, String>> {
    let hash = |rig: String| match read_bytes(&plan.directory.join(&rig)) {
        Ok(bytes) => Ok((rig, hex::encode(Sha256::digest(bytes)))),
        Err(cause) => Err(Error::in_key("capture.rig", format!("cannot read {rig}: {cause}"))),
    };
    BTreeSet::from_iter(plan.items().map_while(|item| item.rig())).into_iter().map(hash).collect()
}
