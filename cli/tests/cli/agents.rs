//! Agents on harnesses that are scripts.

use serde_json::json;

use crate::inbox::*;
use crate::needs;
use crate::support::*;

const AGENT: [&str; 6] = ["add", "card", "--agent", "a", "--backoff", "0s"];

/// The agent `a`, on a harness that saves its prompt and runs this script.
pub fn scripted(kind: &str, script: &str, settings: &str) -> Space {
    let space = Space::new();
    space.write("relevo.toml", format!("harness = 'main'\nround = '100ms'\n{settings}\n[harnesses.main]\nkind = '{kind}'\ncommand = ['sh', 'main.sh']"));
    space.write(
        "main.sh",
        format!("cat > \"$RELEVO_DIR/prompt$RELEVO_CARD.$RELEVO_ATTEMPT\"\n{script}"),
    );
    space.write(
        "agents/a.md",
        "---\ndescription: does things\n---\nBe brief.\n",
    );
    space
}

fn add(space: &Space, more: &[&str]) -> String {
    space.ok(&[&AGENT[..], more].concat())
}

fn result(cost: f64) -> String {
    format!(
        "echo '{}'",
        json!({"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": cost})
    )
}

#[test]
fn a_question_merely_printed_is_never_done_and_is_shown_while_ask_blocks_until_answered() {
    let space = scripted(
        "command",
        "case $RELEVO_ATTEMPT in 1) echo 'Which database?';; 2) relevo ask 'Which one?';; *) relevo complete;; esac",
        "",
    );
    add(&space, &["--check", "true"]);
    assert!(space.exits(1, &["run"]).err.contains(
        "no_outcome: the agent ended without saying how; its last words: Which database?"
    ));
    space.ok(&["answer", "1", "redb"]);
    space.ok(&["run"]);
    let prompt = space.read("prompt1.3");
    assert!(
        [
            "Be brief.",
            "nobody to ask",
            "attempt 1, no_outcome",
            "Which one?\n  Answer: redb"
        ]
        .iter()
        .all(|part| prompt.contains(part)),
        "{prompt}"
    );
    let hashes =
        [prompt, space.read("agents/a.md")].map(|text| blake3::hash(text.as_bytes()).to_string());
    assert_eq!(
        [
            &space.card("1")["brief"]["prompt"],
            &space.card("1")["brief"]["profile"]
        ],
        [&hashes[0], &hashes[1]]
    );
    let kept = hashes.map(|hash| space.read(&format!(".relevo/blobs/{}/{hash}", &hash[..2])));
    assert_eq!(kept, [space.read("prompt1.3"), space.read("agents/a.md")]);
}

#[test]
fn twenty_cards_meet_a_usage_limit_with_exit_0_and_wait_for_the_reset_at_no_cost() {
    let limited = r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(cat reset)'}}'
        echo '{"type":"result","subtype":"success","is_error":true,"api_error":"usage_limit_reached"}'"#;
    let script = format!(
        "[ -e reset ] || echo $(($(date +%s) + 6)) > reset\nif [ $(date +%s) -lt $(cat reset) ]; then echo >> early; {limited}; else relevo complete; {}; fi",
        result(0.0)
    );
    let space = scripted("claude-code", &script, "agent_concurrency = 1");
    (0..20).for_each(|_| drop(add(&space, &["--max-attempts", "1"])));
    let _server = space.serve();
    space.wait_until("20", "pending harness_down");
    space.rounds(1);
    space.ok(&["run"]);
    assert_eq!(
        (
            &space.json(&["board"])["counts"]["done"],
            space.read("early").as_str()
        ),
        (&json!(20), "\n")
    );
}

