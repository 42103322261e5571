//! What people decide: whom it reaches, and which version of the work it is about.

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::support::{Space, assert_has, assert_has_none, text, until, words};

fn hint(space: &Space, id: &str) -> String {
    text(&space.card(id)["reason"]["hint"]).to_owned()
}

#[test]
fn answers_rejections_and_notes_reach_later_steps_and_reviewers_but_not_unrelated_steps() {
    let script = r#"case $RELEVO_OUTPUT.$RELEVO_ATTEMPT in
        outline.md.1) relevo ask "May I name them?";;
        .*) relevo approve;;
        *) echo $RELEVO_ATTEMPT > $RELEVO_OUTPUT;;
        esac"#;
    let space = scripted("command", script, "");
    space.write(
        "flows/f.md",
        "---
backoff: 0s
steps:
  outline: { agent: a, outputs: outline.md, review: human }
  copy: { run: 'cp outline.md copy.md', inputs: outline.md, outputs: copy.md }
  draft: { agent: a, inputs: copy.md, outputs: draft.md, review: a }
  other: { agent: a, outputs: other.md, hold: true }
---",
    );
    space.relevo(&["run", "f"]);
    for reply in [
        "note 2 Be-brief",
        "answer 2 Never",
        "reject 2 Too-long",
        "approve 2",
        "release 5",
    ] {
        space.ok(&words(reply));
        space.relevo(&["run"]);
    }

    assert_eq!(space.stands("1"), "done");
    for prompt in ["prompt4.1", "prompt6.1"] {
        assert_has(
            &space.read(prompt),
            &[
                "May I name them?",
                "answered: Never",
                "Too-long",
                "Be-brief",
            ],
        );
    }
    assert_has_none(&space.read("prompt5.1"), &["Never"]);
}

#[test]
fn a_directors_next_child_hears_what_it_and_its_earlier_children_were_told() {
    let script = r#"case $RELEVO_CARD.$RELEVO_ATTEMPT in
        1.1) relevo ask "Which tone?";;
        1.2) relevo add first --agent a;;
        2.1) relevo ask "How long?";;
        1.3) ;;
        1.4) relevo add second --agent a;;
        *) relevo complete;;
        esac"#;
    let space = scripted("command", script, "");
    space.write("agents/a.md", "---\nspawns: a\n---\nWork.");
    space.ok(&words("add t --agent a --wake all"));
    space.relevo(&["run"]);
    space.ok(&words("answer 1 Warm"));
    space.relevo(&["run"]);
    space.ok(&words("answer 2 Short"));
    space.relevo(&["run"]);
    assert_has(
        &space.read("prompt3.1"),
        &["answered: Warm", "answered: Short"],
    );
}

#[test]
fn work_that_comes_back_unchanged_is_called_so() {
    let space = scripted(
        "command",
        "echo draft $((RELEVO_ATTEMPT / 3)) > draft.md",
        "",
    );
    space.ok(&words(
        "add t --agent a --output draft.md --review human --backoff 0s",
    ));
    let mut messages = Vec::new();
    for _ in 0..3 {
        space.relevo(&["run"]);
        messages.push(
            space
                .message("1")
                .contains("unchanged since it was rejected"),
        );
        space.ok(&words("reject 1 Again"));
    }
    assert_eq!(messages, [false, true, false]);
}

#[test]
fn an_agent_that_is_stuck_in_prose_is_not_done_on_its_stub_and_the_alert_has_its_words() {
    let inbox = Inbox::new();
    let script = "[ $RELEVO_ATTEMPT = 2 ] || { echo stub > report.md; relevo ask Where; exit; }; echo The folder is locked.";
    let space = scripted("command", script, "");
    space.write(
        "relevo.toml",
        inbox.settings(&space.read("relevo.toml").replace("round = '100ms'", "")),
    );
    let _server = space.serve();
    space.ok(&words(
        "add t --agent a --output report.md --max-attempts 1",
    ));
    space.wait_until("1", "blocked question");
    space.ok(&words("answer 1 There"));

    space.wait_until("1", "failed no_outcome");
    assert_has(&space.message("1"), &["The folder is locked."]);
    until("the alert is sent", || {
        !inbox.bodies_with("The folder is locked.").is_empty()
    });
}

#[test]
fn a_reply_that_was_offered_for_one_version_is_refused_for_the_next() {
    let script = "[ $RELEVO_ATTEMPT -gt 2 ] && echo $RELEVO_ATTEMPT > draft.md || relevo ask Q$RELEVO_ATTEMPT";
    let space = scripted("command", script, "");
    space.ok(&words(
        "add t --agent a --output draft.md --review human --backoff 0s",
    ));
    let replies = [
        "answer 1 --attempt 1",
        "answer 1 --attempt 2",
        "reject 1 --attempt 3",
    ];
    for (index, reply) in replies.iter().enumerate() {
        space.relevo(&["run"]);
        assert_has(&hint(&space, "1"), &[reply]);
        if index == 1 {
            assert_has(
                &space.exits(3, &words(&format!("{} Yes", replies[0]))).err,
                &["whose latest is attempt 2"],
            );
        }
        space.ok(&words(&format!("{reply} Text")));
    }
    space.relevo(&["run"]);
    space.exits(3, &words("approve 1 --attempt 3"));
    space.ok(&words("approve 1 --attempt 4"));
}

#[test]
fn a_person_corrects_an_output_and_approves_it_and_the_record_shows_their_edit() {
    let space = scripted("command", "echo Teh beans > draft.md", "");
    space.ok(&words("add t --agent a --output draft.md --review human"));
    space.relevo(&["run"]);
    space.write("draft.md", "");
    assert_has(
        &space.exits(3, &words("approve 1 --edited")).err,
        &["gone or empty"],
    );
    space.write("draft.md", "The beans\n");
    assert_has(
        &space.exits(3, &words("approve 1")).err,
        &["relevo approve 1 --attempt 1 --edited"],
    );
    space.ok(&words("approve 1 --edited"));

    let corrected = &space.events("corrected")[0];
    assert_eq!(space.card("1")["outputs"], corrected["files"]);
    assert_eq!(space.ok(&["cat", "draft.md"]), "The beans");
    assert_has(
        &space.ok(&words("lineage draft.md --diff")),
        &["-Teh beans", "+The beans", text(&corrected["actor"])],
    );
}
