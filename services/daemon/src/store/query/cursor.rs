//! The answer to a query, read a row at a time.

use std::{io::Read, sync::Arc, vec};

use carlad_api::v1;
use carlad_recording::{
    self as log, Actor, Answer, BlockedOptions, Collision, Ending, Reader, Spawn, Spell,
    Trajectories,
};

use super::{party, selection, views, warning};
use crate::Result;

/// The same query of the same file always gives the same rows, in the same order.
pub(in crate::store) trait Cursor {
    type Row;

    fn next_row(&mut self) -> Result<Option<Self::Row>>;

    fn skip_rows(&mut self, count: usize) -> Result<()>;

    /// Known after the last row. Empty for a whole file.
    fn warning(&self) -> String;

    /// About how much memory it holds.
    fn memory_bytes(&self) -> usize;
}

/// An answer that is sorted, and so was read whole before its first row.
pub(in crate::store) struct Collected<T, Row> {
    rows: vec::IntoIter<T>,
    view: fn(&T) -> Row,
    ending: Ending,
    memory_bytes: usize,
}

pub(in crate::store) fn actors(source: impl Read) -> Result<Collected<Actor, v1::RecordedLife>> {
    let answer = log::actors(Reader::new(source)?)?;
    Ok(Collected::new(answer, views::life, |actor| share_of(&actor.spawn)))
}

pub(in crate::store) fn selected_actors(
    source: impl Read,
    request: &v1::QuerySelectedActorsRequest,
) -> Result<Collected<Actor, v1::RecordedLife>> {
    let answer = log::selected_actors(Reader::new(source)?, &selection(request.filter.as_ref())?)?;
    Ok(Collected::new(answer, views::life, |actor| share_of(&actor.spawn)))
}

pub(in crate::store) fn collisions(
    source: impl Read,
    request: &v1::QueryCollisionsRequest,
) -> Result<Collected<Collision, v1::RecordedCollision>> {
    let (first, second) = (party(request.first)?, party(request.second)?);
    let answer = log::collisions(Reader::new(source)?, first, second)?;
    Ok(Collected::new(answer, views::collision, |collision| {
        collision.actor.spawn.iter().chain(&collision.other.spawn).map(share_of).sum()
    }))
}

pub(in crate::store) fn blocked(
    source: impl Read,
    request: &v1::QueryBlockedRequest,
) -> Result<Collected<Spell, v1::BlockedSpell>> {
    let mut options = BlockedOptions::default();
    options.min_time = request.min_seconds.unwrap_or(options.min_time);
    options.min_distance = request.min_metres.unwrap_or(options.min_distance);
    options.selection = selection(request.filter.as_ref())?;
    let answer = log::blocked(Reader::new(source)?, &options)?;
    Ok(Collected::new(answer, views::spell, |spell| share_of(&spell.spawn)))
}

/// One row's share of the memory of a spawn that several rows refer to.
fn share_of(spawn: &Arc<Spawn>) -> usize {
    spawn.memory_bytes() / Arc::strong_count(spawn)
}

impl<T, Row> Collected<T, Row> {
    fn new(answer: Answer<T>, view: fn(&T) -> Row, heap_bytes: fn(&T) -> usize) -> Self {
        let Answer { rows, ending, .. } = answer;
        let memory_bytes =
            rows.capacity() * size_of::<T>() + rows.iter().map(heap_bytes).sum::<usize>();
        Self { rows: rows.into_iter(), view, ending, memory_bytes }
    }
}

impl<T, Row> Cursor for Collected<T, Row> {
    type Row = Row;

    fn next_row(&mut self) -> Result<Option<Row>> {
        Ok(self.rows.next().as_ref().map(self.view))
    }

    fn skip_rows(&mut self, count: usize) -> Result<()> {
        self.rows.by_ref().take(count).for_each(drop);
        Ok(())
    }

    fn warning(&self) -> String {
        warning(self.ending)
    }

    fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }
}

impl<R: Read> Cursor for Trajectories<R> {
    type Row = v1::TrajectorySample;

    fn next_row(&mut self) -> Result<Option<Self::Row>> {
        Ok(self.next().transpose()?.as_ref().map(views::sample))
    }

    fn skip_rows(&mut self, count: usize) -> Result<()> {
        Ok(self.take(count).try_for_each(|sample| sample.map(drop))?)
    }

    fn warning(&self) -> String {
        self.ending().map(warning).unwrap_or_default()
    }

    fn memory_bytes(&self) -> usize {
        Trajectories::memory_bytes(self)
    }
}
