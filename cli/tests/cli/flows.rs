use serde_json::json;

use crate::needs;
use crate::support::*;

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
    assert!(
        space
            .ok(&["run", "f", "--dry-run"])
            .lines()
            .any(|line| line.contains("last") && line.contains("first"))
    );
    assert!(
        space.ok(&["flows", "--graph"]).contains("f0s1 --> f0s0")
            && space.lines(&["list"]).is_empty()
    );
    assert!(
        space
            .exits(
                0,
                &[
                    "run",
                    "f",
                    "-p",
                    "who=$(id) {{date}}",
                    "--for",
                    "2027-01-03"
                ]
            )
            .err
            .contains("not filled in commands")
    );
    assert_eq!(
        (
            space.read("out/02.01-1.md").as_str(),
            space.read("2026-W53.md").is_empty()
        ),
        ("$(id) {{date}} 2027-01-03 {{who}}\n", false)
    );
    assert_eq!(space.card("1/first")["title"], "Greet $(id) {{date}}");
}

#[test]
fn mistakes_come_with_file_line_and_hint_before_anything_runs() {
    let space = with_flow("run: 'true'");
    space.write("agents/pick.md", "---\n---\n");
    let writer = "params: { p: ../.. }\nsteps:\n  a: { run: x, outputs: work/pick.md }\n  b: ";
    for (step, cause, hint) in [
        ("{ agent: pik }", "unknown agent `pik`", "`pick`"),
        (
            "{ run: x, ouputs: y }",
            "unknown field `ouputs`",
            "`outputs`",
        ),
        (
            "{ run: x, inputs: work/pik.md }",
            "step `b` reads work/pik.md, which no step writes and which does not exist",
            "step `a` writes work/pick.md",
        ),
        (
            "{ run: x, outputs: work/pick.md }",
            "steps `a` and `b` both write",
            "its own file",
        ),
        ("{ run: x, after: b }", "cycle: b -> b", "remove one link"),
        (
            "{ run: x, outputs: '{{p}}/x' }",
            "leads out of the workspace",
            "",
        ),
        (
            "{ run: x, title: '{{dat}}' }",
            "unknown template value `dat`",
            "`date`",
        ),
        ("{ flow: bad }", "for ever: bad -> bad", ""),
        ("{ run: x, outputs: [a }", "not valid YAML", "quotes"),
    ] {
        space.write("flows/bad.md", format!("---\n{writer}{step}\n---\n"));
        let said = space.exits(2, &["run", "bad"]).err;
        assert!(
            said.contains(cause) && said.contains("--> flows/bad.md:5:") && said.contains(hint),
            "{said}"
        );
    }
    assert!(space.lines(&["list"]).is_empty());
    space.ok(&["run", "f"]);
}

