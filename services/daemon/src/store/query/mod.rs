//! Questions about a recording, in the API's terms. The service and the command line share them.
//!
//! A query hands each row to `emit`, and returns a warning, which is empty for a whole file. The
//! `name` of a request is not looked at.

mod views;

use std::io::Read;

use carlad_api::v1::{self, query_collisions_request, recorded_actor::Kind};
use carlad_recording::{
    self as log, ActorKind, Answer, BlockedOptions, Ending, Party, Reader, Selection, Trajectories,
};

use crate::{Error, Result};

pub fn info(source: impl Read) -> Result<v1::RecordingInfo> {
    Ok(views::info(&log::info(Reader::new(source)?)?))
}

pub fn actors<E: From<Error>>(
    source: impl Read,
    emit: impl FnMut(v1::RecordedLife) -> Result<(), E>,
) -> Result<String, E> {
    emit_all(Reader::new(source).and_then(log::actors), views::life, emit)
}

pub fn collisions<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryCollisionsRequest,
    emit: impl FnMut(v1::RecordedCollision) -> Result<(), E>,
) -> Result<String, E> {
    let (first, second) = (party(request.first)?, party(request.second)?);
    let answer = Reader::new(source).and_then(|reader| log::collisions(reader, first, second));
    emit_all(answer, views::collision, emit)
}

pub fn blocked<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryBlockedRequest,
    emit: impl FnMut(v1::BlockedSpell) -> Result<(), E>,
) -> Result<String, E> {
    let mut options = BlockedOptions::default();
    options.min_time = request.min_seconds.unwrap_or(options.min_time);
    options.min_distance = request.min_metres.unwrap_or(options.min_distance);
    options.selection = selection(request.filter.as_ref())?;
    let answer = Reader::new(source).and_then(|reader| log::blocked(reader, &options));
    emit_all(answer, views::spell, emit)
}

pub fn trajectories<E: From<Error>>(
    source: impl Read,
    request: &v1::QueryTrajectoriesRequest,
    mut emit: impl FnMut(v1::TrajectorySample) -> Result<(), E>,
) -> Result<String, E> {
    let mut samples = samples(source, request)?;
    for sample in &mut samples {
        emit(views::sample(&sample.map_err(Error::from)?))?;
    }
    Ok(samples.ending().map(warning).unwrap_or_default())
}

/// The rows of [`trajectories`], before they become messages.
pub fn samples<R: Read>(
    source: R,
    request: &v1::QueryTrajectoriesRequest,
) -> Result<Trajectories<R>> {
    let times = request.start_seconds..=request.end_seconds.unwrap_or(f64::INFINITY);
    Ok(log::trajectories(Reader::new(source)?, &selection(request.filter.as_ref())?, times)?)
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

fn emit_all<T, Row, E: From<Error>>(
    answer: log::Result<Answer<T>>,
    view: impl Fn(&T) -> Row,
    emit: impl FnMut(Row) -> Result<(), E>,
) -> Result<String, E> {
    let answer = answer.map_err(Error::from)?;
    answer.rows.iter().map(view).try_for_each(emit)?;
    Ok(warning(answer.ending))
}
