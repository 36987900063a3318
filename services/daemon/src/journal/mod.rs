//! What the next daemon must know to finish this one's work: a SQLite file in the state folder.
//!
//! The file is read once, at the start. Writes are queued in order and made by one thread, so a
//! caller may queue one under a lock, and waits for the commit only after it has let go.

mod database;
#[cfg(test)]
pub(crate) mod released;
mod writer;

use std::{path::Path, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use self::{
    database::{Database, Key, Row},
    writer::{Job, Writer},
};
use crate::{Error, Result};

/// A kind of row, kept as JSON under its ID.
pub(crate) trait Entry: Serialize + DeserializeOwned {
    const KIND: &'static str;

    /// Whether a row that parses also holds values that can be used.
    fn is_valid(&self, _id: &str) -> bool {
        true
    }
}

/// Resolves when a queued write has been committed, or has failed.
pub(crate) type Commit = BoxFuture<'static, Result<()>>;

#[derive(Debug)]
pub(crate) struct Journal {
    writer: Writer,
    /// The rows of the earlier daemon, until they are taken.
    found: Mutex<Vec<Row>>,
    unreadable: Mutex<Vec<Key>>,
    was_damaged: bool,
}

impl Journal {
    /// Blocks. A damaged file is set aside, and the rows that can be read are kept.
    pub(crate) fn open(state_dir: &Path) -> Result<Arc<Self>> {
        let (database, contents) = Database::open(state_dir)?;
        Ok(Arc::new(Self {
            writer: Writer::start(database)?,
            found: contents.rows.into(),
            unreadable: Mutex::default(),
            was_damaged: contents.was_damaged,
        }))
    }

    /// The earlier daemon's rows of one kind. One that cannot be read is kept under another kind.
    pub(crate) fn take<E: Entry>(&self) -> Vec<(String, E)> {
        let rows: Vec<_> =
            self.found.lock().extract_if(.., |row| row.key.kind == E::KIND).collect();
        let mut entries = Vec::new();
        for Row { key, body } in rows {
            match serde_json::from_str::<E>(&body) {
                Ok(entry) if entry.is_valid(&key.id) => entries.push((key.id, entry)),
                Ok(_) => self.set_aside(key, body, "a value is out of range"),
                Err(error) => self.set_aside(key, body, &error.to_string()),
            }
        }
        entries
    }

    fn set_aside(&self, key: Key, body: String, cause: &str) {
        let (kind, id) = (format!("unreadable {}", key.kind), key.id.clone());
        tracing::error!(id, cause, "a row of the journal cannot be read, and is kept as {kind:?}");
        self.writer.queue(Job::Note(Key { kind, id }, Some(body)));
        self.writer.queue(Job::Note(key.clone(), None));
        self.unreadable.lock().push(key);
    }

    /// The IDs of the rows that [`Self::take`] could not read.
    pub(crate) fn unreadable<E: Entry>(&self) -> Vec<String> {
        let unreadable = self.unreadable.lock();
        unreadable.iter().filter(|key| key.kind == E::KIND).map(|key| key.id.clone()).collect()
    }

    /// Whether rows may have been lost with a damaged file or its write-ahead log.
    pub(crate) fn was_damaged(&self) -> bool {
        self.was_damaged
    }

    /// Queues a row that must be committed before the change that it describes is made.
    pub(crate) fn put<E: Entry>(&self, id: &str, entry: &E) -> Commit {
        match encode(entry) {
            Ok(body) => self.writer.commit(Some((key::<E>(id), body))),
            Err(error) => std::future::ready(Err(error)).boxed(),
        }
    }

    /// Queues a row about work that is done. If it is lost, the next daemon repeats that work.
    pub(crate) fn note<E: Entry>(&self, id: &str, entry: &E) {
        match encode(entry) {
            Ok(body) => self.writer.queue(Job::Note(key::<E>(id), Some(body))),
            Err(error) => tracing::error!(kind = E::KIND, id, %error, "the journal is behind"),
        }
    }

    /// Queues the removal of a row. Like [`Self::note`], it may be lost without harm.
    pub(crate) fn remove<E: Entry>(&self, id: &str) {
        self.writer.queue(Job::Note(key::<E>(id), None));
    }

    /// Waits until everything queued so far has been tried. The writer logs and retries a failure.
    pub(crate) async fn flush(&self) {
        let _ = self.writer.commit(None).await;
    }
}

fn key<E: Entry>(id: &str) -> Key {
    Key { kind: E::KIND.into(), id: id.into() }
}

fn encode(entry: &impl Entry) -> Result<String> {
    serde_json::to_string(entry).map_err(|error| Error::storage("write the journal", &error.into()))
}

/// Keeps a protobuf message in an entry as hex, since that encoding is already stable.
pub(crate) mod protobuf {
    use prost::Message;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(crate) fn serialize<S: Serializer>(of: &impl Message, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&hex::encode(of.encode_to_vec()))
    }

    pub(crate) fn deserialize<'de, M: Message + Default, D: Deserializer<'de>>(
        input: D,
    ) -> Result<M, D::Error> {
        let bytes = hex::decode(String::deserialize(input)?).map_err(D::Error::custom)?;
        M::decode(bytes.as_slice()).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    impl Entry for u32 {
        const KIND: &'static str = "number";
    }

    #[tokio::test]
    async fn entries_outlive_the_journal_that_wrote_them() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(folder.path()).unwrap();
        journal.put("kept", &1_u32).await.unwrap();
        journal.note("kept", &2_u32);
        journal.note("'; DROP TABLE entries; --", &3_u32);
        journal.remove::<u32>("'; DROP TABLE entries; --");
        drop(journal);
        let journal = Journal::open(folder.path()).unwrap();
        assert_eq!(journal.take::<u32>(), [("kept".to_owned(), 2)]);
        assert!(!journal.was_damaged());
    }

    #[tokio::test]
    async fn a_removal_that_failed_is_made_later_and_a_put_that_failed_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(folder.path()).unwrap();
        journal.put("removed", &1_u32).await.unwrap();
        let other = Connection::open(folder.path().join("journal.sqlite")).unwrap();
        other.execute_batch("ALTER TABLE entries RENAME TO hidden").unwrap();
        journal.remove::<u32>("removed");
        journal.put("refused", &2_u32).await.unwrap_err();

        other.execute_batch("ALTER TABLE hidden RENAME TO entries").unwrap();
        journal.put("later", &3_u32).await.unwrap();
        drop(journal);
        assert_eq!(Journal::open(folder.path()).unwrap().take::<u32>(), [("later".to_owned(), 3)]);
    }

    #[test]
    fn a_newer_format_is_refused_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let database = Connection::open(folder.path().join("journal.sqlite")).unwrap();
        database.pragma_update(None, "user_version", 99).unwrap();
        let error = Journal::open(folder.path()).unwrap_err();
        assert!(error.to_string().contains("has format 99"), "{error}");
        assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(99));
    }
}
