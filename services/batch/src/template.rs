//! Placeholders such as `{route}` in the words of a command.

/// Those that carlad fills in.
pub(crate) const BUILT_IN: [&str; 6] = ["host", "item", "out", "port", "spare_port", "tm_port"];

/// The one spelling of a matrix key, a column or a placeholder: `Route ID` is `route_id`.
pub(crate) fn key(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}

/// Replaces each placeholder once, so that a value stays text. `{{name}}` gives `{name}`. Other
/// braces stay, as do a shell's `${NAME}` and a placeholder for which there is no value.
pub(crate) fn expand(word: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let (mut done, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('{') {
        done += before;
        let escaped = after.strip_prefix('{').and_then(|inner| name_before(inner, "}}"));
        let placeholder = name_before(after, "}").filter(|_| !before.ends_with('$'));
        let replaced = match (escaped, placeholder) {
            (Some((name, rest)), _) => Some((format!("{{{name}}}"), rest)),
            (_, Some((name, rest))) => value_of(&key(name)).map(|value| (value, rest)),
            _ => None,
        };
        let (text, next) = replaced.unwrap_or(("{".into(), after));
        done += &text;
        rest = next;
    }
    done + rest
}

/// The keys of a word's placeholders.
pub(crate) fn placeholders(word: &str) -> Vec<String> {
    let mut keys = Vec::new();
    expand(word, |key| {
        keys.push(key.to_owned());
        None
    });
    keys
}

/// The name at the start of `text`, and what follows its `end`.
fn name_before<'a>(text: &'a str, end: &str) -> Option<(&'a str, &'a str)> {
    let length = text.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c))?;
    let (name, rest) = text.split_at(length);
    Some((name, rest.strip_prefix(end)?)).filter(|_| name.starts_with(char::is_alphabetic))
}
