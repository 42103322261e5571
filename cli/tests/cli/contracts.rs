//! What each real client does with a profile's rules, its user's settings, its costs and its sessions.

use serde_json::{Value, json};

use crate::inbox::{Inbox, reply};
use crate::model::{HARNESSES, Turn, play, with_real_clients};
use crate::support::{Space, assert_has, assert_has_none, text, until, words};

const CLIENTS: [&str; 4] = ["claude-code", "codex", "gemini", "opencode"];
const ACP_AGENTS: [&str; 2] = ["acp-gemini", "acp-opencode"];

/// A workspace whose agent `a` has this front matter, and takes these turns on this harness.
fn playing(model: &Inbox, harness: &str, profile: &str, turns: Vec<Turn>) -> Space {
    let space = with_real_clients(model, &[]);
    space.write(
        "relevo.toml",
        format!("harness = '{harness}'\nround = '100ms'\n{HARNESSES}"),
    );
    space.write(
        "agents/a.md",
        format!("---\nmax_attempts: 1\n{profile}\n---\nWork."),
    );
    let root = space.root.clone();
    model.answer(move |received| play(received, &root, &turns));
    space
}

fn shell(command: &str) -> Turn {
    Turn::Shell(command.to_owned())
}

fn write(path: &str) -> Turn {
    Turn::Write(path.to_owned(), "text".to_owned())
}

fn complete() -> Turn {
    Turn::Board("complete", json!({}))
}

/// Runs one card to its end, and returns those of these files that then exist.
#[track_caller]
fn made<'a>(space: &Space, files: &[&'a str]) -> Vec<&'a str> {
    space.ok(&words("add t --agent a"));
    let ran = space.relevo(&["run"]);
    assert_eq!(ran.status, 0, "{}\n{}", ran.err, space.ok(&["logs", "1"]));
    files
        .iter()
        .copied()
        .filter(|file| space.root.join(file).exists())
        .collect()
}

