//! What every task of the node shares: the daemon, the parameters and the log.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use carlad_api::text::printable;
use carlad_api::{Client, ConnectOptions, v1::ErrorReason};
use tokio::sync::watch;
use tonic::Status;

use super::parameters::Parameters;

pub struct Bridge {
    pub client: Client,
    pub connection: ConnectOptions,
    logger: String,
    parameters: Arc<Mutex<Parameters>>,
    /// The server that a pool gave to the rig.
    pooled: Mutex<Option<Target>>,
    /// Signalled when [`Self::target`] changes.
    pub server_changed: watch::Sender<()>,
}

/// A server, and the daemon that has it.
#[derive(Clone)]
pub struct Target {
    pub client: Client,
    pub server: String,
}

impl Bridge {
    pub fn new(logger: &str, parameters: Arc<Mutex<Parameters>>) -> Result<Self> {
        let connection = ConnectOptions::from_env();
        Ok(Self {
            client: Client::new(&connection)?,
            connection,
            logger: logger.into(),
            parameters,
            pooled: Mutex::default(),
            server_changed: watch::Sender::new(()),
        })
    }

    pub fn parameters(&self) -> MutexGuard<'_, Parameters> {
        self.parameters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The server that this node stands for. `None` until a pool has given one.
    pub fn target(&self) -> Option<Target> {
        let parameters = self.parameters();
        if parameters.pool.is_empty() {
            return Some(Target { client: self.client.clone(), server: parameters.server.clone() });
        }
        self.pooled.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_pooled(&self, target: Option<Target>) {
        *self.pooled.lock().unwrap_or_else(PoisonError::into_inner) = target;
        self.server_changed.send_replace(());
    }

    /// Describes a failed call. Adds advice to a transport error; the daemon's errors have their
    /// own.
    pub fn explain(&self, status: &Status) -> String {
        match carlad_api::error_reason(status) {
            Some(ErrorReason::InstallNotFound) => format!(
                "{}. For the bridge, set launch.install or launch.standin; a launch file takes \
                 standin:=0.9.16",
                status.message()
            ),
            Some(_) => status.message().to_owned(),
            None if status.code() == tonic::Code::Unimplemented => {
                "the daemon is older than this bridge; upgrade it".into()
            }
            None => format!(
                "cannot reach carlad at {} ({}); check that it runs, and CARLAD_ADDR",
                self.connection.address,
                status.message()
            ),
        }
    }

    pub fn explain_any(&self, error: &anyhow::Error) -> String {
        let text = |cause: &(dyn std::error::Error + 'static)| {
            cause.downcast_ref().map_or_else(|| cause.to_string(), |status| self.explain(status))
        };
        let own =
            error.chain().position(|cause| cause.is::<Status>()).map_or(usize::MAX, |at| at + 1);
        Vec::from_iter(error.chain().take(own).map(text)).join(": ")
    }

    pub fn info(&self, text: impl AsRef<str>) {
        r2r::log_info!(&self.logger, "{}", printable(text.as_ref()));
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        r2r::log_warn!(&self.logger, "{}", printable(text.as_ref()));
    }

    pub fn error(&self, text: impl AsRef<str>) {
        r2r::log_error!(&self.logger, "{}", printable(text.as_ref()));
    }
}
