//! Shared memory, and the loop over its plan.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::model::{Turn, play, with_real_clients};
use crate::needs;
use crate::support::{GATE, Process, Space, assert_has, assert_has_none, items, text};

const TASKS: &str = ".memory/plan/tasks.md";
pub const QUESTIONS: &str = ".memory/open-questions.md";

#[test]
#[ignore = "needs the agent clients"]
fn a_plan_runs_through_claude_code_stops_for_a_question_and_the_third_task_gets_the_firsts_decision()
 {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    space.ok(&["memory", "init"]);
    space.write("agents/build.md", "---\nmax_attempts: 1\n---\nDo the task.");
    let plan = "# Plan\n\n\
        - [todo] Choose the storage for orders\n\
        - [todo] Draw the logo\n\
        - [todo] Write the migration of the orders\n";
    space.write(TASKS, plan);
    space.ok(&[
        "memory",
        "save",
        "learning",
        "Tomatoes need six hours of sun",
    ]);
    let root = space.root.clone();
    model.answer(move |received| {
        let save = |kind: &str, text: &str| {
            Turn::Board("memory_save", json!({"kind": kind, "text": text}))
        };
        let mut turns = Vec::new();
        if received.body.contains("# Your card: Choose") {
            turns.push(save("decision", "Orders are stored in SQLite"));
            turns.push(save("question", "Which colour for the logo?"));
        }
        turns.push(Turn::Board("complete", json!({})));
        play(received, &root, &turns)
    });

    let work = ["memory", "loop", "--agent", "build"];
    assert_has(
        &space.exits(1, &work).err,
        &["Which colour for the logo?", "relevo answer 1"],
    );
    assert_has(&space.read(TASKS), &["[done] Choose", "[todo] Draw"]);

    space.ok(&["answer", "1", "Teal"]);
    space.ok(&work);
    assert_eq!(space.read(TASKS).matches("[done]").count(), 3);

    let prompt = |task: &str| model.bodies_with(&format!("# Your card: {task}")).remove(0);
    assert_has(&prompt("Draw"), &["Answer: Teal"]);
    assert_has(&prompt("Write"), &["Orders are stored in SQLite"]);
    assert_has_none(&prompt("Write").to_lowercase(), &["tomatoes"]);

    let saved = space.json(&["events", "--kind", "memory_written", "--text", "SQLite"]);
    assert_eq!(saved["actor"], "agent:build");
    assert_eq!(saved["card"], 2);
}

#[test]
fn among_500_notes_the_relevant_one_is_loaded_within_budget_and_the_rest_are_accounted_for() {
    let space = Space::new();
    space.write("AGENTS.md", "Mine.");
    space.write(".memory/goals.md", "Ship it.\n".repeat(400));
    space.ok(&["memory", "init"]);
    assert!(space.lines(&["memory", "init"]).is_empty());
    assert!(
        space
            .read("AGENTS.md")
            .starts_with("Mine.\n\n## Shared memory")
    );

    for n in 0..499 {
        space.write(
            &format!(".memory/research/{n}.md"),
            format!("Nota {n} sobre los clientes y sus pedidos."),
        );
    }
    space.write(
        ".memory/decisions/2020-01-01-x.md",
        "La facturacio\u{301}n de los clientes es mensual.",
    );
    let recall = space.json(&[
        "memory",
        "load",
        "--task",
        "Facturar a un cliente",
        "--budget",
        "1500",
    ]);
    let loaded = text(&recall["text"]);
    assert_has(
        loaded,
        &["Ship it.", "cut here", "es mensual", "499 unrelated"],
    );
    assert!(loaded.chars().count() <= 1500, "{loaded}");
    assert_eq!(items(&recall["left_out"]).len(), 500, "{loaded}");
}

