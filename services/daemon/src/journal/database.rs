//! The journal's file: its lock, its format, and what is done when it is damaged.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::Path,
    thread,
    time::{Duration, Instant, SystemTime},
};

use carlad_api::v1::ErrorReason;
use rusqlite::{Connection, ErrorCode, params, types::ValueRef};

use crate::{Error, Result};

/// Format 1 kept a lease's actors in the lease's row. Format 2 gives each a row, and
/// `lease::record` moves them when it reads an old one.
const FORMAT_VERSION: u32 = 2;
const FILE: &str = "journal.sqlite";
const LOCK_FILE: &str = "lock";
/// A killed daemon's lock can linger for a moment in a child that it was spawning.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub kind: String,
    pub id: String,
}

#[derive(Debug)]
pub(super) struct Row {
    pub key: Key,
    pub body: String,
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub rows: Vec<Row>,
    pub was_damaged: bool,
}

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    /// Keeps a second daemon out of the state folder. It also holds a copy of `checked_writes`.
    lock: File,
    /// How many writes were waited for. SQLite takes a cut-off write-ahead log for an older state,
    /// so only the copy of this count can tell that the latest are lost.
    checked_writes: u64,
}

/// Why a file was not read to its end.
enum Unread {
    Damaged(String),
    Failed(Error),
}

impl Database {
    pub(super) fn open(state_dir: &Path) -> Result<(Self, Contents)> {
        let (path, lock_path) = (state_dir.join(FILE), state_dir.join(LOCK_FILE));
        let was_used = lock_path.exists();
        let lock = lock(&lock_path)?;
        let is_empty = open_private(&path)?.metadata().is_ok_and(|file| file.len() == 0);

        let mut contents = Contents::default();
        let outcome = match (is_empty, was_used) {
            (false, _) => read(&path, &mut contents.rows),
            (true, true) => Err(Unread::Damaged("it is empty or missing".into())),
            (true, false) => Ok(Connection::open(&path)?),
        };
        let connection = match outcome {
            Ok(connection) => connection,
            Err(Unread::Failed(error)) => return Err(error),
            Err(Unread::Damaged(cause)) => {
                let copy = set_aside(state_dir)
                    .map_err(|error| Error::storage("set the damaged journal aside", &error))?;
                let rows = contents.rows.len();
                tracing::error!(cause, rows, "the journal is damaged, and is kept as {copy}");
                open_private(&path)?;
                contents.was_damaged = true;
                Connection::open(&path)?
            }
        };

        prepare(&connection)?;
        let checked_writes =
            connection.query_row("SELECT count FROM writes", [], |row| row.get(0))?;
        let mut database = Self { connection, lock, checked_writes };
        let mut copy = [0; 8];
        if database.lock.read_exact_at(&mut copy, 0).is_ok()
            && u64::from_le_bytes(copy) > checked_writes
            && !contents.was_damaged
        {
            let lost = u64::from_le_bytes(copy) - checked_writes;
            tracing::error!(
                lost,
                "the journal has lost its latest writes, as a power cut can cause"
            );
            contents.was_damaged = true;
        }
        if contents.was_damaged {
            let saved = contents.rows.iter().map(|row| (row.key.clone(), Some(row.body.clone())));
            database.write(saved.collect::<BTreeMap<_, _>>().iter(), true)?;
        }
        Ok((database, contents))
    }

    /// Writes the rows in one transaction. A row without a body is removed. `is_checked` says
    /// that a change depends on them, so that their loss must be noticed.
    pub(super) fn write<'a>(
        &mut self,
        rows: impl Iterator<Item = (&'a Key, &'a Option<String>)>,
        is_checked: bool,
    ) -> Result<()> {
        let transaction = self.connection.transaction()?;
        for (Key { kind, id }, body) in rows {
            match body {
                Some(body) => transaction
                    .prepare_cached("INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3)")?
                    .execute(params![kind, id, body])?,
                None => transaction
                    .prepare_cached("DELETE FROM entries WHERE kind = ?1 AND id = ?2")?
                    .execute(params![kind, id])?,
            };
        }
        if !is_checked {
            return Ok(transaction.commit()?);
        }
        let count = self.checked_writes + 1;
        transaction.prepare_cached("UPDATE writes SET count = ?1")?.execute([count])?;
        transaction.commit()?;
        self.checked_writes = count;
        // A copy that is behind does no harm.
        let _ = self.lock.write_all_at(&count.to_le_bytes(), 0);
        Ok(())
    }
}

