//! Checks the placeholders, and what each item makes of them.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::error::suggestion;
use crate::plan::{Item, Plan, Work};
use crate::template::{self, BUILT_IN};
use crate::{Error, Result};

/// Each word that may have placeholders, with its key in the file.
fn words(plan: &Plan) -> Vec<(String, &str)> {
    let mut words = Vec::from_iter(plan.map.as_deref().map(|map| ("map".into(), map)));
    match &plan.work {
        Work::Command(all) => words.extend(all.iter().map(|word| ("command".into(), &**word))),
        Work::Capture { recording, rig, options } => {
            words.extend([("capture.recording".into(), &**recording), ("capture.rig".into(), rig)]);
            words.extend(options.iter().map(|option| (Work::key_of_option(option), &**option)));
        }
    }
    words
}

pub(super) fn used_keys(plan: &Plan) -> BTreeSet<String> {
    words(plan).into_iter().flat_map(|(_, word)| template::placeholders(word)).collect()
}

pub(super) fn check(plan: &Plan) -> Result<()> {
    let words = words(plan);
    for (key, word) in &words {
        let mut known = plan.keys();
        known.extend(BUILT_IN.iter().filter(|_| key == "command"));
        if let Some(name) =
            template::placeholders(word).iter().find(|it| !known.contains(&it.as_str()))
        {
            let hint = suggestion(name, known);
            let problem = format!(
                "{{{name}}} has no value; {hint}\n  for the text itself, double its braces"
            );
            return Err(Error::in_key(key, problem));
        }
        let mut in_braces = word.split('{').skip(1).filter_map(|it| Some(it.split_once('}')?.0));
        let is_key =
            |text: &&str| text.contains(' ') && plan.keys().contains(&&*template::key(text));
        if let Some(text) = in_braces.find(is_key) {
            let problem = format!("write {{{text}}} as {{{}}}", template::key(text));
            return Err(Error::in_key(key, problem));
        }
    }
    let is_path = |(_, word): &&(_, &str)| template::placeholders(word).contains(&"out".into());
    let paths = Vec::from_iter(words.iter().filter(is_path).map(|(_, word)| *word));
    let (hasher, mut names) = (RandomState::new(), HashSet::new());
    for item in plan.items() {
        let Item { name, values, .. } = &item;
        if let Some(word) = paths.iter().find(|word| leaves_folder(word, &item)) {
            let problem = format!("with {values:?}, {word:?} leads out of the item's folder");
            return Err(Error::in_key("command", problem));
        } else if !names.insert(hasher.hash_one(name)) {
            return Err(Error::in_key(
                "matrix",
                format!("two items are named {name}; change {values:?}"),
            ));
        }
    }
    Ok(())
}

/// Whether the values add a `..` to the path after `{out}`.
fn leaves_folder(word: &str, item: &Item) -> bool {
    let steps_up = |path: String| {
        let after_out = path.split_once('\0').map_or("", |(_, rest)| rest);
        after_out.split('/').filter(|part| *part == "..").count()
    };
    let harmless = template::expand(word, |key| Some(if key == "out" { "\0" } else { "x" }.into()));
    steps_up(item.expand(word, &[("out", "\0")])) > steps_up(harmless)
}
