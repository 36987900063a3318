//! Options together with the words that gave them, to pass on to another carlad.

use clap::{ArgMatches, Args, Command, Error, FromArgMatches, parser::ValueSource};

#[derive(Debug)]
pub struct Typed<T> {
    pub args: T,
    /// Without those that came from a variable or a default.
    pub words: Vec<String>,
}

impl<T: Args> FromArgMatches for Typed<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut words = Vec::new();
        for arg in T::augment_args(Command::new("options")).get_arguments() {
            let (id, long) = (arg.get_id().as_str(), arg.get_long().unwrap_or_default());
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(id).into_iter().flatten();
                words.extend(values.map(|value| match arg.get_action().takes_values() {
                    true => format!("--{long}={}", value.display()),
                    false => format!("--{long}"),
                }));
            }
        }
        Ok(Self { args: T::from_arg_matches(matches)?, words })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl<T: Args> Args for Typed<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
