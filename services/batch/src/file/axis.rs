//! The keys of the `[matrix]`: lists, ranges, files and the rows of a CSV.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroI64;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use toml::{Table, Value};

use super::keys::{Keys, text_of};
use super::{read_text, rows};
use crate::plan::{Axis, MAX_ITEMS};
use crate::template::{self, BUILT_IN};
use crate::{Error, Result};

const MAX_VALUE_BYTES: usize = 4096;
const FORMS: &str = r#"give a list such as ["a", "b"], { from = 1, to = 9 }, { files = "*.xml" } or { csv = "rows.csv" }"#;

/// `used` has the keys of the placeholders, by which a CSV's header is found.
pub(super) fn read_all(
    matrix: Table,
    directory: &Path,
    out: &Path,
    used: &BTreeSet<String>,
) -> Result<Vec<Axis>> {
    let is_csv = |value: &Value| value.get("csv").is_some();
    let own =
        Vec::from_iter(matrix.iter().filter(|it| !is_csv(it.1)).map(|it| template::key(it.0)));
    let mut in_csv = used.clone();
    in_csv.retain(|key| !own.contains(key) && !BUILT_IN.contains(&key.as_str()));

    let (mut axes, mut taken, mut count) = (Vec::new(), HashSet::new(), 1_usize);
    for (key, value) in matrix {
        let name = format!("matrix.{key}");
        let invalid = |problem: String| Error::in_key(&name, problem);
        let single = |values: Vec<String>| Axis {
            columns: vec![template::key(&key)],
            rows: values.into_iter().map(|value| vec![value]).collect(),
        };
        let axis = match value {
            Value::Array(values) => {
                single(values.iter().map(text_of).collect::<Result<_, _>>().map_err(invalid)?)
            }
            Value::Table(table) if table.contains_key("csv") => {
                csv(Keys::new(&name, table), directory, &in_csv)?
            }
            Value::Table(table) if table.contains_key("files") => {
                single(files(Keys::new(&name, table), directory, out)?)
            }
            Value::Table(table) if table.contains_key("to") => {
                single(range(Keys::new(&name, table))?)
            }
            _ => return Err(invalid(FORMS.into())),
        };
        check(&axis, &mut taken).map_err(invalid)?;
        count = count.saturating_mul(axis.rows.len());
        if count > MAX_ITEMS {
            return Err(invalid(format!(
                "it takes the batch past {MAX_ITEMS} items; split the batch"
            )));
        }
        axes.push(axis);
    }
    Ok(axes)
}

fn check(axis: &Axis, taken: &mut HashSet<String>) -> Result<(), String> {
    for column in &axis.columns {
        if BUILT_IN.contains(&column.as_str()) {
            return Err(format!("carlad fills in {{{column}}} by itself; choose another name"));
        } else if !column.starts_with(char::is_alphabetic) {
            return Err(format!("the name {column:?} starts with no letter; choose another"));
        } else if !taken.insert(column.clone()) {
            return Err(format!("the matrix has {column} twice; rename one"));
        }
    }
    let mut seen = HashSet::new();
    if axis.rows.iter().flatten().any(|value| value.len() > MAX_VALUE_BYTES) {
        Err(format!("a value is longer than {MAX_VALUE_BYTES} bytes; put it in a file"))
    } else if let Some(row) = axis.rows.iter().find(|row| !seen.insert(*row)) {
        Err(format!("it has {row:?} twice; {}", rows::TO_REPEAT))
    } else if axis.rows.is_empty() {
        Err("it has no values, so the batch would have no items".into())
    } else {
        Ok(())
    }
}

/// Both ends belong to it.
fn range(mut keys: Keys) -> Result<Vec<String>> {
    let wanted = "a whole number; other numbers go in a list";
    let (from, to) = (keys.take::<i64>("from", wanted)?, keys.take::<i64>("to", wanted)?);
    let step = keys.take::<NonZeroI64>("step", "a whole number other than 0")?.map_or(1, i64::from);
    keys.finish()?;
    let (from, to) = from.zip(to).ok_or_else(|| keys.invalid("from", "give the first number"))?;
    let numbers = std::iter::successors(Some(from), |number| number.checked_add(step));
    let numbers = numbers.take_while(|number| if step > 0 { *number <= to } else { *number >= to });
    Ok(numbers.take(MAX_ITEMS + 1).map(|number| number.to_string()).collect())
}

/// A relative pattern gives relative paths, so that the items keep their names if the project moves.
fn files(mut keys: Keys, directory: &Path, out: &Path) -> Result<Vec<String>> {
    let pattern = keys.text("files")?.unwrap_or_default();
    keys.finish()?;
    let invalid = |problem: String| keys.invalid("files", problem);
    let (base, rest) = start_of(&pattern, directory);
    let full = Path::new(&Pattern::escape(&base.to_string_lossy())).join(rest);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let found = glob::glob_with(&full.to_string_lossy(), options);
    let found = found.map_err(|error| invalid(error.msg.into()))?;
    // The folder may be that of the batch file itself, so only the items' own files are left out.
    let outputs = ["items", "replaced"].map(|name| out.join(name));
    let is_output = |path: &PathBuf| {
        path.canonicalize().is_ok_and(|path| outputs.iter().any(|it| path.starts_with(it)))
    };
    let mut values = Vec::new();
    for path in found.filter(|path| !path.as_ref().is_ok_and(is_output)).take(MAX_ITEMS + 1) {
        let path = path.map_err(|error| invalid(error.to_string()))?;
        let is_relative = base == directory && rest.is_relative();
        let shown = path.strip_prefix(directory).ok().filter(|_| is_relative).unwrap_or(&path);
        let text =
            shown.to_str().ok_or_else(|| invalid(format!("the name {shown:?} is not UTF-8")))?;
        // A command would take it for an option.
        values.push(if text.starts_with('-') { format!("./{text}") } else { text.into() });
    }
    if values.is_empty() {
        return Err(invalid(format!("nothing matches {pattern:?} in {}", base.display())));
    }
    Ok(values)
}

fn csv(mut keys: Keys, directory: &Path, used: &BTreeSet<String>) -> Result<Axis> {
    let file = keys.text("csv")?.unwrap_or_default();
    let columns = keys.take::<Vec<String>>("columns", "a list of the columns' names")?;
    let columns = columns.map(|names| names.iter().map(|name| template::key(name)).collect());
    keys.finish()?;
    let (base, rest) = start_of(&file, directory);
    let axis = read_text(&base.join(rest)).and_then(|text| rows::read(&text, used, columns));
    axis.map_err(|problem| keys.invalid("csv", format!("cannot use {file}: {problem}")))
}

/// The folder at which a path starts, and the rest of it.
fn start_of<'a>(path: &'a str, directory: &Path) -> (PathBuf, &'a Path) {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => (home, rest),
        _ => (directory.into(), Path::new(path)),
    }
}
