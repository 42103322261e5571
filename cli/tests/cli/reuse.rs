//! Work that is not done twice: `reuse`, and backfills.

use serde_json::json;

use crate::agents::scripted;
use crate::support::{Space, assert_has, column, words};

#[test]
fn a_step_that_is_given_the_same_takes_the_earlier_outputs_and_result_and_is_still_checked() {
    let script = r#"echo >> worked; cp in.md out.md; relevo complete --result 7"#;
    let space = scripted("command", script, "");
    let step = "{ agent: a, inputs: in.md, outputs: out.md, result: { type: integer }, check: 'echo >> checked' }";
    space.write(
        "flows/f.md",
        format!("---\nreuse: true\nsteps:\n  s: {step}\n---"),
    );
    let times = |file| space.read(file).len();
    space.write("in.md", "one");
    space.ok(&words("run f --for 2027-01-01"));
    space.write("out.md", "spoilt");
    space.ok(&words("run f --for 2027-01-02"));
    space.ok(&words("run f --for 2027-01-03"));
    assert_eq!((times("worked"), times("checked")), (1, 3));
    assert_eq!(space.read("out.md"), "one");
    assert_eq!(space.card("4")["result"], 7);
    assert_eq!(column(&space.events("reused"), "from_card"), json!([2, 2]));
    assert_eq!(space.json(&["stats"])["reused"], 2);

    space.write("in.md", "two");
    space.ok(&["run", "f"]);
    space.write("agents/a.md", "---\n---\nBe briefer.");
    space.ok(&["run", "f"]);
    assert_eq!(times("worked"), 3);
}

#[test]
fn rejected_work_is_not_reused() {
    let space = Space::new();
    let flags = words("--reuse --output out.md --review human --max-attempts 1");
    for id in ["1", "2"] {
        space.add("echo >> worked; echo text > out.md", &flags);
        space.exits(1, &["run"]);
        space.ok(&["reject", id, "no"]);
    }
    assert_eq!(space.read("worked"), "\n\n");
}

#[test]
fn a_backfill_runs_the_scheduled_days_that_lack_a_run_in_order() {
    let space = Space::new();
    space.write(
        "flows/f.md",
        "---\nschedule: 0 3 * * MON,WED\nrun: echo $RELEVO_DATE >> days\n---",
    );
    space.ok(&words("run f --for 2026-11-04"));
    let said = space.ok(&words("run f --from 2026-11-02 --to 2026-11-09"));
    assert_has(&said, &["2026-11-04  has card 1 already"]);
    assert_eq!(space.read("days"), "2026-11-04\n2026-11-02\n2026-11-09\n");
    assert_has(
        &space
            .exits(2, &words("run f --from 2026-11-09 --to 2026-11-02"))
            .err,
        &["--from"],
    );
}

#[test]
fn a_script_that_reads_the_date_is_not_reused_on_another_day() {
    let space = Space::new();
    space.write("day.sh", "echo $RELEVO_DATE > day.txt");
    space.write(
        "flows/d.md",
        "---\nreuse: true\nrun: sh day.sh\ninputs: day.sh\noutputs: day.txt\n---\n",
    );
    for day in ["2026-12-01", "2026-12-02"] {
        space.ok(&["run", "d", "--for", day]);
        assert_eq!(space.read("day.txt").trim(), day);
    }
}
