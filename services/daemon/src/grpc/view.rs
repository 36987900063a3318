use carlad_api::v1::{self, view_service_server::ViewService};
use futures::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{Error, auth::Access, names::sensor_in, ops, sensor::Rig};

#[tonic::async_trait]
impl ViewService for Api {
    type WatchFleetStream = Replies<v1::FleetUpdate>;

    async fn watch_fleet(
        &self,
        request: Request<v1::WatchFleetRequest>,
    ) -> Reply<Self::WatchFleetStream> {
        let read_only = request.extensions().get() == Some(&Access::Viewer);
        let updates = self.0.clone().watch_fleet(request.get_ref().frame_rates);
        self.streaming(updates.map(move |it| Ok::<_, Error>(v1::FleetUpdate { read_only, ..it })))
    }

    type WatchWorldStream = Replies<v1::WorldUpdate>;

    async fn watch_world(
        &self,
        request: Request<v1::WatchWorldRequest>,
    ) -> Reply<Self::WatchWorldStream> {
        let v1::WatchWorldRequest { server, rate_hz } = request.into_inner();
        self.streaming(self.0.clone().watch_world(&server, rate_hz).await?)
    }

    async fn get_preview(&self, request: Request<v1::GetPreviewRequest>) -> Reply<v1::Preview> {
        let v1::GetPreviewRequest { name, known_frame } = request.into_inner();
        let (lease, id) = sensor_in(&name)?;
        let sensor = Rig::of(&*self.0.leases.active(lease)?).find(id)?;
        Ok(Response::new(self.0.sensors.preview(sensor, known_frame).await?))
    }

    type ReadMapRoadsStream = Replies<v1::RoadNetwork>;

    async fn read_map_roads(
        &self,
        request: Request<v1::ReadMapRoadsRequest>,
    ) -> Reply<Self::ReadMapRoadsStream> {
        let (daemon, map) = (self.0.clone(), request.into_inner().map);
        let parts = ops::uncancelled(async move { daemon.map_roads(&map).await }).await?;
        self.streaming(stream::iter(parts).map(Ok::<_, Error>))
    }
}