#[test]
fn an_agent_that_does_not_exist_is_refused_and_one_that_goes_missing_blocks_until_it_is_back() {
    let space = scripted("command", "relevo complete", "");
    assert!(
        space
            .exits(2, &["add", "t", "--agent", "aa"])
            .err
            .contains("did you mean `a`?")
    );
    add(&space, &[]);
    std::fs::rename(space.root.join("agents"), space.root.join("away")).unwrap();
    assert!(space.exits(1, &["run"]).err.contains("agent_missing"));
    std::fs::rename(space.root.join("away"), space.root.join("agents")).unwrap();
    space.ok(&["run"]);
}

#[test]
fn a_missing_client_and_one_that_dies_at_start_are_passed_over() {
    let space = scripted(
        "command",
        "relevo complete",
        "harnesses.gone.command = ['no-such-client']\nharnesses.dies.command = ['false']",
    );
    space.write("agents/a.md", "---\nharness: [gone, dies, main]\n---\n");
    add(&space, &[]);
    assert!(
        space
            .exits(0, &["run"])
            .err
            .contains("! the harness `dies` is down")
    );
    let down: Vec<_> = space
        .lines(&["events", "--kind", "harness_down"])
        .iter()
        .map(|event| event["reason"]["code"].clone())
        .collect();
    assert_eq!(
        (down, &space.card("1")["failures"]),
        (vec![json!("harness_missing"), json!("crash")], &json!(2))
    );
    assert!(space.exits(1, &["doctor"]).out.contains("`no-such-client`"));
}

#[test]
fn one_card_that_always_crashes_does_not_keep_a_healthy_harness_down() {
    let space = scripted("command", "[ $RELEVO_CARD != 1 ] && relevo complete", "");
    let _server = space.serve();
    space.exits(1, &["wait", &add(&space, &[])]);
    space.ok(&["wait", &add(&space, &[])]);
    assert_eq!(
        (
            space.lines(&["events", "--kind", "harness_up"]).len(),
            space.health().as_str()
        ),
        (1, "degraded card_failed")
    );
}

#[test]
fn an_agent_with_hooks_never_runs_where_they_would_be_dropped_and_other_gaps_are_recorded() {
    let space = scripted("command", "relevo complete", "");
    space.write("agents/guarded.md", "---\nhooks: { Stop: [] }\n---\n");
    space.write("agents/a.md", "---\ntools: Read\nmaxTurns: 3\n---\n");
    assert!(
        space
            .exits(2, &["add", "t", "--agent", "guarded"])
            .err
            .contains("would drop its hooks")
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
    let tool = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "x.md"}}]}});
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
        space.json(&["events", "--kind", "milestone"])["text"],
        "began with Write: x.md"
    );
    space.write("go", "");
    space.ok(&["wait", &busy]);
    assert_eq!(
        (
            &space.card(&busy)["attempts"],
            &space.json(&["events", "--card", &busy, "--kind", "measured"])["touched"]
        ),
        (&json!(1), &json!(["x.md"]))
    );
}

#[test]
fn budgets_of_a_card_an_agent_and_a_day_hold_work_back_and_alert() {
    let inbox = Inbox::new();
    let hook = format!(
        "channels.hook = {{ kind = 'webhook', url = '{}' }}\nagent_concurrency = 1\nbudget.usd_per_day = 4",
        inbox.url
    );
    let space = scripted(
        "claude-code",
        &format!("[ $RELEVO_CARD = 1 ] || relevo complete; {}", result(1.0)),
        &hook,
    );
    space.write("agents/b.md", "---\nattempts_per_day: 1\n---\n");
    add(&space, &["--budget", "1.5"]);
    (0..2).for_each(|_| drop(space.ok(&["add", "t", "--agent", "b"])));
    (0..2).for_each(|_| drop(add(&space, &[])));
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
    assert_eq!(
        (&space.card("1")["usage"]["usd"], inbox.alerts()),
        (&json!(2.0), vec!["alert_raised budget".to_owned(); 3])
    );
    space.write(
        "relevo.toml",
        space.read("relevo.toml").replace("day = 4", "day = 40"),
    );
    space.exits(1, &["run"]);
    assert_eq!(
        [space.stands("3"), space.stands("5")],
        ["pending budget", "done"]
    );
}

