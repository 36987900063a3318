//! Reads the configuration file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use carlad_launch::Environment;

use super::Config;
use crate::{Error, Result};

impl Config {
    /// Reads a TOML file. Relative paths in it start at its own folder.
    pub fn load(path: &Path) -> Result<Self> {
        let here = environment()?;
        let path = here.resolve(path);
        let bad = |cause: String| {
            Error::invalid(format!("cannot use the configuration {}: {cause}", path.display()))
        };
        let text = fs::read_to_string(&path).map_err(|error| bad(error.to_string()))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| bad(locate(&text, &error)))?;
        let folder = Environment::new(path.parent().unwrap_or(&path));
        config.resolve_paths(&folder.with("HOME", here.get("HOME").unwrap_or_default()));
        Ok(config)
    }

    /// Makes every path absolute, with `~` expanded.
    pub(super) fn resolve_paths(&mut self, env: &Environment) {
        let mut paths: Vec<&mut PathBuf> = vec![&mut self.state_dir];
        paths.extend(&mut self.installs);
        paths.extend(&mut self.recordings_dir);
        paths.extend(&mut self.token_file);
        paths.extend(&mut self.peers.tls_ca);
        paths.extend(self.pools.iter_mut().filter_map(|pool| pool.install.as_mut()));
        // A bare name is a program on PATH.
        paths.extend(self.ros.probe.as_mut().filter(|probe| probe.components().count() > 1));
        if let Some(tls) = &mut self.tls {
            paths.extend([&mut tls.cert, &mut tls.key]);
            paths.extend(&mut tls.client_ca);
        }
        for path in paths {
            *path = env.resolve(path);
        }
    }
}

pub(super) fn environment() -> Result<Environment> {
    Environment::current().map_err(|error| Error::storage("read the working directory", &error))
}

/// The parser's own report quotes the whole line, which may hold a secret.
fn locate(text: &str, error: &toml::de::Error) -> String {
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
        return error.message().into();
    };
    let line = before.rsplit('\n').next().unwrap_or_default();
    let key = line.split_once('=').map(|(key, _)| format!(", key `{}`", key.trim()));
    format!("line {}{}: {}", before.split('\n').count(), key.unwrap_or_default(), error.message())
}
