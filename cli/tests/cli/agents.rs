//! Agents on harnesses that are scripts.

use serde_json::json;

use crate::inbox::{Inbox, reply};
use crate::model::event_stream;
use crate::needs;
use crate::support::{GATE, Space, assert_has, column, json_lines, text, words};

const AGENT: [&str; 6] = ["add", "card", "--agent", "a", "--backoff", "0s"];

/// A workspace with the agent `a`, on a harness of this kind that is really a script.
///
/// The harness saves its prompt as `promptCARD.ATTEMPT`, and then runs `script`.
pub fn scripted(kind: &str, script: &str, settings: &str) -> Space {
    let space = Space::new();
    let harness = format!("[harnesses.main]\nkind = '{kind}'\ncommand = ['sh', 'main.sh']");
    space.write(
        "relevo.toml",
        format!("harness = 'main'\nround = '100ms'\n{settings}\n{harness}"),
    );
    let save_prompt = r#"cat > "$RELEVO_DIR/prompt$RELEVO_CARD.$RELEVO_ATTEMPT""#;
    space.write("main.sh", format!("{save_prompt}\n{script}"));
    space.write(
        "agents/a.md",
        "---\ndescription: does things\n---\nBe brief.\n",
    );
    space
}

/// Adds a card for the agent `a`.
fn add(space: &Space, more: &[&str]) -> String {
    space.ok(&[&AGENT[..], more].concat())
}

/// Shell code that prints Claude Code's last message, with this cost.
fn result(cost: f64) -> String {
    let message =
        json!({"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": cost});
    format!("echo '{message}'")
}

#[test]
fn a_question_merely_printed_is_never_done_and_is_shown_while_ask_blocks_until_answered() {
    let script = "case $RELEVO_ATTEMPT in
        1) echo 'Which database?';;
        2) relevo ask 'Which one?';;
        *) relevo complete;;
    esac";
    let space = scripted("command", script, "");
    add(&space, &["--check", "true"]);
    assert_has(
        &space.exits(1, &["run"]).err,
        &["no_outcome: the agent ended without saying how; its last words: Which database?"],
    );

    space.ok(&["answer", "1", "redb"]);
    space.ok(&["run"]);
    assert_has(
        &space.read("prompt1.3"),
        &[
            "Be brief.",
            "nobody to ask",
            "attempt 1, no_outcome",
            "Which one?\n  Answer: redb",
        ],
    );

    // The prompt and the profile are recorded as the agent got them.
    let brief = &space.card("1")["brief"];
    for (field, file) in [("prompt", "prompt1.3"), ("profile", "agents/a.md")] {
        let given = space.read(file);
        let hash = blake3::hash(given.as_bytes()).to_string();
        assert_eq!(brief[field], hash);
        assert_eq!(
            space.read(&format!(".relevo/blobs/{}/{hash}", &hash[..2])),
            given
        );
    }
}

#[test]
fn twenty_cards_meet_a_usage_limit_with_exit_0_and_wait_for_the_reset_at_no_cost() {
    let limited = r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(cat reset)'}}'
        echo '{"type":"result","subtype":"success","is_error":true,"api_error":"usage_limit_reached"}'"#;
    let finished = result(0.0);
    let script = format!(
        "[ -e reset ] || echo $(($(date +%s) + 6)) > reset
        if [ $(date +%s) -lt $(cat reset) ]; then echo >> early; {limited}
        else relevo complete; {finished}
        fi"
    );
    let space = scripted("claude-code", &script, "agent_concurrency = 1");
    for _ in 0..20 {
        add(&space, &["--max-attempts", "1"]);
    }
    let _server = space.serve();
    space.wait_until("20", "pending harness_down");
    space.rounds(1);
    space.ok(&["run"]);
    assert_eq!(space.json(&["board"])["counts"]["done"], 20);
    assert_eq!(space.read("early"), "\n");
}

#[test]
fn an_agent_that_does_not_exist_is_refused_and_one_that_goes_missing_blocks_until_it_is_back() {
    let space = scripted("command", "relevo complete", "");
    assert_has(
        &space.exits(2, &["add", "t", "--agent", "aa"]).err,
        &["did you mean `a`?"],
    );

    add(&space, &[]);
    std::fs::rename(space.root.join("agents"), space.root.join("away")).unwrap();
    assert_has(&space.exits(1, &["run"]).err, &["agent_missing"]);

    std::fs::rename(space.root.join("away"), space.root.join("agents")).unwrap();
    space.ok(&["run"]);
}

