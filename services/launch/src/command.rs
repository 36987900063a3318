//! A program to run, spelled out in full.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use crate::Environment;

/// What to execute. `Display` gives a line that a shell would run the same way; carlad itself
/// uses no shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// A path, which is not looked up on `PATH`.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    inherited: BTreeMap<OsString, OsString>,
    /// Kept apart so that the display shows these, and none of the inherited secrets.
    changes: BTreeMap<OsString, Option<OsString>>,
}

impl Command {
    /// A command that inherits the variables and working directory of `env`.
    pub fn new(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        env: &Environment,
    ) -> Self {
        Self {
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            cwd: env.cwd.clone(),
            inherited: env.vars.clone(),
            changes: BTreeMap::new(),
        }
    }

    #[must_use]
    pub fn with_var(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.changes.insert(name.into(), Some(value.into()));
        self
    }

    #[must_use]
    pub fn without_var(mut self, name: &str) -> Self {
        self.changes.remove(OsStr::new(name));
        if self.inherited.contains_key(OsStr::new(name)) {
            self.changes.insert(name.into(), None);
        }
        self
    }

    /// The whole environment of the program.
    pub fn vars(&self) -> BTreeMap<OsString, OsString> {
        self.vars_over([])
    }

    /// The environment with `defaults` in place of inherited values, but not of those set here.
    pub(crate) fn vars_over(
        &self,
        defaults: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> BTreeMap<OsString, OsString> {
        let mut vars = self.inherited.clone();
        vars.extend(defaults);
        for (name, value) in &self.changes {
            match value {
                Some(value) => vars.insert(name.clone(), value.clone()),
                None => vars.remove(name),
            };
        }
        vars
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        if !self.changes.is_empty() {
            words.push("env".to_owned());
        }
        let removed = self.changes.iter().filter(|(_, value)| value.is_none());
        words.extend(removed.map(|(name, _)| format!("-u {}", quote(name))));
        let set = self.changes.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        words.extend(set.map(|(name, value)| format!("{}={}", quote(name), quote(value))));
        words.push(quote(self.program.as_os_str()));
        words.extend(self.args.iter().map(|arg| quote(arg)));
        f.write_str(&words.join(" "))
    }
}

/// A word as a shell would read it back.
pub(crate) fn quote(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=/.,:+@".contains(c))
    {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