#[test]
fn a_thousand_items_make_a_thousand_cards_and_then_one_step_reads_them_all() {
    let space = with_flow(
        r#"steps:
  each: { each: in/*.txt, run: 'cp "$RELEVO_ITEM" "$RELEVO_OUTPUT"', outputs: "out/{{item.stem}}.txt" }
  join: { run: 'cat $RELEVO_INPUTS | wc -l > total', inputs: out/*.txt, outputs: total }"#,
    );
    (0..1000).for_each(|n| space.write(&format!("in/{n}.txt"), "x\n"));
    space.ok(&["run", "f"]);
    assert_eq!(
        (
            space.read("total").trim(),
            space.lines(&["list", "--parent", "1/each"]).len()
        ),
        ("1000", 1000)
    );
}

#[test]
fn no_match_is_a_failure_unless_it_is_allowed_and_then_the_readers_are_skipped() {
    let steps = "outputs: all\nsteps:\n  a: { each: in/*, run: x, outputs: 'out/{{item.name}}', allow_empty: false }\n  b: { run: x, inputs: out/*, outputs: all }";
    let space = with_flow(steps);
    assert!(
        space
            .exits(1, &["run", "f"])
            .err
            .contains("found nothing at in/*")
    );
    let space = with_flow(&steps.replace("false", "true"));
    space.ok(&["run", "f"]);
    assert_eq!(space.card("1")["outcome"], "skipped");
}

#[test]
fn retry_says_that_the_flow_has_changed_and_takes_each_fix_with_current() {
    let flow = |run: &str| {
        format!(
            "---\nmax_attempts: 1\nsteps:\n  a: {{ run: echo x >> a.md, outputs: a.md }}\n  b: {{ {run}, inputs: a.md }}\n  c: {{ run: 'true', after: b }}\n---\n"
        )
    };
    let (space, retry) = (Space::new(), ["retry", "1", "--current"]);
    let said =
        |args: &[&str]| String::from_utf8(space.command(args).output().unwrap().stderr).unwrap();
    space.write("flows/f.md", flow("run: exit 3, check: 'false'"));
    space.exits(1, &["run", "f"]);
    assert_has(
        &space.ok(&["why", "1"]),
        &["relevo logs 3", "relevo retry 1"],
    );
    assert!(!said(&retry[..2]).contains("warning"));
    space.exits(1, &["run"]);
    space.write("flows/f.md", flow("run: exit 4, check: 'false'"));
    assert_has(
        &said(&retry[..2]),
        &["card 3 (b) keeps the `run` that", "--current"],
    );
    space.exits(1, &["run"]);
    space.ok(&retry);
    space.exits(1, &["run"]);
    assert_has(&space.ok(&["why", "3"]), &["status 4"]);
    space.write("flows/f.md", flow("run: cp a.md b.md"));
    space.ok(&retry);
    space.ok(&["run"]);
    assert_eq!(
        (space.read("b.md").as_str(), space.stands("1").as_str()),
        ("x\n", "done")
    );
}

#[test]
fn retry_resumes_at_the_failed_step_with_the_definition_that_the_run_started_with() {
    let space = with_flow(
        "max_attempts: 1\nsteps:\n  a: { run: echo x >> a.md, outputs: a.md }\n  b: { flow: inner, params: { n: seven } }",
    );
    space.write("flows/inner.md", "---\nparams: { n: }\nsteps:\n  c: { run: 'test -e fixed && echo $RELEVO_PARAM_N > c.md', inputs: a.md, outputs: c.md }\n---\n");
    let bystander = space.add("true", &[]);
    space.exits(1, &["run", "f"]);
    assert_eq!(
        (
            space.stands(&bystander).as_str(),
            space.stands("2/b/c").as_str()
        ),
        ("pending no_server", "failed exit_status")
    );
    std::fs::remove_dir_all(space.root.join("flows")).unwrap();
    space.write("fixed", "");
    space.ok(&["retry", "2"]);
    space.ok(&["run"]);
    assert_eq!(
        (
            space.read("a.md").as_str(),
            space.read("c.md").as_str(),
            space.stands("2").as_str()
        ),
        ("x\n", "seven\n", "done")
    );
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
        "watch: ../inbox/*.md\noutputs: ../inbox/log.md\nrun: 'echo \"${RELEVO_ITEM##*/}\" | tee -a $RELEVO_OUTPUT >> seen'",
    );
    space.write(
        "flows/g.md",
        "---\nwatch: edit/*\nrun: 'echo again >> \"$RELEVO_ITEM\"'\n---\n",
    );
    space.write("../inbox/old.md", "old");
    let server = space.serve();
    until("the flows are noticed", || {
        space.lines(&["events", "--kind", "flow_noticed"]).len() == 2
    });
    space.write("../inbox/a.md", "a");
    space.write("edit/note", "text\n");
    until("both have run", || {
        space.json(&["board"])["counts"]["done"] == 2
    });
    drop(server);
    space.write("../inbox/b.md", "while it was down");
    space.write("../inbox/a.md", "a");
    let _server = space.serve();
    until("b has run", || space.read("seen").contains("b.md"));
    space.write("../inbox/old.md", "changed");
    until("old has run", || space.read("seen").contains("old.md"));
    assert_eq!(
        (
            space.read("seen").as_str(),
            space.read("edit/note").as_str()
        ),
        ("a.md\nb.md\nold.md\n", "text\nagain\n")
    );
}

