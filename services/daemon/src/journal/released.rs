//! Rows as the released formats have them. They never change: a new format gets a file of its own.

use rusqlite::{Connection, params};
use serde_json::Value;
use tempfile::TempDir;

use super::{Entry, Journal};

const FORMAT_1: &str = "CREATE TABLE entries (
        kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, id)
    ) WITHOUT ROWID;
    PRAGMA user_version = 1;";

fn rows() -> impl Iterator<Item = (String, String, Value)> {
    include_str!("format-1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

/// A state folder with a journal of format 1, which has one row of each kind.
pub(crate) fn state_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let database = Connection::open(folder.path().join("journal.sqlite")).unwrap();
    database.execute_batch(FORMAT_1).unwrap();
    let insert = "INSERT INTO entries VALUES (?1, ?2, ?3)";
    for (kind, id, body) in rows() {
        database.execute(insert, params![kind, id, body.to_string()]).unwrap();
    }
    folder
}

/// Fails unless the released row of this kind opens with none of its values lost.
pub(crate) fn assert_opens_whole<E: Entry>() {
    let (.., body) = rows().find(|(kind, ..)| kind == E::KIND).unwrap();
    let (_, entry) = Journal::open(state_folder().path()).unwrap().take::<E>().remove(0);
    let read = serde_json::from_str(&serde_json::to_string(&entry).unwrap()).unwrap();
    assert!(includes(&read, &body), "{read}\n{body}");
}

fn includes(read: &Value, stored: &Value) -> bool {
    match stored {
        Value::Object(fields) => fields.iter().all(|(key, value)| includes(&read[key], value)),
        Value::Array(items) => items.iter().zip(0..).all(|(item, at)| includes(&read[at], item)),
        _ => read == stored,
    }
}
