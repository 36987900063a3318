use std::sync::Arc;

use carlad_api::v1::{
    self, ErrorReason,
    sensor_service_server::{SensorService, SensorServiceServer},
};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response, service::Routes};

use super::{
    Api, Replies, Reply,
    body::{SharedBodies, without_copies},
    input,
};
use crate::{
    Error,
    lease::Undone,
    names::sensor_in,
    sensor::{self, Rig, Sensor},
};

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    let service = accepting!(SensorServiceServer::new(api), message_limit);
    routes.add_service(SharedBodies(service))
}

#[tonic::async_trait]
impl SensorService for Api {
    async fn list_blueprints(
        &self,
        request: Request<v1::ListBlueprintsRequest>,
    ) -> Reply<v1::ListBlueprintsResponse> {
        let v1::ListBlueprintsRequest { server, prefix } = request.into_inner();
        let blueprints = sensor::blueprints(&*self.0.simulator(&server)?, &prefix).await?;
        Ok(Response::new(v1::ListBlueprintsResponse { blueprints }))
    }

    async fn attach_rig(
        &self,
        request: Request<v1::AttachRigRequest>,
    ) -> Reply<v1::AttachRigResponse> {
        let v1::AttachRigRequest { lease, rig } = request.into_inner();
        self.uncancelled(|daemon| async move {
            let guard = daemon.lease_guard(&lease).await?;
            let (sensors, warnings) = daemon.attach_rig(&guard, rig.unwrap_or_default()).await?;
            Ok(v1::AttachRigResponse { sensors: views(&sensors), warnings })
        })
        .await
    }

    async fn list_sensors(
        &self,
        request: Request<v1::ListSensorsRequest>,
    ) -> Reply<v1::ListSensorsResponse> {
        let sensors = views(&Rig::of(&*self.0.leases.active(&request.get_ref().lease)?).all());
        Ok(Response::new(v1::ListSensorsResponse { sensors }))
    }

    type StreamSensorsStream = Replies<v1::StreamSensorsResponse>;

    async fn stream_sensors(
        &self,
        request: Request<v1::StreamSensorsRequest>,
    ) -> Reply<Self::StreamSensorsStream> {
        let (source, options) = input::stream(request.into_inner())?;
        self.streaming(self.0.stream_sensors(source, options).await?).map(without_copies)
    }

    type StepStream = Replies<v1::StepResponse>;

    async fn step(&self, request: Request<v1::StepRequest>) -> Reply<Self::StepStream> {
        let (source, steps) = input::step(request.into_inner())?;
        let batches = self.0.step(source, steps).await?;
        let events =
            batches.map_ok(|events| stream::iter(events).map(Ok::<_, Error>)).try_flatten();
        self.streaming(events.map_ok(|event| v1::StepResponse { event: Some(event) }))
            .map(without_copies)
    }

    async fn stop_sensor(&self, request: Request<v1::StopSensorRequest>) -> Reply<v1::Sensor> {
        let (lease, id) = sensor_in(&request.get_ref().name)?;
        let sensor = Rig::of(&*self.0.leases.active(lease)?).find(id)?;
        self.uncancelled(|_| async move {
            sensor.stop().await;
            Ok(sensor.view())
        })
        .await
    }

    async fn destroy_sensor(
        &self,
        request: Request<v1::DestroySensorRequest>,
    ) -> Reply<v1::DestroySensorResponse> {
        let name = request.into_inner().name;
        self.uncancelled(|daemon| async move {
            let (lease, id) = sensor_in(&name)?;
            let destroy = async {
                let guard = daemon.lease_guard(lease).await?;
                sensor::destroy(&guard, Rig::of(guard.require_lease()?).find(id)?).await
            };
            let destroyed = match destroy.await {
                Err(error) if error.reason() == ErrorReason::LeaseEnded => false,
                outcome => outcome?,
            };
            Ok(v1::DestroySensorResponse { destroyed })
        })
        .await
    }

    async fn tear_down(
        &self,
        request: Request<v1::TearDownRequest>,
    ) -> Reply<v1::TearDownResponse> {
        let lease = self.0.leases.active(&request.get_ref().lease)?;
        self.uncancelled(|_| async move {
            let Undone { destroyed, settings_restored } = lease.tear_down().await?;
            Ok(v1::TearDownResponse { destroyed_count: destroyed, settings_restored })
        })
        .await
    }

    type CaptureStream = Replies<v1::CaptureResponse>;

    async fn capture(&self, request: Request<v1::CaptureRequest>) -> Reply<Self::CaptureStream> {
        let (world, capture) = input::capture(request.into_inner())?;
        self.streaming(self.0.clone().capture(&world, capture).await?)
    }
}

fn views(sensors: &[Arc<Sensor>]) -> Vec<v1::Sensor> {
    sensors.iter().map(|sensor| sensor.view()).collect()
}
