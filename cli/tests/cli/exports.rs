//! Exports, as Relevo counts them and as other programs read them.

use serde_json::{Value, json};

use crate::needs;
use crate::support::{Space, assert_has, items, json_lines, succeed};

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
    space.import(vec![json!({"title": "plain"}); 10_500]);
    space
}

#[test]
#[ignore = "needs the Python checkers"]
fn duckdb_and_pm4py_read_the_exports_and_count_what_the_log_holds() {
    let space = filled();
    let events = space.json(&["verify"])["events"].as_u64().unwrap() as usize;
    let tables = [
        ("events", events, "time"),
        ("cards", 10_502, "created"),
        ("attempts", 3, "started"),
    ];
    for (table, rows, time_column) in tables {
        for format in ["csv", "parquet"] {
            let file = format!("{table}.{format}");
            let found = export_and_read(&space, table, &file);
            assert_eq!(items(&found["rows"]).len(), rows, "{file}");
            assert_eq!(
                found["types"][time_column], "TIMESTAMP WITH TIME ZONE",
                "{file}"
            );
            if table != "cards" {
                continue;
            }
            // In CSV, a quote keeps a spreadsheet from taking the title for a formula.
            let title = match format {
                "csv" => AWKWARD.replace('=', "'=").replace('@', "'@"),
                _ => AWKWARD.to_owned(),
            };
            assert_eq!(found["rows"][0]["title"], title, "{file}");
            assert_eq!(found["rows"][0]["priority"], "-3", "{file}");
            assert_eq!(found["types"]["id"], "BIGINT", "{file}");
        }
    }
    assert_eq!(
        export_and_read(&space, "events", "log.xes"),
        json!({"events": events, "traces": 10_503, "claimed_then_completed": 1})
    );
}

/// Exports a table to this file, and returns what DuckDB or PM4Py finds in it.
fn export_and_read(space: &Space, table: &str, file: &str) -> Value {
    space.ok(&["export", "--table", table, "--to", file]);
    let mut python = needs::checker("python");
    python.arg("read_export.py").arg(space.root.join(file));
    let printed = succeed(&mut python).out;
    serde_json::from_str(printed.lines().last().unwrap()).unwrap()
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
    let mut exported = json_lines(&space.read("all.jsonl"));
    exported.extend(space.lines(&["export", "--after", &seq]));
    assert_eq!(exported, space.lines(&["events"]));
    let changed = space.lines(&["export", "--table", "cards", "--after", &seq]);
    assert_eq!(changed.len(), 1);
    for (field, shown) in space.card("10400").as_object().unwrap() {
        assert_eq!(changed[0][field], *shown, "{field}");
    }
    assert_has(
        &space.ok(&["export", "--format", "csv", "--card", "1"]),
        &["\"'=HYPERLINK(\"\"x\"\");'@a"],
    );
}

#[test]
#[ignore = "needs the Python checkers"]
fn the_five_queries_of_the_manual_answer_from_the_exports() {
    let script = r#"[ $RELEVO_ATTEMPT = 1 ] && relevo fail 'no source 12' || relevo complete
echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.5,"usage":{"input_tokens":10,"cache_read_input_tokens":30,"output_tokens":5}}'"#;
    let space = crate::agents::scripted("claude-code", script, "");
    space.write(
        "flows/f.md",
        "---\nlabels: acme\nbackoff: 0s\nsteps:\n  draft: { agent: a }\n---",
    );
    space.ok(&["run", "f"]);
    for table in ["cards", "attempts"] {
        space.ok(&[
            "export",
            "--table",
            table,
            "--to",
            &format!("{table}.parquet"),
        ]);
    }

    let mut python = needs::checker("python");
    python
        .arg("run_queries.py")
        .arg(crate::support::in_project("docs/analytics.md"))
        .arg(&space.root);
    let answers = crate::support::json_lines(&succeed(&mut python).out);
    assert_eq!(answers.len(), 5);
    let first_row = |query: usize, field: &str| answers[query][0][field].clone();
    assert_eq!(
        (first_row(0, "step"), first_row(0, "usd")),
        ("draft".into(), "1.0".into())
    );
    assert_eq!(first_row(1, "passed"), "0.5");
    assert_eq!(first_row(2, "example"), "no source 12");
    assert_eq!(first_row(3, "label"), "acme");
    assert_eq!(first_row(4, "run_id"), "1");
}
