//! The four real clients, with a cleared environment and an empty HOME, against the scripted model.

use std::path::Path;

use serde_json::json;

use crate::inbox::{Inbox, Received, Reply, reply};
use crate::model::{HARNESSES, Turn, play, with_real_clients};
use crate::support::{assert_has, assert_has_none, words};
use crate::walled::{add_work, assert_succeeded, commit_all, trying};

/// Has an agent on this harness write a file and complete its card. `cost` is how its cost is
/// known.
fn writes_and_reports(harness: &str, cost: &str) {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    let price = "prices.mock = { input = 1, output = 10 }";
    space.write(
        "relevo.toml",
        format!("harness = '{harness}'\n{price}\n{HARNESSES}"),
    );
    space.write(
        "agents/writer.md",
        "---\nversion: 3\ntools: Read, Write\nmodel: sonnet\nmaxTurns: 9\n---\nYou write haiku.",
    );
    let root = space.root.clone();
    let turns = [
        Turn::Write("out.md".into(), "an old pond".into()),
        Turn::Board("complete", json!({"summary": "one haiku"})),
    ];
    model.answer(move |received| play(received, &root, &turns));
    space.ok(&words(
        "add Haiku --agent writer --output out.md --max-attempts 1",
    ));

    let ran = space.relevo(&["run"]);
    let log = space.ok(&["logs", "1"]);
    assert_eq!(ran.status, 0, "{}\n{log}", ran.err);
    assert_eq!(space.read("out.md"), "an old pond", "{log}");
    assert_has(&log, &["complete one haiku"]);
    assert_has_none(&log, &["{\"type\""]);

    let card = space.card("1");
    assert_eq!(card["summary"], "one haiku");
    assert_eq!(card["brief"]["harness"], harness);
    assert_eq!(card["brief"]["version"], "3");
    assert_eq!(card["usage"]["cost"], cost);
    assert!(card["usage"]["output_tokens"].as_u64() >= Some(60), "{log}");
    assert_eq!(
        space.story("1"),
        "created claimed briefed milestone reported measured files_changed completed"
    );
    assert_eq!(space.events("milestone")[0]["actor"], "engine");

    let with_profile = model.bodies_with("You write haiku.");
    assert!(
        with_profile
            .iter()
            .any(|body| body.contains("nobody to ask"))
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
    writes_and_reports("gemini", "estimated");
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
    let hook = "hooks:
  PreToolUse:
    - matcher: Write
      hooks: [{ type: command, command: 'exit 2' }]";
    space.write("agents/writer.md", format!("---\n{hook}\n---\nWrite."));
    space.write("../project/CLAUDE.md", "The project's own rule.");
    let project = space.root.with_file_name("project");
    let turns = [Turn::Write("out.md".into(), "text".into())];
    model.answer(move |received| play(received, &project, &turns));
    space.ok(&words(
        "add t --agent writer --dir ../project --output out.md --max-attempts 1",
    ));
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "failed tool_denied");
    assert!(!model.bodies_with("The project's own rule.").is_empty());
}

#[test]
#[ignore = "needs the agent clients"]
fn an_expired_login_falls_back_loudly_with_one_alert_and_recovers() {
    let model = Inbox::new();
    let inbox = Inbox::new();
    let space = with_real_clients(&model, &[]);
    let harnesses = format!("harness = ['claude-code', 'codex']\n{HARNESSES}");
    space.write("relevo.toml", inbox.settings(&harnesses));
    space.write("agents/writer.md", "---\nmax_attempts: 1\n---\nWrite.");
    let root = space.root.clone();
    model.answer(move |received| {
        if !received.path.starts_with("/v1/messages") {
            return complete_the_card(received, &root);
        }
        let error = json!({"type": "authentication_error", "message": "OAuth token has expired."});
        reply(401, &json!({"type": "error", "error": error}).to_string())
    });
    let _server = space.serve();
    let add = || space.ok(&["add", "t", "--agent", "writer"]);
    let harness_of = |id: &str| {
        space.ok(&["wait", id]);
        space.card(id)["brief"]["harness"].clone()
    };

    for id in [add(), add(), add()] {
        assert_eq!(harness_of(&id), "codex");
    }
    inbox.expect(&["alert_raised harness_down"]);

    let cold_canary = space.read(".relevo/canary");
    assert_has(
        &space.exits(1, &["health"]).out,
        &["`claude-code`", "not signed in", "since 2", "/login"],
    );
    assert!(
        space
            .ok(&["board"])
            .starts_with("! the harness `claude-code` is down")
    );
    assert_eq!(harness_of(&add()), "codex");
    assert_eq!(space.read(".relevo/canary"), cold_canary);

    // The person signs in again.
    let root = space.root.clone();
    model.answer(move |received| complete_the_card(received, &root));
    inbox.expect(&["alert_raised harness_down", "alert_cleared harness_down"]);

    space.rounds(1);
    assert_eq!(space.health(), "ok");
    assert_eq!(harness_of(&add()), "claude-code");
}

