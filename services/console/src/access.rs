//! Who may use the console.
//!
//! The secret is the first part of every path. A cookie would not do, as browsers send it to every
//! port of a host, and so to other users' servers on loopback. The check of `Host` stops a name
//! that is rebound to this address, and that of `Origin` stops other pages.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

use http::{
    Method, Request,
    header::{HOST, ORIGIN, UPGRADE},
    uri::Authority,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Error;

/// The part of the page's address that admits a browser. It never prints.
pub struct Secret(String);

impl Secret {
    /// What an editor puts around it, such as a last line end, is no part of it.
    pub fn new(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_plain =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_plain && (16..=256).contains(&text.len()) {
            Ok(Self(text.into()))
        } else {
            Err(Error::BadSecret)
        }
    }

    /// Of 128 bits.
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::NoRandomness)?;
        Ok(Self(hex::encode(bytes)))
    }

    pub fn into_text(self) -> String {
        self.0
    }

    /// Comparing digests hides its length as well.
    fn matches(&self, given: &str) -> bool {
        Sha256::digest(given).ct_eq(&Sha256::digest(&self.0)).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[derive(Debug)]
pub(crate) struct Access {
    secret: Secret,
    hosts: Vec<String>,
    on_loopback: bool,
}

/// Why a request is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "The console is not served under this name. Use localhost, or start it with --host NAME."
    )]
    Host,
    #[error("Only the console's own page may call it.")]
    Origin,
    #[error("This address lacks the console's secret. Open the one that 'carlad console' printed.")]
    Secret,
}

impl Access {
    pub(crate) fn new(secret: Secret, mut hosts: Vec<String>, ip: IpAddr) -> Result<Self, Error> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if let Some(bad) = hosts.iter().find(|it| it.is_empty() || !it.bytes().all(is_plain)) {
            return Err(Error::BadHost(bad.clone()));
        }
        hosts.extend(ip.is_unspecified().then(carlad_batch::host_name));
        Ok(Self { secret, hosts, on_loopback: ip.is_loopback() })
    }

    /// The page's address without its scheme.
    pub(crate) fn page_at(&self, address: SocketAddr) -> String {
        let named = self.hosts.first().filter(|_| !self.on_loopback);
        let authority =
            named.map_or(address.to_string(), |host| format!("{host}:{}", address.port()));
        format!("{authority}/{}/", self.secret.0)
    }

    /// Returns the path after the secret: empty, or starting with `/`.
    pub(crate) fn admit<'a, B>(&self, request: &'a Request<B>) -> Result<&'a str, Refusal> {
        let header = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let host = header(HOST).filter(|host| self.serves(host)).ok_or(Refusal::Host)?;
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, it)| it == host);
        // Browsers send it with everything but a plain GET.
        let only_reads = request.method() == Method::GET && header(UPGRADE).is_none();
        if !header(ORIGIN).map_or(only_reads, is_own) {
            return Err(Refusal::Origin);
        }
        let path = request.uri().path().strip_prefix('/').unwrap_or_default();
        let (given, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        if self.secret.matches(given) { Ok(rest) } else { Err(Refusal::Secret) }
    }

    /// With any port, since a tunnel may have another.
    fn serves(&self, host: &str) -> bool {
        let Some(host) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else {
            return false;
        };
        match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.on_loopback,
            Err(_) => (self.hosts.iter().map(String::as_str).chain(["localhost"]))
                .any(|name| name.eq_ignore_ascii_case(host.host())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdef";

    fn admitted(ip: [u8; 4], path: &str, headers: &[(&str, &str)]) -> Result<String, Refusal> {
        let secret = Secret::new(&format!("\u{feff}{SECRET}\r\n")).unwrap();
        let access = Access::new(secret, vec!["console.example".into()], ip.into()).unwrap();
        let request =
            headers.iter().fold(Request::get(path), |it, (name, value)| it.header(*name, *value));
        access.admit(&request.body(()).unwrap()).map(Into::into)
    }

    #[test]
    fn only_the_whole_secret_admits() {
        let at = |path: &str| admitted([127, 0, 0, 1], path, &[("host", "localhost:1")]);
        assert_eq!(at(&format!("/{SECRET}/main.js?x")), Ok("/main.js".into()));
        assert_eq!(at(&format!("/{SECRET}")), Ok(String::new()));
        for path in
            ["/", "/main.js", "/0123456789abcde/", "/0123456789abcdef0/", "//0123456789abcdef/"]
        {
            assert_eq!(at(path), Err(Refusal::Secret), "{path}");
        }
    }

    #[test]
    fn a_name_that_could_be_rebound_is_refused() {
        let serves = |ip, host| admitted(ip, &format!("/{SECRET}/"), &[("host", host)]).is_ok();
        let (loopback, other) = ([127, 0, 0, 1], [192, 0, 2, 1]);
        for host in ["localhost", "LOCALHOST:9", "127.0.0.1:1", "[::1]:1", "console.example:443"] {
            assert!(serves(loopback, host) && serves(other, host), "{host}");
        }
        for host in
            ["", "evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "a@localhost"]
        {
            assert!(!serves(loopback, host) && !serves(other, host), "{host}");
        }
        assert!(!serves(loopback, "192.0.2.1:1") && serves(other, "192.0.2.1:1"));
    }

    #[test]
    fn a_socket_needs_the_pages_own_origin() {
        let from = |origin: Option<&str>| {
            let mut headers = vec![("host", "localhost:1"), ("upgrade", "websocket")];
            headers.extend(origin.map(|origin| ("origin", origin)));
            admitted([127, 0, 0, 1], &format!("/{SECRET}/socket"), &headers).map(drop)
        };
        assert_eq!(from(Some("http://localhost:1")), Ok(()));
        for origin in [None, Some("null"), Some("http://localhost:2"), Some("http://localhost:11")]
        {
            assert_eq!(from(origin), Err(Refusal::Origin), "{origin:?}");
        }
    }
}
