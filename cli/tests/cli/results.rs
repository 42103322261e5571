//! `result`: values that cards hand in, and that later steps read and fan out over.

use serde_json::json;

use crate::inbox::Inbox;
use crate::model::event_stream;
use crate::support::{Space, assert_has, words};

const PICK: &str = r#"  pick:
    run: relevo complete --result - < picked.json
    result: { type: object, required: [topic] }
"#;

/// A workspace with the flow `f`, whose step `pick` hands in this value.
fn picking(value: serde_json::Value, more_steps: &str) -> Space {
    let space = Space::new();
    space.write("picked.json", value.to_string());
    space.write(
        "flows/f.md",
        format!("---\nmax_attempts: 1\nsteps:\n{more_steps}\n{PICK}---"),
    );
    space
}

#[test]
fn a_value_that_is_missing_or_does_not_fit_fails_the_attempt_with_the_place() {
    let space = Space::new();
    let schema =
        r#"{"type":"array","items":{"type":"object","properties":{"n":{"type":"integer"}}}}"#;
    let flags = ["--result", schema, "--max-attempts", "1"];
    let wrong = space.add(r#"relevo complete --result '[{"n":1},{"n":"x"}]'"#, &flags);
    let silent = space.add("true", &flags);
    space.exits(1, &["run"]);

    assert_eq!(space.stands(&wrong), "failed result_mismatch");
    assert_has(&space.message(&wrong), &["at /1/n"]);
    assert_has(&space.message(&silent), &["no result was handed in"]);
    for bad in [
        r#"{"type":"strng"}"#,
        r#"{"$ref":"file:///etc/passwd"}"#,
        "{type",
    ] {
        assert_has(
            &space.exits(2, &["add", "t", "--result", bad]).err,
            &["--result"],
        );
    }
}

#[test]
fn later_steps_read_it_in_templates_and_the_card_file_and_exports_have_it() {
    let step = r#"  write:
    run: echo "$TOPIC" > "$RELEVO_OUTPUT"; cp "$RELEVO_CARD_FILE" card.json
    env: { TOPIC: "{{steps.pick.result.topic}}" }
    outputs: "out/{{steps.pick.result.slugs.1}}.md""#;
    let value = json!({ "topic": "$(beans) {{date}}", "slugs": ["a", "b"] });
    let space = picking(value.clone(), step);
    space.ok(&["run", "f"]);

    assert_eq!(space.read("out/b.md"), "$(beans) {{date}}\n");
    let card: serde_json::Value = serde_json::from_str(&space.read("card.json")).unwrap();
    assert_eq!(card["results"], json!({ "pick": value }));
    for table in ["cards", "attempts"] {
        assert_has(
            &space.ok(&["export", "--table", table, "--format", "csv"]),
            &[",result,", r#"""slugs"":[""a"",""b""]"#],
        );
    }

    space.write(
        "picked.json",
        json!({ "topic": "peas", "slugs": ["a", "c"] }).to_string(),
    );
    for step in ["1/pick", "1/write"] {
        space.ok(&["retry", step]);
        space.ok(&["run"]);
    }
    assert_eq!(space.read("out/c.md"), "peas\n");
}

#[test]
fn a_result_cannot_lead_a_path_out_and_a_missing_part_or_step_is_named() {
    let step = "  write: { run: 'true', outputs: 'out/{{steps.pick.result.file}}' }";
    for (value, said) in [
        (
            json!({ "topic": 1, "file": "../../x" }),
            "cannot be a part of a path",
        ),
        (json!({ "topic": 1 }), "nothing at file"),
    ] {
        let space = picking(value, step);
        space.relevo(&["run", "f"]);
        assert_has(&space.message("1/write"), &[said]);
    }
    let space = picking(json!({}), &step.replace("pick", "pik"));
    assert_has(&space.exits(2, &["run", "f"]).err, &["flows/f.md:4", "pik"]);
}

#[test]
fn each_fans_out_over_a_list_in_a_result_and_its_own_result_is_the_list_of_theirs() {
    let steps = r#"  part:
    each: "{{steps.pick.result.parts}}"
    run: echo "$RELEVO_ITEM" > "$RELEVO_OUTPUT"; relevo complete --result "$SIZE"
    env: { SIZE: "{{item.size}}" }
    outputs: "parts/{{item.name}}.json"
    result: { type: integer }
  sum: { run: 'echo "$SIZES" > sizes.txt', env: { SIZES: "{{steps.part.result}}" } }"#;
    let parts = json!([{ "name": "a", "size": 1 }, { "name": "b", "size": 2 }]);
    let space = picking(json!({ "topic": 1, "parts": parts }), steps);
    space.ok(&["run", "f"]);
    assert_eq!(space.read("parts/b.json").trim(), parts[1].to_string());
    assert_eq!(space.read("sizes.txt"), "[1,2]\n");

    space.write(
        "picked.json",
        json!({ "topic": 1, "parts": [{ "name": "../x", "size": 1 }] }).to_string(),
    );
    assert_has(
        &space.exits(1, &["run", "f"]).err,
        &["cannot be a part of a path"],
    );
}

#[test]
fn each_fans_out_over_a_param_on_a_bare_model_whose_reply_is_its_result() {
    let space = Space::new();
    let model = Inbox::new();
    model.answer(|_| {
        let choice = json!({ "delta": { "content": "```json\n{\"ok\": true}\n```" }, "finish_reason": "stop" });
        event_stream(&[json!({ "choices": [choice] })])
    });
    space.write(
        "relevo.toml",
        format!(
            "harness = 'local'\nharnesses.local = {{ kind = 'openai', url = '{}' }}",
            model.url
        ),
    );
    space.write("agents/a.md", "---\n---\nJudge.");
    let step =
        "{ each: '{{names}}', agent: a, outputs: 'out/{{item}}.json', result: { required: [ok] } }";
    space.write(
        "flows/f.md",
        format!("---\nparams: {{ names: [ana] }}\nsteps:\n  judge: {step}\n---"),
    );

    space.ok(&["run", "f"]);
    assert_eq!(space.card("3")["result"], json!({ "ok": true }));
    space.ok(&words(r#"run f -p names=["bo","cy"]"#));
    assert_eq!(space.count_in("out"), 3);
}

#[test]
fn text_that_looks_like_a_template_stays_text_and_a_changed_list_is_refused() {
    let step = r#"  part:
    each: "{{steps.pick.result.parts}}"
    run: echo "$CLAIM" > "$RELEVO_OUTPUT"; test ! -e broken
    env: { CLAIM: "{{item.claim}}" }
    outputs: "parts/{{item.name}}.txt""#;
    let claim = "${{ steps.build.result }} and {{steps.pick.result.topic}}";
    let parts = |name| json!({ "topic": 1, "parts": [{ "name": name, "claim": claim }] });
    let space = picking(parts("old"), step);
    space.write("broken", "");
    space.exits(1, &["run", "f"]);
    assert_eq!(space.read("parts/old.txt").trim(), claim);

    space.write("picked.json", parts("new").to_string());
    space.ok(&["retry", "1/pick"]);
    space.ok(&["retry", "1"]);
    space.exits(1, &["run"]);
    assert_has(&space.message("1/part"), &["its list has changed"]);
}
