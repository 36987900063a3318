//! Turns requests into the daemon's typed inputs.

use std::time::Duration;

use carlad_api::v1::{self, DatasetFormat, PngCompression};
use carlad_dataset::{
    Span,
    picture::{PictureOptions, Png},
};
use carlad_wire::{ActorId, Command};

use crate::{
    Error, Result, convert,
    names::seconds_or,
    ops::{Capture, Play, SensorSource, WorldName},
    recorder::{RecordOptions, Target},
    replay::{PlayOptions, ReplaySource, WeatherChoice},
    selector::Selector,
    sensor::{ActorChoice, Packing, StepOptions, Steps, StreamOptions, sensor_timeout},
};

const MAX_REQUEST_ID_BYTES: usize = 256;

pub(super) fn play(request: v1::PlayReplayRequest) -> Result<(WorldName, Play)> {
    use v1::play_replay_request::Source::{Recording, ServerPath};
    let v1::PlayReplayRequest { server, lease, source, options, request_id } = request;
    if request_id.len() > MAX_REQUEST_ID_BYTES {
        return Err(Error::invalid(format!("request_id takes up to {MAX_REQUEST_ID_BYTES} bytes")));
    }
    let source = match source.ok_or_else(no_recording)? {
        Recording(name) => ReplaySource::Stored(name),
        ServerPath(path) => ReplaySource::ServerPath(path),
    };
    let given = options.unwrap_or_default();
    let options = PlayOptions {
        start_seconds: given.start_seconds,
        duration_seconds: given.duration_seconds,
        time_factor: given.time_factor.unwrap_or(1.0),
        follow: followed(given.follow.as_ref()),
        map_override: non_empty(given.map_override),
        keep_scene: given.keep_scene,
        ignore_hero: given.ignore_hero,
        replay_sensors: given.replay_sensors,
        replay_spectator: given.replay_spectator,
        replay_weather: given.replay_weather,
        weather: weather(given.weather, given.replay_weather)?,
        substitutes: given.substitutes,
        refuse_substitutes: given.refuse_substitutes,
        sample_rate: None,
    };
    Ok((WorldName { server, lease }, Play { source, options, request_id }))
}

pub(super) fn capture(request: v1::CaptureRequest) -> Result<(WorldName, Capture)> {
    use v1::capture_request::Source::{Recording, ServerPath};
    let v1::CaptureRequest { server, lease, source, rig, options } = request;
    let mut given = options.unwrap_or_default();
    let format = DatasetFormat::try_from(given.format).map_err(|_| {
        Error::invalid(format!("this daemon knows no format {}; upgrade it", given.format))
    })?;
    let pictures = dataset_pictures(&given)?;
    let has_bag = given.bag.as_ref().is_some_and(|bag| *bag != v1::BagOptions::default());
    if format != DatasetFormat::Mcap && has_bag {
        return Err(Error::invalid("the bag's options are only for MCAP; ask for that format"));
    }
    if format == DatasetFormat::Mcap && (given.labels || pictures != PictureOptions::default()) {
        return Err(Error::invalid(
            "labels and picture files are only for a folder; ask for that format",
        ));
    }
    given.rate_hz = Span::checked_rate(given.rate_hz)?;
    let capture = Capture {
        source: match source.ok_or_else(no_recording)? {
            Recording(name) => ReplaySource::Stored(name),
            ServerPath(path) => ReplaySource::ServerPath(path),
        },
        replay: PlayOptions {
            start_seconds: given.start_seconds,
            duration_seconds: given.duration_seconds,
            follow: followed(given.follow.as_ref()),
            map_override: non_empty(given.map_override.clone()),
            replay_weather: given.replay_weather,
            weather: weather(given.weather.clone(), given.replay_weather)?,
            substitutes: given.substitutes.clone(),
            refuse_substitutes: given.refuse_substitutes,
            ..PlayOptions::default()
        },
        rig: rig.unwrap_or_default(),
        stepping: StepOptions::new(given.rate_hz.recip(), given.sensor_timeout_seconds)?,
        pictures,
        options: given,
    };
    Ok((WorldName { server, lease }, capture))
}

fn dataset_pictures(given: &v1::CaptureOptions) -> Result<PictureOptions> {
    let png = match PngCompression::try_from(given.png_compression) {
        Ok(PngCompression::Unspecified) => None,
        Ok(PngCompression::Fast) => Some(Png::Fast),
        Ok(PngCompression::Small) => Some(Png::Small),
        Err(_) => {
            return Err(Error::invalid("this daemon knows no such png_compression; upgrade it"));
        }
    };
    Ok(PictureOptions { jpeg_quality: Packing::new(true, given.pictures)?.jpeg_quality(), png })
}

pub(super) fn record(request: v1::StartRecorderRequest) -> Result<(WorldName, RecordOptions)> {
    use v1::start_recorder_request::Target::{RecordingId, ServerFile};
    let v1::StartRecorderRequest { server, lease, target, duration_seconds, additional_data } =
        request;
    let target = match target.ok_or_else(|| Error::invalid("give a recording_id to record to"))? {
        RecordingId(name) => Target::in_store(&name)?,
        ServerFile(name) => Target::on_server(&name)?,
    };
    let duration = seconds_or("duration_seconds", duration_seconds, Duration::ZERO)?;
    Ok((WorldName { server, lease }, RecordOptions { target, duration, additional_data }))
}