#[test]
fn an_agents_concurrency_does_not_hold_up_others() {
    let space = scripted(
        "command",
        &format!("{GATE}; relevo complete"),
        "agent_concurrency = 3",
    );
    space.write("agents/one.md", "---\nconcurrency: 1\n---\n");
    ["one", "one", "a", "a", "a"]
        .iter()
        .for_each(|agent| drop(space.ok(&["add", "t", "--agent", agent])));
    let _server = space.serve();
    space.ok(&["wait", &space.add("true", &[])]);
    assert_eq!(
        space
            .lines(&["list", "--state", "running"])
            .iter()
            .map(|card| &card["id"])
            .collect::<Vec<_>>(),
        [1, 3, 4]
    );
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
        .map(|words| format!("relevo {words}; echo $? >> statuses\n"))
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
    let space = scripted(
        "command",
        "[ $RELEVO_CARD != 4 ] || git checkout -qb elsewhere; echo work > $RELEVO_OUTPUT",
        "",
    );
    let git = |words: &str| {
        std::process::Command::new("sh")
            .args(["-c", words])
            .current_dir(&space.root)
            .env_clear()
            .envs(space.env.clone())
            .status()
            .unwrap()
    };
    assert!(
        git("git init -q && git config user.name t && git config user.email t@t && git add -A && git commit -qm start")
            .success()
    );
    let ids = ["1.txt", "2.txt", "3.txt", "4.txt"].map(|file| {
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
        )
    });
    let after: Vec<_> = ids.iter().flat_map(|id| ["--after", id]).collect();
    space.add(
        "test ! -e 1.txt && git merge -q --no-edit $RELEVO_BRANCHES",
        &after,
    );
    space.ok(&["run"]);
    assert_eq!(
        (
            space.read("4.txt").as_str(),
            &space.json(&["events", "--card", "2", "--kind", "measured"])["touched"]
        ),
        ("work\n", &json!(["2.txt"]))
    );
    assert!(
        git(&format!(
            "git merge-base --is-ancestor {} HEAD",
            space.card("3")["commit"]
        ))
        .success()
    );
    let isolated = |run: &str, more: &[&str]| {
        space.add(
            run,
            &[&["--isolation", "worktree", "--max-attempts", "1"], more].concat(),
        )
    };
    let [one, two] = ["echo one > 1.txt", "echo two > 1.txt"].map(|run| isolated(run, &[]));
    isolated(
        "for branch in $RELEVO_BRANCHES; do git merge $branch; done; true",
        &["--after", &one, "--after", &two],
    );
    assert!(
        space
            .exits(1, &["run"])
            .err
            .contains("1.txt still has the markers of a merge conflict")
    );
}

#[test]
fn a_bare_models_reply_to_the_prompt_and_the_inputs_becomes_the_output() {
    let (space, model) = (Space::new(), Inbox::new());
    space.write("relevo.toml", format!("harness = 'local'\nharnesses.local = {{ kind = 'openai', url = '{}', model = 'small', api_key = 'sk-1234' }}", model.url));
    space.write("agents/a.md", "---\n---\nSum up.");
    space.write("in.md", "a long story");
    let chunks = [
        json!({"choices": [{"delta": {"content": "in "}}]}),
        json!({"choices": [{"delta": {"content": "short"}, "finish_reason": "stop"}]}),
    ];
    model.answer(move |_| {
        reply(
            200,
            &chunks
                .iter()
                .map(|chunk| format!("data: {chunk}\n\n"))
                .collect::<String>(),
        )
    });
    space.exits(2, &AGENT);
    add(&space, &["--input", "in.md", "--output", "out.md"]);
    space.ok(&["run"]);
    let request = model.all().remove(0);
    assert_eq!(
        (request.path.as_str(), request.authorization.as_deref()),
        ("/v1/chat/completions", Some("Bearer sk-1234"))
    );
    assert_eq!(
        (
            request.body.contains("a long story"),
            space.read("out.md").as_str(),
            &space.card("1")["usage"]["cost"]
        ),
        (true, "in short", &json!("unknown"))
    );
}

