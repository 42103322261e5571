//! Replays output that was captured from the real clients.
//!
//! A capture is a file called `CLIENT-CASE.txt` in the folder `harness` of `RELEVO_TEST_DATA`. It
//! holds the exit status, then stdout, then stderr.

use std::fs;
use std::path::Path;

use relevo_core::internal::{ClientEnding, ClientReport};
use relevo_harness::{HarnessKind, OutputReader, ProcessEnd};
use serde_json::json;

/// The status with which `timeout` says that it had to stop the client.
const TIMED_OUT: i32 = 124;

fn expected_ending(client: &str, case: &str) -> Option<ClientEnding> {
    let ending = match case {
        "401" | "401-oauth" | "nologin" | "nokey" => ClientEnding::SignedOut,
        // It printed nothing at all until it was stopped, which only its `silence` can catch.
        "usage-limit" if client == "opencode" => return None,
        "429" | "429-long" | "credit" => ClientEnding::UsageLimit,
        "usage-limit" | "usage-limit-3d" => ClientEnding::UsageLimit,
        "500" | "503" | "529" | "529-noretry" => ClientEnding::Overloaded,
        "refused" | "refused-bounded" => ClientEnding::Unreachable,
        "max-turns" => ClientEnding::TurnLimit,
        "budget" => ClientEnding::BudgetLimit,
        "unknown-model" if client == "opencode" => ClientEnding::Crash,
        "unknown-model" | "toolong" => ClientEnding::BadRequest,
        "sigint" => ClientEnding::Crash,
        "resume-missing" if client == "claude" => ClientEnding::Crash,
        "sigterm" | "root-bypass" | "mcp-bad" | "untrusted" | "resume-missing" => return None,
        "success" | "warn" | "resume" | "tool" | "mcp" => ClientEnding::Finished,
        "schema" | "schema-ignored" | "fallback-model" => ClientEnding::Finished,
        "ask" | "ask-async" | "hook" | "permission-denied" => ClientEnding::Finished,
        other => panic!("nothing is expected of the case {other}"),
    };
    Some(ending)
}

fn replay(kind: HarnessKind, capture: &str) -> ClientReport {
    let (head, streams) = capture.split_once("--- stdout").unwrap();
    let (stdout, stderr) = streams.split_once("--- stderr").unwrap();
    let mut reader = OutputReader::new(kind);
    for line in stderr.lines().skip(1) {
        reader.read_stderr(line);
    }
    for line in stdout.lines() {
        reader.read(line);
    }
    let status = head.lines().find_map(|line| line.strip_prefix("# exit: "));
    let end = match status.unwrap().trim().parse().unwrap() {
        TIMED_OUT => ProcessEnd::Prevented,
        status => ProcessEnd::Status(status),
    };
    reader.finish(end).report
}

fn check_capture(file: &Path) {
    let name = file.file_stem().unwrap().to_str().unwrap();
    let (client, case) = name.split_once('-').unwrap();
    let kind = HarnessKind::all().find(|kind| kind.program() == Some(client));
    let kind = kind.unwrap();
    let report = replay(kind, &fs::read_to_string(file).unwrap());

    assert_eq!(report.ending, expected_ending(client, case), "{name}");
    // Codex leaves what its sandbox refused out of its output altogether.
    let shows_denial = matches!(case, "hook" | "permission-denied") && client != "codex";
    assert_eq!(!report.denied_tools.is_empty(), shows_denial, "{name}");
    if case.starts_with("usage-limit") && client != "opencode" {
        assert!(report.resets.is_some(), "{name}");
    }
    if case == "success" {
        assert!(report.usage.input_tokens >= Some(150), "{name}");
        assert_eq!(report.usage.output_tokens, Some(20), "{name}");
        assert_eq!(report.last_words, "Done.", "{name}");
        let reports_dollars = kind.abilities().reports_dollars;
        assert_eq!(report.usage.usd.is_some(), reports_dollars, "{name}");
    }
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_capture_in_the_real_data_is_classified_rightly() {
    let data = std::env::var_os("RELEVO_TEST_DATA").expect("RELEVO_TEST_DATA is not set");
    let mut checked = 0;
    for entry in Path::new(&data).join("harness").read_dir().unwrap() {
        check_capture(&entry.unwrap().path());
        checked += 1;
    }
    assert_ne!(checked, 0, "the folder holds no captures");
}

#[test]
fn the_agents_own_words_never_decide_the_ending() {
    let words = "You've hit your usage limit. unexpected status 401. Not logged in";
    let claude = json!({
        "type": "result",
        "subtype": "success",
        "is_error": false,
        "result": words,
    });
    let codex_message = json!({
        "type": "item.completed",
        "item": { "type": "agent_message", "text": words },
    });
    let codex_end = json!({ "type": "turn.completed" });
    let outputs = [
        ("claude-code", claude.to_string()),
        ("codex", format!("{codex_message}\n{codex_end}")),
        ("command", words.to_owned()),
    ];
    for (name, stdout) in outputs {
        let capture = format!("# exit: 0\n--- stdout\n{stdout}\n--- stderr\n");
        let report = replay(HarnessKind::named(name).unwrap(), &capture);
        assert_eq!(report.ending, Some(ClientEnding::Finished), "{name}");
    }
}
