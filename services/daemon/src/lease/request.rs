//! What a caller asks of a lease, checked.

use std::{ops::RangeInclusive, time::Duration};

use carlad_api::v1::{self, acquire_lease_request::Target};

use crate::{Error, Result, names::seconds_or};

const DEFAULT_TTL: Duration = Duration::from_secs(30);
pub(super) const TTL_SECONDS: RangeInclusive<u64> = 1..=86_400;
const MAX_TEXT_BYTES: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct LeaseRequest {
    pub holder: String,
    pub exclusive: bool,
    /// `None` if a call carries the lease.
    pub ttl: Option<Duration>,
    /// Ends the lease soon, unless someone shows that the grant reached them.
    pub provisional: bool,
    pub request_id: String,
    pub runs_command: bool,
}

impl LeaseRequest {
    pub(crate) fn of(request: &v1::AcquireLeaseRequest) -> Result<Self> {
        let ttl = seconds_or("ttl_seconds", request.ttl_seconds, DEFAULT_TTL)?;
        if !TTL_SECONDS.contains(&ttl.as_secs()) {
            return Err(Error::invalid(
                "ttl_seconds must be from 1 to 86400, or 0 for the default",
            ));
        }
        if request.holder.len().max(request.request_id.len()) > MAX_TEXT_BYTES {
            return Err(Error::invalid("holder and request_id take up to 256 bytes each"));
        }
        let is_shared = matches!(request.target, Some(Target::Server(_))) && !request.exclusive;
        if request.runs_command && is_shared {
            return Err(Error::invalid("runs_command may restart the server; also set exclusive"));
        }
        Ok(Self {
            holder: request.holder.clone(),
            exclusive: request.exclusive,
            ttl: Some(ttl),
            provisional: false,
            request_id: request.request_id.clone(),
            runs_command: request.runs_command,
        })
    }
}
