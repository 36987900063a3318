mod body;

use std::sync::Arc;

use carlad_api::v1::{
    self, ErrorReason,
    sensor_service_server::{SensorService, SensorServiceServer},
};
use tonic::{Request, Response, service::Routes};

use self::body::{SharedBodies, without_copies};
use super::{Api, Replies, Reply};
use crate::{
    Error, Result, capture,
    sensor::{self, Sensor},
};

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    let service = SensorServiceServer::new(api).max_decoding_message_size(message_limit);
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
        let lease = self.0.leases.active(&lease)?;
        self.uncancelled(|daemon| async move {
            let sensors = sensor::attach(&daemon, &lease, rig.unwrap_or_default()).await?;
            Ok(v1::AttachRigResponse { sensors: views(&sensors) })
        })
        .await
    }

    async fn list_sensors(
        &self,
        request: Request<v1::ListSensorsRequest>,
    ) -> Reply<v1::ListSensorsResponse> {
        let sensors = views(&self.0.leases.active(&request.get_ref().lease)?.rig.all());
        Ok(Response::new(v1::ListSensorsResponse { sensors }))
    }

    type StreamSensorsStream = Replies<v1::StreamSensorsResponse>;

    async fn stream_sensors(
        &self,
        request: Request<v1::StreamSensorsRequest>,
    ) -> Reply<Self::StreamSensorsStream> {
        self.streaming(sensor::stream(&self.0, request.into_inner()).await?).map(without_copies)
    }

    type StepStream = Replies<v1::StepResponse>;

    async fn step(&self, request: Request<v1::StepRequest>) -> Reply<Self::StepStream> {
        self.streaming(sensor::step(&self.0, request.into_inner()).await?).map(without_copies)
    }

    async fn stop_sensor(&self, request: Request<v1::StopSensorRequest>) -> Reply<v1::Sensor> {
        let (lease, id) = split(&request.get_ref().name)?;
        let sensor = self.0.leases.active(lease)?.rig.find(id)?;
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
            let (lease, id) = split(&name)?;
            let destroy = async {
                let lease = daemon.leases.active(lease)?;
                sensor::destroy(&lease, lease.rig.find(id)?).await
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
        self.uncancelled(|_| async move { lease.tear_down().await }).await
    }

    type CaptureStream = Replies<v1::CaptureResponse>;

    async fn capture(&self, request: Request<v1::CaptureRequest>) -> Reply<Self::CaptureStream> {
        self.streaming(capture::start(self.0.clone(), request.into_inner())?)
    }
}

fn views(sensors: &[Arc<Sensor>]) -> Vec<v1::Sensor> {
    sensors.iter().map(|sensor| sensor.view()).collect()
}

/// The lease's name and the ID in a sensor's name.
fn split(name: &str) -> Result<(&str, &str)> {
    name.split_once("/sensors/").ok_or_else(|| {
        Error::invalid(format!("{name:?} is no sensor's name, which is leases/ID/sensors/ID"))
    })
}
