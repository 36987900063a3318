//! Text for a terminal. What comes from a recording, a simulator or another user is made safe.

use std::io::{self, Write};

use carlad_api::text::is_control;
pub use carlad_api::text::printable;

/// Such as "1 item" or "2 items".
pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Also replaces line feed and tab, so that a value cannot pass for another row or column.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// Escapes the control characters that JSON allows in a string. The value stays the same.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_control(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Passes CSV on with each record as [`one_line`].
#[derive(Debug)]
pub struct PrintableCsv<W> {
    sink: W,
    record: Vec<u8>,
    in_quotes: bool,
}

impl<W> PrintableCsv<W> {
    pub fn new(sink: W) -> Self {
        Self { sink, record: Vec::new(), in_quotes: false }
    }
}

impl<W: Write> Write for PrintableCsv<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        for &byte in data {
            self.in_quotes ^= byte == b'"';
            if byte == b'\n' && !self.in_quotes {
                writeln!(self.sink, "{}", one_line(&String::from_utf8_lossy(&self.record)))?;
                self.record.clear();
            } else {
                self.record.push(byte);
            }
        }
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
