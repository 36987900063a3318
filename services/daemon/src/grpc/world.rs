use bytes::Bytes;
use carlad_api::v1::{self, world_service_server::WorldService};
use carlad_dataset::weather::weather_view;
use carlad_wire::Command;
use futures::stream;
use tonic::{Request, Response};

use super::{Api, Replies, Reply, input};
use crate::{
    Error, convert,
    ops::{self, WorldName, world},
    sensor,
    simulator::AfterLoad,
};

const PIECE_BYTES: usize = 1 << 20;

#[tonic::async_trait]
impl WorldService for Api {
    async fn get_world(&self, request: Request<v1::GetWorldRequest>) -> Reply<v1::World> {
        Ok(Response::new(world::view(&*self.0.simulator(&request.get_ref().server)?).await?))
    }

    type ReadOpenDriveStream = Replies<v1::ReadOpenDriveResponse>;

    async fn read_open_drive(
        &self,
        request: Request<v1::ReadOpenDriveRequest>,
    ) -> Reply<Self::ReadOpenDriveStream> {
        let client = self.0.simulator(&request.get_ref().server)?.client()?;
        let text = Bytes::from(client.map_data().await.map_err(Error::from)?);
        let pieces = text.chunks(PIECE_BYTES).map(|piece| text.slice_ref(piece));
        let replies = pieces.map(|piece| Ok::<_, Error>(v1::ReadOpenDriveResponse { piece }));
        self.streaming(stream::iter(Vec::from_iter(replies)))
    }

    type ReadRoadsStream = Replies<v1::RoadNetwork>;

    async fn read_roads(
        &self,
        request: Request<v1::ReadRoadsRequest>,
    ) -> Reply<Self::ReadRoadsStream> {
        let simulator = self.0.simulator(&request.get_ref().server)?;
        // The result is kept for the next caller, also if this one goes away.
        let parts = ops::uncancelled(async move { simulator.roads().await }).await?;
        self.streaming(stream::iter(parts.map(Ok::<_, Error>)))
    }

    async fn list_maps(
        &self,
        request: Request<v1::ListMapsRequest>,
    ) -> Reply<v1::ListMapsResponse> {
        let maps = world::maps(&*self.0.simulator(&request.get_ref().server)?).await?;
        Ok(Response::new(v1::ListMapsResponse { maps }))
    }

    async fn load_map(&self, request: Request<v1::LoadMapRequest>) -> Reply<v1::World> {
        let v1::LoadMapRequest { server, lease, map } = request.into_inner();
        self.uncancelled(|daemon| async move {
            let guard = daemon.guard(&WorldName { server, lease }).await?;
            let limit = daemon.config.simulator.hang_grace;
            guard.change().await?.load_map(&map, AfterLoad::KeepSettings, limit).await?;
            let simulator = guard.simulator().clone();
            drop(guard);
            world::view(&simulator).await
        })
        .await
    }

    async fn update_world_settings(
        &self,
        request: Request<v1::UpdateWorldSettingsRequest>,
    ) -> Reply<v1::WorldSettings> {
        let v1::UpdateWorldSettingsRequest { lease, settings } = request.into_inner();
        self.uncancelled(|daemon| async move {
            let guard = daemon.lease_guard(&lease).await?;
            let applied = world::update_settings(&guard, settings.unwrap_or_default()).await?;
            Ok(convert::settings_view(&applied))
        })
        .await
    }

    async fn restore_world_settings(
        &self,
        request: Request<v1::RestoreWorldSettingsRequest>,
    ) -> Reply<v1::WorldSettings> {
        let lease = request.into_inner().lease;
        self.uncancelled(|daemon| async move {
            let guard = daemon.lease_guard(&lease).await?;
            guard.change().await?.restore_settings().await?;
            Ok(convert::settings_view(&guard.simulator().client()?.settings().await?))
        })
        .await
    }

    async fn set_weather(&self, request: Request<v1::SetWeatherRequest>) -> Reply<v1::Weather> {
        let v1::SetWeatherRequest { server, lease, weather } = request.into_inner();
        let weather = convert::weather(weather.ok_or_else(|| Error::invalid("give the weather"))?)?;
        self.uncancelled(|daemon| async move {
            let guard = daemon.guard(&WorldName { server, lease }).await?;
            guard.client()?.set_weather(weather).await?;
            Ok(weather_view(guard.simulator().client()?.weather().await?))
        })
        .await
    }

    async fn list_actors(
        &self,
        request: Request<v1::ListActorsRequest>,
    ) -> Reply<v1::ListActorsResponse> {
        let v1::ListActorsRequest { server, blueprint_prefix, page_size, page_token } =
            request.into_inner();
        let simulator = self.0.simulator(&server)?;
        let listing = world::list_actors(&simulator, &blueprint_prefix, page_size, &page_token);
        Ok(Response::new(listing.await?))
    }

    async fn get_vehicle_physics(
        &self,
        request: Request<v1::GetVehiclePhysicsRequest>,
    ) -> Reply<v1::VehiclePhysics> {
        let v1::GetVehiclePhysicsRequest { server, actor_id } = request.into_inner();
        Ok(Response::new(world::vehicle_physics(&*self.0.simulator(&server)?, actor_id).await?))
    }

    async fn spawn_actor(&self, request: Request<v1::SpawnActorRequest>) -> Reply<v1::Actor> {
        let v1::SpawnActorRequest { lease, blueprint, attributes, pose } = request.into_inner();
        self.uncancelled(|daemon| async move {
            world::spawn(&daemon.lease_guard(&lease).await?, &blueprint, &attributes, pose).await
        })
        .await
    }

    async fn destroy_actor(
        &self,
        request: Request<v1::DestroyActorRequest>,
    ) -> Reply<v1::DestroyActorResponse> {
        let v1::DestroyActorRequest { lease, actor_id } = request.into_inner();
        self.uncancelled(|daemon| async move {
            let guard = daemon.lease_guard(&lease).await?;
            let destroyed = sensor::destroy_with_sensors(&guard, actor_id).await?;
            Ok(v1::DestroyActorResponse { destroyed })
        })
        .await
    }

    async fn control_vehicle(&self, request: Request<v1::ControlVehicleRequest>) -> Reply<()> {
        let v1::ControlVehicleRequest { lease, actor_id, control } = request.into_inner();
        let control = convert::vehicle_control(control.unwrap_or_default())?;
        self.uncancelled(|daemon| async move {
            let guard = daemon.lease_guard(&lease).await?;
            Ok(guard.client()?.control_vehicle(actor_id, control).await?)
        })
        .await
    }

    async fn control_walker(&self, request: Request<v1::ControlWalkerRequest>) -> Reply<()> {
        let v1::ControlWalkerRequest { lease, actor_id, control } = request.into_inner();
        let control = convert::walker_control(control.unwrap_or_default())?;
        self.uncancelled(|daemon| async move {
            let command = Command::walker_control(actor_id, control);
            daemon.lease_guard(&lease).await?.apply("the walker's control", &[command]).await
        })
        .await
    }

    async fn move_actor(&self, request: Request<v1::MoveActorRequest>) -> Reply<()> {
        let (lease, actor_id, commands) = input::movement(request.into_inner())?;
        self.uncancelled(|daemon| async move {
            world::move_actor(&daemon.lease_guard(&lease).await?, actor_id, &commands).await
        })
        .await
    }
}
