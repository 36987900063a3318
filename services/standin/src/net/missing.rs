//! Names the calls that the stand-in lacks in its output, as the official client shows only "rpc_error".

use std::collections::HashSet;
use std::sync::Mutex;

use clap::ValueEnum;

use super::call::{Call, Refusal};
use crate::calls;
use crate::dialect::Build;
use crate::life::lock;

/// How each line starts. `carlad run` and the diagnosis of a failure look for it.
const PREFIX: &str = "warning: the stand-in lacks";
const MAX_NAMES: usize = 50;
const MAX_NAME_CHARACTERS: usize = 80;

/// The names that have been reported.
#[derive(Debug, Default)]
pub(super) struct MissingCalls(Mutex<HashSet<String>>);

impl MissingCalls {
    /// The line to print about a call that the imitated build does not have, if one is due.
    pub fn report(&self, call: &Call) -> Option<String> {
        let in_another_build = Build::value_variants()
            .iter()
            .map(|other| calls::find(*other, call))
            .find(|found| !matches!(found, Err(Refusal::UnknownMethod)));
        // carlad learns a dialect by leaving out the arguments of calls that only some builds have.
        if call.args.is_empty() && matches!(in_another_build, Some(Err(_))) {
            return None;
        }
        let name = escaped(&call.method);
        let mut names = lock(&self.0);
        if names.len() > MAX_NAMES || !names.insert(name.clone()) {
            return None;
        }
        Some(if names.len() > MAX_NAMES {
            format!("{PREFIX} more calls, and names only the first {MAX_NAMES}")
        } else if in_another_build.is_some() {
            format!("{PREFIX} the call \"{name}\" in this dialect, and has it in another")
        } else {
            format!("{PREFIX} the call \"{name}\", which a client made")
        })
    }
}

/// The start of a client's text, in printable ASCII.
fn escaped(name: &str) -> String {
    let mut characters = name.chars();
    let start = characters.by_ref().take(MAX_NAME_CHARACTERS);
    let start: String = start.flat_map(char::escape_default).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(missing: &MissingCalls, method: &str, arguments: usize) -> Option<String> {
        let call = Call { method: method.into(), args: vec![1.into(); arguments], connection: 1 };
        missing.report(&call)
    }

    #[test]
    fn each_name_is_reported_once_up_to_a_bound() {
        let missing = MissingCalls::default();
        let names = (0..1000).map(|number| format!("call_{}", number / 2));
        let lines: Vec<_> = names.filter_map(|name| report(&missing, &name, 0)).collect();
        assert_eq!(lines.len(), MAX_NAMES + 1);
        assert!(lines[1].contains("\"call_1\"") && lines[MAX_NAMES].contains("more calls"));
    }

    #[test]
    fn a_name_stays_one_short_line_of_text() {
        let name = format!("a\n\u{1b}[2J\"\u{202e}{}", "x".repeat(10_000));
        let line = report(&MissingCalls::default(), &name, 0).unwrap();
        assert!(line.contains(r#""a\n\u{1b}[2J\"\u{202e}xx"#) && line.len() < 200, "{line}");
    }

    #[test]
    fn another_builds_call_is_reported_unless_it_is_a_probe() {
        let missing = MissingCalls::default();
        assert_eq!(report(&missing, "is_actor_enabled_for_ros", 0), None);
        let line = report(&missing, "is_actor_enabled_for_ros", 1).unwrap();
        assert!(line.contains("in this dialect"), "{line}");
    }
}
