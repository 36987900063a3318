use std::io::Write;
use std::os::unix::fs::MetadataExt;

use carlad_launch::*;

use crate::support::*;

fn line(text: &str) -> Entry {
    Entry::Line(text.into())
}

#[tokio::test]
async fn a_flood_of_a_gigabyte_stays_within_the_bound() {
    const LIMIT: u64 = 8 << 20;
    let tree = Tree::with(&[]);
    let path = tree.root.join("log");
    let log = OutputLog::open(&path, LIMIT).unwrap();
    let flood = "echo first; yes 'ERROR: Invalid session: no stream available with id 12' | head -c 1000000000; echo; echo last";
    assert_eq!(tree.spawn(&tree.shell(flood)).wait().await, Exit::Code(0));
    until(|| path.metadata().unwrap().blocks() * 512 <= LIMIT).await;

    let reopened = OutputLog::open(&path, LIMIT).unwrap();
    for log in [log, reopened] {
        let entries: Vec<_> = log.entries(Start::Beginning).map(Result::unwrap).collect();
        assert_eq!((entries.first(), entries.last()), (Some(&line("first")), Some(&line("last"))));
        let sizes = entries.iter().map(|entry| match entry {
            Entry::Line(text) => text.len() as u64 + 1,
            Entry::Skipped(bytes) => *bytes,
        });
        assert_eq!(sizes.sum::<u64>(), 1_000_000_012);
        assert!(log.lines().all(|text| !text.contains('\0')));
    }
}

#[tokio::test]
async fn a_follower_gives_the_last_lines_and_then_new_ones() {
    let tree = Tree::with(&[]);
    let path = tree.write("log", "one\ntwo\r\n\n");
    let log = OutputLog::open(&path, 0).unwrap();
    let mut follower = log.follow(Start::Last(2));
    assert_eq!(follower.next().await.unwrap(), Some(line("two")));
    assert_eq!(follower.next().await.unwrap(), Some(line("")));
    let waiting = tokio::spawn(async move { (follower.next().await.unwrap(), follower) });
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    write!(
        std::fs::File::options().append(true).open(path).unwrap(),
        "{}\nunfinished",
        "x".repeat(100_000)
    )
    .unwrap();
    let (long, mut follower) = waiting.await.unwrap();
    assert_eq!(long, Some(line(&("x".repeat(8192) + "…"))));
    log.close();
    assert_eq!(follower.next().await.unwrap(), Some(line("unfinished")));
    assert_eq!(follower.next().await.unwrap(), None);
}
