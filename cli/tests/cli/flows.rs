//! Flows: their steps, retries, fan-out, watched folders and schedules.

use serde_json::json;

use crate::inbox::Inbox;
use crate::support::{Space, assert_has, assert_has_none, until, words};

/// A workspace with the flow `f`, which has this front matter.
fn with_flow(front: &str) -> Space {
    let space = Space::new();
    space.write("flows/f.md", format!("---\n{front}\n---\n"));
    space
}

#[test]
fn steps_are_wired_by_their_files_and_templates_never_reach_a_command() {
    let space = with_flow(
        r#"params: { who: world }
outputs: "out/{{date | shift(-1) | format('%d.%m')}}-{{run}}.md"
steps:
  last:  { run: 'cat "$RELEVO_INPUT" > "$RELEVO_OUTPUT"', inputs: "{{week}}.md", outputs: "out/{{yesterday | format('%d.%m')}}-{{run}}.md" }
  first: { run: 'echo "$RELEVO_PARAM_WHO $RELEVO_DATE {{who}}" > $RELEVO_OUTPUT', outputs: "{{week}}.md", title: "Greet {{who}}" }"#,
    );
    let plan = space.ok(&["run", "f", "--dry-run"]);
    let says_last_follows_first = |line: &str| line.contains("last") && line.contains("first");
    assert!(plan.lines().any(says_last_follows_first), "{plan}");
    assert_has(&space.ok(&["flows", "--graph"]), &["f0s1 --> f0s0"]);
    assert!(space.lines(&["list"]).is_empty());

    let run = [
        "run",
        "f",
        "-p",
        "who=$(id) {{date}}",
        "--for",
        "2027-01-03",
    ];
    assert_has(&space.exits(0, &run).err, &["not filled in commands"]);
    assert_eq!(
        space.read("out/02.01-1.md"),
        "$(id) {{date}} 2027-01-03 {{who}}\n"
    );
    assert!(!space.read("2026-W53.md").is_empty());
    assert_eq!(space.card("1/first")["title"], "Greet $(id) {{date}}");
}

/// Every kind of mistake is in the tests of `engine/host`.
#[test]
fn a_mistake_comes_with_file_line_and_hint_before_anything_runs() {
    let space = with_flow("steps:\n  a: { run: x }\n  b: { run: x, ouputs: y }");
    for run in ["run f", "run f --dry-run"] {
        let said = space.exits(2, &words(run)).err;
        assert_has(
            &said,
            &["unknown field `ouputs`", "--> flows/f.md:4:", "`outputs`"],
        );
    }
    assert!(space.lines(&["list"]).is_empty());
}

