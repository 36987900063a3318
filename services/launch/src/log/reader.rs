//! A log as lines.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, mem};

use tokio::sync::watch;

use super::{BLOCK, Store};

/// A longer line is cut to this many bytes, and ends in `…`.
const MAX_LINE: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Beginning,
    /// This many lines before the end, or as many as follow the dropped part.
    Last(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Without its line ending.
    Line(String),
    /// This many bytes were dropped here to keep the log within its bound.
    Skipped(u64),
}

/// The entries that a log held when this was made.
#[derive(Debug)]
pub struct Entries {
    cursor: Cursor,
    end: u64,
}

/// A log's entries as they are written.
#[derive(Debug)]
pub struct Follower {
    cursor: Cursor,
    changed: watch::Receiver<bool>,
}

#[derive(Debug)]
struct Cursor {
    store: Arc<Store>,
    offset: u64,
    line: Vec<u8>,
    /// Bytes dropped and not yet reported. While there are any, we are inside a broken line.
    skipped: u64,
    ready: VecDeque<io::Result<Entry>>,
}

impl Entries {
    pub(super) fn new(store: Arc<Store>, start: Start) -> Self {
        // If the length cannot be had, neither can the bytes, and reading them reports it.
        let end = store.len().unwrap_or(u64::MAX);
        Self { cursor: Cursor::new(store, start), end }
    }
}

impl Iterator for Entries {
    type Item = io::Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.cursor.ready.is_empty() {
            if !self.cursor.advance(self.end) {
                self.cursor.flush();
                break;
            }
        }
        self.cursor.ready.pop_front()
    }
}

impl Follower {
    pub(super) fn new(store: Arc<Store>, start: Start) -> Self {
        Self { changed: store.changed.subscribe(), cursor: Cursor::new(store, start) }
    }

    /// The next entry, or `None` at the end of a closed log. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Entry>> {
        while self.cursor.ready.is_empty() {
            // A flood always has more to read, and must not keep the thread from other tasks.
            tokio::task::yield_now().await;
            let closed = *self.changed.borrow_and_update();
            if !self.cursor.advance(u64::MAX) && (closed || self.changed.changed().await.is_err()) {
                self.cursor.flush();
                break;
            }
        }
        self.cursor.ready.pop_front().transpose()
    }
}

impl Cursor {
    fn new(store: Arc<Store>, start: Start) -> Self {
        let mut cursor =
            Self { store, offset: 0, line: Vec::new(), skipped: 0, ready: VecDeque::new() };
        if let Start::Last(count) = start {
            match last_lines(&cursor.store, count) {
                Ok(offset) => cursor.offset = offset,
                Err(error) => cursor.ready.push_back(Err(error)),
            }
        }
        cursor
    }

    /// Reads one block of what lies before `end`. False if there was nothing.
    fn advance(&mut self, end: u64) -> bool {
        let (offset, bytes) =
            match self.store.read(self.offset, end.saturating_sub(self.offset).min(BLOCK)) {
                Ok(read) => read,
                Err(error) => {
                    self.ready.push_back(Err(error));
                    return true;
                }
            };
        if offset > self.offset {
            self.skipped += offset - self.offset + mem::take(&mut self.line).len() as u64;
        }
        self.offset = offset + bytes.len() as u64;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.skipped > 0 {
                self.skipped += piece.len() as u64;
            } else {
                // Room for a line ending, and for one byte that shows the line is too long.
                let room = MAX_LINE + 3 - self.line.len();
                self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            }
            if piece.ends_with(b"\n") {
                self.flush();
            }
        }
        !bytes.is_empty()
    }

    /// Ends the line that is being read, if there is one.
    fn flush(&mut self) {
        if self.skipped > 0 {
            self.ready.push_back(Ok(Entry::Skipped(mem::take(&mut self.skipped))));
        } else if !self.line.is_empty() {
            let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let mut text = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE)]).into_owned();
            text.extend((line.len() > MAX_LINE).then_some('…'));
            self.ready.push_back(Ok(Entry::Line(text)));
            self.line.clear();
        }
    }
}

/// The offset at which the last `count` lines begin.
fn last_lines(store: &Store, mut count: usize) -> io::Result<u64> {
    let len = store.len()?;
    if count == 0 {
        return Ok(len);
    }
    // The final line ending starts no line.
    let mut end = len.saturating_sub(1);
    while end > 0 {
        let gap = store.dropped().gap.clone();
        if !gap.is_empty() && end <= gap.end {
            return Ok(gap.start);
        }
        let floor = if end > gap.end { gap.end } else { 0 };
        let from = end.saturating_sub(BLOCK).max(floor);
        let (offset, bytes) = store.read(from, end - from)?;
        for (index, _) in bytes.iter().enumerate().rev().filter(|(_, byte)| **byte == b'\n') {
            count -= 1;
            if count == 0 {
                return Ok(offset + index as u64 + 1);
            }
        }
        end = from;
    }
    Ok(0)
}
