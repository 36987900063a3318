use std::time::Duration;

use carlad_api::{
    deadline,
    v1::{
        self, acquire_lease_request::Target, lease::EndReason, lease_service_server::LeaseService,
    },
};
use futures::{StreamExt, stream};
use tonic::{Request, Response, metadata::MetadataMap};

use super::{Api, Replies, Reply};
use crate::{
    Error,
    lease::LeaseRequest,
    names::{id_in, page},
};

#[tonic::async_trait]
impl LeaseService for Api {
    async fn acquire_lease(&self, request: Request<v1::AcquireLeaseRequest>) -> Reply<v1::Lease> {
        let wait_limit = wait_limit(request.metadata());
        let (daemon, request) = (&self.0, request.into_inner());
        let lease = match &request.target {
            Some(Target::Server(name)) => {
                let wanted = LeaseRequest::of(&request)?;
                daemon.leases.grant(&daemon.servers.get(name)?, wanted)?
            }
            Some(Target::Launch(spec)) => {
                daemon.leases.launch(spec.clone(), LeaseRequest::of(&request)?).await?
            }
            Some(Target::Pool(name)) => {
                let acquiring = daemon.pools.acquire(name, &request, wait_limit);
                let served = daemon.closed.run_until_cancelled(acquiring).await;
                return Ok(Response::new(served.ok_or_else(Error::shutting_down)??));
            }
            None => Err(Error::invalid("name a server, a pool or a launch to lease"))?,
        };
        lease.journalled().await?;
        Ok(Response::new(lease.view()))
    }

    async fn get_lease(&self, request: Request<v1::GetLeaseRequest>) -> Reply<v1::Lease> {
        Ok(Response::new(self.0.leases.view(&request.get_ref().name)?))
    }

    async fn list_leases(
        &self,
        request: Request<v1::ListLeasesRequest>,
    ) -> Reply<v1::ListLeasesResponse> {
        let v1::ListLeasesRequest { server, page_size, page_token } = request.into_inner();
        let mut leases = self.0.leases.list();
        leases.retain(|lease| server.is_empty() || lease.server.id == id_in("servers", &server));
        let (leases, next_page_token) =
            page(leases, |lease| lease.id.clone(), page_size, &page_token);
        let leases = leases.iter().map(|lease| lease.view()).collect();
        Ok(Response::new(v1::ListLeasesResponse { leases, next_page_token }))
    }

    async fn keep_lease_alive(
        &self,
        request: Request<v1::KeepLeaseAliveRequest>,
    ) -> Reply<v1::Lease> {
        let lease = self.0.leases.active(&request.get_ref().name)?;
        lease.keep_alive()?;
        Ok(Response::new(lease.view()))
    }

    type HoldLeaseStream = Replies<v1::Lease>;

    async fn hold_lease(
        &self,
        request: Request<v1::HoldLeaseRequest>,
    ) -> Reply<Self::HoldLeaseStream> {
        let hold = self.0.leases.active(&request.get_ref().name)?.hold();
        let first = stream::iter([Ok(hold.lease().view())]);
        let leases = self.0.leases.clone();
        let last = async move {
            hold.lease().finished().await?;
            leases.view(&hold.lease().id)
        };
        self.streaming(first.chain(stream::once(last)))
    }

    async fn release_lease(&self, request: Request<v1::ReleaseLeaseRequest>) -> Reply<v1::Lease> {
        let name = request.into_inner().name;
        if let Some(lease) = self.0.leases.find(&name) {
            lease.end(EndReason::Released, "it was released");
            lease.finished().await?;
        }
        Ok(Response::new(self.0.leases.view(&name)?))
    }

    async fn vacate_lease(&self, request: Request<v1::VacateLeaseRequest>) -> Reply<v1::Lease> {
        let name = request.into_inner().name;
        self.0.leases.find(&name).inspect(|lease| lease.vacate());
        Ok(Response::new(self.0.leases.view(&name)?))
    }

    async fn list_pools(&self, _: Request<v1::ListPoolsRequest>) -> Reply<v1::ListPoolsResponse> {
        Ok(Response::new(v1::ListPoolsResponse { pools: self.0.pools.views() }))
    }
}

/// How long a call may wait, so that its answer still arrives before its deadline.
fn wait_limit(metadata: &MetadataMap) -> Option<Duration> {
    let timeout = deadline::timeout(metadata.as_ref())?;
    Some(timeout - (timeout / 4).min(Duration::from_secs(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_a_little_before_the_deadline() {
        for (header, millis) in [
            ("2M", Some(119_000)),
            ("400m", Some(300)),
            ("2000000u", Some(1500)),
            ("", None),
            ("5x", None),
        ] {
            let mut metadata = MetadataMap::new();
            metadata.insert("grpc-timeout", header.parse().unwrap());
            assert_eq!(wait_limit(&metadata), millis.map(Duration::from_millis), "{header}");
        }
    }
}
