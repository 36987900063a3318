//! Questions about a recording, in the API's terms. The service and the command line share them.
//!
//! A query hands each row to `emit`, and returns a warning, which is empty for a whole file. The
//! `name` of a request is not looked at.

pub(super) mod cursor;
mod views;

use std::io::Read;

use carlad_api::v1::{self, query_collisions_request, recorded_actor::Kind};
use carlad_recording::{self as log, ActorKind, Ending, Party, Reader, Selection, Trajectories};

use self::cursor::Cursor;
use crate::{Error, Result};

pub fn info(source: impl Read) -> Result<v1::RecordingInfo> {
    Ok(views::info(&log::info(Reader::new(source)?)?))
}

pub fn actors<E: From<Error>>(
    source: impl Read,
    emit: impl FnMut(v1::RecordedLife) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(cursor::actors(source)?, emit)
}

pub fn selected_actors<E: From<Error>>(
    source: impl Read,
    request: &v1::QuerySelectedActorsRequest,
    emit: impl FnMut(v1::RecordedLife) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(cursor::selected_actors(source, request)?, emit)
}

pub fn collisions<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryCollisionsRequest,
    emit: impl FnMut(v1::RecordedCollision) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(cursor::collisions(source, request)?, emit)
}

pub fn blocked<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryBlockedRequest,
    emit: impl FnMut(v1::BlockedSpell) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(cursor::blocked(source, request)?, emit)
}

pub fn trajectories<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryTrajectoriesRequest,
    emit: impl FnMut(v1::TrajectorySample) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(samples(source, request)?, emit)
}

/// The rows of [`trajectories`], before they become messages.
pub fn samples<R: Read>(
    source: R,
    request: &v1::QueryTrajectoriesRequest,
) -> Result<Trajectories<R>> {
    let times = request.start_seconds..=request.end_seconds.unwrap_or(f64::INFINITY);
    let chosen = selection(request.filter.as_ref())?;
    let samples = log::trajectories(Reader::new(source)?, &chosen, times)?;
    Ok(if request.details { samples.with_details() } else { samples })
}

pub fn selection(filter: Option<&v1::RecordedActorFilter>) -> Result<Selection> {
    /// Each name is compared with every actor that is created.
    const MAX_NAMES: usize = 10_000;

    let Some(filter) = filter else { return Ok(Selection::default()) };
    if filter.ids.len() + filter.roles.len() + filter.kinds.len() > MAX_NAMES {
        return Err(Error::invalid(format!("a filter takes up to {MAX_NAMES} entries")));
    }
    let kinds = filter.kinds.iter().map(|&code| {
        let known =
            ActorKind::ALL.into_iter().find(|&kind| Kind::try_from(code) == Ok(views::kind(kind)));
        known.ok_or_else(|| Error::invalid(format!("{code} is no kind of recorded actor")))
    });
    let mut selection = Selection::kinds(kinds.collect::<Result<Vec<_>>>()?);
    selection.ids.clone_from(&filter.ids);
    selection.roles.clone_from(&filter.roles);
    Ok(selection)
}

/// Empty for a whole file.
pub fn warning(ending: Ending) -> String {
    match ending {
        Ending::Whole => String::new(),
        Ending::CutOff { lost_bytes } => format!(
            "the recording is cut off {lost_bytes} bytes into a frame, and was read up to the \
             last whole one; repair it to get a playable copy"
        ),
    }
}

fn party(code: i32) -> Result<Party> {
    use query_collisions_request::Party as Asked;
    let asked = Asked::try_from(code)
        .map_err(|_| Error::invalid(format!("{code} is no party to a collision")))?;
    Ok(match asked {
        Asked::Unspecified => Party::Any,
        Asked::Hero => Party::Hero,
        Asked::Vehicle => Party::Vehicle,
        Asked::Walker => Party::Walker,
        Asked::TrafficLight => Party::TrafficLight,
        Asked::Other => Party::Other,
        Asked::Scenery => Party::Scenery,
    })
}

fn emit_all<C: Cursor, E: From<Error>>(
    mut cursor: C,
    mut emit: impl FnMut(C::Row) -> Result<(), E>,
) -> Result<String, E> {
    while let Some(row) = cursor.next_row()? {
        emit(row)?;
    }
    Ok(cursor.warning())
}
