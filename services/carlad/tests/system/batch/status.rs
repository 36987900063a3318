//! `carlad batch status`.

use serde_json::{Value, json};

use super::Project;
use crate::support::ran;

#[tokio::test]
async fn it_reads_a_folder_that_has_moved_and_keeps_text_as_text() {
    let script = "case $1 in a|b) echo \"no route $1\"; exit 3;; =*) kill -SEGV $$;; esac";
    let project = Project::new(script, "", r#"["=1+1,\"x\"\u001b", "a", "b", -5]"#);
    assert_eq!(project.run("--parallel 2").await.code, Some(1));
    ran(&mut project.command("status .")).await.fails(1, "no batch has run in");
    std::fs::rename(project.path("out"), project.path("moved")).unwrap();
    std::fs::remove_file(project.path("batch.toml")).unwrap();
    let status = async |options| {
        let shown = ran(&mut project.command(&format!("status moved {options}"))).await;
        assert!(shown.code == Some(1) && !shown.out.contains('\u{1b}'), "{shown:?}");
        shown.out
    };

    let text = status("").await;
    assert!(text.starts_with("4 items: 1 done, 3 failed, 0 running, 0 waiting\n"), "{text}");
    assert!(
        text.find("2 command_failed: exit status 3").unwrap()
            < text.find("1 command_failed: SIGSEGV").unwrap()
    );
    let log = text.lines().find_map(|line| line.strip_prefix("  see ")).unwrap();
    assert!(
        text.contains("after: no route a") && project.read(log).contains("no route a"),
        "{text}"
    );
    assert_eq!(status("--outputs").await.lines().count(), 1);
    let summary: Value = serde_json::from_str(&status("--json").await).unwrap();
    assert_eq!([&summary["done"], &summary["failures"][0]["count"]], [1, 2]);
    let seconds = Vec::from_iter(
        summary["slowest"].as_array().unwrap().iter().map(|it| it["seconds"].as_f64()),
    );
    assert!(seconds.len() == 4 && seconds.is_sorted_by(|a, b| a >= b), "{summary}");

    let first: Value =
        serde_json::from_str(status("--items --json").await.lines().next().unwrap()).unwrap();
    assert_eq!(first["values"], json!({ "v": "=1+1,\"x\"\u{1b}" }));
    assert_eq!(status("--items").await.lines().count(), 5);
    let csv = status("--csv").await;
    let rows =
        Vec::from_iter(csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap));
    assert_eq!(
        [&rows[0][1], &rows[0][6], &rows[3][6]],
        ["command_failed", "'=1+1,\"x\"\u{fffd}", "-5"]
    );
}
