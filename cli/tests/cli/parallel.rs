//! `parallel`: how many tasks or items are worked at once.

use crate::support::{GATE, Space, assert_has, until};

/// The most cards under the run's step, or under the run, that were open to work at one time.
fn most_at_once(space: &Space, is_item: impl Fn(u64) -> bool) -> i32 {
    let mut running = 0;
    let mut most = 0;
    for event in space
        .lines(&["events"])
        .iter()
        .filter(|event| event["card"].as_u64().is_some_and(&is_item))
    {
        running += i32::from(event["kind"] == "claimed");
        running -= i32::from(event["kind"] == "completed" || event["kind"] == "failed");
        most = most.max(running);
    }
    most
}

#[test]
fn it_limits_the_items_of_an_each() {
    let space = Space::new();
    for number in 1..=6 {
        space.write(&format!("in/{number}.txt"), "text");
    }
    space.write(
        "flows/f.md",
        format!("---\nsteps:\n  s: {{ each: 'in/*', parallel: 2, run: '{GATE}' }}\n---"),
    );
    let mut run = space.spawn(&["run", "f"]);
    until("two are running", || {
        space.relevo(&["show", "4"]).out.contains("running")
    });
    assert_has(&space.message("8"), &["2"]);
    space.write("go", "");

    assert_eq!(run.wait(), Some(0));
    assert_eq!(most_at_once(&space, |card| card > 2), 2);
}

#[test]
fn tasks_run_side_by_side_and_one_that_fails_stops_no_other() {
    let space = Space::new();
    space.write("plan.md", "- [ ] bad\n- [ ] b\n- [ ] c\n- [ ] d\n- [ ] e\n");
    let run = format!("{GATE}; [ $RELEVO_TASK != bad ] || test -e mended");
    space.write(
        "flows/f.md",
        format!("---\ntasks: plan.md\nparallel: 3\nmax_attempts: 1\nrun: '{run}'\n---"),
    );
    let mut run = space.spawn(&["run", "f"]);
    until("three are running", || {
        space.relevo(&["show", "4"]).out.contains("running")
    });
    space.write("go", "");

    assert_eq!(run.wait(), Some(1));
    assert_eq!(most_at_once(&space, |card| card > 1), 3);
    assert_eq!(
        space.read("plan.md"),
        "- [ ] bad\n- [x] b\n- [x] c\n- [x] d\n- [x] e\n"
    );
    assert_has(&space.message("1"), &["the task `bad`"]);

    space.write("mended", "");
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
    assert_has(&space.read("plan.md"), &["[x] bad"]);
}

#[test]
fn it_is_refused_where_it_would_limit_nothing() {
    let space = Space::new();
    space.write("flows/f.md", "---\nrun: 'true'\nparallel: 2\n---");
    assert_has(
        &space.exits(2, &["run", "f"]).err,
        &["flows/f.md:3", "for its `tasks`"],
    );
}
