//! The rows of a CSV, as people and spreadsheets save them.

use std::collections::{BTreeSet, HashMap};

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::plan::{Axis, MAX_ITEMS};
use crate::template;

pub(super) const TO_REPEAT: &str = "to run items twice, add a key such as repetition = [1, 2]";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, below titles and notes.
const HEADER_SEARCH_ROWS: usize = 50;

/// The header is the row that has most of the `used` keys. Only the `chosen` columns count, or else all.
pub(super) fn read(
    text: &str,
    used: &BTreeSet<String>,
    chosen: Option<BTreeSet<String>>,
) -> Result<Axis, String> {
    // The reader counts only line feeds as lines.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let wanted = chosen.as_ref().unwrap_or(used);
    let (delimiter, header_index) = find_header(text, wanted).ok_or_else(|| {
        let names = Vec::from_iter(wanted.iter().map(|it| &**it)).join(", ");
        let first =
            String::from_iter(text.trim_start().chars().take_while(|c| *c != '\n').take(80));
        format!("it needs a header with a column that is used ({names}), but starts with {first:?}")
    })?;
    let mut records = reader(text, delimiter).into_records().skip(header_index).flatten();
    let header = Vec::from_iter(records.next().iter().flatten().map(template::key));
    if let Some(missing) = chosen.iter().flatten().find(|name| !header.contains(name)) {
        return Err(format!("it has no column {missing}, but {}", header.join(", ")));
    }
    let counts = |name: &String| chosen.as_ref().map_or(!name.is_empty(), |it| it.contains(name));
    let (mut rows, mut lines) = (Vec::new(), HashMap::new());
    for record in
        records.filter(|it| it.iter().any(|cell| !cell.trim().is_empty())).take(MAX_ITEMS + 1)
    {
        // A record's position is before the empty lines above it.
        let (start, line) = record.position().map_or((0, 0), |it| (it.byte() as usize, it.line()));
        let source = text[start..].trim_start_matches('\n');
        let line = line + (text.len() - start - source.len()) as u64;
        check(&record, source, &header, used, chosen.as_ref())
            .map_err(|problem| format!("line {line} {problem}"))?;
        let cells = header.iter().enumerate().filter(|(_, name)| counts(name));
        let row: Vec<String> =
            cells.map(|(index, _)| record.get(index).unwrap_or_default().trim().into()).collect();
        if let Some(earlier) = lines.insert(row.clone(), line) {
            return Err(format!("line {line} repeats line {earlier}; {TO_REPEAT}"));
        }
        rows.push(row);
    }
    Ok(Axis { columns: header.iter().filter(|name| counts(name)).cloned().collect(), rows })
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder.from_reader(text.as_bytes())
}

/// The delimiter and the row's index. Of equal rows the first wins, and so does the comma.
fn find_header(text: &str, wanted: &BTreeSet<String>) -> Option<(u8, usize)> {
    let mut best = (0, None);
    for delimiter in DELIMITERS {
        let records = reader(text, delimiter).into_records().take(HEADER_SEARCH_ROWS);
        for (index, record) in records.flatten().enumerate() {
            let has_other = |cell: &str| cell.bytes().any(|byte| DELIMITERS.contains(&byte));
            let names = record.iter().filter(|cell| !has_other(cell)).map(template::key);
            let found = names.filter(|name| wanted.contains(name)).count();
            if found > best.0 {
                best = (found, Some((delimiter, index)));
            }
        }
    }
    best.1
}

/// Refuses what is more likely a note, a total or a second table than an item. `source` is the text
/// from the record's start on.
fn check(
    record: &StringRecord,
    source: &str,
    header: &[String],
    used: &BTreeSet<String>,
    chosen: Option<&BTreeSet<String>>,
) -> Result<(), String> {
    let cell = |index| record.get(index).unwrap_or_default().trim();
    let is_unnamed =
        |index| header.get(index).is_none_or(|it: &String| it.is_empty() && chosen.is_none());
    let is_used = |(_, name): &(usize, &String)| used.contains(*name);
    // A note may have several lines, but a stray quote would swallow the rows below it.
    let is_note = |index: usize| {
        chosen.is_some_and(|chosen| header.get(index).is_some_and(|name| !chosen.contains(name)))
            && source.contains(&format!("\"{}\"", record[index].replace('"', "\"\"")))
    };
    if source.starts_with('#') {
        Err("starts with #, but a CSV has no comments; remove the line, or quote the value".into())
    } else if record.iter().any(|cell| cell.starts_with(' ') && cell.trim().starts_with('"')) {
        Err("has a space before a quote, which makes the quote text; remove the space".into())
    } else if let Some(index) =
        (0..record.len()).find(|it| is_unnamed(*it) && !cell(*it).is_empty())
    {
        Err(format!("has {:?} in column {}, which has no name", cell(index), index + 1))
    } else if let Some((_, name)) =
        header.iter().enumerate().filter(is_used).find(|it| cell(it.0).is_empty())
    {
        Err(format!("has no value for {name}; fill it in, or remove the line"))
    } else if header.iter().enumerate().all(|(index, name)| template::key(cell(index)) == *name) {
        Err("repeats the header; remove it".into())
    } else if (0..record.len()).any(|index| cell(index).contains('\n') && !is_note(index)) {
        Err("has a value of several lines; check its quotes".into())
    } else {
        Ok(())
    }
}
