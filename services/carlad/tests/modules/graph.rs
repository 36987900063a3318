//! Reads from a crate's source which of its modules uses which.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    iter::Peekable,
    path::Path,
};

/// A module's path from the crate's root.
pub type Module = Vec<String>;
pub type Sources = BTreeMap<Module, String>;
/// What each module uses. A module uses its children.
pub type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The modules of a crate under `services`.
pub fn read_crate(name: &str) -> Sources {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name).join("src");
    let mut sources = Sources::new();
    read_modules(&folder, &Vec::new(), &mut sources);
    sources
}

/// Each module's source, without its unit tests and comments.
fn read_modules(folder: &Path, parent: &Module, found: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.clone();
        module.extend((!matches!(name, "mod" | "main" | "lib")).then(|| name.into()));
        if path.is_dir() {
            read_modules(&path, &module, found);
            continue;
        }
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = fs::read_to_string(path).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        found.insert(module, code.join("\n"));
    }
}

/// Words, `::`, and every other character but white space on its own.
pub fn tokens(code: &str) -> Vec<&str> {
    let (mut rest, mut tokens) = (code.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

/// Reads one path, such as `super::{a, b::C}`, and adds each item that it names to `items`.
fn read_path<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    mut path: Module,
    items: &mut Vec<Module>,
) {
    while let Some(token) = tokens.next() {
        match token {
            "{" => {
                while tokens.next_if_eq(&"}").is_none() {
                    read_path(tokens, path.clone(), items);
                    while tokens.next_if(|token| !matches!(*token, "," | "}")).is_some() {}
                    tokens.next_if_eq(&",");
                }
                return;
            }
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name.into()),
        }
        if tokens.next_if_eq(&"::").is_none() {
            return items.push(path);
        }
    }
}

pub fn uses(sources: &Sources) -> Graph {
    let mut graph = BTreeMap::new();
    for (module, code) in sources {
        let mut items: Vec<_> =
            sources.keys().filter(|it| it.starts_with(module)).cloned().collect();
        let mut tokens = tokens(code).into_iter().peekable();
        let mut previous = "";
        while let Some(&token) = tokens.peek() {
            // Skips `pub(super)` and `pub(crate)`.
            if matches!(token, "crate" | "super")
                && !(previous == "(" && tokens.clone().nth(1) == Some(")"))
            {
                read_path(&mut tokens, module.clone(), &mut items);
            } else {
                tokens.next();
            }
            previous = token;
        }
        let owner = |mut item: Module| {
            if let [name] = item.as_slice() {
                item = exporter(sources, name).unwrap_or(item);
            }
            while !sources.contains_key(&item) {
                item.pop();
            }
            item
        };
        let used = items.into_iter().map(owner).filter(|used| used != module);
        graph.insert(module.clone(), used.collect());
    }
    graph
}

/// The module from which the crate's root exports an item.
fn exporter(sources: &Sources, name: &str) -> Option<Module> {
    let exports =
        sources[&Vec::new()].split(';').filter_map(|it| it.trim().strip_prefix("pub use"));
    let path = exports.map(tokens).find(|path| path[1..].contains(&name))?;
    Some(vec![path[0].into()])
}

/// The modules that are in a cycle or lead to one.
pub fn cyclic(mut graph: Graph) -> Graph {
    while let Some(leaf) = graph.iter().find(|(_, used)| used.is_empty()).map(|it| it.0.clone()) {
        graph.remove(&leaf);
        graph.values_mut().for_each(|used| used.retain(|used| *used != leaf));
    }
    graph
}

#[test]
fn a_cycle_is_found_through_any_form_of_path() {
    let has_cycle = |code: &str| {
        let sources = [("", ""), ("a", "use crate::b::c::C;"), ("b", ""), ("b c", code), ("d", "")];
        let module = |path: &str| path.split_whitespace().map(String::from).collect();
        !cyclic(uses(&sources.map(|(path, code)| (module(path), code.into())).into())).is_empty()
    };
    assert!(!has_cycle("use crate::{d::{self, D as E}}; pub(super) fn f() {}"));
    for code in ["use crate::{d::D, a::{A as B}};", "f(crate::a::g())", "use super::B;"] {
        assert!(has_cycle(code), "{code}");
    }
}
