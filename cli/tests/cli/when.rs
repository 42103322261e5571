//! Only a deliberate "no" from `when` skips a card.

use crate::support::{Space, assert_has};

const CRASH: &str = "echo looking; echo 'no such module' >&2; yes '' | head -n 2000 >&2; exit 1";

#[test]
fn a_when_that_crashes_fails_its_card_and_holds_back_the_next() {
    let space = Space::new();
    let tests = space.add("true", &["--when", CRASH, "--max-attempts", "1"]);
    space.add("echo yes > deployed", &["--after", &tests]);
    space.exits(1, &["run"]);
    assert_eq!(space.stands(&tests), "failed when_failed");
    assert_has(&space.message(&tests), &["no such module"]);
    assert_has(&space.ok(&["logs", &tests]), &["looking", "no such module"]);
    assert_eq!(space.read("deployed"), "");
}

#[test]
fn stdout_does_not_stop_a_skip_and_stderr_does_not_stop_a_yes() {
    let space = Space::new();
    let skipped = space.add("false", &["--when", "echo nothing new; exit 1"]);
    space.add("echo yes > ran", &["--when", "echo warning >&2"]);
    space.ok(&["run"]);
    assert_eq!(space.card(&skipped)["outcome"], "skipped");
    assert_eq!(space.read("ran"), "yes\n");
}

#[test]
fn it_fails_an_outside_workers_card_too() {
    let space = Space::new();
    let id = space.ok(&["add", "outside", "--when", CRASH, "--max-attempts", "1"]);
    assert_eq!(space.relevo(&["claim"]).out, "");
    assert_eq!(space.stands(&id), "failed when_failed");
}

#[test]
fn it_fails_a_flow_and_a_loop_over_tasks_too() {
    let space = Space::new();
    space.write(
        "flows/f.md",
        format!(
            "---\nmax_attempts: 1\nwhen: \"{CRASH}\"\nsteps:\n  one: {{ run: 'echo > ran' }}\n---\n"
        ),
    );
    assert_has(&space.exits(1, &["run", "f"]).err, &["no such module"]);

    space.write(relevo_definitions::memory::TASKS, "- [ ] one\n");
    let ran = space.exits(
        1,
        &[
            "memory",
            "loop",
            "--run",
            "echo > ran",
            "--when",
            CRASH,
            "--max-attempts",
            "1",
        ],
    );
    assert_has(&ran.err, &["no such module"]);
    assert_eq!(space.read("ran"), "");
}

#[test]
fn a_secret_in_its_complaint_is_masked() {
    let space = Space::new();
    space.write("relevo.toml", "secrets.KEY = 'hunter2-hunter2'");
    let halves = "printf hunter2- >&2; echo between; echo hunter2 >&2; exit 1";
    let id = space.add("true", &["--when", halves, "--max-attempts", "1"]);
    space.exits(1, &["run"]);
    assert!(space.message(&id).ends_with("stderr: [redacted]"));
}