#[test]
fn a_thousand_items_make_a_thousand_cards_and_then_one_step_reads_them_all() {
    let space = with_flow(
        r#"steps:
  each: { each: in/*.txt, run: 'cp "$RELEVO_ITEM" "$RELEVO_OUTPUT"', outputs: "out/{{item.stem}}.txt" }
  join: { run: 'cat $RELEVO_INPUTS | wc -l > total', inputs: out/*.txt, outputs: total }"#,
    );
    for n in 0..1000 {
        space.write(&format!("in/{n}.txt"), "x\n");
    }
    space.ok(&["run", "f"]);
    assert_eq!(space.read("total").trim(), "1000");
    assert_eq!(space.lines(&["list", "--parent", "1/each"]).len(), 1000);
}

#[test]
fn no_match_is_a_failure_unless_it_is_allowed_and_then_the_readers_are_skipped() {
    let steps = "outputs: all
steps:
  a: { each: in/*, run: x, outputs: 'out/{{item.name}}', allow_empty: false }
  b: { run: x, inputs: out/*, outputs: all }";
    let space = with_flow(steps);
    assert_has(
        &space.exits(1, &["run", "f"]).err,
        &["found nothing at in/*"],
    );

    let space = with_flow(&steps.replace("false", "true"));
    space.ok(&["run", "f"]);
    assert_eq!(space.card("1")["outcome"], "skipped");
}

#[test]
fn retry_says_that_the_flow_has_changed_and_takes_each_fix_with_current() {
    let space = Space::new();
    let define_b = |fields: &str| {
        let steps = [
            "a: { run: echo x >> a.md, outputs: a.md }",
            &format!("b: {{ {fields}, inputs: a.md }}"),
            "c: { run: 'true', after: b }",
        ]
        .join("\n  ");
        space.write(
            "flows/f.md",
            format!("---\nmax_attempts: 1\nsteps:\n  {steps}\n---\n"),
        );
    };
    define_b("run: exit 3, check: 'false'");
    space.exits(1, &["run", "f"]);
    assert_has(
        &space.ok(&["why", "1"]),
        &["relevo logs 3", "relevo retry 1"],
    );
    assert_has_none(&space.relevo(&["retry", "1"]).err, &["warning"]);

    space.exits(1, &["run"]);

    // A plain retry keeps the old definition, and says so.
    define_b("run: exit 4, check: 'false'");
    assert_has(
        &space.relevo(&["retry", "1"]).err,
        &["card 3 (b) keeps the `run` that", "--current"],
    );

    space.exits(1, &["run"]);

    space.ok(&["retry", "1", "--current"]);
    space.exits(1, &["run"]);
    assert_has(&space.ok(&["why", "3"]), &["status 4"]);

    // The check is gone from the flow, so it goes from the card too.
    define_b("run: cp a.md b.md");
    space.ok(&["retry", "1", "--current"]);
    space.ok(&["run"]);
    assert_eq!(space.read("b.md"), "x\n");
    assert_eq!(space.stands("1"), "done");
}

#[test]
fn retry_resumes_at_the_failed_step_with_the_definition_that_the_run_started_with() {
    let space = with_flow(
        "max_attempts: 1
steps:
  a: { run: echo x >> a.md, outputs: a.md }
  b: { flow: inner, params: { n: seven } }",
    );
    let inner = "---
params: { n: }
steps:
  c: { run: 'test -e fixed && echo $RELEVO_PARAM_N > c.md', inputs: a.md, outputs: c.md }
---";
    space.write("flows/inner.md", inner);
    let bystander = space.add("true", &[]);
    space.exits(1, &["run", "f"]);
    assert_eq!(space.stands(&bystander), "pending no_server");
    assert_eq!(space.stands("2/b/c"), "failed exit_status");

    std::fs::remove_dir_all(space.root.join("flows")).unwrap();
    space.write("fixed", "");
    space.ok(&["retry", "2"]);
    space.ok(&["run"]);
    assert_eq!(space.read("a.md"), "x\n");
    assert_eq!(space.read("c.md"), "seven\n");
    assert_eq!(space.stands("2"), "done");
}

#[test]
fn cancelling_a_failed_run_says_that_its_open_steps_are_cancelled() {
    let space =
        with_flow("max_attempts: 1\nsteps:\n  a: { run: 'false' }\n  b: { run: 'true', after: a }");
    space.exits(1, &["run", "f"]);
    assert_has(
        &space.exits(0, &["cancel", "1"]).err,
        &[
            "the open cards under card 1 are cancelled",
            "card 1 is failed",
        ],
    );
    assert_eq!(space.card("1/b")["state"], "cancelled");
}

#[test]
fn each_new_or_changed_file_gets_one_run_but_not_those_found_at_first_nor_the_flows_own_writes() {
    let space = with_flow(
        "watch: ../inbox/*.md
outputs: ../inbox/log.md
run: 'echo \"${RELEVO_ITEM##*/}\" | tee -a $RELEVO_OUTPUT >> seen'",
    );
    space.write(
        "flows/g.md",
        "---\nwatch: edit/*\nrun: 'echo again >> \"$RELEVO_ITEM\"'\n---\n",
    );
    space.write("../inbox/old.md", "old");
    let server = space.serve();
    until("the flows are noticed", || {
        space.events("flow_noticed").len() == 2
    });

    // `f` writes a log where it watches, and `g` changes the very file that started it.
    space.write("../inbox/a.md", "a");
    space.write("edit/note", "text\n");
    until("both have run", || {
        space.json(&["board"])["counts"]["done"] == 2
    });

    // A file that came while no server was up gets its run. One saved unchanged gets none.
    drop(server);
    space.write("../inbox/b.md", "while it was down");
    space.write("../inbox/a.md", "a");
    let _server = space.serve();
    until("b has run", || space.read("seen").contains("b.md"));
    space.write("../inbox/old.md", "changed");
    until("old has run", || space.read("seen").contains("old.md"));
    assert_eq!(space.read("seen"), "a.md\nb.md\nold.md\n");
    assert_eq!(space.read("edit/note"), "text\nagain\n");
}

