use carlad_api::v1::{
    self, ErrorReason, acquire_lease_request::Target, lease::EndReason,
    lease_service_server::LeaseService,
};
use futures::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{
    Error,
    lease::Wish,
    names::{id_in, page},
};

#[tonic::async_trait]
impl LeaseService for Api {
    async fn acquire_lease(&self, request: Request<v1::AcquireLeaseRequest>) -> Reply<v1::Lease> {
        let request = request.into_inner();
        let wish = Wish::of(&request)?;
        let lease = match &request.target {
            Some(Target::Server(name)) => self.0.leases.grant(&self.0.servers.get(name)?, wish),
            Some(Target::Pool(name)) => {
                Err(Error::new(ErrorReason::PoolNotFound, format!("there is no pool {name:?}")))
            }
            None => Err(Error::invalid("name a server or a pool to lease")),
        };
        Ok(Response::new(lease?.view()))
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
        let last = async move { hold.lease().finished().await.map(|()| hold.lease().view()) };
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
}
