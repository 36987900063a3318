use carlad_batch::MAX_ITEMS;

use crate::{commands, names, open, project};

#[test]
fn lists_ranges_and_files_make_one_item_for_each_combination() {
    let folder = project(&[
        ("routes/b.xml", b""),
        ("routes/a.xml", b""),
        ("routes/._a.xml", b""),
        ("-x.xml", b""),
        ("out/items/a/out/report.xml", b""),
    ]);
    let of = |matrix: &str| {
        commands(&open(&folder, &format!("command = ['{{a}}', 7]\n[matrix]\n{matrix}")).unwrap())
    };
    assert_eq!(of("a = ['x', 1, 2.50, true]"), ["x 7", "1 7", "2.5 7", "true 7"]);
    assert_eq!(of("a = { from = 9, to = 2, step = -3 }"), ["9 7", "6 7", "3 7"]);
    assert_eq!(of("A = { files = './routes/*.xml' }"), ["routes/a.xml 7", "routes/b.xml 7"]);
    assert_eq!(of("a = { files = '*.xml' }"), ["./-x.xml 7"]);
    assert_eq!(of("a = { files = '*/**/*.xml' }"), ["routes/a.xml 7", "routes/b.xml 7"]);
    assert_eq!(of("a = [1, 2]\nrepetition = { from = 1, to = 2 }"), ["1 7", "1 7", "2 7", "2 7"]);
}

/// Folders that users keep are found by these names, so they may never change.
#[test]
fn a_name_is_readable_and_depends_on_the_values_alone() {
    let of = |matrix: &str| {
        names(&open(&project(&[]), &format!("command = ['true']\n[matrix]\n{matrix}")).unwrap())
    };
    let name = "town01_seed-3_ClearNoon-257a00669c";
    assert_eq!(of("route = ['routes/town01.xml']\nseed = [3]\nweather = ['ClearNoon']"), [name]);
    assert_eq!(
        of("weather = ['ClearNoon']\nseed = ['2', '3']\nroute = ['routes/town01.xml']")[1],
        name
    );

    let long = "é".repeat(2000);
    let alike =
        of(&format!("v = ['a/x.xml', 'b/x.xml', 'x', 'X', '', '..', '/', '{long}1', '{long}2']"));
    let unique =
        std::collections::HashSet::<_>::from_iter(alike.iter().map(|it| it.to_lowercase()));
    assert!(
        unique.len() == 9
            && alike.iter().all(|it| it.len() < 120 && it.starts_with(char::is_alphabetic))
    );
}

#[test]
fn a_mistake_names_its_key() {
    let folder = project(&[]);
    let matrix = |keys: &str| format!("command = ['run', '{{v}}']\n[matrix]\n{keys}");
    let top = |keys: &str| format!("command = ['run']\n{keys}");
    for (text, saying) in [
        (String::new(), "command: give either a command or a [capture]"),
        ("command = 'python run.py'".into(), "command: give a list of words"),
        ("command = ['python tools/run.py']".into(), "command: give a list of words"),
        (top("parallel = 2"), "parallel: give 'batch run' --parallel"),
        (matrix("'Route ID' = [1]").replace("{v}", "{Route ID}"), "write {Route ID} as {route_id}"),
        ("command = []".into(), "command: give a list of words"),
        ("command = [\"a\\u0000\"]".into(), "command: \"a\\0\" holds a NUL"),
        ("command = ['a'".into(), "line 1"),
        (top("retry = 2"), "retry: there is no such key; did you mean retries?"),
        (top("retries = -1"), "retries: give a whole number from 0"),
        (top("time_limit_seconds = '1h'"), "time_limit_seconds: give a number"),
        (top("time_limit_seconds = nan"), "time_limit_seconds: give a number above 0"),
        (top("map = '{port}'"), "map: {port} has no value"),
        ("[capture]\nrig = 'r'".into(), "capture.recording: give"),
        (
            top("[slurm]\npartion = 'gpu'"),
            "slurm.partion: there is no such key; did you mean partition?",
        ),
        (top("[slurm]\nparallel = 0"), "slurm.parallel: give a whole number from 1"),
        (top("[slurm]\naccount = \"a\\n#SBATCH --x\""), "slurm.account: "),
        (top("[slurm]\noptions = ['-p gpu']"), "slurm.options: write \"-p gpu\" as --NAME"),
        (top("[slurm]\noptions = ['--array=1']"), "slurm.options: a batch cannot have --array"),
        (top("[kubernetes]\nimage = 'i'"), "kubernetes.claim: give"),
        (matrix("v = [1]\nretries = 2"), "matrix.retries: move retries to the top"),
        (matrix("vv = [1]"), "command: {v} has no value; "),
        (matrix("v = 1"), "matrix.v: give a list"),
        (matrix("v = []"), "matrix.v: it has no values"),
        (matrix("v = [[1]]"), "matrix.v: [1] is no text"),
        (matrix("v = [1, '1']"), "matrix.v: it has [\"1\"] twice"),
        (matrix("v = [1]\nV = [1]"), "the matrix has v twice"),
        (matrix("port = [1]"), "matrix.port: carlad fills in {port}"),
        (matrix("v = { to = 3 }"), "matrix.v.from: give"),
        (matrix("v = { from = 1, to = 3, step = 0 }"), "matrix.v.step: give"),
        (matrix("v = { from = 1, to = 3, by = 2 }"), "matrix.v.by: there is no such key"),
        (matrix("v = { files = '*.none' }"), "matrix.v.files: nothing matches \"*.none\""),
        (matrix("v = { csv = 'none.csv' }"), "matrix.v.csv: cannot use none.csv: No such file"),
        (matrix(&format!("v = ['{}']", "x".repeat(5000))), "matrix.v: a value is longer"),
    ] {
        let refusal = open(&folder, &text).unwrap_err();
        assert!(refusal.contains(saying) && refusal.contains("batch.toml"), "{text}: {refusal}");
    }
}

#[test]
fn no_value_leads_out_of_its_items_folder() {
    let of = |word: &str, a: &str, b: &str| {
        open(
            &project(&[]),
            &format!("command = ['run', '{word}']\n[matrix]\na = ['{a}']\nb = ['{b}']"),
        )
        .map(drop)
    };
    for (word, a, b) in
        [("--log={out}/{a}.txt", "../x", ""), ("{out}/{a}{b}/x", ".", "."), ("{out}{a}", "/..", "")]
    {
        assert!(of(word, a, b).unwrap_err().contains("leads out of the item's folder"), "{word}");
    }
    assert_eq!(of("{out}/{a}/../{b}", "x/y..z", "/etc"), Ok(()));
    assert_eq!(of("{a}", "../routes/1.xml", ""), Ok(()));
}

#[test]
fn a_batch_past_the_limit_is_refused_before_its_items_are_made() {
    let of = |matrix: &str| open(&project(&[]), &format!("command = ['run']\n[matrix]\n{matrix}"));
    assert_eq!(
        of("a = { from = 1, to = 1000 }\nb = { from = 1, to = 100 }").unwrap().plan.item_count(),
        MAX_ITEMS
    );
    for matrix in [
        "a = { from = 0, to = 9223372036854775807 }",
        "a = { from = 1, to = 1000 }\nb = { from = 0, to = 100 }",
    ] {
        assert!(of(matrix).unwrap_err().contains("past 100000 items"));
    }
}