#[test]
fn the_loop_resumes_after_a_crash_and_a_failed_task_stops_it() {
    let space = Space::new();
    space.write(
        TASKS,
        "\u{feff}* [ ] one\r\n* [x] old\r\n* [ ] two\r\n* [ ] three\r\n",
    );
    let run = format!("echo $RELEVO_TASK >> ran; {GATE}; [ $RELEVO_TASK != two ] || [ -e fixed ]");
    let work = ["memory", "loop", "--run", &run, "--max-attempts", "1"];
    let first = space.spawn(&work);
    space.awaited("ran");
    drop(first);
    assert_has(
        &space.exits(3, &["memory", "loop", "--run", "true"]).err,
        &["another `run`"],
    );

    space.write("go", "");
    assert_has(
        &space.exits(1, &work).err,
        &["the task `two`", "relevo retry 1"],
    );
    assert_eq!(
        space.read(TASKS),
        "\u{feff}* [x] one\r\n* [x] old\r\n* [ ] two\r\n* [ ] three\r\n"
    );

    space.write("fixed", "");
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
    assert_eq!(space.read("ran"), "one\ntwo\ntwo\nthree\n");
    assert_eq!(space.stands("1"), "done");
    assert_has_none(&space.read(TASKS), &["[ ]"]);
}

#[test]
fn a_flow_with_tasks_has_steps_and_goes_on_when_a_question_is_ticked_off_by_hand() {
    let space = Space::new();
    space.write(TASKS, "- [todo] ../Año uno\n  with care\n- [todo] dos\n");
    space.write(QUESTIONS, "- Ready?\n");
    let steps = "steps:
  a: {run: 'cp $RELEVO_CARD_FILE $RELEVO_OUTPUT', outputs: 'a/{{task}}'}
  b: {run: 'cat $RELEVO_INPUT >> all', inputs: 'a/{{task}}'}";
    space.write(
        "flows/plan.md",
        format!("---\ntasks: {TASKS}\n{steps}\n---\n"),
    );
    space.exits(1, &["run", "plan"]);
    space.write(QUESTIONS, "- [x] Ready?\n");
    space.ok(&["run"]);
    assert_has(
        &space.read("all"),
        &["The task: ../Año uno\\nwith care", "a/ano-uno", "a/dos"],
    );
    assert_eq!(
        space.read(TASKS),
        "- [done] ../Año uno\n  with care\n- [done] dos\n"
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs script"]
fn on_a_terminal_the_loop_asks_and_the_answer_becomes_a_decision() {
    needs::programs(&["script"]);
    let space = Space::new();
    space.write(TASKS, "- [todo] one\n");
    space.write(QUESTIONS, "- Which port?\n");
    let line = format!("{} memory loop --run true", space.program.display());
    let mut script = space.tool("script");
    script.args(["-qec", &line, "/dev/null"]);
    script.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut terminal = Process::start(&mut script);

    let mut keyboard = terminal.0.stdin.take().unwrap();
    keyboard.write_all(b"8080\n").unwrap();
    assert_eq!(terminal.wait(), Some(0));
    assert_has(
        &space.ok(&["memory", "load", "--task", "ports"]),
        &["-which-port.md", "Answer: 8080"],
    );
    assert_eq!(space.read(QUESTIONS), "- [x] Which port?\n");
}

#[test]
fn a_card_without_shared_memory_neither_gets_it_nor_writes_to_it() {
    let script = "relevo memory save learning \"by $RELEVO_CARD\"; relevo complete";
    let space = scripted("command", script, "");
    space.write(".memory/goals.md", "Be kind.");
    space.ok(&["add", "t", "--agent", "a", "--shared-memory=true"]);
    space.ok(&["add", "t", "--agent", "a", "--shared-memory=false"]);
    space.ok(&["run"]);
    assert_has(&space.read("prompt1.1"), &["Be kind."]);
    assert_has_none(&space.read("prompt2.1"), &["Be kind."]);
    assert_eq!(space.count_in(".memory/learnings"), 1);
}

#[test]
fn the_right_line_is_marked_when_a_worker_ticks_or_rewords_it_or_another_has_its_text() {
    let space = Space::new();
    space.write(TASKS, "- [todo] test\n- [todo] build\n- [todo] test\n");
    let edit = "case $RELEVO_CARD in 2) sed s/wip/done/;; *) sed '/wip/s/$/ (PR 12)/';; esac";
    space.ok(&[
        "memory",
        "loop",
        "--run",
        &format!("{edit} < {TASKS} > new; mv new {TASKS}"),
    ]);
    assert_eq!(
        space.read(TASKS),
        "- [done] test\n- [done] build (PR 12)\n- [done] test (PR 12)\n"
    );

    space.write(TASKS, "- [todo] later\n");
    space.ok(&["memory", "loop", "--run", "true", "--when", "false"]);
    assert_eq!(space.read(TASKS), "- [todo] later\n");
}
