//! Refuses a configuration that cannot work, before anything is bound or started.

use std::{collections::BTreeSet, net::IpAddr};

use http::uri::Authority;

use super::{Config, Limits, PeersConfig, Token, file};
use crate::{Error, Result};

impl Config {
    /// Fills in what follows from the rest, and checks the whole.
    pub(crate) fn resolve(mut self) -> Result<Self> {
        self.resolve_paths(&file::environment()?)?;
        self.resolve_tokens()?;
        self.check_hosts()?;
        self.check_exposure()?;
        self.limits.check()?;
        self.history.check()?;
        self.peers.check()?;
        self.resolve_pools()?;
        Ok(self)
    }

    fn resolve_tokens(&mut self) -> Result<()> {
        if let (None, Some(file)) = (&self.token, &self.token_file) {
            self.token = Some(Token::read("token_file", file)?);
        }
        if let (None, Some(file)) = (&self.viewer_token, &self.viewer_token_file) {
            self.viewer_token = Some(Token::read("viewer_token_file", file)?);
        }
        match (&self.token, &self.viewer_token) {
            (None, Some(_)) => Err(Error::invalid(
                "there is a viewer token but no token, so whoever sends none may change everything; \
                 set CARLAD_TOKEN or --token-file as well",
            )),
            (Some(token), Some(viewer)) if token.expose() == viewer.expose() => {
                Err(Error::invalid(
                    "the viewer token is the same as the token; 'openssl rand -hex 32' makes another",
                ))
            }
            _ => Ok(()),
        }
    }

    fn check_hosts(&self) -> Result<()> {
        let advertised = self.advertise_host.iter().map(|host| ("advertise_host is", host));
        let mut hosts =
            advertised.chain(self.attach_hosts.iter().map(|host| ("attach_hosts holds", host)));
        if let Some((key, host)) = hosts.find(|(_, host)| !is_host(host)) {
            return Err(Error::invalid(format!(
                "{key} {host:?}; give a host name or an IP address, without a port"
            )));
        }
        let router = &self.ros.zenoh_router;
        if !is_address(router) {
            return Err(Error::invalid(format!(
                "ros.zenoh_router is {router:?}; give HOST:PORT, such as localhost:7447"
            )));
        }
        Ok(())
    }

    fn check_exposure(&self) -> Result<()> {
        let listen = self.listen;
        if listen.ip().is_loopback() {
            return Ok(());
        }
        if self.private {
            return Err(Error::invalid(format!(
                "{listen} is not on loopback, where a private daemon must be; unset CARLAD_PRIVATE"
            )));
        }
        let mutual = self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
        if self.token.is_none() && !mutual {
            if !self.insecure {
                return Err(Error::invalid(format!(
                    "{listen} is not on loopback, and whoever reaches it can start programs on \
                     this host; set CARLAD_TOKEN or --token-file, set tls.client_ca for mutual \
                     TLS, or pass --insecure"
                )));
            }
            tracing::warn!("whoever reaches {listen} can use this daemon");
        } else if self.tls.is_none() {
            tracing::warn!("the token crosses the network in the clear; [tls] would hide it");
        }
        Ok(())
    }

    fn resolve_pools(&mut self) -> Result<()> {
        let mut names = BTreeSet::new();
        for pool in &mut self.pools {
            pool.resolve(self.installs.first()).map_err(|error| pool.cannot_work(error))?;
            if !names.insert(pool.name.clone()) {
                return Err(Error::invalid(format!(
                    "two pools are named {:?}; give each its own name",
                    pool.name
                )));
            }
        }
        self.installs.extend(self.pools.iter().filter_map(|pool| pool.install.clone()));

        let total: usize = self.pools.iter().map(|pool| usize::from(pool.size())).sum();
        if total > self.limits.servers {
            return Err(Error::invalid(format!(
                "the pools have {total} servers, and limits.servers is {}; raise that limit",
                self.limits.servers
            )));
        }
        Ok(())
    }
}

impl PeersConfig {
    fn check(&self) -> Result<()> {
        if let Some(address) = self.addresses.iter().find(|text| !is_address(text)) {
            return Err(Error::invalid(format!(
                "peers.addresses holds {address:?}; give HOST:PORT, such as carlad-peers:50051"
            )));
        }
        if self.sample == 0 {
            return Err(Error::invalid("peers.sample is 0; give 1 or more"));
        }
        Ok(())
    }
}

impl Limits {
    /// Elsewhere 0 often means no limit. Here it would refuse every call.
    fn check(&self) -> Result<()> {
        let Self {
            servers,
            failed_servers,
            leases,
            sensors,
            streams,
            connections,
            message_bytes,
            ..
        } = *self;
        let needed = [
            ("servers", servers),
            ("failed_servers", failed_servers),
            ("leases", leases),
            ("sensors", sensors),
            ("streams", streams),
            ("connections", connections),
            ("message_bytes", message_bytes),
        ];
        match needed.iter().find(|(_, limit)| *limit == 0) {
            Some((key, _)) => Err(Error::invalid(format!("limits.{key} is 0; give 1 or more"))),
            None => Ok(()),
        }
    }
}

fn is_address(text: &str) -> bool {
    text.parse::<Authority>().is_ok_and(|address| address.port().is_some() && !text.contains('@'))
}

fn is_host(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    text.parse::<IpAddr>().is_ok() || (!text.is_empty() && text.bytes().all(plain))
}
