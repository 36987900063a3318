//! The messages of `carlad run`, marked to tell them from the command's own.

use crate::output::notify;

pub fn say(text: &str) {
    notify(format!("carlad: {text}"));
}
