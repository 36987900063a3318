use std::{io::Write, os::unix::fs::MetadataExt, thread};

use tempfile::TempDir;

use super::*;

fn history(entries: u64, bytes: u64) -> (History, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let limits = HistoryConfig { entries, bytes, dir: None };
    (History::new(&limits, folder.path().into()), folder)
}

fn add(history: &History, generation: u64, failed: bool, log: &str) -> v1::HistoryEntry {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(log.as_bytes()).unwrap();
    history.add(v1::HistoryEntry { generation, failed, ..Default::default() }, Some(file)).unwrap()
}

fn generations(history: &History) -> Vec<u64> {
    let entries = history.list(&Default::default()).unwrap().entries;
    entries.iter().map(|entry| entry.generation).collect()
}

#[test]
fn the_oldest_go_first_but_failures_keep_half_of_the_room() {
    let (history, _folder) = history(6, 1 << 30);
    for generation in 0..30 {
        add(&history, generation, generation < 5, "");
    }
    assert_eq!(generations(&history), [29, 28, 27, 4, 3, 2]);
    for generation in 30..40 {
        add(&history, generation, true, "");
    }
    assert_eq!(generations(&history), [39, 38, 37, 29, 28, 27]);
}

#[test]
fn the_disk_is_bounded_and_a_long_log_keeps_both_ends() {
    let (history, folder) = history(1000, 1 << 20);
    let log = format!("first\n{}last\n", "noise\n".repeat(500_000));
    for generation in 0..20 {
        let lines = history.log(&add(&history, generation, true, &log).name, 0).unwrap();
        assert_eq!([&lines[0], &lines[lines.len() - 1]], ["first", "last"]);
        let dropped = lines.iter().find_map(|line| line.strip_prefix('[')?.split(' ').next());
        let kept: usize =
            lines.iter().filter(|it| !it.starts_with('[')).map(|it| it.len() + 1).sum();
        assert_eq!(kept + dropped.unwrap().parse::<usize>().unwrap(), log.len());
        let sizes = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().size());
        assert!(sizes.sum::<u64>() <= 1 << 20);
    }
    assert_eq!(generations(&history), [19, 18, 17]);
}

#[test]
fn a_hole_in_a_log_is_not_kept_as_zeros() {
    let (history, _folder) = history(10, 1 << 30);
    let entry = add(&history, 1, true, &format!("first\ncut{}short\nlast\n", "\0".repeat(65_536)));
    assert_eq!(history.log(&entry.name, 0).unwrap(), ["first", "[65545 bytes dropped]", "last"]);
    assert_eq!(history.log(&entry.name, 1).unwrap(), ["last"]);
}

#[test]
fn writers_share_a_folder_and_pages_cover_each_entry_once() {
    let (reader, folder) = history(1000, 1 << 30);
    thread::scope(|scope| {
        for writer in 0..4 {
            let own = History::new(&reader.0.limits, folder.path().into());
            scope
                .spawn(move || (0..25).for_each(|at| drop(add(&own, 25 * writer + at, false, ""))));
        }
    });
    let (mut request, mut seen) =
        (v1::ListHistoryRequest { page_size: 7, ..Default::default() }, vec![]);
    loop {
        let page = reader.list(&request).unwrap();
        seen.extend(page.entries.iter().map(|entry| entry.generation));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..100));
}

#[test]
fn what_a_crash_left_is_skipped_or_removed_and_other_files_stay() {
    let (history, folder) = history(10, 1 << 30);
    let names = ["0000000000000001.log", "0000000000000002.ok.4096.pb", "notes.log"];
    names.iter().for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    add(&history, 1, false, "");
    assert_eq!(generations(&history), [1]);
    assert_eq!(names.map(|name| folder.path().join(name).exists()), [false, true, true]);
    assert_eq!(history.log("../notes", 0).unwrap_err().reason(), ErrorReason::InvalidRequest);
}
