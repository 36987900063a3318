//! The recording store, the recorder and the queries.

mod command_line;
mod confinement;
mod privacy;
mod queries;
mod real;
mod recorder;
mod stalls;
mod transfers;

use std::{fs, io::Cursor, path::PathBuf};

use carlad_api::{Client, v1};
use carlad_recording::{
    ActorKind, Attribute, Contact, Frame, Header, PacketOrder, Pose, Position, SCENERY, Spawn,
    Vector, Width, Writer,
};
use futures::{TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tonic::{Response, Status, Streaming};

use crate::support::*;

const HERO: u32 = 7;
const PARKED: u32 = 8;
const WALKER: u32 = 9;

/// At 10 frames a second, the hero drives 1 m a frame past a parked car and a walker. It hits the
/// walker in frames 4 and 5 and the scenery in frame 8; the walker is destroyed in frame 10.
fn drive_in(frames: u32, width: Width, order: PacketOrder) -> Vec<u8> {
    let header = Header::new("Town03", 1_700_000_000);
    let mut writer = Writer::new(Cursor::new(Vec::new()), &header, width, order).unwrap();
    let spawn = |id, kind, blueprint: &str, role: &str| Spawn {
        id,
        kind,
        blueprint: blueprint.into(),
        attributes: vec![Attribute { type_code: 3, key: "role_name".into(), value: role.into() }],
        ..Default::default()
    };
    let at = |id, x, y| Position {
        id,
        pose: Pose { location: Vector { x, y, z: 0.0 }, ..Default::default() },
    };
    let hit = |other| Contact { actor: HERO, other, actor_is_hero: true, ..Default::default() };
    let [hero, parked, walker] = match width {
        Width::F32 => ["vehicle.tesla.model3", "vehicle.audi.tt", "walker.pedestrian.0001"],
        Width::F64 => ["vehicle.lincoln.mkz", "vehicle.mini.cooper", "walker.pedestrian.0015"],
    };
    for number in 1..=frames {
        let mut frame = Frame::at(f64::from(number - 1) / 10.0);
        frame.positions = vec![at(HERO, f64::from(number), 0.0), at(PARKED, 5.0, 4.0)];
        frame.positions.extend((number < 10).then(|| at(WALKER, 4.0, 1.0)));
        match number {
            1 => frame.spawns.extend([
                spawn(HERO, ActorKind::Vehicle, hero, "hero"),
                spawn(PARKED, ActorKind::Vehicle, parked, "=parked"),
                spawn(WALKER, ActorKind::Walker, walker, ""),
            ]),
            4 | 5 => frame.contacts.push(hit(WALKER)),
            8 => frame.contacts.push(hit(SCENERY)),
            10 => frame.destroyed.push(WALKER),
            _ => {}
        }
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn drive(frames: u32) -> Vec<u8> {
    drive_in(frames, Width::F32, PacketOrder::DoorsLast)
}

fn cut_off(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 9);
    bytes
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first message of an upload of `bytes`, without any of them.
fn upload_header(id: &str, bytes: &[u8]) -> v1::UploadRecordingRequest {
    v1::UploadRecordingRequest {
        recording_id: id.into(),
        size_bytes: bytes.len() as u64,
        sha256: sha256(bytes),
        ..Default::default()
    }
}

fn chunk(bytes: &[u8]) -> v1::UploadRecordingRequest {
    v1::UploadRecordingRequest { data: bytes.to_vec().into(), ..Default::default() }
}

async fn send(
    client: &Client,
    first: v1::UploadRecordingRequest,
    bytes: &[u8],
) -> Result<v1::Recording, Status> {
    let chunks: Vec<_> = [first].into_iter().chain(bytes.chunks(1 << 20).map(chunk)).collect();
    Ok(soon(client.recordings().upload_recording(stream::iter(chunks))).await?.into_inner())
}

async fn upload(client: &Client, id: &str, bytes: &[u8]) -> Result<v1::Recording, Status> {
    send(client, upload_header(id, bytes), bytes).await
}

async fn download(client: &Client, name: &str) -> Result<Vec<u8>, Status> {
    let request = v1::DownloadRecordingRequest { name: name.into() };
    let chunks = all(stock(client).download_recording(request).await).await?;
    Ok(chunks.iter().map(|chunk| &chunk.data[..]).collect::<Vec<_>>().concat())
}

async fn delete(client: &Client, name: &str) -> Result<(), Status> {
    let request = v1::DeleteRecordingRequest { name: name.into() };
    client.recordings().delete_recording(request).await.map(Response::into_inner)
}

async fn info(client: &Client, name: &str) -> Result<v1::RecordingInfo, Status> {
    let request = v1::GetRecordingInfoRequest { name: name.into() };
    client.recordings().get_recording_info(request).await.map(Response::into_inner)
}

async fn listed(client: &Client) -> Vec<String> {
    let page = client.recordings().list_recordings(v1::ListRecordingsRequest::default()).await;
    page.unwrap().into_inner().recordings.into_iter().map(|recording| recording.name).collect()
}

/// A client with gRPC's default limit on messages.
fn stock(
    client: &Client,
) -> v1::recording_service_client::RecordingServiceClient<carlad_api::Transport> {
    v1::recording_service_client::RecordingServiceClient::new(client.transport())
}

async fn all<T>(reply: Result<Response<Streaming<T>>, Status>) -> Result<Vec<T>, Status> {
    soon(reply?.into_inner().try_collect()).await
}

macro_rules! row_queries {
    ($($function:ident: $method:ident($request:ident).$rows:ident -> $row:ident;)*) => {$(
        async fn $function(client: &Client, request: v1::$request) -> Result<Vec<v1::$row>, Status> {
            let batches = all(stock(client).$method(request).await).await?;
            Ok(batches.into_iter().flat_map(|batch| batch.$rows).collect())
        }
    )*};
}

row_queries! {
    lives: query_actors(QueryActorsRequest).lives -> RecordedLife;
    selected_lives: query_selected_actors(QuerySelectedActorsRequest).lives -> RecordedLife;
    collisions: query_collisions(QueryCollisionsRequest).collisions -> RecordedCollision;
    spells: query_blocked(QueryBlockedRequest).spells -> BlockedSpell;
    samples: query_trajectories(QueryTrajectoriesRequest).samples -> TrajectorySample;
}

fn id_of(actor: &Option<v1::RecordedActor>) -> u32 {
    actor.as_ref().unwrap().id
}

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// What the daemons of a store have under way.
fn temporary_files(store: PathBuf) -> Vec<PathBuf> {
    let work = entries(store.join("work")).into_iter().flat_map(entries);
    work.filter(|path| !path.ends_with("lock")).chain(entries(store.join("takes"))).collect()
}

fn store_of(daemon: &Daemon) -> PathBuf {
    daemon.path("state/recordings")
}
