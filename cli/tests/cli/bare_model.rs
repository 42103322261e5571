//! A bare model's card closes only if the model got all of its inputs, and the output is all of its
//! answer.

use serde_json::{Value, json};

use crate::inbox::{Inbox, reply};
use crate::support::{Space, assert_has, assert_has_none};

/// A workspace whose agent `a` runs on a bare model that always gives this answer.
fn with_model(answer: Value, settings: &str) -> (Space, Inbox) {
    let space = Space::new();
    let model = Inbox::new();
    let harness = format!(
        "harnesses.local = {{ kind = 'openai', url = '{}' }}",
        model.url
    );
    space.write(
        "relevo.toml",
        format!("harness = 'local'\n{harness}\n{settings}"),
    );
    space.write("agents/a.md", "---\n---\nSum up.");
    model.answer(move |_| reply(200, &format!("data: {answer}\n\n")));
    (space, model)
}

/// A chunk of a chat completion. `finish` is the model's reason for stopping.
fn answer(content: &str, finish: &str) -> Value {
    json!({ "choices": [{ "delta": { "content": content }, "finish_reason": finish }] })
}

/// Adds a card that has the model turn this input into `out.md`.
fn add(space: &Space, input: &str) -> String {
    space.ok(&[
        "add",
        "sum",
        "--agent",
        "a",
        "--input",
        input,
        "--output",
        "out.md",
        "--max-attempts",
        "1",
    ])
}

#[test]
fn the_model_is_not_asked_if_it_cannot_have_an_input() {
    let (space, model) = with_model(
        answer("short", "stop"),
        "limits.file_mib = 1\nsecrets.KEY = 'hunter2-hunter2'",
    );
    space.write("scans/page.png", b"\x89PNG\0\0");
    space.write("large/a.md", "a".repeat(600_000));
    space.write("large/b.md", "b".repeat(600_000));
    space.write("keys.md", "it is hunter2-hunter2");
    let cases = [
        ("scans/", "scans/page.png: it is not text"),
        ("large/*.md", "limits.file_mib"),
        ("keys.md", "a secret"),
    ];
    let cards = cases.map(|(input, cause)| (add(&space, input), cause));
    space.exits(1, &["run"]);
    for (id, cause) in cards {
        assert_has(&space.message(&id), &[cause]);
    }
    assert!(model.all().is_empty());
}

#[test]
fn it_gets_every_text_in_a_folder_and_the_file_that_a_flow_gave_it() {
    let (space, model) = with_model(answer("short", "stop"), "");
    space.write("notes/.DS_Store", b"\0\0\0\x01Bud1");
    space.write("notes/wide.txt", b"\xFF\xFEw\0i\0d\0e\0!\0");
    space.write("inbox/new.md", "the watched file");
    space.write("flows/f.md", "---\nwatch: inbox/*.md\nsteps:\n  sum: { agent: a, inputs: notes/, outputs: out.md }\n---\n");
    space.ok(&["run", "f", "-p", "item=inbox/new.md"]);
    assert_has(&model.all()[0].body, &["wide!", "the watched file"]);
}

#[test]
fn an_answer_to_a_cut_prompt_or_an_aborted_answer_is_no_output() {
    let mut to_cut_prompt = answer("short", "stop");
    to_cut_prompt["usage"] = json!({ "prompt_tokens": 2050, "completion_tokens": 1 });
    for (answer, cause) in [
        (to_cut_prompt, "read only 2050 tokens"),
        (answer("First,", "abort"), "`abort`"),
    ] {
        let (space, _model) = with_model(answer, "");
        space.write("in.md", "a long story ".repeat(3000));
        space.write("out.md", "precious");
        add(&space, "in.md");
        assert_has(&space.exits(1, &["run"]).err, &[cause]);
        assert_eq!(space.read("out.md"), "precious");
    }
}

#[test]
fn the_output_is_whole_although_the_log_is_cut_and_masked() {
    let long = "a line with hunter2-hunter2\n".repeat(50_000);
    let (space, _model) = with_model(
        answer(&long, "stop"),
        "limits.log_mib = 1\nsecrets.KEY = 'hunter2-hunter2'",
    );
    space.write("in.md", "a story");
    add(&space, "in.md");
    space.ok(&["run"]);
    assert!(space.read("out.md") == long);

    let log = space.read(".relevo/attempts/1.1/log");
    assert_has(&log, &["bytes are left out"]);
    assert_has_none(&log, &["hunter2-hunter2"]);
}
