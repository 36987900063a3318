//! Who may call: the bearer token, and TLS.

use carlad_api::v1::ErrorReason;
use http::header::AUTHORIZATION;
use tonic::transport::{
    Certificate, Identity, Server, ServerTlsConfig,
    server::{TcpConnectInfo, TlsConnectInfo},
};

use crate::{Config, Error, Result, config::read_file};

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
    let identity =
        Identity::from_pem(read_file("tls.cert", &files.cert)?, read_file("tls.key", &files.key)?);
    let mut tls = ServerTlsConfig::new().identity(identity);
    if let Some(path) = &files.client_ca {
        // The handshake refuses a bad certificate. A missing one is left to `check`, which can
        // say so, and which health does not pass through.
        let authority = Certificate::from_pem(read_file("tls.client_ca", path)?);
        tls = tls.client_ca_root(authority).client_auth_optional(true);
    }
    server.tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        Error::invalid(format!(
            "cannot set up TLS: {cause}; the files of [tls] must be PEM, and the key the cert's own"
        ))
    })
}