pub(super) fn stream(request: v1::StreamSensorsRequest) -> Result<(SensorSource, StreamOptions)> {
    use v1::stream_sensors_request::Source::{Lease, Server};
    let options = StreamOptions {
        sensor_ids: request.sensor_ids,
        frame_limit: request.frame_limit,
        packing: Packing::new(request.whole_frames, request.pictures)?,
        sensor_timeout: sensor_timeout(request.sensor_timeout_seconds)?,
    };
    let source = match request.source.ok_or_else(no_source)? {
        Lease(name) => leased(name, request.rig)?,
        Server(name) => SensorSource::Server { name, rig: Some(request.rig.unwrap_or_default()) },
    };
    Ok((source, options))
}

pub(super) fn step(request: v1::StepRequest) -> Result<(SensorSource, Steps)> {
    use v1::step_request::Source::{Lease, Server};
    let ticked_frame = ticked_frame(&request)?;
    let options = StepOptions::new(request.fixed_delta_seconds, request.sensor_timeout_seconds)?;
    let vehicles = (request.controls.into_iter())
        .map(|(id, control)| Ok(Command::VehicleControl(id, convert::vehicle_control(control)?)));
    let walkers = (request.walker_controls.into_iter())
        .map(|(id, control)| Ok(Command::walker_control(id, convert::walker_control(control)?)));
    let steps = Steps {
        count: request.count.max(1),
        ticked_frame,
        options: options.with_traffic(!request.skip_traffic_manager),
        controls: vehicles.chain(walkers).collect::<Result<_>>()?,
        actors: ActorChoice {
            vehicles_and_walkers: request.include_actors && request.actor_ids.is_empty(),
            ids: request.actor_ids.into_iter().zip(0..).collect(),
            traffic_lights: request.include_traffic_lights,
        },
        packing: Packing::new(request.whole_frames, request.pictures)?,
    };
    let source = match request.source.ok_or_else(no_source)? {
        Lease(name) => leased(name, request.rig)?,
        Server(name) => SensorSource::Server { name, rig: request.rig },
    };
    Ok((source, steps))
}

/// Refuses what only a step of carlad's own can do.
fn ticked_frame(request: &v1::StepRequest) -> Result<Option<u64>> {
    let conflicts = [
        ("server", matches!(request.source, Some(v1::step_request::Source::Server(_)))),
        ("count", request.count > 1),
        ("fixed_delta_seconds", request.fixed_delta_seconds != 0.0),
        ("controls", !request.controls.is_empty()),
        ("walker_controls", !request.walker_controls.is_empty()),
    ];
    match (request.ticked_frame, conflicts.into_iter().find(|(_, is_set)| *is_set)) {
        (0, _) => Ok(None),
        (frame, None) => Ok(Some(frame)),
        (_, Some((field, _))) => Err(Error::invalid(format!(
            "ticked_frame asks for one frame of a lease, which has already run; leave out {field}"
        ))),
    }
}

/// The lease, the actor, and the commands that move it.
pub(super) fn movement(request: v1::MoveActorRequest) -> Result<(String, ActorId, Vec<Command>)> {
    let v1::MoveActorRequest { lease, actor_id: id, pose, velocity, angular_velocity } = request;
    let mut commands = Vec::new();
    if let Some(pose) = pose {
        commands.push(Command::Transform(id, convert::transform(pose)?));
    }
    if let Some(linear) = velocity {
        commands.push(Command::velocity(id, convert::vector("velocity", linear)?));
    }
    if let Some(angular) = angular_velocity {
        commands.push(Command::angular_velocity(id, convert::vector("angular_velocity", angular)?));
    }
    if commands.is_empty() {
        return Err(Error::invalid("give a pose, a velocity or an angular_velocity"));
    }
    Ok((lease, id, commands))
}

fn leased(name: String, rig: Option<v1::Rig>) -> Result<SensorSource> {
    match rig {
        Some(_) => Err(Error::invalid("a rig goes with a server; on a lease, use AttachRig first")),
        None => Ok(SensorSource::Lease(name)),
    }
}

/// The id 0 is no actor.
fn followed(selector: Option<&v1::ActorSelector>) -> Option<Selector> {
    Selector::of(selector).filter(|selector| *selector != Selector::Id(0))
}

fn weather(text: String, replays_weather: bool) -> Result<Option<WeatherChoice>> {
    if replays_weather && !text.is_empty() {
        return Err(Error::invalid("the recorded weather would replace the given one; drop one"));
    }
    non_empty(text).map(|text| text.parse()).transpose()
}

fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn no_recording() -> Error {
    Error::invalid("give a recording, or a server_path")
}

fn no_source() -> Error {
    Error::invalid("name a lease or a server")
}
