//! Reads the configuration file.

use std::{fs, path::Path};

use carlad_launch::{Environment, resolve_standin_switch, with_remedy};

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
        let text = fs::read_to_string(&path).map_err(|error| bad(with_remedy(&error)))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| bad(locate(&text, &error)))?;
        let folder = Environment::new(path.parent().unwrap_or(&path));
        let folder = folder.with("HOME", here.get("HOME").unwrap_or_default());
        config.resolve_paths(&folder).map_err(|error| bad(error.to_string()))?;
        config.history.check().map_err(|error| bad(error.to_string()))?;
        Ok(config)
    }

    /// Makes every path absolute, with `~` expanded.
    pub(super) fn resolve_paths(&mut self, env: &Environment) -> Result<()> {
        for switch in self.pools.iter_mut().flat_map(|pool| &mut pool.standin_switches) {
            *switch = resolve_standin_switch(switch, env);
        }
        let mut paths = vec![("state_dir", &mut self.state_dir)];
        paths.extend(self.installs.iter_mut().map(|path| ("installs", path)));
        paths.extend(self.recordings_dir.as_mut().map(|path| ("recordings_dir", path)));
        paths.extend(self.history.dir.as_mut().map(|path| ("history.dir", path)));
        paths.extend(self.token_file.as_mut().map(|path| ("token_file", path)));
        paths.extend(self.viewer_token_file.as_mut().map(|path| ("viewer_token_file", path)));
        paths.extend(self.peers.tls_ca.as_mut().map(|path| ("peers.tls_ca", path)));
        paths.extend(self.standin_maps.iter_mut().map(|path| ("standin_maps", path)));
        for pool in &mut self.pools {
            paths.extend(pool.install.as_mut().map(|path| ("pools.install", path)));
            paths.extend(pool.standin_maps.as_mut().map(|path| ("pools.standin_maps", path)));
        }
        // A bare name is a program on PATH.
        let probe = self.ros.probe.as_mut().filter(|probe| probe.components().count() != 1);
        paths.extend(probe.map(|path| ("ros.probe", path)));
        if let Some(tls) = &mut self.tls {
            paths.extend([("tls.cert", &mut tls.cert), ("tls.key", &mut tls.key)]);
            paths.extend(tls.client_ca.as_mut().map(|path| ("tls.client_ca", path)));
        }
        for (key, path) in paths {
            let problem = match path.as_os_str().as_encoded_bytes() {
                [] => "an empty path; give one, or leave the key out",
                [b'$', ..] => "a variable, which is not expanded; write the path, or start with ~",
                _ => {
                    *path = env.resolve(path);
                    continue;
                }
            };
            return Err(Error::invalid(format!("{key} has {problem}")));
        }
        Ok(())
    }
}

/// Reads the file that the configuration's `key` names.
pub(crate) fn read_file(key: &str, path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| {
        Error::invalid(format!("cannot read {key} {}: {}", path.display(), with_remedy(&error)))
    })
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
    let is_pools = text[before.len() - line.len()..].trim_start().starts_with("[pools");
    let cause = if is_pools { "start each pool with [[pools]]" } else { error.message() };
    format!("line {}{}: {cause}", before.split('\n').count(), key.unwrap_or_default())
}
