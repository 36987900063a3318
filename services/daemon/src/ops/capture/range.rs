//! Which part of a recording a capture plays.

use carlad_api::v1::{self, ErrorReason, actor_selector::By};
use carlad_dataset::Span;

use crate::{
    Error, Result,
    replay::{PlayOptions, Summary, Window},
    selector::Selector,
};

/// Narrows the range to the time in which the rig's parents exist, and says so if frames are lost.
pub(super) fn fit_to_parents(
    summary: &Summary,
    sensors: &[v1::SensorSpec],
    rate: f64,
    options: &mut PlayOptions,
) -> Result<Option<String>> {
    let asked = Window::new(options.start_seconds, options.duration_seconds, summary.duration)?;
    let mut parents = sensors.iter().filter_map(|spec| Selector::of(spec.parent.as_ref()));
    let Window { start, end } =
        parents.try_fold(asked, |window, parent| while_alive(summary, &parent, window, rate))?;
    let frames = Span::new(start, end, rate)?.frames;
    if frames == Span::new(asked.start, asked.end, rate)?.frames {
        return Ok(None);
    }
    (options.start_seconds, options.duration_seconds) = (start, end - start);
    Ok(Some(format!(
        "the range is cut to {start:.2} s to {end:.2} s, when the rig's parents exist"
    )))
}

/// The part of the window in which a parent exists. Most recordings begin before their hero does.
fn while_alive(summary: &Summary, parent: &Selector, window: Window, rate: f64) -> Result<Window> {
    let about_parent =
        |error: Error| Error::new(error.reason(), format!("the rig's parent is unknown: {error}"));
    let actor = summary.find(parent, window).map_err(about_parent)?;
    let part = window.within(actor.created, actor.destroyed, rate);
    if part.start < part.end {
        return Ok(part);
    }
    let Window { start, end } = window;
    let message = format!(
        "the rig's parent is not in the recording: no actor has {parent} from {start:.2} s to \
         {end:.2} s, as 'carlad recording actors' shows"
    );
    Err(Error::new(ErrorReason::ActorNotFound, message))
}

/// Names the parents and the followed actor by id. In a later part of the range, a role could mean
/// another actor.
pub(super) fn pin_actors(
    summary: &Summary,
    sensors: &mut [v1::SensorSpec],
    options: &mut PlayOptions,
) -> Result<()> {
    let window = Window::new(options.start_seconds, options.duration_seconds, summary.duration)?;
    let id = |selector: &Selector| summary.find(selector, window).map(|actor| actor.spawn.id);
    for parent in sensors.iter_mut().filter_map(|spec| spec.parent.as_mut()) {
        if let Some(selector) = Selector::of(Some(parent)) {
            parent.by = Some(By::Id(id(&selector)?));
        }
    }
    options.follow = options.follow.as_ref().map(id).transpose()?.map(Selector::Id);
    Ok(())
}
