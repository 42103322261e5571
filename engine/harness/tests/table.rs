//! What must hold for every line of the table, so that a new kind is checked without a new test.

use std::collections::BTreeSet;
use std::path::Path;

use relevo_core::internal::{AgentPlan, ClientEnding};
use relevo_harness::{HarnessKind, Launch, OutputReader, ProcessEnd, Setup, Style};
use serde_json::json;

fn launch(kind: HarnessKind, agent: &AgentPlan) -> Launch {
    kind.plan_launch(&Setup {
        is_confined: true,
        agent,
        folder: Path::new("/attempt"),
        workspace: Path::new("/workspace"),
        output: None,
        dir: Path::new("/workspace"),
        variables: &Default::default(),
    })
}

#[test]
fn every_kind_is_read_back_by_a_name_of_its_own() {
    let mut names = BTreeSet::new();
    for kind in HarnessKind::all() {
        assert!(names.insert(kind.name()), "{kind:?} is listed twice");
        let read: HarnessKind = serde_json::from_value(json!(kind)).unwrap();
        assert_eq!(read.name(), kind.name());
    }
    let error = serde_json::from_value::<HarnessKind>(json!("nonesuch")).unwrap_err();
    assert!(error.to_string().contains("`claude-code`"), "{error}");
}

#[test]
fn no_kind_silently_drops_a_limit_on_tools() {
    let limited = AgentPlan {
        tools: Some(vec!["Read".to_owned()]),
        ..AgentPlan::default()
    };
    let what_it_gets = |launch: Launch| {
        let files: Vec<_> = launch.files.into_iter().map(|file| file.content).collect();
        json!([launch.argv, launch.env, files, launch.not_enforced])
    };
    // A bare model has no tools to limit.
    for kind in HarnessKind::all().filter(|kind| kind.style() != Style::BareModel) {
        let with_limit = what_it_gets(launch(kind, &limited));
        let without = what_it_gets(launch(kind, &AgentPlan::default()));
        assert_ne!(with_limit, without, "{kind:?}");
    }
}

#[test]
fn what_a_kind_cannot_enforce_is_listed() {
    let agent = AgentPlan {
        max_turns: Some(3),
        max_usd: Some(1.0),
        permission_mode: Some("acceptEdits".to_owned()),
        mcp_servers: [("github".to_owned(), json!(null))].into(),
        ..AgentPlan::default()
    };
    let missing = |name| launch(HarnessKind::named(name).unwrap(), &agent).not_enforced;
    let all = [
        "maxTurns",
        "mcpServers",
        "permissionMode",
        "budget within the attempt",
    ];
    assert_eq!(missing("claude-code"), all[..0]);
    for name in ["gemini", "openai"] {
        assert_eq!(missing(name), all[1..], "{name}");
    }
    for name in ["codex", "opencode", "acp", "command"] {
        assert_eq!(missing(name), all, "{name}");
    }
}

/// The row of a kind, from what it does with profiles that ask for each thing.
fn row_of(kind: HarnessKind) -> String {
    let shortfall = |agent: AgentPlan| launch(kind, &agent).not_enforced.join(" ");
    let with_tool = |rule: &str| {
        shortfall(AgentPlan {
            tools: Some(vec![rule.to_owned()]),
            ..AgentPlan::default()
        })
    };
    let tools = match (
        with_tool("Read").as_str(),
        with_tool("Bash(git *)").as_str(),
    ) {
        _ if kind.style() == Style::BareModel => "has none",
        ("", "") => "with patterns",
        ("", _) => "whole tools",
        (words, _) if words.contains("sandbox") => "only whether it may write",
        (words, _) if words.contains("without asking") => "those that it asks for",
        _ => "no",
    };
    let abilities = kind.abilities();
    let answers = [
        shortfall(AgentPlan {
            max_turns: Some(3),
            ..AgentPlan::default()
        })
        .is_empty(),
        shortfall(AgentPlan {
            max_usd: Some(1.0),
            ..AgentPlan::default()
        })
        .is_empty(),
        abilities.runs_hooks,
        abilities.resumes,
    ];
    format!(
        "| `{}` | {tools} | {} |",
        kind.name(),
        answers
            .map(|yes| if yes { "yes" } else { "no" })
            .join(" | ")
    )
}

#[test]
fn the_manuals_table_says_what_each_kind_enforces() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/agents.md"))
            .unwrap();
    let rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| Kind |"))
        .skip(2);
    let rows: Vec<_> = rows.take_while(|line| line.starts_with('|')).collect();
    assert_eq!(rows, HarnessKind::all().map(row_of).collect::<Vec<_>>());
}

#[test]
fn no_client_counts_as_finished_without_having_said_anything() {
    for kind in HarnessKind::all().filter(|kind| kind.style() != Style::Script) {
        let report = OutputReader::new(kind).finish(ProcessEnd::Status(0)).report;
        assert_ne!(report.ending, Some(ClientEnding::Finished), "{kind:?}");
    }
}