#[test]
fn a_missing_client_and_one_that_dies_at_start_are_passed_over() {
    let settings =
        "harnesses.gone.command = ['no-such-client']\nharnesses.dies.command = ['false']";
    let space = scripted("command", "relevo complete", settings);
    space.write("agents/a.md", "---\nharness: [gone, dies, main]\n---\n");
    add(&space, &[]);
    assert_has(
        &space.exits(0, &["run"]).err,
        &["! the harness `dies` is down"],
    );

    let outages = space.events("harness_down");
    assert_eq!(outages.len(), 2);
    assert_eq!(outages[0]["reason"]["code"], "harness_missing");
    assert_eq!(outages[1]["reason"]["code"], "crash");
    assert_eq!(space.card("1")["failures"], 2);
    assert_has(&space.exits(1, &["doctor"]).out, &["`no-such-client`"]);
}

#[test]
fn one_card_that_always_crashes_does_not_keep_a_healthy_harness_down() {
    let space = scripted("command", "[ $RELEVO_CARD != 1 ] && relevo complete", "");
    let _server = space.serve();
    space.exits(1, &["wait", &add(&space, &[])]);
    space.ok(&["wait", &add(&space, &[])]);
    assert_eq!(space.events("harness_up").len(), 1);
    assert_eq!(space.health(), "degraded card_failed");
}

#[test]
fn an_agent_with_hooks_never_runs_where_they_would_be_dropped_and_other_gaps_are_recorded() {
    let space = scripted("command", "relevo complete", "");
    space.write("agents/guarded.md", "---\nhooks: { Stop: [] }\n---\n");
    space.write("agents/a.md", "---\ntools: Read\nmaxTurns: 3\n---\n");
    assert_has(
        &space.exits(2, &["add", "t", "--agent", "guarded"]).err,
        &["would drop its hooks"],
    );

    add(&space, &[]);
    space.ok(&["run"]);
    assert_eq!(
        space.card("1")["brief"]["not_enforced"],
        json!(["tools", "maxTurns"])
    );
}