fn usages(space: &Space) -> Vec<Value> {
    space
        .events("measured")
        .iter()
        .map(|event| event["usage"].clone())
        .collect()
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_codes_path_rules_mean_paths_in_the_cards_folder() {
    let model = Inbox::new();
    let profile = "tools: Read, Bash(cat *), Write(/notes/**)\ndisallowedTools: Read(/secrets/**), Write(notes/kept/**)";
    let files = ["notes/a.md", "notes/kept/b.md", "c.md"];
    let turns = [
        files.map(write).to_vec(),
        vec![shell("cat secrets/key.txt"), complete()],
    ]
    .concat();
    let space = playing(&model, "claude-code", profile, turns);
    space.write("secrets/key.txt", "the hidden word");

    assert_eq!(made(&space, &files), ["notes/a.md"]);
    assert!(model.bodies_with("the hidden word").is_empty());
}

#[test]
#[ignore = "needs the agent clients"]
fn claude_codes_user_neither_widens_a_profile_nor_loses_their_denials_and_instructions() {
    let model = Inbox::new();
    let turns = vec![
        shell("touch wide"),
        shell("mkdir fine"),
        shell("mkdir denied"),
        complete(),
    ];
    let space = playing(&model, "claude-code", "tools: Bash(mkdir *)", turns);
    let settings = json!({ "permissions": { "allow": ["Bash"], "deny": ["Bash(mkdir denied)"] } });
    space.write("../home/.claude/settings.json", settings.to_string());
    space.write("CLAUDE.md", "The project's own rule.");

    assert_eq!(made(&space, &["wide", "fine", "denied"]), ["fine"]);
    assert!(!model.bodies_with("The project's own rule.").is_empty());
}

#[test]
#[ignore = "needs the agent clients"]
fn geminis_user_keeps_their_policies_and_commented_settings_and_its_thinking_counts() {
    let model = Inbox::new();
    let commands = [
        "mkdir by-policy",
        "ln -s x by-settings",
        "cp relevo.toml by-profile",
        "touch fine",
    ];
    let turns = [commands.map(shell).to_vec(), vec![complete()]].concat();
    let space = playing(&model, "gemini", "disallowedTools: Bash(cp *)", turns);
    let policy = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'mkdir'\ndecision = 'deny'\npriority = 10";
    space.write("../home/.gemini/policies/mine.toml", policy);
    let settings = space.read("../home/.gemini/settings.json");
    let excluding = r#"{ // mine
        "tools": { "exclude": ["run_shell_command(ln)"] },"#;
    space.write(
        "../home/.gemini/settings.json",
        settings.replacen('{', excluding, 1),
    );

    assert_eq!(made(&space, &["by-policy", "by-profile", "fine"]), ["fine"]);
    assert!(!space.root.join("by-settings").is_symlink());
    let usage = &usages(&space)[0];
    assert_eq!(
        (&usage["output_tokens"], &usage["thinking_tokens"]),
        (&json!(6 * 25), &json!(6 * 5))
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn opencodes_user_keeps_their_denials() {
    let model = Inbox::new();
    let space = playing(
        &model,
        "opencode",
        "tools: Bash",
        vec![shell("touch fine"), shell("mkdir denied"), complete()],
    );
    let file = "../home/.config/opencode/opencode.json";
    let mut settings: Value = serde_json::from_str(&space.read(file)).unwrap();
    settings["permission"] = json!({ "bash": { "*": "allow", "mkdir *": "deny" } });
    space.write(file, settings.to_string());
    assert_eq!(made(&space, &["fine", "denied"]), ["fine"]);
}

#[test]
#[ignore = "needs the agent clients"]
fn codexs_own_provider_gets_the_settings_key() {
    let model = Inbox::new();
    let space = playing(&model, "codex", "", vec![complete()]);
    let config = format!(
        "analytics.enabled = false\nopenai_base_url = '{}/v1'\nfeatures.enable_request_compression = false",
        model.url
    );
    space.write("../home/.codex/config.toml", config);
    space.write(
        "relevo.toml",
        "harness = 'codex'\nharnesses.codex = { model = 'mock', api_key = 'sk-from-the-settings' }",
    );
    let root = space.root.clone();
    // It asks for a WebSocket first, and this status has it use HTTP.
    model.answer(move |received| {
        if received.body.is_empty() {
            reply(426, "")
        } else {
            play(received, &root, &[complete()])
        }
    });

    made(&space, &[]);
    let bearers: Vec<_> = model
        .accepted()
        .into_iter()
        .filter_map(|received| received.authorization)
        .collect();
    assert_eq!(bearers[0], "Bearer sk-from-the-settings");
}

#[test]
#[ignore = "needs the agent clients"]
fn an_attempt_that_is_cancelled_still_records_what_it_used_with_no_prices_set() {
    for harness in CLIENTS {
        let model = Inbox::new();
        let space = playing(
            &model,
            harness,
            "",
            vec![shell("true"), shell("touch working; sleep 100")],
        );
        space.write(
            "relevo.toml",
            space.read("relevo.toml").replace("'mock'", "'gpt-5-mock'"),
        );
        let _server = space.serve();
        space.ok(&words("add t --agent a"));
        until("it is at work", || space.root.join("working").exists());
        space.ok(&["cancel", "1"]);
        until("it has stopped", || !space.events("stopped").is_empty());

        let usage = &usages(&space)[0];
        assert!(
            usage["input_tokens"].as_u64() >= Some(100) && usage["usd"].as_f64() > Some(0.0),
            "{harness}: {usage}"
        );
        assert!(
            harness != "claude-code" || usage["cost"] == "reported",
            "{usage}"
        );
    }
}

#[test]
#[ignore = "needs the agent clients"]
fn after_an_answer_it_goes_on_in_its_session_and_nothing_is_counted_twice() {
    for harness in CLIENTS.into_iter().chain(ACP_AGENTS) {
        let model = Inbox::new();
        let space = playing(&model, harness, "", Vec::new());
        let root = space.root.clone();
        model.answer(move |received| {
            let ask = Turn::Board("ask", json!({ "text": "Which colour?" }));
            // Only a request that holds the first attempt's turn gets as far as the second here.
            let turns = if received.body.contains("Answer: Green") {
                vec![ask, complete()]
            } else {
                vec![ask]
            };
            play(received, &root, &turns)
        });
        space.ok(&words("add t --agent a"));
        space.relevo(&["run"]);
        space.ok(&words("answer 1 Green"));
        space.relevo(&["run"]);

        assert_eq!(
            space.stands("1"),
            "done",
            "{harness}: {}",
            space.ok(&["show", "1"])
        );
        assert_eq!(space.card("1")["attempts"], 2, "{harness}");
        assert_eq!(space.events("reported").len(), 2, "{harness} asked again");
        let [first, second] = &usages(&space)[..] else {
            panic!("{harness}")
        };
        assert_eq!(first["input_tokens"], second["input_tokens"], "{harness}");
        let usd = |usage: &Value| (usage["usd"].as_f64().unwrap_or(0.0) * 1e9).round();
        assert_eq!(usd(first), usd(second), "{harness}");
    }
}

#[test]
#[ignore = "needs the agent clients"]
fn a_session_that_is_gone_costs_no_attempt() {
    let model = Inbox::new();
    let space = playing(
        &model,
        "claude-code",
        "",
        vec![Turn::Board("ask", json!({ "text": "Which?" }))],
    );
    space.ok(&words("add t --agent a"));
    space.relevo(&["run"]);
    space.shell("rm -r $(find .relevo -name sessions)");
    let root = space.root.clone();
    model.answer(move |received| play(received, &root, &[complete()]));
    space.ok(&words("answer 1 That"));
    space.ok(&["run"]);
    assert_has(
        text(&space.events("rescued")[0]["reason"]["message"]),
        &["starts afresh"],
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn an_acp_agent_gets_the_boards_tools_and_only_what_its_profile_allows() {
    for harness in ACP_AGENTS {
        let model = Inbox::new();
        let turns = vec![
            write("notes/a.md"),
            shell("mkdir fine"),
            complete(),
            shell("touch wide"),
        ];
        let space = playing(
            &model,
            harness,
            "tools: Read, Write(/notes/**), Bash(mkdir *)",
            turns,
        );

        assert_eq!(
            made(&space, &["notes/a.md", "fine", "wide"]),
            ["notes/a.md", "fine"],
            "{harness}"
        );
        let log = space.ok(&["logs", "1"]);

        assert_has(&log, &["mkdir fine", "[finished]"]);
        assert_has_none(&log, &["sessionUpdate"]);
        if harness == "acp-opencode" {
            assert!(
                usages(&space)[0]["usd"].as_f64() > Some(0.0),
                "{:?}",
                usages(&space)
            );
        }
    }
}

#[test]
#[ignore = "needs the agent clients"]
fn an_acp_agents_turn_is_cancelled_before_it_is_ended() {
    for harness in ACP_AGENTS {
        let model = Inbox::new();
        let space = playing(&model, harness, "", vec![shell("touch working; sleep 100")]);
        let _server = space.serve();
        space.ok(&words("add t --agent a"));
        until("it is at work", || space.root.join("working").exists());
        space.ok(&["cancel", "1"]);
        until("it has stopped", || !space.events("stopped").is_empty());
        assert_has(&space.ok(&["logs", "1"]), &["its turn was cancelled"]);
    }
}

#[test]
#[ignore = "needs the agent clients"]
fn every_client_can_hand_in_a_result_and_hears_when_it_does_not_fit() {
    for harness in CLIENTS.into_iter().chain(ACP_AGENTS) {
        let model = Inbox::new();
        let hand_in =
            |score: Value| Turn::Board("complete", json!({ "result": { "score": score } }));
        let space = playing(
            &model,
            harness,
            "",
            vec![hand_in(json!("high")), hand_in(json!(7))],
        );
        let schema = r#"{"type":"object","properties":{"score":{"type":"integer"}}}"#;
        space.ok(&["add", "t", "--agent", "a", "--result", schema]);
        space.relevo(&["run"]);
        assert_eq!(
            space.card("1")["result"],
            json!({ "score": 7 }),
            "{harness}: {}",
            space.ok(&["logs", "1"])
        );
        assert!(
            !model
                .bodies_with("does not fit its schema at /score")
                .is_empty(),
            "{harness}"
        );
    }
}

#[test]
fn an_acp_agent_that_breaks_the_protocol_fails_at_once_and_says_how() {
    let hello = r#"echo '{"id":1,"result":{"protocolVersion":1}}'; read request"#;
    let cases = [
        (
            "echo 'its config is broken' >&2; exit 3",
            "its config is broken",
        ),
        ("echo 'a banner, not JSON'; exit 3", "a banner, not JSON"),
        (
            r#"echo '{"id":null,"error":{"code":-32600,"message":"please upgrade"}}'"#,
            "please upgrade",
        ),
        (
            r#"echo '{"id":1,"result":{"protocolVersion":99}}'"#,
            "speaks version 99",
        ),
        (
            r#"printf '%s\n' '{"id":1,"result":"\ud83d"}'"#,
            "cannot be read",
        ),
        (
            &format!(r#"{hello}; echo '{{"id":2,"result":{{}}}}'"#),
            "no id",
        ),
    ];

    for (script, cause) in cases {
        let space = Space::new();
        space.write(
            "relevo.toml",
            "harness = 'own'\nharnesses.own = { kind = 'acp', command = ['sh', 'agent.sh'] }",
        );
        // It stays for as long as its stdin is open.
        space.write(
            "agent.sh",
            format!("read request; {script}; cat > /dev/null"),
        );
        space.write("agents/a.md", "---\nmax_attempts: 1\n---\nWork.");
        space.ok(&words("add t --agent a"));

        space.exits(1, &["run"]);
        assert_has(&space.message("1"), &[cause]);
    }
}
