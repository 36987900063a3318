//! Keeps text from a recording, a simulator or another user from steering a terminal.

/// Control characters, and the Unicode ones that reorder or break the rest of a line.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces each control character but line feed and tab.
pub fn printable(text: &str) -> String {
    text.replace(|c| is_control(c) && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
