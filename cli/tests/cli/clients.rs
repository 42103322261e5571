//! The four real clients, with a cleared environment and an empty HOME, against the scripted model.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::inbox::*;
use crate::model::*;

fn writes_and_reports(harness: &str, cost: &str) {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    space.write(
        "relevo.toml",
        format!("harness = '{harness}'\nprices.mock = {{ input = 1, output = 10 }}\n{HARNESSES}"),
    );
    space.write(
        "agents/writer.md",
        "---\nversion: 3\ntools: Read, Write\nmodel: sonnet\nmaxTurns: 9\n---\nYou write haiku.",
    );
    let (root, turns) = (
        space.root.clone(),
        [
            Turn::Write("out.md".into(), "an old pond".into()),
            Turn::Board("complete", json!({"summary": "one haiku"})),
        ],
    );
    model.answer(move |received| play(received, &root, &turns));
    space.ok(&[
        "add",
        "A haiku",
        "--agent",
        "writer",
        "--output",
        "out.md",
        "--max-attempts",
        "1",
    ]);
    assert_eq!(
        space.relevo(&["run"]).status,
        0,
        "{}\n{}",
        space.message("1"),
        space.ok(&["logs", "1"])
    );
    let (card, log) = (space.card("1"), space.ok(&["logs", "1"]));
    assert_eq!(
        (space.read("out.md").as_str(), &card["summary"]),
        ("an old pond", &json!("one haiku")),
        "{log}"
    );
    assert_eq!(
        [
            &card["brief"]["harness"],
            &card["brief"]["version"],
            &card["usage"]["cost"]
        ],
        [harness, "3", cost]
    );
    assert!(
        card["usage"]["output_tokens"].as_u64() >= Some(60)
            && log.contains("complete one haiku")
            && !log.contains("{\"type\""),
        "{log}"
    );
    assert_eq!(
        space.story("1"),
        "created claimed briefed milestone reported measured completed"
    );
    assert_eq!(
        space.json(&["events", "--kind", "milestone"])["actor"],
        "engine"
    );
    assert!(
        model
            .all()
            .iter()
            .any(|request| request.body.contains("You write haiku.")
                && request.body.contains("nobody to ask"))
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_code() {
    writes_and_reports("claude-code", "reported");
}

#[test]
#[ignore = "needs the agent clients"]
fn codex() {
    writes_and_reports("codex", "estimated");
}

#[test]
#[ignore = "needs the agent clients"]
fn gemini() {
    writes_and_reports("gemini", "unknown");
}

#[test]
#[ignore = "needs the agent clients"]
fn opencode() {
    writes_and_reports("opencode", "reported");
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_code_keeps_a_profiles_hooks_and_the_instructions_of_the_folder_it_works_in() {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    let hook = "hooks:\n  PreToolUse:\n    - matcher: Write\n      hooks: [{ type: command, command: 'exit 2' }]";
    space.write("agents/writer.md", format!("---\n{hook}\n---\nWrite."));
    space.write("../project/CLAUDE.md", "The project's own rule.");
    let project = space.root.with_file_name("project");
    model.answer(move |received| {
        play(
            received,
            &project,
            &[Turn::Write("out.md".into(), "text".into())],
        )
    });
    space.ok(&[
        "add",
        "t",
        "--agent",
        "writer",
        "--dir",
        "../project",
        "--output",
        "out.md",
        "--max-attempts",
        "1",
    ]);
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "failed tool_denied");
    assert!(
        model
            .all()
            .iter()
            .any(|request| request.body.contains("The project's own rule."))
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn an_expired_login_falls_back_loudly_with_one_alert_and_recovers() {
    let (model, inbox) = (Inbox::new(), Inbox::new());
    let space = with_real_clients(&model, &[]);
    space.write(
        "relevo.toml",
        inbox.settings(&format!("harness = ['claude-code', 'codex']\n{HARNESSES}")),
    );
    space.write("agents/writer.md", "---\nmax_attempts: 1\n---\nWrite.");
    let expired = Arc::new(AtomicBool::new(true));
    let (root, is_expired) = (space.root.clone(), expired.clone());
    model.answer(move |received| {
        match received.path.starts_with("/v1/messages") && is_expired.load(Ordering::Relaxed) {
            true => reply(
                401,
                r#"{"type":"error","error":{"type":"authentication_error","message":"OAuth token has expired."}}"#,
            ),
            false if received.body.contains("# Your card") => {
                play(received, &root, &[Turn::Board("complete", json!({}))])
            }
            false => play(received, &root, &[]),
        }
    });
    let _server = space.serve();
    let work = || space.ok(&["add", "t", "--agent", "writer"]);
    let ran_on = |id: &String| {
        (
            space.ok(&["wait", id]),
            space.card(id)["brief"]["harness"].clone(),
        )
            .1
    };
    assert_eq!(
        [work(), work(), work()].each_ref().map(ran_on),
        ["codex"; 3]
    );
    inbox.expect(&["alert_raised harness_down"]);
    let (cold, said) = (
        space.read(".relevo/canary"),
        space.exits(1, &["health"]).out,
    );
    assert!(
        ["`claude-code`", "not signed in", "since 2", "/login"]
            .iter()
            .all(|part| said.contains(part)),
        "{said}"
    );
    assert!(
        space
            .ok(&["board"])
            .starts_with("! the harness `claude-code` is down")
    );
    assert_eq!(
        (ran_on(&work()), space.read(".relevo/canary")),
        (json!("codex"), cold)
    );
    expired.store(false, Ordering::Relaxed);
    inbox.expect(&["alert_raised harness_down", "alert_cleared harness_down"]);
    space.rounds(1);
    assert_eq!(
        (space.health().as_str(), ran_on(&work())),
        ("ok", json!("claude-code"))
    );
}
