//! A server's roads, which anyone may read without a lease.

use std::fs;

use carlad_api::v1::{
    self, ErrorReason, lane, road_mark, road_signal, world_service_client::WorldServiceClient,
};
use futures::TryStreamExt;
use prost::Message;
use tonic::Status;

use crate::support::{Daemon, Simulator, open_drive, refused, soon, standin};

/// Reads with gRPC's default limit on messages, and merges the parts.
async fn roads(daemon: &Daemon, server: &str) -> Result<v1::RoadNetwork, Status> {
    let mut stock = WorldServiceClient::new(daemon.transport());
    let call = soon(stock.read_roads(v1::ReadRoadsRequest { server: server.into() })).await?;
    let parts: Vec<_> = soon(call.into_inner().try_collect()).await?;
    let bytes = Vec::from_iter(parts.iter().flat_map(Message::encode_to_vec));
    Ok(v1::RoadNetwork::decode(bytes.as_slice()).unwrap())
}

async fn serving(text: &str) -> Daemon {
    let daemon = Daemon::with_config("standin_maps = ['.']").await;
    fs::write(daemon.path("MyTown.xodr"), text).unwrap();
    let standin_maps = daemon.path("").display().to_string();
    let spec = v1::LaunchSpec { standin_maps, map: "MyTown".into(), ..standin("") };
    daemon.start_server("sim", spec).await.unwrap();
    daemon
}

/// The x and y of a line's ends, to the millimetre.
fn ends(line: &[v1::Vector3]) -> [[f64; 2]; 2] {
    [line[0], line[line.len() - 1]].map(|at| [at.x, at.y].map(|it| (it * 1e3).round() / 1e3))
}

#[tokio::test]
async fn lanes_marks_and_signals_are_in_the_worlds_axes() {
    let town = roads(&serving(&open_drive(1, "<line/>")).await, "sim").await.unwrap();
    assert_eq!(town.map, "MyTown");
    let lanes = (town.lanes.iter())
        .map(|it| (it.lane_id, it.kind(), ends(&it.inner_edge), ends(&it.outer_edge)));
    assert_eq!(
        Vec::from_iter(lanes),
        [
            (-2, lane::Kind::Sidewalk, [[0.0, 4.0], [100.0, 4.0]], [[0.0, 6.0], [100.0, 6.0]]),
            (-1, lane::Kind::Driving, [[0.0, 0.0], [100.0, 0.0]], [[0.0, 4.0], [100.0, 4.0]]),
            (1, lane::Kind::Driving, [[100.0, 0.0], [0.0, 0.0]], [[100.0, -4.0], [0.0, -4.0]]),
        ]
    );
    let ([mark], [sign]) = (&town.marks[..], &town.signals[..]) else { panic!("{town:?}") };
    assert_eq!((mark.kind(), &*mark.color, mark.width), (road_mark::Kind::Broken, "yellow", 0.15));
    let places = ends(&[sign.location.unwrap(), sign.stops[0]]);
    assert_eq!((sign.kind(), places), (road_signal::Kind::Stop, [[90.0, 7.0], [90.0, -2.0]]));
}

#[tokio::test]
async fn a_large_town_reaches_a_stock_client() {
    let daemon = serving(&open_drive(130, "<arc curvature=\"0.1\"/>")).await;
    let town = roads(&daemon, "sim").await.unwrap();
    assert!(town.encoded_len() > 4 << 20, "{}", town.encoded_len());
    assert_eq!((town.lanes.len(), town.marks.len(), town.signals.len()), (390, 130, 130));
}

#[tokio::test]
async fn a_read_leaves_a_held_world_alone_and_fetches_each_episodes_text_once() {
    let (daemon, simulator) = Daemon::with_standin("", &[]).await;
    let count = |simulator: &Simulator, method: &str| {
        simulator.calls().iter().filter(|it| *it == method).count()
    };
    let lease = daemon.try_lease("sim", true).await.unwrap().name;
    let _holder = simulator.synchronous_client(0.05).await;

    let (first, second) = tokio::try_join!(roads(&daemon, "sim"), roads(&daemon, "sim")).unwrap();
    assert!(first == second && !first.lanes.is_empty());
    assert_eq!((count(&simulator, "get_map_data"), count(&simulator, "tick_cue")), (1, 0));

    let request = v1::LoadMapRequest { lease, map: "Town03".into(), ..Default::default() };
    let world = daemon.world().load_map(request).await.unwrap().into_inner();
    let next = roads(&daemon, "sim").await.unwrap();
    assert_eq!((next.map, next.episode_id), (world.map, world.episode_id));
    refused(roads(&daemon, "other").await, ErrorReason::ServerNotFound);
}

#[tokio::test]
async fn a_junction_holds_its_lanes_and_gives_its_lights_turns() {
    let junction = r#"<controller id="a"><control signalId="0"/></controller>
        <controller id="b"><control signalId="1"/></controller>
        <junction id="7"><controller id="a"/><controller id="b"/></junction></OpenDRIVE>"#;
    let text = (open_drive(2, "<line/>")
        .replace(r#"id="1" junction="-1""#, r#"id="1" junction="7""#))
    .replace(r#"type="206" dynamic="no""#, r#"type="1000001" dynamic="yes""#)
    .replace("</OpenDRIVE>", junction);
    let town = roads(&serving(&text).await, "sim").await.unwrap();
    let lights = town.signals.iter().filter(|it| it.kind() == road_signal::Kind::TrafficLight);
    let light = lights.max_by_key(|it| it.turn).unwrap();
    let junction = town.junctions.iter().find(|it| it.id == light.junction_id).unwrap();
    assert!(light.turn > 1 && !light.stops.is_empty(), "{light:?}");

    let (centre, extent) = (junction.center.unwrap(), junction.extent.unwrap());
    let lanes = town.lanes.iter().filter(|lane| lane.junction_id == junction.id);
    let points = lanes.flat_map(|lane| lane.inner_edge.iter().chain(&lane.outer_edge));
    let reach = points.map(|at| (at.x - centre.x).abs()).fold(0.0, f64::max);
    assert!(reach > 1.0 && (reach - extent.x).abs() < 1e-9, "{reach} {junction:?}");
}