#[test]
fn a_client_that_stays_after_its_result_is_ended_and_an_open_tool_call_is_not_silence() {
    let call =
        json!({"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "x.md"}});
    let tool = json!({"type": "assistant", "message": {"content": [call]}});
    let script = format!(
        "[ $RELEVO_CARD = 2 ] && sleep 300\necho '{tool}'; {GATE}; relevo complete; {}; sleep 300",
        result(0.5)
    );
    let space = scripted("claude-code", &script, "");
    let _server = space.serve();
    let busy = add(&space, &["--silence", "2s"]);
    space.wait_until(
        &add(&space, &["--silence", "3s", "--max-attempts", "1"]),
        "failed silence",
    );
    assert_eq!(
        space.events("milestone")[0]["text"],
        "began with Write: x.md"
    );

    space.write("go", "");
    space.ok(&["wait", &busy]);
    assert_eq!(space.card(&busy)["attempts"], 1);
    assert_eq!(
        space.json(&["events", "--card", &busy, "--kind", "measured"])["touched"],
        json!(["x.md"])
    );
}

#[test]
fn budgets_of_a_card_an_agent_and_a_day_hold_work_back_and_alert() {
    let inbox = Inbox::new();
    let hook = format!(
        "channels.hook = {{ kind = 'webhook', url = '{}' }}
agent_concurrency = 1
budget.usd_per_day = 4",
        inbox.url
    );
    let space = scripted(
        "claude-code",
        &format!("[ $RELEVO_CARD = 1 ] || relevo complete; {}", result(1.0)),
        &hook,
    );
    space.write("agents/b.md", "---\nattempts_per_day: 1\n---\n");
    add(&space, &["--budget", "1.5"]);
    for _ in 0..2 {
        space.ok(&["add", "t", "--agent", "b"]);
    }
    for _ in 0..2 {
        add(&space, &[]);
    }
    space.exits(1, &["run"]);
    assert_eq!(
        ["1", "2", "3", "4", "5"].map(|id| space.stands(id)),
        [
            "blocked budget",
            "done",
            "pending budget",
            "done",
            "pending budget"
        ]
    );
    assert_eq!(space.card("1")["usage"]["usd"], json!(2.0));
    assert_eq!(inbox.alerts(), vec!["alert_raised budget".to_owned(); 3]);

    space.write(
        "relevo.toml",
        space.read("relevo.toml").replace("day = 4", "day = 40"),
    );
    space.exits(1, &["run"]);
    assert_eq!(space.stands("3"), "pending budget");
    assert_eq!(space.stands("5"), "done");
}

#[test]
fn an_agents_concurrency_does_not_hold_up_others() {
    let space = scripted(
        "command",
        &format!("{GATE}; relevo complete"),
        "agent_concurrency = 3",
    );
    space.write("agents/one.md", "---\nconcurrency: 1\n---\n");
    for agent in ["one", "one", "a", "a", "a"] {
        space.ok(&["add", "t", "--agent", agent]);
    }
    let _server = space.serve();
    space.ok(&["wait", &space.add("true", &[])]);
    let running = space.lines(&["list", "--state", "running"]);
    assert_eq!(column(&running, "id"), json!([1, 3, 4]));
}

#[test]
fn an_agents_token_cannot_add_commands_spawn_others_or_touch_other_runs() {
    let tries = [
        "add x --run true",
        "add x --agent a",
        "add x --agent b --check true",
        "cancel 1",
        "note 1 hi",
        "show 1",
        "approve 2",
        "pause",
        "handoff a",
    ];
    let script: String = tries
        .iter()
        .map(|line| format!("relevo {line}; echo $? >> statuses\n"))
        .collect();
    let space = scripted("command", &format!("{script}relevo complete"), "");
    space.write("agents/a.md", "---\ntools: Read, Agent(b, c)\n---\n");
    space.write("agents/b.md", "---\n---\n");
    space.ok(&["add", "someone else's"]);
    add(&space, &[]);
    space.ok(&["run"]);
    assert_eq!(space.read("statuses"), "3\n".repeat(tries.len()));
}

#[test]
fn four_agents_share_a_repository_and_a_later_card_merges_their_branches() {
    let script = "[ $RELEVO_CARD != 4 ] || git checkout -qb elsewhere; echo work > $RELEVO_OUTPUT";
    let space = scripted("command", script, "");
    space.shell("git init -q && git config user.name t && git config user.email t@t");
    space.shell("git add -A && git commit -qm start");
    for file in ["1.txt", "2.txt", "3.txt", "4.txt"] {
        add(
            &space,
            &[
                "--isolation",
                "worktree",
                "--output",
                file,
                "--check",
                "git status",
            ],
        );
    }
    space.add(
        "test ! -e 1.txt && git merge -q --no-edit $RELEVO_BRANCHES",
        &words("--after 1 --after 2 --after 3 --after 4"),
    );
    space.ok(&["run"]);
    assert_eq!(space.read("4.txt"), "work\n");

    let measured = space.json(&["events", "--card", "2", "--kind", "measured"]);
    assert_eq!(measured["touched"], json!(["2.txt"]));

    let commit = &space.card("3")["commit"];
    space.shell(&format!("git merge-base --is-ancestor {commit} HEAD"));

    // A merge that leaves a conflict is not done, whatever its command says.
    let isolated = words("--isolation worktree --max-attempts 1");
    let one = space.add("echo one > 1.txt", &isolated);
    let two = space.add("echo two > 1.txt", &isolated);
    space.add(
        "for branch in $RELEVO_BRANCHES; do git merge $branch; done; true",
        &[&isolated[..], &["--after", &one, "--after", &two]].concat(),
    );
    assert_has(
        &space.exits(1, &["run"]).err,
        &["1.txt still has the markers of a merge conflict"],
    );
}

#[test]
fn a_bare_models_reply_to_the_prompt_and_the_inputs_becomes_the_output() {
    let space = Space::new();
    let model = Inbox::new();
    let url = &model.url;
    let harness =
        format!("{{ kind = 'openai', url = '{url}', model = 'small', api_key = 'sk-1234' }}");
    space.write(
        "relevo.toml",
        format!("harness = 'local'\nharnesses.local = {harness}"),
    );
    space.write("agents/a.md", "---\n---\nSum up.");
    space.write("in.md", "a long story");
    let chunks = [
        json!({"choices": [{"delta": {"content": "in "}}]}),
        json!({"choices": [{"delta": {"content": "short"}, "finish_reason": "stop"}]}),
    ];
    model.answer(move |_| event_stream(&chunks));

    // A bare model's card needs an output.
    space.exits(2, &AGENT);
    add(&space, &["--input", "in.md", "--output", "out.md"]);
    space.ok(&["run"]);
    let request = model.all().remove(0);
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.authorization.as_deref(), Some("Bearer sk-1234"));
    assert_has(&request.body, &["a long story"]);
    assert_eq!(space.read("out.md"), "in short");
    assert_eq!(space.card("1")["usage"]["cost"], "unknown");
}

#[test]
fn a_broken_profile_is_located_and_affects_no_other_and_a_lesson_raises_the_version() {
    let space = scripted("command", "relevo complete", "");
    space.write(
        ".claude/agents/deep/loose.md",
        "---
name: easy
description: Use it: like so
user: \"hi\" there
tools: Read, Bash(git *, ls)
---\n",
    );
    space.write(
        "agents/broken.md",
        "---\ndescription: fine\ntools: [Read\n---\n",
    );
    space.write("agents/typo.md", "---\n\nmaxTurns: many\n---\n");
    let listed = space.exits(0, &["agents", "--json"]);
    assert_has(&listed.err, &["agents/broken.md:3", "agents/typo.md:3"]);
    assert_eq!(
        json_lines(&listed.out)[1]["tools"],
        json!(["Read", "Bash(git *, ls)"])
    );

    space.ok(&[
        "agents",
        "note",
        "a",
        "Check twice",
        "--card",
        &add(&space, &[]),
    ]);
    let profile = space.read("agents/a.md");
    assert!(profile.starts_with("---\ndescription: does things\nversion: 2\n---\nBe brief.\n"));
    assert!(profile.ends_with(": Check twice (card 1)\n"));
    space.ok(&["run"]);
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_profile_in_the_real_data_loads() {
    let folder = needs::real_data("agents");
    let space = Space::new();
    std::os::unix::fs::symlink(&folder, space.root.join("agents")).unwrap();
    let listed = space.exits(0, &["agents", "--json"]);
    assert_eq!(listed.err, "");

    let agents = json_lines(&listed.out);
    let index = needs::real_table("agents/INDEX.tsv");
    assert_eq!(agents.len(), index.len());

    for row in &index {
        let [file, strict_yaml, name, keys, ..] = &row[..] else {
            panic!("{row:?} is too short");
        };
        let path = format!("agents/{file}");
        let agent = agents.iter().find(|agent| agent["file"] == path).unwrap();
        assert_ne!(agent["description"], "", "{file}");
        // The index has no name or keys for a file that strict YAML rejects.
        if strict_yaml == "ok" {
            let has_tools = keys.split(',').any(|key| key == "tools");
            assert_eq!(text(&agent["name"]), name, "{file}");
            assert_eq!(agent["tools"].is_array(), has_tools, "{file}");
        }
    }
}

#[test]
fn work_that_was_completed_before_an_outage_stands() {
    let space = scripted(
        "command",
        "echo x > $RELEVO_OUTPUT; relevo complete; exit 75",
        "",
    );
    add(&space, &["--output", "out.md"]);
    space.ok(&["run"]);
    assert_eq!(space.card("1")["attempts"], 1);
    assert_eq!(space.events("harness_down").len(), 1);
}

#[test]
fn a_limit_that_only_one_card_meets_ends_that_card_instead_of_flapping_for_ever() {
    let space = scripted("command", "[ -n \"$RELEVO_PROBE\" ] || exit 75", "");
    let _server = space.serve();
    space.wait_until(&add(&space, &["--max-attempts", "1"]), "failed usage_limit");
    assert_eq!(space.events("harness_down").len(), 3);
}

#[test]
fn an_attempt_that_is_killed_is_costed_from_its_messages() {
    let usage = json!({"input_tokens": 2_000_000, "output_tokens": 0});
    let said = json!({"type": "assistant", "message": {"id": "m", "content": [], "usage": usage}});
    let space = scripted(
        "claude-code",
        &format!("echo '{said}'; echo '{said}'; kill -KILL $$"),
        "prices.big = { input = 1, output = 1 }",
    );
    space.write("agents/a.md", "---\nmodel: big\n---\n");
    add(&space, &["--budget", "1"]);
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "blocked budget");
    assert_eq!(space.card("1")["usage"]["usd"], json!(2.0));
}

#[test]
fn a_broken_reply_leaves_the_output_as_it_was() {
    let space = Space::new();
    let model = Inbox::new();
    space.write(
        "relevo.toml",
        format!(
            "harness = 'local'\nharnesses.local = {{ kind = 'openai', url = '{}' }}",
            model.url
        ),
    );
    space.write("agents/a.md", "---\n---\n");
    space.write("out.md", "precious");
    model.answer(|_| reply(200, r#"{"error": "no such model"}"#));
    add(&space, &["--output", "out.md", "--max-attempts", "1"]);
    assert_has(&space.exits(1, &["run"]).err, &["no such model"]);
    assert_eq!(space.read("out.md"), "precious");
}
