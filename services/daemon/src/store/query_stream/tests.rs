use std::fmt::Debug;

use carlad_recording::{
    ActorKind, Frame, Header, PacketOrder, Pose, Position, Spawn, Width, Writer,
};
use futures::{StreamExt, TryStreamExt};

use super::*;

/// Each of them gives a row of 2 kB.
const ACTORS: u32 = 100;
const FRAMES: u32 = 3;

fn recording() -> File {
    let (file, header) = (tempfile::tempfile().unwrap(), Header::new("Town03", 0));
    let mut writer = Writer::new(file, &header, Width::F32, PacketOrder::DoorsLast).unwrap();
    let spawn = |id| Spawn {
        id,
        kind: ActorKind::Vehicle,
        blueprint: "v".repeat(2000),
        ..Spawn::default()
    };
    for number in 0..FRAMES {
        let mut frame = Frame::at(number.into());
        frame.spawns.extend((1..=ACTORS).filter(|_| number == 0).map(spawn));
        frame.positions.extend((1..=ACTORS).map(|id| Position { id, pose: Pose::default() }));
        writer.write(&frame).unwrap();
    }
    writer.finish().unwrap()
}

/// Reads more queries in turns than the cache holds, so that each is evicted after every batch.
async fn check_evictions<C>(open: fn(CancellableFile) -> Result<C>, count: u32)
where
    C: Cursor<Row: Message + PartialEq + Debug + 'static> + Send + 'static,
{
    let (queries, file) = (Queries::new(800 << 10), recording());
    let start = || batches(queries.clone(), file.try_clone().unwrap(), open).boxed();
    let alone = start().map_ok(|batch| batch.rows).try_concat().await.unwrap();
    assert_eq!(alone.len(), count as usize);

    let mut readers = Vec::from_iter((0..8).map(|_| (start(), Vec::new())));
    let mut most_cached = 0;
    while readers[0].1.len() < alone.len() {
        for (stream, rows) in &mut readers {
            rows.extend(stream.try_next().await.unwrap().unwrap().rows);
            most_cached = most_cached.max(queries.cursors.len());
        }
    }
    assert!(readers.iter().all(|(_, rows)| *rows == alone));
    assert_eq!(most_cached, 4);
    drop(readers);
    assert_eq!(queries.cursors.len(), 0);
}

#[tokio::test]
async fn an_evicted_trajectory_query_goes_on_where_it_was() {
    check_evictions(|file| query::samples(file, &Default::default()), FRAMES * ACTORS).await;
}

#[tokio::test]
async fn an_evicted_sorted_query_goes_on_where_it_was() {
    check_evictions(cursor::actors, ACTORS).await;
}

#[tokio::test]
async fn a_caller_that_leaves_stops_the_read_and_frees_its_thread() {
    let queries = Queries::new(CACHE_BYTES);
    let reading = CancellationToken::new();
    let began = reading.clone();
    let endless = move |file: CancellableFile| {
        began.cancel();
        while file.clone().read(&mut [0]).is_ok() {
            std::thread::yield_now();
        }
        cursor::actors(file)
    };
    let mut stream = batches(queries.clone(), recording(), endless).boxed();
    assert!(reading.run_until_cancelled(stream.next()).await.is_none());
    drop(stream);
    let all_free = futures::future::join_all((0..THREADS).map(|_| queries.workers.acquire()));
    assert!(tokio::time::timeout(std::time::Duration::from_secs(90), all_free).await.is_ok());
}
