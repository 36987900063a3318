//! Standard output, for people or as proto3 JSON, and standard error.

use std::{
    fmt::Display,
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::LazyLock,
};

use anyhow::{Context, Result};
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use prost_types::Timestamp;
use tempfile::NamedTempFile;

use crate::text::{escape_json, one_line, printable};

/// A longer cell is printed whole, but the other cells of its column are not padded to match.
const MAX_COLUMN_WIDTH: usize = 120;

static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(carlad_api::DESCRIPTORS).expect("the build compiled these descriptors")
});

#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the message as JSON, or else what `describe` makes of it.
    pub fn show<M: prost::Name>(
        self,
        message: &M,
        describe: impl FnOnce(&M) -> String,
    ) -> Result<()> {
        Self::line(if self.json { to_json(message)? } else { describe(message) })
    }

    /// Prints one line of JSON for each message, or else a table with a row for each.
    pub fn table<M: prost::Name, const N: usize>(
        self,
        messages: &[M],
        heading: [&str; N],
        row: impl Fn(&M) -> [String; N],
    ) -> Result<()> {
        if self.json {
            return messages.iter().try_for_each(|message| Self::line(to_json(message)?));
        }
        Self::rows(heading, messages.iter().map(row))
    }

    pub fn rows<const N: usize>(
        heading: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Result<()> {
        let cells = |row: [String; N]| row.map(|cell| one_line(&cell));
        let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows.map(cells)).collect();
        let width = |column: usize| {
            let widths = rows.iter().map(|row| row[column].chars().count());
            widths.filter(|width| *width <= MAX_COLUMN_WIDTH).max()
        };
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        rows.iter().try_for_each(|row| {
            let padded = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            Self::line(padded.collect::<String>().trim_end())
        })
    }

    /// Prints a value of carlad's own form as one line of JSON.
    pub fn json_line(value: &impl serde::Serialize) -> Result<()> {
        Self::line(escape_json(&serde_json::to_string(value)?))
    }

    /// Prints a line without control characters. Unlike `println!`, it returns an error when the
    /// reader has gone.
    pub fn line(text: impl Display) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", printable(&text.to_string()))?)
    }
}

pub fn to_json<M: prost::Name>(message: &M) -> Result<String> {
    Ok(escape_json(&serde_json::to_string(&reflect(message)?)?))
}

/// For a file of carlad's own form: every field, under its name in the proto, and plain numbers.
pub fn to_plain_json<M: prost::Name>(message: &M) -> Result<serde_json::Value> {
    let options = (SerializeOptions::new().use_proto_field_name(true))
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    Ok(reflect(message)?.serialize_with_options(serde_json::value::Serializer, &options)?)
}

fn reflect<M: prost::Name>(message: &M) -> Result<DynamicMessage> {
    let descriptor = DESCRIPTORS.get_message_by_name(&M::full_name());
    let descriptor = descriptor.with_context(|| format!("{} is not in the API", M::full_name()))?;
    Ok(DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice())?)
}

/// In UTC. Empty if there is none.
pub fn to_the_second(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

/// A file that can be renamed to `path` once it is whole.
pub fn temporary_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".carlad-").permissions(Permissions::from_mode(0o666));
    // Its own error names the temporary file, which the user does not know.
    builder.tempfile_in(path.parent().unwrap_or(&path)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
        kind => kind.into(),
    })
}

/// Lines of `label  value`, without those that have no value.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(label, value)| format!("{label:<12}{}", one_line(&value)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Prints a line on standard error, without control characters. Unlike `eprintln!`, it does not
/// panic when the terminal has hung up.
pub fn notify(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}