#[test]
fn a_broken_flow_is_reported_once_and_one_flow_can_be_paused_alone() {
    let (space, inbox) = (with_flow("run: 'true'"), crate::inbox::Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    space.write("flows/never.md", "---\nschedule: 0 0 30 2 *\nrun: x\n---\n");
    let _server = space.serve();
    inbox.expect(&["alert_raised definition_broken"]);
    assert!(
        inbox.all()[0].body.contains("flows/never.md:2:1")
            && inbox.all()[0].body.contains("can never fire")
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
#[ignore = "needs RELEVO_TEST_DATA"]
fn schedules_in_the_real_data_fire_when_debians_cron_would() {
    let file = needs::real_data("cron.tsv");
    let space = Space::new();
    for row in std::fs::read_to_string(file)
        .unwrap()
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect::<Vec<_>>())
    {
        space.write(
            "flows/f.md",
            format!(
                "---\nschedule: '{}'\ntimezone: {}\nrun: x\n---\n",
                row[0], row[1]
            ),
        );
        let expected: Vec<_> = row[3..8]
            .iter()
            .map(|time| time.replace('Z', ".000Z"))
            .collect();
        assert_eq!(
            space.json(&["schedules", "--next", "5", "--from", row[2]])["next"],
            json!(expected),
            "{row:?}"
        );
    }
}

#[test]
fn what_a_failed_run_wrote_where_it_watches_starts_no_other() {
    let space = with_flow(
        "watch: n/*\noutputs: 'n/{{item.name}}.sum'\nrun: echo x > $RELEVO_OUTPUT\ncheck: 'false'\nmax_attempts: 1",
    );
    let _server = space.serve();
    until("the flow is noticed", || {
        !space
            .lines(&["events", "--kind", "flow_noticed"])
            .is_empty()
    });
    space.write("n/a", "a");
    until("its output has been looked at", || {
        space.lines(&["events", "--kind", "file_seen"]).len() >= 2
    });
    assert_eq!(space.lines(&["list"]).len(), 1);
}

#[test]
fn a_retry_matches_each_again_and_two_items_cannot_write_one_file() {
    let space = with_flow(
        "max_attempts: 1\nsteps:\n  e: { each: i/*, run: 'test -e fixed && echo x > $RELEVO_OUTPUT', outputs: 'o/{{item.stem}}' }",
    );
    space.write("i/a.jpg", "a");
    space.exits(1, &["run", "f"]);
    ["i/b.jpg", "fixed"]
        .iter()
        .for_each(|file| space.write(file, "b"));
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
    assert_eq!(space.read("o/b"), "x\n");
    space.write("i/a.png", "a");
    assert!(
        space
            .exits(1, &["run", "f"])
            .err
            .contains("i/a.jpg and i/a.png would both write o/a")
    );
}

#[test]
fn a_flow_whose_promises_could_not_be_kept_is_refused() {
    for (front, cause) in [
        (
            "derives_from: a\nsteps: { s: { run: x, outputs: a } }",
            "has none",
        ),
        (
            "outputs: a\nderives_from: typo\nsteps: { s: { run: x, outputs: a } }",
            "no step writes",
        ),
        (
            "watch: v/in/*.md\noutputs: v/\nrun: x",
            "takes in the files that the flow watches",
        ),
        (
            "steps: { s: { run: x, outputs: o/*.md }, t: { run: x, outputs: o/x.md } }",
            "both write",
        ),
    ] {
        assert!(
            with_flow(front)
                .exits(2, &["run", "f", "--dry-run"])
                .err
                .contains(cause),
            "{front}"
        );
    }
}
