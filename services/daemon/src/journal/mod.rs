//! What the next daemon must know to finish this one's work: a SQLite file in the state folder.

#[cfg(test)]
pub(crate) mod released;

use std::{
    fs::File,
    io,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use carlad_api::v1::ErrorReason;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, params};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// Raise this with a migration in [`Journal::open`] whenever an older daemon's rows need changing.
const FORMAT_VERSION: u32 = 1;
/// A killed daemon's lock can linger for a moment in a child that it was spawning.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// A kind of row, kept as JSON under its ID.
pub(crate) trait Entry: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

#[derive(Debug)]
pub(crate) struct Journal {
    database: Mutex<Connection>,
    /// Keeps a second daemon out of the state folder.
    _lock: File,
}

impl Journal {
    pub(crate) fn open(state_dir: &Path) -> Result<Self> {
        let lock = lock(state_dir)?;
        let database = Connection::open(state_dir.join("journal.sqlite"))?;
        let version: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > FORMAT_VERSION {
            return Err(Error::new(
                ErrorReason::StorageFailed,
                format!(
                    "the journal in {} has format {version}, and this carlad reads up to \
                     {FORMAT_VERSION}; use the newer carlad that wrote it",
                    state_dir.display()
                ),
            ));
        }
        // A commit survives a kill without waiting for the disk. A power cut may lose the last
        // ones, but it ends the simulators that they describe too.
        database.execute_batch(&format!(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL;
             CREATE TABLE IF NOT EXISTS entries (
                 kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, id)
             ) WITHOUT ROWID;
             PRAGMA user_version = {FORMAT_VERSION};"
        ))?;
        Ok(Self { database: Mutex::new(database), _lock: lock })
    }

    pub(crate) fn put<E: Entry>(&self, id: &str, entry: &E) -> Result<()> {
        let body = serde_json::to_string(entry).map_err(|error| damaged(id, &error))?;
        let sql = "INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3)";
        self.database.lock().prepare_cached(sql)?.execute(params![E::KIND, id, body])?;
        Ok(())
    }

    /// For news of work that is done. If it is lost, the next daemon only repeats that work.
    pub(crate) fn note<E: Entry>(&self, id: &str, entry: &E) {
        if let Err(error) = self.put(id, entry) {
            tracing::warn!(kind = E::KIND, id, %error, "the journal is behind");
        }
    }

    /// Like [`Self::note`], this may fail without harm.
    pub(crate) fn remove<E: Entry>(&self, id: &str) {
        let sql = "DELETE FROM entries WHERE kind = ?1 AND id = ?2";
        if let Err(error) = self.database.lock().execute(sql, params![E::KIND, id]) {
            tracing::warn!(kind = E::KIND, id, %error, "the journal is behind");
        }
    }

    pub(crate) fn all<E: Entry>(&self) -> Result<Vec<(String, E)>> {
        let database = self.database.lock();
        let mut query = database.prepare("SELECT id, body FROM entries WHERE kind = ?1")?;
        let rows = query.query_map([E::KIND], |row| Ok((row.get(0)?, row.get(1)?)))?;
        rows.map(|row| {
            let (id, body): (String, String) = row?;
            let entry = serde_json::from_str(&body).map_err(|error| damaged(&id, &error))?;
            Ok((id, entry))
        })
        .collect()
    }
}

fn lock(state_dir: &Path) -> Result<File> {
    let path = state_dir.join("lock");
    let file = File::create(&path)
        .map_err(|error| Error::storage(format_args!("create {}", path.display()), &error))?;
    let deadline = Instant::now() + LOCK_PATIENCE;
    while let Err(error) = file.try_lock().map_err(io::Error::from) {
        if error.kind() != io::ErrorKind::WouldBlock {
            return Err(Error::storage(format_args!("lock {}", path.display()), &error));
        }
        if Instant::now() > deadline {
            return Err(Error::new(
                ErrorReason::StorageFailed,
                format!(
                    "another carlad is using {}; stop it, or give this one its own --state-dir",
                    state_dir.display()
                ),
            ));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(file)
}

fn damaged(id: &str, error: &serde_json::Error) -> Error {
    Error::new(ErrorReason::StorageFailed, format!("the journal's entry for {id} is bad: {error}"))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
        let kind = if full { io::ErrorKind::StorageFull } else { io::ErrorKind::Other };
        Self::storage("use journal.sqlite in the state folder", &io::Error::new(kind, error))
    }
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
    use super::*;

    impl Entry for u32 {
        const KIND: &'static str = "number";
    }

    #[test]
    fn entries_outlive_the_journal_that_wrote_them() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(folder.path()).unwrap();
        journal.put("kept", &1_u32).unwrap();
        journal.put("kept", &2_u32).unwrap();
        journal.put("'; DROP TABLE entries; --", &3_u32).unwrap();
        journal.remove::<u32>("'; DROP TABLE entries; --");
        drop(journal);
        let entries = Journal::open(folder.path()).unwrap().all::<u32>().unwrap();
        assert_eq!(entries, [("kept".to_owned(), 2)]);
    }

    #[test]
    fn a_newer_format_is_refused_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let database = Connection::open(folder.path().join("journal.sqlite")).unwrap();
        database.pragma_update(None, "user_version", 2).unwrap();
        let error = Journal::open(folder.path()).unwrap_err();
        assert!(error.to_string().contains("has format 2"), "{error}");
        assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
    }
}
