//! Rows as the released formats have them. They never change: a new format gets a file of its own.

use rusqlite::{Connection, params};
use serde_json::Value;

use super::{Entry, Journal};

const FORMAT_1: &str = "CREATE TABLE entries (
        kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, id)
    ) WITHOUT ROWID;
    PRAGMA user_version = 1;";

/// Fails unless the released row of this kind opens with none of its values lost.
pub(crate) fn assert_opens_whole<E: Entry>() {
    let rows = include_str!("format-1.jsonl").lines().map(serde_json::from_str);
    let mut rows = rows.map(Result::<(String, String, Value), _>::unwrap);
    let (kind, id, body) = rows.find(|(kind, ..)| kind == E::KIND).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let database = Connection::open(folder.path().join("journal.sqlite")).unwrap();
    database.execute_batch(FORMAT_1).unwrap();
    let insert = "INSERT INTO entries VALUES (?1, ?2, ?3)";
    database.execute(insert, params![kind, id, body.to_string()]).unwrap();

    let (_, entry) = Journal::open(folder.path()).unwrap().all::<E>().unwrap().remove(0);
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