#[test]
fn a_broken_profile_is_located_and_affects_no_other_and_a_lesson_raises_the_version() {
    let space = scripted("command", "relevo complete", "");
    space.write(
        ".claude/agents/deep/loose.md",
        "---\nname: easy\ndescription: Use it: like so\nuser: \"hi\" there\ntools: Read, Bash(git *, ls)\n---\n",
    );
    space.write(
        "agents/broken.md",
        "---\ndescription: fine\ntools: [Read\n---\n",
    );
    space.write("agents/typo.md", "---\n\nmaxTurns: many\n---\n");
    let listed = space.exits(0, &["agents", "--json"]);
    assert!(
        listed.err.contains("agents/broken.md:3") && listed.err.contains("agents/typo.md:3"),
        "{}",
        listed.err
    );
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
    assert!(
        profile.starts_with("---\ndescription: does things\nversion: 2\n---\nBe brief.\n")
            && profile.ends_with(": Check twice (card 1)\n")
    );
    space.ok(&["run"]);
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_profile_in_the_real_data_loads() {
    let folder = needs::real_data("agents");
    let space = Space::new();
    std::os::unix::fs::symlink(&folder, space.root.join("agents")).unwrap();
    let (listed, index) = (
        space.exits(0, &["agents", "--json"]),
        std::fs::read_to_string(folder.join("INDEX.tsv")).unwrap(),
    );
    let agents = json_lines(&listed.out);
    assert_eq!(
        (agents.len(), listed.err.as_str()),
        (index.lines().count() - 1, "")
    );
    for row in index
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect::<Vec<_>>())
    {
        let agent = agents
            .iter()
            .find(|agent| agent["file"] == format!("agents/{}", row[0]))
            .unwrap();
        // The index has no name or keys for a file that strict YAML rejects.
        let has_tools = row[3].split(',').any(|key| key == "tools");
        let agrees =
            row[1] != "ok" || (agent["name"] == row[2] && agent["tools"].is_array() == has_tools);
        assert!(agrees && agent["description"] != "", "{row:?}");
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
    assert_eq!(
        (
            &space.card("1")["attempts"],
            space.lines(&["events", "--kind", "harness_down"]).len()
        ),
        (&json!(1), 1)
    );
}

#[test]
fn a_limit_that_only_one_card_meets_ends_that_card_instead_of_flapping_for_ever() {
    let space = scripted("command", "[ -n \"$RELEVO_PROBE\" ] || exit 75", "");
    let _server = space.serve();
    space.wait_until(&add(&space, &["--max-attempts", "1"]), "failed usage_limit");
    assert_eq!(space.lines(&["events", "--kind", "harness_down"]).len(), 3);
}

#[test]
fn an_attempt_that_is_killed_is_costed_from_its_messages() {
    let said = json!({"type": "assistant", "message": {"id": "m", "content": [], "usage": {"input_tokens": 2_000_000, "output_tokens": 0}}});
    let space = scripted(
        "claude-code",
        &format!("echo '{said}'; echo '{said}'; kill -KILL $$"),
        "prices.big = { input = 1, output = 1 }",
    );
    space.write("agents/a.md", "---\nmodel: big\n---\n");
    add(&space, &["--budget", "1"]);
    space.exits(1, &["run"]);
    assert_eq!(
        (space.stands("1").as_str(), &space.card("1")["usage"]["usd"]),
        ("blocked budget", &json!(2.0))
    );
}

#[test]
fn a_broken_reply_leaves_the_output_as_it_was() {
    let (space, model) = (Space::new(), Inbox::new());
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
    assert!(
        space.exits(1, &["run"]).err.contains("no such model")
            && space.read("out.md") == "precious"
    );
}
