//! HTTPS.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

use crate::Error;

/// PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Browsers must show a certificate that this one signed.
    pub client_ca: Option<PathBuf>,
}

impl Tls {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        #[allow(
            deprecated,
            reason = "tonic uses ring too, and a second provider would slow the build"
        )]
        let provider = Arc::new(ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(unfit(&self.cert))?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(path)?);
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                builder.with_client_cert_verifier(verifier.build().map_err(unfit(path))?)
            }
        };
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(unfit(&self.key))?;
        let config = builder.with_single_cert(certificates(&self.cert)?, key);
        Ok(Arc::new(config.map_err(unfit(&self.cert))?).into())
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unfit(path))
}

fn unfit<E: Display>(path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Tls { path: path.into(), cause: cause.to_string() }
}
