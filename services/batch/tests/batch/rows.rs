use carlad_batch::BatchFile;

use crate::{commands, names, open, project};

const CLEAN: &str = "route_id,town\n007,Town01\n2,\"Höhe, Nord\"\n";

fn read(csv: &[u8], more: &str) -> Result<BatchFile, String> {
    let text = format!(
        "command = ['{{route_id}}', '{{town}}']\n[matrix]\nrows = {{ csv = 'r.csv'{more} }}"
    );
    open(&project(&[("r.csv", csv)]), &text)
}

#[test]
fn a_csv_gives_the_same_items_however_it_was_saved() {
    let clean = read(CLEAN.as_bytes(), "").unwrap();
    assert_eq!(commands(&clean), ["007 Town01", "2 Höhe, Nord"]);
    let utf16 =
        Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        "\u{feff}route_id,town\r\n007,Town01\r\n2,\"Höhe, Nord\"",
        "sep=;\nRoute ID;Town;;\n007;Town01;;\n;;;\n2;Höhe, Nord;;\n",
        "Town\n\n\ttown\troute_id\n\t Town01 \t007\n\n\tHöhe, Nord\t2\n",
        "route_id, town\r007, Town01\r2,\"Höhe, Nord\"\r",
    ];
    for csv in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_eq!(
            names(&read(csv, "").unwrap()),
            names(&clean),
            "{}",
            String::from_utf8_lossy(csv)
        );
    }
    let noted = "route_id,note,town\n007,\"two\nlines\",Town01\n2,,\"Höhe, Nord\"\n";
    assert_eq!(
        names(&read(noted.as_bytes(), ", columns = ['Town', 'route_id']").unwrap()),
        names(&clean)
    );
}

#[test]
fn what_may_not_be_an_item_is_refused_with_its_line() {
    for (last_line, saying) in [
        (&b"Total,\n"[..], "line 4 has no value for town"),
        (b"3,Town02,extra\n", "line 4 has \"extra\" in column 3, which has no name"),
        (b"3, \"Town02\"\n", "line 4 has a space before a quote"),
        (b"route_id,town\n", "line 4 repeats the header"),
        (b"3,\"Town02\n4,Town03\n", "line 4 has a value of several lines"),
        (b"007,Town01\n", "line 4 repeats line 2"),
        (b"\n\n#3,Town02\n", "line 6 starts with #"),
        (b"3,H\xf6he\n", "it is not UTF-8 text"),
    ] {
        let refusal = read(&[CLEAN.as_bytes(), last_line].concat(), "").unwrap_err();
        assert!(refusal.contains(saying) && refusal.contains("matrix.rows"), "{refusal}");
    }
    for rows in ["1,A,\"5 inch\n2,B\n", "1,A,\"5 inch\n2,B,\"7 inch\n", "1,\"A\n2,B\",\n"] {
        let csv = format!("route_id,town,note\n{rows}");
        let refusal = read(csv.as_bytes(), ", columns = ['route_id', 'town']").unwrap_err();
        assert!(refusal.contains("line 2 has a value of several lines"), "{refusal}");
    }
    assert!(read(b"007,Town01\n", "").unwrap_err().contains("it needs a header"));
    assert!(
        read(CLEAN.as_bytes(), ", columns = ['town', 'seed']")
            .unwrap_err()
            .contains("no column seed")
    );
}
