//! Who may call: the bearer token, and TLS.

use std::{fmt, fs, path::Path, time::Duration};

use carlad_api::v1::ErrorReason;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::transport::{
    Certificate, Identity, Server, ServerTlsConfig,
    server::{TcpConnectInfo, TlsConnectInfo},
};

use crate::{Config, Error, Result};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(30);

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

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::new(&read("token_file", path)?)
    }

    pub(crate) fn reveal(&self) -> String {
        self.0.clone()
    }

    /// Comparing digests hides the token's length as well.
    fn matches(&self, header: &[u8]) -> bool {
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

/// Refuses a call that lacks any of the configured credentials.
pub(crate) fn check<B>(config: &Config, request: &http::Request<B>) -> Result<()> {
    let certified = || {
        let connection = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        connection.and_then(TlsConnectInfo::peer_certs).is_some_and(|chain| !chain.is_empty())
    };
    let mutual = config.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
    let refusal = match (&config.token, request.headers().get(AUTHORIZATION)) {
        _ if mutual && !certified() => {
            "this daemon wants a client certificate; set CARLAD_TLS_CERT and CARLAD_TLS_KEY"
        }
        (Some(_), None) => {
            "this daemon wants a token; set CARLAD_TOKEN, or send 'authorization: Bearer TOKEN'"
        }
        (Some(token), Some(header)) if !token.matches(header.as_bytes()) => {
            "the token is wrong; set CARLAD_TOKEN to the one that this daemon was started with"
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorReason::BadCredentials, refusal))
}

/// Turns on TLS, if it is configured.
pub(crate) fn secure(server: Server, config: &Config) -> Result<Server> {
    let Some(files) = &config.tls else { return Ok(server) };
    let identity = Identity::from_pem(read("tls.cert", &files.cert)?, read("tls.key", &files.key)?);
    let mut tls = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_PATIENCE);
    if let Some(path) = &files.client_ca {
        // The handshake refuses a bad certificate. A missing one is left to `check`, which can
        // say so, and which health does not pass through.
        let authority = Certificate::from_pem(read("tls.client_ca", path)?);
        tls = tls.client_ca_root(authority).client_auth_optional(true);
    }
    server.tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        Error::invalid(format!(
            "cannot set up TLS: {cause}; the files of [tls] must be PEM, and the key the cert's own"
        ))
    })
}

fn read(key: &str, path: &Path) -> Result<String> {
    fs::read_to_string(path)
        .map_err(|error| Error::invalid(format!("cannot read {key} {}: {error}", path.display())))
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
