//! The bearer token.

use std::{fmt, path::Path};

use carlad_launch::Environment;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::read_file;
use crate::{Error, Result};

/// They are kept from the programs that the daemon starts.
pub(crate) const TOKEN_VARIABLES: [&str; 2] = ["CARLAD_TOKEN", "CARLAD_VIEWER_TOKEN"];

pub(crate) fn without_tokens(env: Environment) -> Environment {
    TOKEN_VARIABLES.into_iter().fold(env, |env, name| env.with(name, ""))
}

/// A secret that callers must send. It never prints.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// What an editor puts around it, such as a last line end, is no part of it.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(Error::invalid(
                "the token must be one line of printable ASCII; 'openssl rand -hex 32' makes one",
            ));
        }
        Ok(Self(text.into()))
    }

    pub(crate) fn read(key: &str, path: &Path) -> Result<Self> {
        Self::new(&read_file(key, path)?)
    }

    pub(crate) fn expose(&self) -> String {
        self.0.clone()
    }

    /// Comparing digests hides the token's length as well.
    pub(crate) fn matches(&self, header: &[u8]) -> bool {
        header.split_at_checked("Bearer ".len()).is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case(b"Bearer ")
                && bool::from(Sha256::digest(given).ct_eq(&Sha256::digest(&self.0)))
        })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_matches() {
        let token = Token::new("secret\r\n").unwrap();
        assert!(token.matches(b"Bearer secret") && token.matches(b"bearer secret"));
        for wrong in ["", "secret", "Bearer ", "Bearer secre", "Bearer secrets", "Basic  secret"] {
            assert!(!token.matches(wrong.as_bytes()), "{wrong}");
        }
        assert!(!format!("{token:?}").contains("secret"));
    }
}
