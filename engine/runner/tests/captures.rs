//! Output captured from the real clients, if RELEVO_TEST_DATA names a folder with `harness/` in it.

use relevo_core::internal::{ClientEnding, ClientReport, Exit, HarnessKind, Span};
use relevo_runner::Transcript;

/// What each capture is, by the name of its case.
fn expected(client: &str, case: &str) -> Option<ClientEnding> {
    Some(match case {
        "401" | "401-oauth" | "nologin" | "nokey" => ClientEnding::SignedOut,
        // It printed nothing at all until it was stopped, which only its `silence` can catch.
        "usage-limit" if client == "opencode" => return None,
        "429" | "429-long" | "credit" | "usage-limit" | "usage-limit-3d" => {
            ClientEnding::UsageLimit
        }
        "500" | "503" | "529" | "529-noretry" => ClientEnding::Overloaded,
        "refused" | "refused-bounded" => ClientEnding::Unreachable,
        "max-turns" => ClientEnding::TurnLimit,
        "budget" => ClientEnding::BudgetLimit,
        "unknown-model" if client == "opencode" => ClientEnding::Crash,
        "unknown-model" | "toolong" => ClientEnding::BadRequest,
        "sigint" => ClientEnding::Crash,
        "resume-missing" if client == "claude" => ClientEnding::Crash,
        "sigterm" | "root-bypass" | "mcp-bad" | "untrusted" | "resume-missing" => return None,
        "success" | "warn" | "resume" | "tool" | "mcp" | "schema" | "schema-ignored"
        | "fallback-model" => ClientEnding::Finished,
        "ask" | "ask-async" | "hook" | "permission-denied" => ClientEnding::Finished,
        other => panic!("nothing is expected of the case {other}"),
    })
}

fn replay(kind: HarnessKind, capture: &str) -> ClientReport {
    let (head, streams) = capture.split_once("--- stdout").unwrap();
    let (stdout, stderr) = streams.split_once("--- stderr").unwrap();
    let mut transcript = Transcript::new(kind);
    stderr
        .lines()
        .skip(1)
        .for_each(|line| transcript.read_stderr(line));
    stdout.lines().for_each(|line| drop(transcript.read(line)));
    let status = head
        .lines()
        .find_map(|line| line.strip_prefix("# exit: "))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    transcript
        .finish(&if status == 124 {
            Exit::Timeout(Span::default())
        } else {
            Exit::Status(status)
        })
        .0
}

#[test]
fn every_capture_is_classified_rightly() {
    let Some(data) = std::env::var_os("RELEVO_TEST_DATA") else {
        return eprintln!("not checked: RELEVO_TEST_DATA is not set");
    };
    let kinds = [
        ("claude", HarnessKind::ClaudeCode),
        ("codex", HarnessKind::Codex),
        ("gemini", HarnessKind::Gemini),
        ("opencode", HarnessKind::Opencode),
    ];
    for file in std::path::Path::new(&data)
        .join("harness")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let (client, case) = name.split_once('-').unwrap();
        let report = replay(
            kinds.iter().find(|(other, _)| *other == client).unwrap().1,
            &std::fs::read_to_string(&file).unwrap(),
        );
        assert_eq!(report.ending, expected(client, case), "{name}");
        // Codex leaves what its sandbox refused out of its output altogether.
        assert_eq!(
            !report.denied_tools.is_empty(),
            matches!(case, "hook" | "permission-denied") && client != "codex",
            "{name}"
        );
        assert!(
            report.resets.is_some() || !case.starts_with("usage-limit") || client == "opencode",
            "{name}"
        );
        if case == "success" {
            assert!(
                report.usage.input_tokens >= Some(150)
                    && report.usage.output_tokens == Some(20)
                    && report.last_words == "Done.",
                "{name}"
            );
            assert_eq!(
                report.usage.usd.is_some(),
                matches!(client, "claude" | "opencode"),
                "{name}"
            );
        }
    }
}

#[test]
fn the_agents_own_words_never_decide_the_ending() {
    let words = "You've hit your usage limit. unexpected status 401. Not logged in";
    let claude =
        format!(r#"{{"type":"result","subtype":"success","is_error":false,"result":"{words}"}}"#);
    let codex = format!(
        r#"{{"type":"item.completed","item":{{"type":"agent_message","text":"{words}"}}}}{}{{"type":"turn.completed"}}"#,
        '\n'
    );
    for (kind, stdout) in [
        (HarnessKind::ClaudeCode, claude),
        (HarnessKind::Codex, codex),
        (HarnessKind::Command, words.to_owned()),
    ] {
        assert_eq!(
            replay(
                kind,
                &format!("# exit: 0\n--- stdout\n{stdout}\n--- stderr\n")
            )
            .ending,
            Some(ClientEnding::Finished)
        );
    }
}
