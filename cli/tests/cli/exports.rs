use serde_json::{Value, json};

use crate::needs;
use crate::support::*;

const AWKWARD: &str = "=HYPERLINK(\"x\");@a, <b> & \u{1b} ñ\nline";

/// More cards than a page holds, a failure, and an event that has no card.
fn filled() -> Space {
    let space = Space::new();
    space.ok(&[
        "add",
        AWKWARD,
        "--priority=-3",
        "--run",
        "false",
        "--max-attempts",
        "2",
        "--backoff",
        "0s",
    ]);
    space.add("true", &[]);
    space.exits(1, &["run"]);
    space.write("cards.jsonl", "{\"title\": \"plain\"}\n".repeat(10_500));
    space.ok(&["import", "cards.jsonl"]);
    space
}

#[test]
#[ignore = "needs the Python checkers"]
fn duckdb_and_pm4py_read_the_exports_and_count_what_the_log_holds() {
    let space = filled();
    let events = space.json(&["verify"])["events"].as_u64().unwrap() as usize;
    let read = |file: &str, table: &str| {
        space.ok(&["export", "--table", table, "--to", file]);
        let output = needs::checker("python")
            .arg("read_export.py")
            .arg(space.root.join(file))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_str::<Value>(
            String::from_utf8_lossy(&output.stdout)
                .lines()
                .last()
                .unwrap(),
        )
        .unwrap()
    };
    for (table, rows, time) in [
        ("events", events, "time"),
        ("cards", 10_502, "created"),
        ("attempts", 3, "started"),
    ] {
        for ending in ["csv", "parquet"] {
            let found = read(&format!("{table}.{ending}"), table);
            assert_eq!(
                found["rows"].as_array().unwrap().len(),
                rows,
                "{table}.{ending}"
            );
            assert_eq!(
                found["types"][time], "TIMESTAMP WITH TIME ZONE",
                "{table}.{ending}"
            );
            if table == "cards" {
                let title = if ending == "csv" {
                    AWKWARD.replace('=', "'=").replace('@', "'@")
                } else {
                    AWKWARD.to_owned()
                };
                assert_eq!(
                    json!([
                        found["rows"][0]["title"],
                        found["rows"][0]["priority"],
                        found["types"]["id"]
                    ]),
                    json!([title, "-3", "BIGINT"])
                );
            }
        }
    }
    assert_eq!(
        read("log.xes", "events"),
        json!({"events": events, "traces": 10_503, "claimed_then_completed": 1})
    );
}

#[test]
fn an_export_is_whole_or_filtered_and_goes_on_from_a_sequence_number() {
    let space = filled();
    let events = space.json(&["verify"])["events"].as_u64().unwrap() as usize;
    for (table, rows) in [("events", events), ("cards", 10_502), ("attempts", 3)] {
        assert_eq!(space.lines(&["export", "--table", table]).len(), rows);
    }
    assert_eq!(
        space
            .lines(&["export", "--table", "attempts", "--kind", "failed"])
            .len(),
        2
    );
    let seq = space.json(&["export", "--to", "all.jsonl"])["seq"].to_string();
    space.ok(&["cancel", "10400"]);
    assert_eq!(
        json_lines(&space.read("all.jsonl"))
            .into_iter()
            .chain(space.lines(&["export", "--after", &seq]))
            .collect::<Vec<_>>(),
        space.lines(&["events"])
    );
    assert_eq!(
        space.lines(&["export", "--table", "cards", "--after", &seq]),
        [space.card("10400")]
    );
    assert_has(
        &space.ok(&["export", "--format", "csv", "--card", "1"]),
        &["\"'=HYPERLINK(\"\"x\"\");'@a"],
    );
}
