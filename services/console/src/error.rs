//! Why a console cannot be served.

use std::{io, net::SocketAddr, path::PathBuf};

/// Why a console cannot be served. Each message says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "{0} is not on loopback, and whoever uses the console has its access to the daemon; reach it \
         through 'ssh -L' instead, give --secret-file, give --tls-client-ca for mutual TLS, or pass \
         --insecure"
    )]
    Exposed(SocketAddr),
    #[error("cannot listen on {address}; choose another --listen")]
    Listen { address: SocketAddr, source: io::Error },
    #[error(
        "the secret must be one line of 16 to 256 letters, digits, '-' and '_'; \
         'openssl rand -hex 32' makes one"
    )]
    BadSecret,
    #[error("the system gives no random numbers: {0}")]
    NoRandomness(getrandom::Error),
    #[error("{0:?} is no host name; give one such as console.example.org, without a port")]
    BadHost(String),
    #[error("cannot look for batches in {}", path.display())]
    Batches { path: PathBuf, source: io::Error },
    #[error("cannot set up TLS with {}: {cause}; the files must be PEM, and the key the certificate's own", path.display())]
    Tls { path: PathBuf, cause: String },
    #[error(transparent)]
    Daemon(#[from] carlad_api::ConnectError),
}
