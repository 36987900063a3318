//! Takes the keys of a TOML table one by one, so that each mistake names its key.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::error::suggestion;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Keys {
    /// Such as `slurm.`.
    prefix: String,
    table: Table,
    asked: Vec<&'static str>,
}

impl Keys {
    pub fn new(table_name: &str, table: Table) -> Self {
        let prefix = if table_name.is_empty() { String::new() } else { format!("{table_name}.") };
        Self { prefix, table, asked: Vec::new() }
    }

    /// `wanted` describes a right value.
    pub fn take<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        wanted: &str,
    ) -> Result<Option<T>> {
        self.asked.push(key);
        let value = self.table.remove(key).map(Value::try_into).transpose();
        value.map_err(|_| self.invalid(key, format!("give {wanted}")))
    }

    /// Takes a number as its text too.
    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        let value = self.take::<Value>(key, "a text")?;
        value.map(|it| text_of(&it).map_err(|problem| self.invalid(key, problem))).transpose()
    }

    pub fn count(&mut self, key: &'static str, default: u32) -> Result<u32> {
        let count = self.take::<std::num::NonZeroU32>(key, "a whole number from 1")?;
        Ok(count.map_or(default, Into::into))
    }

    /// A program and its arguments.
    pub fn command(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        let wanted = r#"a list of words, such as ["python", "run.py"], as no shell splits them"#;
        let Some(values) = self.take::<Vec<Value>>(key, wanted)? else { return Ok(None) };
        let words: Result<Vec<_>, _> = values.iter().map(text_of).collect();
        match words.map_err(|problem| self.invalid(key, problem))? {
            words if words.first().is_some_and(|program| is_program(program)) => Ok(Some(words)),
            _ => Err(self.invalid(key, format!("give {wanted}"))),
        }
    }

    pub fn invalid(&self, key: &str, problem: impl Display) -> Error {
        Error::in_key(&format!("{}{key}", self.prefix), problem)
    }

    /// Refuses a key that nobody has taken.
    pub fn finish(&self) -> Result<()> {
        let Some(key) = self.table.keys().next() else { return Ok(()) };
        let hint = suggestion(key, self.asked.iter().copied());
        Err(self.invalid(key, format!("there is no such key; {hint}")))
    }
}

/// A path may have spaces, but a name that is looked for in `PATH` has none.
fn is_program(word: &str) -> bool {
    !word.is_empty() && word.split_once(' ').is_none_or(|(start, _)| start.contains('/'))
}

pub(crate) fn text_of(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) if text.contains('\0') => {
            Err(format!("{text:?} holds a NUL character"))
        }
        Value::String(text) => Ok(text.clone()),
        Value::Array(_) | Value::Table(_) => Err(format!("{value} is no text, number or boolean")),
        other => Ok(other.to_string()),
    }
}
