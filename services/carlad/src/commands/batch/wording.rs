//! Words that several messages need.

/// Such as "1 item" or "2 items".
pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
