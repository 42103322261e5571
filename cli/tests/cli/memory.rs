//! Shared memory, and the loop over its plan.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::model::{Turn, play, with_real_clients};
use crate::needs;
use crate::support::*;

const TASKS: &str = ".memory/plan/tasks.md";
const QUESTIONS: &str = ".memory/open-questions.md";

#[test]
#[ignore = "needs the agent clients"]
fn a_plan_runs_through_claude_code_stops_for_a_question_and_the_third_task_gets_the_firsts_decision()
 {
    let model = Inbox::new();
    let space = with_real_clients(&model, &[]);
    space.ok(&["memory", "init"]);
    space.write("agents/build.md", "---\nmax_attempts: 1\n---\nDo the task.");
    space.write(TASKS, "# Plan\n\n- [todo] Choose the storage for orders\n- [todo] Draw the logo\n- [todo] Write the migration of the orders\n");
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
        let first = [
            save("decision", "Orders are stored in SQLite"),
            save("question", "Which colour for the logo?"),
        ];
        let saves = if received.body.contains("# Your card: Choose") {
            &first[..]
        } else {
            &[]
        };
        play(
            received,
            &root,
            &[saves, &[Turn::Board("complete", json!({}))]].concat(),
        )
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
    let prompt = |task: &str| {
        model
            .all()
            .iter()
            .find(|request| request.body.contains(&format!("# Your card: {task}")))
            .unwrap()
            .body
            .clone()
    };
    assert_has(&prompt("Draw"), &["Answer: Teal"]);
    assert_has(&prompt("Write"), &["Orders are stored in SQLite"]);
    assert!(!prompt("Write").to_lowercase().contains("tomatoes"));
    let saved = space.json(&["events", "--kind", "memory_written", "--text", "SQLite"]);
    assert_eq!(
        json!([saved["actor"], saved["card"]]),
        json!(["agent:build", 2])
    );
}

#[test]
fn among_500_notes_the_relevant_one_is_loaded_within_budget_and_the_rest_are_accounted_for() {
    let space = Space::new();
    space.write("AGENTS.md", "Mine.");
    space.write(".memory/goals.md", "Ship it.\n".repeat(400));
    space.ok(&["memory", "init"]);
    assert!(
        space.lines(&["memory", "init"]).is_empty()
            && space
                .read("AGENTS.md")
                .starts_with("Mine.\n\n## Shared memory")
    );
    (0..499).for_each(|n| {
        space.write(
            &format!(".memory/research/{n}.md"),
            format!("Nota {n} sobre los clientes y sus pedidos."),
        )
    });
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
    let text = recall["text"].as_str().unwrap();
    assert_has(
        text,
        &["Ship it.", "cut here", "es mensual", "499 unrelated"],
    );
    assert!(
        text.chars().count() <= 1500 && recall["left_out"].as_array().unwrap().len() == 500,
        "{text}"
    );
}

#[test]
fn ten_cards_write_at_once_while_a_person_edits_and_nothing_is_lost() {
    let space = Space::new();
    space.ok(&["memory", "init"]);
    let script = "for n in 1 2 3; do relevo memory save question \"q$RELEVO_CARD.$n?\"; relevo memory save decision \"d$RELEVO_CARD.$n!\" --topic same; done";
    (0..10).for_each(|_| drop(space.add(script, &["--max-attempts", "1"])));
    let (mut run, mut typed) = (space.spawn(&["run", "-j", "10"]), 0);
    until("the run ends", || {
        typed += 1;
        let mut file = std::fs::File::options()
            .append(true)
            .open(space.root.join(QUESTIONS))
            .unwrap();
        file.write_all(format!("*   [x] typed {typed}.  \n").as_bytes())
            .unwrap();
        run.0.try_wait().unwrap().is_some()
    });
    let decisions: String = space
        .root
        .join(".memory/decisions")
        .read_dir()
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let all = space.read(QUESTIONS) + &decisions;
    let saved = (1..=10).flat_map(|card| {
        (1..=3).flat_map(move |n| [format!("q{card}.{n}?"), format!("d{card}.{n}!")])
    });
    saved
        .chain((1..=typed).map(|n| format!("*   [x] typed {n}.  \n")))
        .for_each(|text| assert_eq!(all.matches(&text).count(), 1, "{text}"));
    assert_eq!(
        space
            .lines(&["events", "--kind", "memory_written", "--actor", "worker"])
            .len(),
        60
    );
    assert!(
        !space
            .lines(&["events", "--kind", "memory_edited", "--file", QUESTIONS])
            .is_empty()
    );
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
    assert_eq!(
        (space.read("ran").as_str(), space.stands("1").as_str()),
        ("one\ntwo\ntwo\nthree\n", "done")
    );
    assert!(!space.read(TASKS).contains("[ ]"));
}

#[test]
fn a_flow_with_tasks_has_steps_and_goes_on_when_a_question_is_ticked_off_by_hand() {
    let space = Space::new();
    space.write(TASKS, "- [todo] ../Año uno\n  with care\n- [todo] dos\n");
    space.write(QUESTIONS, "- Ready?\n");
    let steps = "  a: {run: 'cp $RELEVO_CARD_FILE $RELEVO_OUTPUT', outputs: 'a/{{task}}'}\n  b: {run: 'cat $RELEVO_INPUT >> all', inputs: 'a/{{task}}'}";
    space.write(
        "flows/plan.md",
        format!("---\ntasks: {TASKS}\nsteps:\n{steps}\n---\n"),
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
    let mut script = std::process::Command::new("script");
    script.args([
        "-qec",
        &format!("{} memory loop --run true", space.program.display()),
        "/dev/null",
    ]);
    let mut terminal = Process(
        script
            .current_dir(&space.root)
            .env_clear()
            .envs(space.env.clone())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let mut keyboard = terminal.0.stdin.take().unwrap();
    keyboard.write_all(b"8080\n").unwrap();
    assert!(terminal.0.wait().unwrap().success());
    assert_has(
        &space.ok(&["memory", "load", "--task", "ports"]),
        &["-which-port.md", "Answer: 8080"],
    );
    assert_eq!(space.read(QUESTIONS), "- [x] Which port?\n");
}

#[test]
fn a_card_without_shared_memory_neither_gets_it_nor_writes_to_it() {
    let space = scripted(
        "command",
        "relevo memory save learning \"by $RELEVO_CARD\"; relevo complete",
        "",
    );
    space.write(".memory/goals.md", "Be kind.");
    ["true", "false"].iter().for_each(|shares| {
        drop(space.ok(&[
            "add",
            "t",
            "--agent",
            "a",
            &format!("--shared-memory={shares}"),
        ]))
    });
    space.ok(&["run"]);
    assert_eq!(
        ["prompt1.1", "prompt2.1"].map(|prompt| space.read(prompt).contains("Be kind.")),
        [true, false]
    );
    assert_eq!(
        space
            .root
            .join(".memory/learnings")
            .read_dir()
            .unwrap()
            .count(),
        1
    );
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
