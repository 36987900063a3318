//! Keeps control characters out of the daemon's log, which quotes simulators and callers.

use std::io::{self, Write};

use tracing_subscriber::{
    field::MakeExt,
    fmt::{FormatFields, MakeWriter, format::debug_fn},
};

use crate::text::{escape_json, one_line};

/// The fields of a text log: the message, and `name=value` for the others.
pub fn text_fields() -> impl for<'a> FormatFields<'a> + Send + Sync + 'static {
    let field = debug_fn(|writer, field, value| {
        let value = one_line(&format!("{value:?}"));
        match field.name() {
            "message" => write!(writer, "{value}"),
            name => write!(writer, "{name}={value}"),
        }
    });
    field.delimited(" ")
}

/// Wraps the writer of a JSON log, which gets one whole line at a time.
#[derive(Debug)]
pub struct EscapedJson<W>(pub W);

impl<'a, W: MakeWriter<'a>> MakeWriter<'a> for EscapedJson<W> {
    type Writer = EscapedJson<W::Writer>;

    fn make_writer(&'a self) -> Self::Writer {
        EscapedJson(self.0.make_writer())
    }
}

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let escaped = escape_json(String::from_utf8_lossy(line).trim_end()) + "\n";
        self.0.write_all(escaped.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
