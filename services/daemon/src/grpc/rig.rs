use carlad_api::v1::{
    self, ErrorReason,
    parse_rig_request::Axes,
    rig_service_server::{RigService, RigServiceServer},
};
use carlad_dataset::rig;
use tokio::task::spawn_blocking;
use tonic::{Request, Response, service::Routes};

use super::{Api, Reply};
use crate::{Error, Result};

/// Keeps the cause of an error inside the length of a status.
const MAX_NAME_BYTES: usize = 255;

pub(super) fn route(routes: Routes, api: Api, message_limit: usize) -> Routes {
    routes.add_service(accepting!(RigServiceServer::new(api), message_limit))
}

#[tonic::async_trait]
impl RigService for Api {
    async fn parse_rig(
        &self,
        request: Request<v1::ParseRigRequest>,
    ) -> Reply<v1::ParseRigResponse> {
        let parsed = spawn_blocking(|| parse(request.into_inner())).await.map_err(Error::from)?;
        Ok(Response::new(parsed?))
    }
}

fn parse(request: v1::ParseRigRequest) -> Result<v1::ParseRigResponse> {
    let v1::ParseRigRequest { content, file_name, parent, vehicle, axes } = request;
    let mut options = rig::Options::default();
    options.parent = parent;
    options.vehicle = Some(vehicle).filter(|id| !id.is_empty());
    options.axes = match Axes::try_from(axes) {
        Ok(Axes::Unspecified) => None,
        Ok(Axes::Carla) => Some(rig::Axes::Carla),
        Ok(Axes::Ros) => Some(rig::Axes::Ros),
        Err(_) => Err(Error::invalid(format!("axes is {axes}; give CARLA or ROS, or none")))?,
    };
    let mut notes = Vec::new();
    let parsed = rig::from_bytes(&content, file_name.as_ref(), &options, &mut notes);
    let warnings: Vec<_> = notes.iter().map(|note| rig::without_flags(note)).collect();
    match parsed {
        Ok(rig) => {
            let objects =
                rig::objects_from_bytes(&content, file_name.as_ref(), &options, &mut notes);
            let live_bag = objects.ok().map(|objects| objects.live_bag());
            Ok(v1::ParseRigResponse { rig: Some(rig), warnings, live_bag })
        }
        Err(error) => Err(refusal(&file_name, &error, &warnings)),
    }
}

/// The warnings come along, as they say why a file has no sensor left.
fn refusal(file_name: &str, error: &rig::Error, warnings: &[String]) -> Error {
    let name = &file_name[..file_name.floor_char_boundary(MAX_NAME_BYTES)];
    let mut message = format!("cannot use the rig {name}").trim_end().to_owned();
    for cause in std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source()) {
        message += ": ";
        message += rig::without_flags(&cause.to_string()).trim_end();
    }
    if !warnings.is_empty() {
        message += &format!(" ({})", warnings.join("; "));
    }
    Error::new(ErrorReason::InvalidRig, message)
}
