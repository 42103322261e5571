//! A file of the memory that somebody else writes while the engine does.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::memory::QUESTIONS;
use crate::needs;
use crate::support::{Process, Space, assert_has, until};

/// The engine gives up on a file that changes during each of a hundred tries. On a slow disk, a
/// line comes during every try, so only a pause after this many makes sure that it gets through.
const LINES_BEFORE_A_PAUSE: usize = 40;

/// Appends line after line to the open questions until the process ends, and returns those lines.
/// After `most_in_a_row`, it waits for a new question of the engine's.
///
/// It leaves the last line without its end, so that the engine cannot simply append and has to swap.
fn append_beside(space: &Space, process: &mut Process, most_in_a_row: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut questions = 0;
    let mut in_a_row = 0;
    until("it ends", || {
        let questions_now = space.read(QUESTIONS).matches('?').count();
        if questions_now > questions {
            questions = questions_now;
            in_a_row = 0;
        }
        if in_a_row < most_in_a_row {
            let line = format!("\n*   [x] typed {}.  ", lines.len());
            let path = space.root.join(QUESTIONS);
            let mut file = fs::File::options().append(true).open(path).unwrap();
            file.write_all(line.as_bytes()).unwrap();
            lines.push(line);
            in_a_row += 1;
        }
        process.has_ended()
    });
    lines
}

/// `strace` holds up each swap of the draft with the file, so that lines arrive just before it.
fn start_slow_save(space: &Space) -> Process {
    let mut strace = space.tool("strace");
    strace.args(["-fq", "-o", "../calls"]);
    strace.args(["-e", "inject=renameat2:delay_enter=50000"]);
    strace.arg(&space.program);
    strace.args(["memory", "save", "question", "ours?"]);
    strace.stdout(Stdio::null());
    strace.stderr(space.create("../errors"));
    Process::start(&mut strace)
}

#[test]
fn ten_cards_write_at_once_while_a_person_edits_and_nothing_is_lost() {
    let space = Space::new();
    space.ok(&["memory", "init"]);
    let script = r#"set -e; for n in 1 2 3; do
        relevo memory save question "q$RELEVO_CARD.$n?"
        relevo memory save decision "d$RELEVO_CARD.$n!" --topic same
    done"#;
    let mut expected = Vec::new();
    for _ in 0..10 {
        let card = space.add(script, &["--max-attempts", "1"]);
        for n in 1..=3 {
            expected.push(format!("q{card}.{n}?"));
            expected.push(format!("d{card}.{n}!"));
        }
    }

    let mut run = space.spawn(&["run", "-j", "10"]);
    expected.extend(append_beside(&space, &mut run, LINES_BEFORE_A_PAUSE));
    assert_eq!(run.wait(), Some(0), "{}", space.ok(&["list"]));

    let mut all = space.read(QUESTIONS);
    for file in space.root.join(".memory/decisions").read_dir().unwrap() {
        all += &fs::read_to_string(file.unwrap().path()).unwrap();
    }
    for part in expected {
        assert_eq!(all.matches(&part).count(), 1, "{part}");
    }
    let by_cards = space.lines(&["events", "--kind", "memory_written", "--actor", "worker"]);
    assert_eq!(by_cards.len(), 60);

    let by_hand = space.lines(&["events", "--kind", "memory_edited", "--file", QUESTIONS]);
    assert!(!by_hand.is_empty());
}

#[test]
#[ignore = "needs strace"]
fn lines_that_are_appended_during_each_swap_are_all_kept_in_order() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.ok(&["memory", "init"]);
    space.write(QUESTIONS, "# Questions");

    let mut save = start_slow_save(&space);
    let lines = append_beside(&space, &mut save, LINES_BEFORE_A_PAUSE);

    assert_eq!(save.wait(), Some(0), "{}", space.read("../errors"));
    let found = space.read(QUESTIONS);
    let ours = "\n- [ ] ours?\n";
    assert_has(&found, &[ours]);
    let expected = "# Questions".to_owned() + &lines.concat();
    assert_eq!(found.replacen(ours, "", 1), expected);
    let written = space.events("memory_written");
    assert_eq!(written.last().unwrap()["text"], "ours?");
}

#[test]
#[ignore = "needs strace"]
fn no_line_is_lost_when_the_other_writer_never_pauses() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.ok(&["memory", "init"]);

    let mut save = start_slow_save(&space);
    let lines = append_beside(&space, &mut save, usize::MAX);

    let mut found = space.read(QUESTIONS);
    // On a busy machine the other writer may miss a turn, and then the save gets through.
    if save.wait() != Some(0) {
        let error = space.read("../errors");
        assert_has(&error, &["it keeps changing"]);
        let mut words = error.split_whitespace();
        if let Some(kept) = words.find(|word| word.contains("/.relevo-")) {
            found += &fs::read_to_string(kept).unwrap();
        }
    }
    for line in lines {
        assert_has(&found, &[&line]);
    }
}
