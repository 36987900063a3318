use carlad_api::v1::{self, world_service_server::WorldService};
use tonic::{Request, Response};

use super::{Api, Reply};
use crate::{Error, convert, simulator::AfterLoad, world};

#[tonic::async_trait]
impl WorldService for Api {
    async fn get_world(&self, request: Request<v1::GetWorldRequest>) -> Reply<v1::World> {
        Ok(Response::new(world::view(&*self.0.simulator(&request.get_ref().server)?).await?))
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
            let access = daemon.access(&server, &lease)?;
            let (simulator, limit) = (&access.simulator, daemon.config.simulator.hang_grace);
            simulator.load_map(&map, AfterLoad::KeepSettings, limit).await?;
            world::view(simulator).await
        })
        .await
    }

    async fn update_world_settings(
        &self,
        request: Request<v1::UpdateWorldSettingsRequest>,
    ) -> Reply<v1::WorldSettings> {
        let v1::UpdateWorldSettingsRequest { lease, settings } = request.into_inner();
        let lease = self.0.leases.active(&lease)?;
        self.uncancelled(|_| async move {
            let applied = world::update_settings(&lease, settings.unwrap_or_default()).await?;
            Ok(convert::settings_view(&applied))
        })
        .await
    }

    async fn set_weather(&self, request: Request<v1::SetWeatherRequest>) -> Reply<v1::Weather> {
        let v1::SetWeatherRequest { server, lease, weather } = request.into_inner();
        let weather = convert::weather(weather.ok_or_else(|| Error::invalid("give the weather"))?)?;
        let access = self.0.access(&server, &lease)?;
        let client = access.simulator.client()?;
        client.set_weather(weather).await.map_err(Error::from)?;
        Ok(Response::new(convert::weather_view(client.weather().await.map_err(Error::from)?)))
    }

    async fn list_actors(
        &self,
        request: Request<v1::ListActorsRequest>,
    ) -> Reply<v1::ListActorsResponse> {
        let simulator = self.0.simulator(&request.get_ref().server)?;
        Ok(Response::new(world::list_actors(&simulator, request.get_ref()).await?))
    }

    async fn spawn_actor(&self, request: Request<v1::SpawnActorRequest>) -> Reply<v1::Actor> {
        let lease = self.0.leases.active(&request.get_ref().lease)?;
        self.uncancelled(|_| async move { world::spawn(&lease, request.into_inner()).await }).await
    }

    async fn destroy_actor(
        &self,
        request: Request<v1::DestroyActorRequest>,
    ) -> Reply<v1::DestroyActorResponse> {
        let v1::DestroyActorRequest { lease, actor_id } = request.into_inner();
        let lease = self.0.leases.active(&lease)?;
        self.uncancelled(|_| async move {
            let count = lease.change().await?.destroy_actors(&[actor_id]).await?;
            Ok(v1::DestroyActorResponse { destroyed: count > 0 })
        })
        .await
    }

    async fn control_vehicle(&self, request: Request<v1::ControlVehicleRequest>) -> Reply<()> {
        let v1::ControlVehicleRequest { lease, actor_id, control } = request.into_inner();
        let control = convert::vehicle_control(control.unwrap_or_default())?;
        let client = self.0.leases.active(&lease)?.simulator.client()?;
        Ok(Response::new(client.control_vehicle(actor_id, control).await.map_err(Error::from)?))
    }
}