/// Adds each row to `rows`, up to the first damage. The connection is returned for reuse, as
/// closing it would make a restart wait for the disk.
fn read(path: &Path, rows: &mut Vec<Row>) -> Result<Connection, Unread> {
    let connection = Connection::open(path)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0_u32 => return Err(Unread::Damaged("it has no format version".into())),
        1..=FORMAT_VERSION => {}
        version => {
            let message = format!(
                "the journal {} has format {version}, and this carlad reads up to \
                 {FORMAT_VERSION}; use the newer carlad that wrote it",
                path.display()
            );
            return Err(Unread::Failed(Error::new(ErrorReason::StorageFailed, message)));
        }
    }
    if !connection.table_exists(None, "entries")? {
        return Err(Unread::Damaged("it has no table".into()));
    }
    for row in connection.prepare("SELECT kind, id, body FROM entries")?.query_map([], decode)? {
        rows.push(row?);
    }
    match connection.pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(connection),
        verdict => Err(Unread::Damaged(verdict)),
    }
}

fn decode(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let [kind, id, body] = [0, 1, 2].map(|column| text(row.get_ref_unwrap(column)));
    Ok(Row { key: Key { kind, id }, body })
}

fn text(value: ValueRef) -> String {
    String::from_utf8_lossy(value.as_bytes().unwrap_or_default()).into_owned()
}

fn prepare(connection: &Connection) -> Result<()> {
    // A commit survives a kill without waiting for the disk. A power cut may lose the last ones,
    // but it ends the simulators that they describe too.
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         CREATE TABLE IF NOT EXISTS entries (
             kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, id)
         ) WITHOUT ROWID;
         CREATE TABLE IF NOT EXISTS writes (count INTEGER NOT NULL);
         INSERT INTO writes SELECT 0 WHERE NOT EXISTS (SELECT * FROM writes);
         PRAGMA user_version = {FORMAT_VERSION};"
    ))?;
    Ok(())
}

/// Renames the database and its side files, and returns the new name.
fn set_aside(state_dir: &Path) -> io::Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let name = format!("journal-damaged-{now}.sqlite");
    for suffix in ["-wal", "-shm", ""] {
        let [from, to] = [FILE, &name].map(|file| state_dir.join(format!("{file}{suffix}")));
        if from.exists() {
            fs::rename(from, to)?;
        }
    }
    Ok(name)
}

/// Opens or makes a file for this user alone. SQLite gives its side files the database's mode.
fn open_private(path: &Path) -> Result<File> {
    let file =
        File::options().create(true).truncate(false).read(true).write(true).mode(0o600).open(path);
    file.and_then(|file| file.set_permissions(Permissions::from_mode(0o600)).map(|()| file))
        .map_err(|error| Error::storage(format_args!("open {}", path.display()), &error))
}

fn lock(path: &Path) -> Result<File> {
    let file = open_private(path)?;
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while let Err(error) = file.try_lock().map_err(io::Error::from) {
        if error.kind() != io::ErrorKind::WouldBlock {
            return Err(Error::storage(format_args!("lock {}", path.display()), &error));
        }
        if Instant::now() > deadline {
            let message = format!(
                "another carlad is using {}; stop it, or give this one its own --state-dir",
                path.parent().unwrap_or(path).display()
            );
            return Err(Error::new(ErrorReason::StorageFailed, message));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(file)
}

impl From<rusqlite::Error> for Unread {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Failed(error.into()),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
        let kind = if full { io::ErrorKind::StorageFull } else { io::ErrorKind::Other };
        Self::storage("use journal.sqlite in the state folder", &io::Error::new(kind, error))
    }
}