#[test]
fn a_broken_flow_is_reported_once_and_one_flow_can_be_paused_alone() {
    let space = with_flow("run: 'true'");
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    space.write("flows/never.md", "---\nschedule: 0 0 30 2 *\nrun: x\n---\n");
    let _server = space.serve();
    inbox.expect(&["alert_raised definition_broken"]);
    assert_has(
        &inbox.all()[0].body,
        &["flows/never.md:2:1", "can never fire"],
    );

    space.ok(&["pause", "f"]);
    let run = space.ok(&["run", "f", "--detach"]);
    space.ok(&["wait", &space.add("true", &[])]);
    assert_eq!(space.stands(&run), "pending paused");

    space.ok(&["resume", "f"]);
    space.ok(&["wait", &run]);
    space.write("flows/never.md", "---\nschedule: 0 0 29 2 *\nrun: x\n---\n");
    inbox.expect(&[
        "alert_raised definition_broken",
        "alert_cleared definition_broken",
    ]);
    assert_eq!(space.json(&["schedules"])["last_run"], json!(null));
}

#[test]
fn schedules_shows_the_next_firings_from_a_time_in_the_flows_zone() {
    let space = with_flow("schedule: 30 2 * * *\ntimezone: Europe/Madrid\nrun: x");
    let shown = space.json(&words("schedules --next 2 --from 2026-03-27T12:00:00Z"));
    // On the second night the clocks skip 02:30, so it fires at the end of the gap.
    assert_eq!(
        shown["next"],
        json!(["2026-03-28T01:30:00.000Z", "2026-03-29T01:00:00.000Z"])
    );
}

#[test]
fn what_a_failed_run_wrote_where_it_watches_starts_no_other() {
    let space = with_flow(
        "watch: n/*
outputs: 'n/{{item.name}}.sum'
run: echo x > $RELEVO_OUTPUT
check: 'false'
max_attempts: 1",
    );
    let _server = space.serve();
    until("the flow is noticed", || {
        !space.events("flow_noticed").is_empty()
    });
    space.write("n/a", "a");
    until("its output has been looked at", || {
        space.events("file_seen").len() >= 2
    });
    assert_eq!(space.lines(&["list"]).len(), 1);
}

#[test]
fn a_retry_matches_each_again_and_two_items_cannot_write_one_file() {
    let space = with_flow(
        "max_attempts: 1
steps:
  e: { each: i/*, run: 'test -e fixed && echo x > $RELEVO_OUTPUT', outputs: 'o/{{item.stem}}' }",
    );
    space.write("i/a.jpg", "a");
    space.exits(1, &["run", "f"]);
    for file in ["i/b.jpg", "fixed"] {
        space.write(file, "b");
    }
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
    assert_eq!(space.read("o/b"), "x\n");

    space.write("i/a.png", "a");
    assert_has(
        &space.exits(1, &["run", "f"]).err,
        &["i/a.jpg and i/a.png would both write o/a"],
    );
}
