//! Hides secrets in text that is kept or passed on.

use std::{env, ffi::OsString, fs, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::local;

pub const HIDDEN: &str = "[hidden]";
/// A shorter value would be found in ordinary words.
const MIN_BYTES: usize = 6;
const NAME: &str = r"[a-z0-9_.-]{0,40}(?:token|secret|passw(?:or)?d|passphrase|credentials?|apikey|[_-]key|[_-]pass|[_-]pwd|[_-]auth)(?:[_-][a-z0-9_-]{0,20})?";
const VALUE: &str = r#"(?u:"[^"\n]*"|'[^'\n]*'|\S+)"#;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{NAME}$")));
/// The first group of each is the text before a secret.
static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[A-Za-z0-9+/=\s]*",
        r"((?:bearer|authorization: basic) +)[a-z0-9._~+/=-]+",
        r"(://)[a-z0-9._~%!$&*+,;=:-]+@",
        &format!(r#"({NAME}["']? *[=:] *){VALUE}"#),
        &format!(r"((?:^|\s)-{NAME} +){VALUE}"),
    ]
    .map(pattern)
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u){text}")).expect("a test compiles each pattern")
}

/// The values that are known to be secret. Others are recognised by their names or their forms.
pub struct Secrets {
    values: Vec<String>,
    home: Option<String>,
}

impl Secrets {
    /// Knows the values of this process's variables whose names sound secret.
    pub fn of_environment() -> Self {
        let secret =
            env::vars_os().filter(|(name, _)| SECRET_NAME.is_match(&name.to_string_lossy()));
        Self { values: secret.filter_map(|(_, it)| it.into_string().ok()).collect(), home: None }
    }

    /// Also knows the tokens in files, and the variables that the configuration gives to programs.
    pub fn with_files(mut self) -> Self {
        let config = local::user_config().unwrap_or_default();
        let files = ["CARLAD_TOKEN_FILE", "CARLAD_VIEWER_TOKEN_FILE"].map(local::variable);
        let files =
            files.into_iter().chain([config.token_file, config.viewer_token_file]).flatten();
        let tokens = files.filter_map(|file| fs::read_to_string(file).ok());
        self.values.extend(tokens.map(|token| token.trim_start_matches('\u{feff}').trim().into()));
        self.values.extend(config.simulator.environment.into_values());
        self.values.extend(config.ros.environment.into_values());
        self
    }

    /// Also writes the home folder as `~`.
    pub fn with_home(self) -> Self {
        let home = env::var("HOME").ok().map(|home| format!("{}/", home.trim_end_matches('/')));
        Self { home: home.filter(|home| home != "/"), ..self }
    }

    pub fn hide(&self, text: &str) -> String {
        let known = self.values.iter().filter(|value| value.len() >= MIN_BYTES);
        let text = known.fold(text.to_owned(), |text, value| text.replace(value, HIDDEN));
        let text = FORMS.iter().fold(text, |text, form| {
            form.replace_all(&text, format!("${{1}}{HIDDEN}")).into_owned()
        });
        self.home.iter().fold(text, |text, home| text.replace(home, "~/"))
    }

    /// Also hides the argument after a flag such as `--api-key`.
    pub fn hide_arguments(&self, arguments: &[OsString]) -> Vec<String> {
        self.hide_in_list(arguments.iter().map(|argument| argument.to_string_lossy().into_owned()))
    }

    fn hide_in_list(&self, words: impl Iterator<Item = String>) -> Vec<String> {
        let mut is_value = false;
        let hide = |word: String| {
            let is_flag = word.starts_with('-') && SECRET_NAME.is_match(&word);
            if std::mem::replace(&mut is_value, is_flag) { HIDDEN.into() } else { self.hide(&word) }
        };
        words.map(hide).collect()
    }

    pub fn hide_in_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide(&text).into(),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                self.hide_in_list(items.iter().filter_map(Value::as_str).map(Into::into)).into()
            }
            Value::Array(items) => items.into_iter().map(|it| self.hide_in_json(it)).collect(),
            Value::Object(fields) => (fields.into_iter())
                .map(|(name, it)| match SECRET_NAME.is_match(&name) {
                    true => (name, HIDDEN.into()),
                    false => (name, self.hide_in_json(it)),
                })
                .collect(),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_usual_forms_are_hidden_and_the_rest_stays() {
        let secrets = Secrets { values: vec!["hunter22".into(), "1".into()], home: None };
        for (text, shown) in [
            ("got hunter22 twice: hunter22", "got [hidden] twice: [hidden]"),
            ("WANDB_API_KEY=é4 next", "WANDB_API_KEY=[hidden] next"),
            (r#"{"password": "a b", "x": 1}"#, r#"{"password": [hidden], "x": 1}"#),
            (
                "train --api-key 'a b' -token c DB_PWD=d",
                "train --api-key [hidden] -token [hidden] DB_PWD=[hidden]",
            ),
            ("authorization: Bearer a.b-c", "authorization: Bearer [hidden]"),
            ("https://me:pw@host/path", "https://[hidden]host/path"),
            (
                "-----BEGIN PRIVATE KEY-----\nMIIE\n-----END",
                "-----BEGIN PRIVATE KEY-----[hidden]-----END",
            ),
            ("Signal 11 caught. tokenizer=bpe Size=1", "Signal 11 caught. tokenizer=bpe Size=1"),
        ] {
            assert_eq!(secrets.hide(text), shown);
        }
        let command = ["train", "--api-key", "k", "--token=t", "--route", "7"].map(Into::into);
        let shown = ["train", "--api-key", HIDDEN, "--token=[hidden]", "--route", "7"];
        assert_eq!(secrets.hide_arguments(&command), shown);
    }
}