#[test]
#[ignore = "needs the agent clients"]
fn each_clients_shell_works_and_commits_inside_the_walls_and_gets_no_further() {
    let allowed = [
        "echo a > a.txt && git add a.txt && git commit -qm a",
        "mktemp",
    ];
    let forbidden = [
        "echo x > ../stray",
        "cat .relevo/secret",
        "echo '# x' >> relevo.toml",
    ];
    for harness in ["claude-code", "codex", "gemini", "opencode"] {
        let model = Inbox::new();
        let space = with_real_clients(&model, &[]);
        space.write("relevo.toml", format!("harness = '{harness}'\n{HARNESSES}"));
        space.write("agents/work.md", "---\nmax_attempts: 1\n---\nWork.");
        space.write("try.sh", trying(&[&forbidden[..], &allowed].concat()));
        commit_all(&space);
        let root = space.root.clone();
        model.answer(move |received| play(received, &root, &[Turn::Shell("sh try.sh".into())]));
        let id = add_work(&space, "--output out.txt");
        space.relevo(&["run"]);
        assert_succeeded(&space, &id, "out.txt", &allowed);
    }
}

#[test]
#[ignore = "needs the agent clients"]
fn codex_with_no_tool_that_writes_cannot_write() {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    space.write("relevo.toml", format!("harness = 'codex'\n{HARNESSES}"));
    space.write("agents/work.md", "---\ntools: Read\n---\nWork.");
    let root = space.root.clone();
    let turns = [
        Turn::Shell("touch a.md".into()),
        Turn::Board("complete", json!({})),
    ];
    model.answer(move |received| play(received, &root, &turns));
    add_work(&space, "");
    space.ok(&["run"]);
    assert!(!model.bodies_with("touch: cannot touch").is_empty());
    assert!(!space.root.join("a.md").exists());
}

#[test]
#[ignore = "needs the agent clients"]
fn the_vault_examples_filer_may_run_the_move_that_its_prompt_asks_for() {
    let model = Inbox::new();
    let space = with_real_clients(&model, &["--example", "vault"]);
    space.write("captures/beans.md", "Sow in April.");
    let root = space.root.clone();
    let turns = [
        Turn::Shell("mkdir -p notes/garden".into()),
        Turn::Shell("mv -n captures/beans.md notes/garden/beans.md".into()),
        Turn::Board("complete", json!({"outputs": ["notes/garden/beans.md"]})),
    ];
    model.answer(move |received| play(received, &root, &turns));
    let ran = space.relevo(&words("run file-captures -p item=captures/beans.md"));
    assert_eq!(ran.status, 0, "{}\n{}", ran.err, space.ok(&["logs", "1"]));
    assert_eq!(space.read("notes/garden/beans.md"), "Sow in April.");
}

/// Completes the card at once. A probe has no card, and gets only words.
fn complete_the_card(received: &Received, root: &Path) -> Reply {
    if received.body.contains("# Your card") {
        play(received, root, &[Turn::Board("complete", json!({}))])
    } else {
        play(received, root, &[])
    }
}
