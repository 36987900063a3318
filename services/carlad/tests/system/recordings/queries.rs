//! The queries through gRPC, on a drive whose answers are known.

use carlad_api::v1::{ErrorReason::*, query_collisions_request::Party, recorded_actor::Kind};

use super::*;

fn trajectories(filter: v1::RecordedActorFilter) -> v1::QueryTrajectoriesRequest {
    v1::QueryTrajectoriesRequest { name: "a".into(), filter: Some(filter), ..Default::default() }
}

#[tokio::test]
async fn both_widths_and_orders_give_the_same_answers() {
    let daemon = Daemon::start().await;
    for (width, order, bits) in
        [(Width::F32, PacketOrder::DoorsLast, 32), (Width::F64, PacketOrder::DoorsFirst, 64)]
    {
        let name = upload(&daemon, "a", &drive_in(21, width, order)).await.unwrap().name;
        let info = info(&daemon, &name).await.unwrap();
        assert_eq!((info.frame_count, info.duration_seconds, info.vector_bits), (21, 2.0, bits));
        assert_eq!(info.actor_counts, [("vehicle".into(), 2), ("walker".into(), 1)].into());

        let lives = lives(&daemon, v1::QueryActorsRequest { name: name.clone() }).await.unwrap();
        let ends: Vec<_> =
            lives.iter().map(|at| (id_of(&at.actor), at.destroyed_seconds)).collect();
        assert_eq!(ends, [(HERO, None), (PARKED, None), (WALKER, Some(0.9))]);

        for (first, second, expected) in [
            (Party::Unspecified, Party::Unspecified, vec![(4, WALKER), (8, SCENERY)]),
            (Party::Walker, Party::Hero, vec![(4, WALKER)]),
            (Party::Vehicle, Party::Scenery, vec![(8, SCENERY)]),
            (Party::Vehicle, Party::Vehicle, vec![]),
        ] {
            let (name, first, second) = (name.clone(), first.into(), second.into());
            let hits = collisions(&daemon, v1::QueryCollisionsRequest { name, first, second });
            let found = hits.await.unwrap().into_iter().map(|hit| (hit.frame, id_of(&hit.other)));
            assert_eq!(found.collect::<Vec<_>>(), expected);
        }

        let asked = v1::QueryBlockedRequest { name, min_seconds: Some(0.5), ..Default::default() };
        let spells = spells(&daemon, asked).await.unwrap();
        assert_eq!(spells.iter().map(|at| id_of(&at.actor)).collect::<Vec<_>>(), [PARKED, WALKER]);

        let hero = v1::RecordedActorFilter { roles: vec!["hero".into()], ..Default::default() };
        let (start_seconds, end_seconds) = (0.5, Some(0.7));
        let asked =
            v1::QueryTrajectoriesRequest { start_seconds, end_seconds, ..trajectories(hero) };
        let track = samples(&daemon, asked).await.unwrap();
        let xs: Vec<_> = track.iter().map(|at| at.pose.unwrap().location.unwrap().x).collect();
        assert_eq!(xs, [6.0, 7.0, 8.0]);
        delete(&daemon, "a").await.unwrap();
    }
}

#[tokio::test]
async fn an_answer_over_4_mib_reaches_a_stock_client() {
    let daemon = Daemon::start().await;
    upload(&daemon, "a", &drive(36_000)).await.unwrap();
    let vehicles =
        v1::RecordedActorFilter { kinds: vec![Kind::Vehicle.into()], ..Default::default() };
    let samples = samples(&daemon, trajectories(vehicles)).await.unwrap();
    assert!(samples.iter().map(prost::Message::encoded_len).sum::<usize>() > 4 << 20);
    assert!(samples.iter().map(|at| at.frame).eq((1..=36_000).flat_map(|frame| [frame; 2])));
}

#[tokio::test]
async fn a_cut_off_file_is_answered_with_a_warning() {
    let daemon = Daemon::start().await;
    assert!(upload(&daemon, "a", &cut_off(drive(3))).await.unwrap().cut_off);
    let info = info(&daemon, "a").await.unwrap();
    assert!(info.frame_count == 2 && info.warning.contains("cut off"));
    let asked = v1::QueryCollisionsRequest { name: "a".into(), ..Default::default() };
    let batches = all(daemon.recordings().query_collisions(asked).await).await.unwrap();
    assert_eq!(
        batches,
        [v1::QueryCollisionsResponse { collisions: vec![], warning: info.warning }]
    );
}

#[tokio::test]
async fn a_bad_question_is_refused_by_name() {
    let daemon = Daemon::start().await;
    refused(info(&daemon, "a").await, RecordingNotFound);
    upload(&daemon, "a", &drive(3)).await.unwrap();
    let nobody = v1::RecordedActorFilter { roles: vec!["heor".into()], ..Default::default() };
    assert!(refused(samples(&daemon, trajectories(nobody)).await, ActorNotFound).contains("heor"));
    let no_kind = v1::RecordedActorFilter { kinds: vec![99], ..Default::default() };
    refused(samples(&daemon, trajectories(no_kind)).await, InvalidRequest);
    let name = String::from("a");
    let asked = v1::QueryCollisionsRequest { name: name.clone(), first: 99, second: 0 };
    refused(collisions(&daemon, asked).await, InvalidRequest);
    let asked = v1::QueryBlockedRequest { name, min_metres: Some(f64::NAN), ..Default::default() };
    refused(spells(&daemon, asked).await, InvalidRequest);
}
