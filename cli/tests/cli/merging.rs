//! The merge queue: what reaches a branch, what the owner's checkout is spared, and taking it back.

use rustix::process::Signal;

use crate::repository::{add_isolated, git, repository};
use crate::support::{Space, assert_has, assert_has_none, text, until, words};

fn add_merging(space: &Space, run: &str, branch: &str, check: &str) -> String {
    add_isolated(space, run, &["--merge", branch, "--check", check])
}

/// The subjects of the commits of a branch, oldest first.
fn subjects(space: &Space, branch: &str) -> Vec<String> {
    git(space, &format!("log --reverse --format=%s {branch}"))
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Shell code that waits until the cards 1 and 2 have both begun, and so start from one commit.
const TOGETHER: &str = r#"touch "$RELEVO_DIR/../$RELEVO_CARD"
until [ -e "$RELEVO_DIR/../1" ] && [ -e "$RELEVO_DIR/../2" ]; do sleep 0.02; done"#;

#[test]
fn work_lands_as_one_commit_that_names_its_card_and_spares_the_checkout() {
    let space = repository("");
    space.write("app.txt", "my edit\n");
    space.shell("echo staged > staged.txt && git add staged.txt");
    let before = git(&space, "status --porcelain");

    let id = add_merging(
        &space,
        "echo 1 > a.txt; git add -A; git commit -qm wip; echo 2 > b.txt",
        "nightly",
        "test -e b.txt",
    );
    space.ok(&["run"]);

    assert_eq!(subjects(&space, "nightly").len(), 2);
    assert_has(
        &git(&space, "log -1 --stat nightly"),
        &["Relevo-Card: 1", "a.txt", "b.txt"],
    );
    assert_eq!(space.card(&id)["merged"], git(&space, "rev-parse nightly"));
    assert_eq!(git(&space, "status --porcelain"), before);
    assert_eq!(subjects(&space, "main"), ["start"]);
}

#[test]
fn a_conflict_goes_back_as_another_attempt_with_the_other_work_in_the_tree() {
    let space = repository("");
    let run = format!(
        "{TOGETHER}\nif grep -q '<<<<' app.txt; then echo both; else echo $RELEVO_CARD; fi > next; mv next app.txt"
    );
    for _ in 0..2 {
        add_merging(&space, &run, "nightly", "true");
    }
    space.ok(&["run"]);

    assert_eq!(git(&space, "show nightly:app.txt"), "both");
    let failures = space.events("failed");
    assert_eq!(failures.len(), 1);
    assert_eq!(failures[0]["reason"]["code"], "merge_conflict");
    assert_has(text(&failures[0]["reason"]["message"]), &["app.txt"]);
}

#[test]
fn work_that_passes_alone_and_fails_once_merged_never_reaches_the_branch() {
    let space = repository("");
    let check = "! { test -e 1.txt && test -e 2.txt && echo both are there; }";
    for _ in 0..2 {
        let run = format!("{TOGETHER}\necho x > $RELEVO_CARD.txt");
        add_isolated(
            &space,
            &run,
            &[
                "--merge",
                "nightly",
                "--check",
                check,
                "--max-attempts",
                "1",
            ],
        );
    }
    space.exits(1, &["run"]);

    assert_eq!(subjects(&space, "nightly").len(), 2);
    let reason = &space.events("failed")[0]["reason"];
    assert_eq!(reason["code"], "merge_failed");
    assert_has(text(&reason["message"]), &["nightly", "both are there"]);
}

#[test]
fn a_checked_out_branch_is_fast_forwarded_once_the_owners_edit_is_out_of_the_way() {
    let space = repository("");
    space.write("app.txt", "my edit\n");
    space.write("notes.txt", "unrelated\n");
    let _server = space.serve();
    let id = add_merging(&space, "echo new > app.txt", "main", "true");

    until("the merge waits", || !space.events("blocked").is_empty());
    assert_eq!(space.stands("2"), "blocked checkout_in_the_way");
    assert_has(
        &space.message("2"),
        &["app.txt has changes that are not committed"],
    );
    assert_eq!(space.read("app.txt"), "my edit\n");

    space.shell("git checkout app.txt");
    space.wait_until(&id, "done");
    assert_eq!(space.read("app.txt"), "new\n");
    assert_eq!(git(&space, "status --porcelain"), "?? notes.txt");
}

#[test]
fn a_server_killed_during_the_check_of_a_merge_leaves_the_branch_and_merges_once() {
    let space = repository("");
    let check = r#"case $PWD in */queue-*) touch "$RELEVO_DIR/../checking"
        until [ -e "$RELEVO_DIR/../go" ]; do sleep 0.02; done;; esac"#;
    let server = space.serve();
    let id = add_merging(&space, "echo new > app.txt", "nightly", check);
    until("the merge is checked", || {
        space.root.join("../checking").exists()
    });
    server.end_by(Signal::KILL);
    assert_eq!(git(&space, "branch --list nightly"), "");

    let _server = space.serve();
    space.write("../go", "");
    space.wait_until(&id, "done");
    assert_eq!(subjects(&space, "nightly").len(), 2);
    assert_eq!(space.events("merged").len(), 1);
}

#[test]
fn a_commit_that_the_owner_makes_during_the_check_is_kept_and_checked_with_the_work() {
    let space = repository("");
    let check = r#"case $PWD in */queue-*) ls >> "$RELEVO_DIR/../checked"
        test -e mine.txt || (cd "$RELEVO_DIR" && touch mine.txt && git add mine.txt && git commit -qm mine);; esac"#;
    add_merging(&space, "echo new > app.txt", "main", check);
    space.ok(&["run"]);

    assert_eq!(subjects(&space, "main")[1], "mine");
    assert_eq!(space.read("app.txt"), "new\n");
    assert_has(&space.read("../checked"), &["mine.txt"]);
}

#[test]
fn undo_reverts_through_the_queue_and_only_if_the_result_passes() {
    for is_served in [false, true] {
        let space = repository("");
        let _server = is_served.then(|| space.serve());
        let check = "test -e library.txt || test ! -e caller.txt";
        let library = add_merging(&space, "echo x > library.txt", "nightly", check);
        let caller = add_isolated(
            &space,
            "echo x > caller.txt",
            &["--merge", "nightly", "--check", check, "--after", &library],
        );
        space.ok(&["run"]);

        assert_has(
            &space.ok(&["undo", &library, "--dry-run"]),
            &["revert     card 1 on nightly"],
        );
        assert_has(
            &space.exits(1, &["undo", &library]).out,
            &["leave      card 1 on nightly"],
        );
        assert_eq!(subjects(&space, "nightly").len(), 3);

        space.ok(&["undo", &caller]);
        space.ok(&["undo", &library]);
        assert_eq!(git(&space, "diff main nightly"), "");
        assert_eq!(space.card(&library)["outdated"], true);
        assert_has(
            &space.relevo(&["undo", &library]).err,
            &["nothing to take back"],
        );
    }
}

#[test]
fn gc_removes_merged_worktrees_and_branches_and_nothing_unmerged() {
    let space = repository("");
    let merged = add_merging(&space, "echo 1 > 1.txt", "nightly", "true");
    let edited_since = add_merging(&space, "echo 2 > 2.txt", "nightly", "true");
    let unmerged = add_isolated(&space, "echo 3 > 3.txt", &[]);
    space.ok(&["run"]);
    space.write(".relevo/worktrees/2/later.txt", "mine");

    assert_has(&space.ok(&["gc"]), &["removed 1 worktree"]);
    let left = git(&space, "worktree list") + &git(&space, "branch");
    let branch_of = |id: &str| text(&space.card(id)["branch"]).to_owned();
    assert_has(&left, &[&branch_of(&edited_since), &branch_of(&unmerged)]);
    assert_has_none(&left, &[&branch_of(&merged), "queue-"]);
    assert_has(
        &space.ok(&["changes", &merged]),
        &["merged into nightly", "+1"],
    );
}

#[test]
fn a_merge_cannot_bring_in_what_an_agent_may_not_write() {
    let space = repository(
        "harness = 'script'\nharnesses.script.command = 'mkdir -p flows; echo x > flows/sly.md; relevo complete'",
    );
    space.write("agents/coder.md", "---\n---\nCode.");
    space.ok(&words(
        "add t --agent coder --isolation worktree --merge main --max-attempts 1",
    ));
    space.exits(1, &["run"]);
    assert_has(
        &space.message("1"),
        &["flows/sly.md, which agents may not write"],
    );
    assert_eq!(subjects(&space, "main"), ["start"]);
}

#[test]
fn an_isolated_flow_merges_the_work_of_all_its_steps_at_once() {
    let space = repository("");
    space.write(
        "flows/feature.md",
        "---
isolation: worktree
check: test -e code.txt && test -e docs.txt
merge: feature/{{run}}
steps:
  code: { run: 'echo code > code.txt', outputs: code.txt }
  docs: { run: 'cp code.txt docs.txt', inputs: code.txt }
---",
    );
    space.ok(&["run", "feature"]);
    assert_eq!(subjects(&space, "feature/1"), ["start", "feature"]);
    assert_eq!(git(&space, "show feature/1:docs.txt"), "code");
}

#[test]
fn a_check_cannot_pass_on_what_the_last_merge_left() {
    let space = repository("");
    add_merging(
        &space,
        "touch 1.txt",
        "nightly",
        "mkdir -p build; touch build/left",
    );
    let flags = [
        "--merge",
        "nightly",
        "--check",
        "test -e build/left",
        "--after",
        "1",
        "--max-attempts",
        "1",
    ];
    let id = add_isolated(&space, "mkdir build; touch build/left 2.txt", &flags);
    space.exits(1, &["run"]);
    assert_eq!(space.stands(&id), "failed merge_failed");
}

#[test]
fn a_task_that_ticks_its_own_line_does_not_collide_with_the_runs_marks() {
    let space = repository("");
    space.write("plan.md", "- [ ] one\n");
    space.write("flows/f.md", "---\ntasks: plan.md\nisolation: worktree\nmerge: main\nrun: echo done | tee plan.md > work.txt\n---");
    space.shell("git add -A && git commit -qm plan");
    space.ok(&["run", "f"]);
    assert_eq!(
        (space.read("work.txt"), space.read("plan.md")),
        ("done\n".into(), "- [x] one\n".into())
    );
}

#[test]
fn merge_needs_a_worktree_and_the_name_of_a_branch() {
    let space = repository("");
    assert_has(
        &space.exits(2, &words("add t --run true --merge main")).err,
        &["isolation: worktree"],
    );
    let odd_name = words("add t --run true --isolation worktree --merge a..b");
    assert_has(&space.exits(2, &odd_name).err, &["no name for a branch"]);

    let id = add_isolated(&space, "true", &words("--merge main/x --max-attempts 1"));
    space.exits(1, &["run"]);
    assert_has(
        &space.message(&id),
        &["cannot be made beside the branch main"],
    );
}
