//! A flow with a mistake is refused, with its place and a hint, before anything runs.

use relevo_core::{Card, Result};
use relevo_host::operations::flows;
use serde_json::json;

use crate::rig::{Rig, assert_mistake, request};

fn start(rig: &Rig, flow: &str) -> Result<Card> {
    flows::start(rig.board(), &rig.owner, flow, request(json!({})))
}

/// A flow whose second step is `step` must be refused on that step's line, in these words.
#[track_caller]
fn assert_step_is_refused(step: &str, parts: &[&str]) {
    let rig = Rig::new();
    rig.write("agents/pick.md", "---\n---\n");
    rig.write("flows/good.md", "---\nrun: 'true'\n---\n");
    let beginning = "---\nparams: { p: ../.. }\nsteps:\n  a: { run: x, outputs: work/pick.md }";
    rig.write("flows/bad.md", &format!("{beginning}\n  b: {step}\n---\n"));

    assert_mistake(&start(&rig, "bad").unwrap_err(), "flows/bad.md:5:", parts);
    rig.assert_no_events();
    start(&rig, "good").unwrap();
}

#[test]
fn a_misspelt_name_gets_the_nearest_one() {
    assert_step_is_refused("{ agent: pik }", &["unknown agent `pik`", "`pick`"]);
    assert_step_is_refused(
        "{ run: x, ouputs: y }",
        &["unknown field `ouputs`", "`outputs`"],
    );
    assert_step_is_refused(
        "{ run: x, title: '{{dat}}' }",
        &["unknown template value `dat`", "`date`"],
    );
}

#[test]
fn files_that_do_not_add_up_are_refused() {
    assert_step_is_refused(
        "{ run: x, inputs: work/pik.md }",
        &[
            "step `b` reads work/pik.md, which no step writes and which does not exist",
            "step `a` writes work/pick.md",
        ],
    );
    assert_step_is_refused(
        "{ run: x, outputs: work/pick.md }",
        &["steps `a` and `b` both write", "its own file"],
    );
    assert_step_is_refused(
        "{ run: x, outputs: '{{p}}/x' }",
        &["leads out of the workspace"],
    );
}

#[test]
fn a_circle_of_steps_or_of_flows_is_refused() {
    assert_step_is_refused(
        "{ run: x, after: b }",
        &["cycle: b -> b", "remove one link"],
    );
    assert_step_is_refused("{ flow: bad }", &["for ever: bad -> bad"]);
}

#[test]
fn broken_yaml_is_located() {
    assert_step_is_refused("{ run: x, outputs: [a }", &["not valid YAML", "quotes"]);
}

#[test]
fn a_flow_whose_promises_could_not_be_kept_is_refused() {
    let cases = [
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
    ];
    for (front, cause) in cases {
        let rig = Rig::new();
        rig.write("flows/f.md", &format!("---\n{front}\n---\n"));
        let error = flows::plan(rig.board(), "f", request(json!({}))).unwrap_err();
        assert_mistake(&error, "flows/f.md", &[cause]);
    }
}
