//! Messages that are marked, to tell them from those of a command that `carlad run` runs.

use crate::output::notify;

pub fn say(text: &str) {
    notify(format!("carlad: {text}"));
}
