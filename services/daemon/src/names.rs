//! Resource names, pages and the checks that many requests share.

use std::{net::IpAddr, time::Duration};

use crate::{Error, Result};

const MAX_ID_BYTES: usize = 63;
/// How many names or ids a message lists.
const MAX_LISTED: usize = 20;
const MAX_PAGE: usize = 1000;
/// Far beyond any use, and small enough that a deadline cannot overflow.
const MAX_SECONDS: f64 = 1e8;

/// The ID in `collection/ID`. A bare ID stands for itself.
pub(crate) fn id_in<'a>(collection: &str, name: &'a str) -> &'a str {
    name.strip_prefix(collection).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name)
}

/// The server in `servers/ID/CHILD`. A server's own name stands for itself.
pub(crate) fn server_of<'a>(name: &'a str, child: &str) -> &'a str {
    let parent = name.strip_suffix(child).and_then(|rest| rest.strip_suffix('/'));
    parent.filter(|server| *server != "servers").unwrap_or(name)
}

/// The lease's name and the ID in a sensor's name.
pub(crate) fn sensor_in(name: &str) -> Result<(&str, &str)> {
    name.split_once("/sensors/").ok_or_else(|| {
        Error::invalid(format!("{name:?} is no sensor's name, which is leases/ID/sensors/ID"))
    })
}

/// A server's latest replay, or with a `uid` only that replay.
#[derive(Debug)]
pub(crate) struct ReplayName {
    pub server: String,
    pub uid: Option<String>,
}

impl ReplayName {
    /// Reads `servers/ID/replay/UID`, `servers/ID/replay` or a server's own name.
    pub(crate) fn parse(name: &str) -> Self {
        match name.rsplit_once("/replay/").filter(|(server, _)| *server != "servers") {
            Some((server, uid)) => Self { server: server.into(), uid: Some(uid.into()) },
            None => Self { server: server_of(name, "replay").into(), uid: None },
        }
    }
}

/// IDs become folder names, labels and topic names, so they are plain.
pub(crate) fn check_id(what: &str, id: &str) -> Result<()> {
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if plain && id.len() <= MAX_ID_BYTES && id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{id:?} is no {what} name: use 1 to {MAX_ID_BYTES} letters, digits, '-' and '_', \
         starting with a letter or digit"
    )))
}

/// Whether a host's name or address is that of loopback.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.map_or(host == "localhost", |address| address.is_loopback())
}

/// An ID that no earlier daemon has given out.
pub(crate) fn fresh_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// A request's seconds, where 0 stands for `default`.
pub(crate) fn seconds_or(field: &str, seconds: f64, default: Duration) -> Result<Duration> {
    if !(0.0..=MAX_SECONDS).contains(&seconds) {
        return Err(Error::invalid(format!(
            "{field} is {seconds}; give a number of seconds from 0 to {MAX_SECONDS}"
        )));
    }
    Ok(if seconds == 0.0 { default } else { Duration::from_secs_f64(seconds) })
}

pub(crate) fn page_size(asked: u32) -> usize {
    if asked == 0 { MAX_PAGE } else { MAX_PAGE.min(asked as usize) }
}

/// One page of `items`, which are in order of `key`, and the token of the next.
pub(crate) fn page<T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> String,
    size: u32,
    token: &str,
) -> (Vec<T>, String) {
    let mut rest = items.into_iter().skip_while(|item| key(item).as_str() < token);
    let page = rest.by_ref().take(page_size(size)).collect();
    (page, rest.next().map(|next| key(&next)).unwrap_or_default())
}

/// "; did you mean ...?" for the candidate nearest to a misspelt name, or nothing if none is near.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let name: String = name.chars().take(100).flat_map(char::to_lowercase).collect();
    candidates
        .into_iter()
        .map(|known| (strsim::normalized_damerau_levenshtein(&name, &known.to_lowercase()), known))
        .filter(|(likeness, _)| *likeness >= 0.4)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| format!("; did you mean {known:?}?"))
        .unwrap_or_default()
}

/// The first few, with commas between.
pub(crate) fn listing(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_ids_pass() {
        for good in ["a", "Town03_gpu-1", &"x".repeat(63)] {
            assert_eq!(check_id("server", good), Ok(()));
        }
        for bad in ["", "-a", "..", "a/b", "a b", "é", &"x".repeat(64)] {
            assert!(check_id("server", bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_server_may_be_called_like_its_child() {
        let names = ["servers/sim/replay", "sim", "servers/replay", "servers/replay/replay"];
        let servers = ["servers/sim", "sim", "servers/replay", "servers/replay"];
        assert_eq!(names.map(|name| server_of(name, "replay")), servers);
    }

    #[test]
    fn pages_cover_every_item_once() {
        let get = |token: &str| page(["a", "b", "c"], ToString::to_string, 2, token);
        assert_eq!(get(""), (vec!["a", "b"], "c".into()));
        assert_eq!(get("c"), (vec!["c"], String::new()));
    }

    #[test]
    fn odd_seconds_are_refused() {
        for bad in [-1.0, f64::NAN, f64::INFINITY, 1e300] {
            assert!(seconds_or("ttl", bad, Duration::ZERO).is_err());
        }
        assert_eq!(seconds_or("ttl", 0.0, Duration::MAX), Ok(Duration::MAX));
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["image_size_x", "fov"];
        assert_eq!(suggestion("image_sizex", known), "; did you mean \"image_size_x\"?");
        assert_eq!(suggestion("channels", known), "");
    }
}
