//! Chooses the server's blueprint for a vehicle of the file, which may be of another release.

use carlad_api::v1;
use carlad_wire::models::{ModelClass, difference, model, other_names};

/// A pattern takes its first match, with cars first. A model that the server lacks takes its other
/// name, or else the nearest. Anything else stays as it is, for the daemon to refuse.
pub fn choose<'a>(wanted: &'a str, library: &'a [v1::Blueprint]) -> &'a str {
    let ids = || library.iter().map(|blueprint| blueprint.id.as_str());
    let matching = || {
        let pattern = glob::Pattern::new(wanted).ok()?;
        let is_car = |id| model(id).is_some_and(|it| it.class == ModelClass::Car);
        ids().filter(|id| pattern.matches(id)).min_by_key(|id| !is_car(*id))
    };
    let renamed = || other_names(wanted).find(|name| ids().any(|id| id == *name));
    let nearest = || {
        let (old, kind) = (model(wanted)?, wanted.split('.').next()?);
        let known = ids().filter(|id| id.starts_with(kind)).filter_map(model);
        known.min_by_key(|new| difference((old.class, old.extent), (new.class, new.extent)))
    };
    matching().or_else(renamed).or_else(|| nearest().map(|it| it.id)).unwrap_or(wanted)
}
