//! The recording store.

use carlad_launch::User;

use crate::{Config, Result};

#[derive(Debug)]
pub(crate) struct Store {}

impl Store {
    pub(crate) fn open(_: &Config, _: Option<&User>) -> Result<Self> {
        Ok(Self {})
    }
}
