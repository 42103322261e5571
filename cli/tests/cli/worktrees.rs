//! What a worktree holds, what is committed from it, and how files cross its boundary.

use serde_json::json;

use crate::repository::{add_isolated, files_on_branch, git, on_branch, repository};
use crate::support::{Space, assert_has, assert_has_none, text, words};

const SCRIPT_HARNESS: &str =
    "harness = 'script'\nharnesses.script.command = ['sh', '-e', 'play.sh']";

/// The agents `coder` and `judge` are played by `script`, which finds its prompt in `$prompt`.
fn with_agents(script: &str) -> Space {
    let space = repository(SCRIPT_HARNESS);
    space.write("play.sh", format!("prompt=$(cat)\n{script}"));
    space.write("agents/coder.md", "---\nspawns: coder\n---\nCode.");
    space.write("agents/judge.md", "---\n---\nJudge.");
    space.shell("git add -A && git commit -qm agents");
    space
}

#[test]
fn what_setup_copy_and_link_bring_is_there_and_stays_off_the_branch() {
    let space = repository(
        "[worktrees]\nsetup = 'echo made > generated.txt'\ncopy = '.env'\nlink = ['node_modules', 'absent']",
    );
    space.write(".env", "MODE=test\n");
    space.write("node_modules/left/index.js", "pad\n");

    let id = add_isolated(
        &space,
        "cat .env generated.txt node_modules/left/index.js > seen.txt && git add -A",
        &[],
    );
    space.ok(&["run"]);

    assert_eq!(on_branch(&space, &id, "seen.txt"), "MODE=test\nmade\npad");
    assert_has_none(
        &files_on_branch(&space, &id),
        &["generated", "node_modules", ".env"],
    );
}

#[test]
fn work_in_a_folder_that_setup_made_is_committed() {
    let space = repository("worktrees.setup = 'mkdir gen; echo g | tee gen/kept > gen/edited'");
    let id = add_isolated(&space, "echo mine | tee gen/new > gen/edited", &[]);
    space.ok(&["run"]);
    assert_has(&files_on_branch(&space, &id), &["gen/new", "gen/edited"]);
    assert_has_none(&files_on_branch(&space, &id), &["gen/kept"]);
}

#[test]
fn a_conflict_that_leaves_no_markers_is_not_passed_over() {
    let space = repository("");
    add_isolated(&space, "echo new > app.txt", &[]);
    add_isolated(&space, "rm app.txt", &[]);
    let id = add_isolated(
        &space,
        "true",
        &words("--after 1 --after 2 --max-attempts 1"),
    );
    space.exits(1, &["run"]);
    assert_has(&space.message(&id), &["conflicts in app.txt"]);
}

#[test]
fn a_setup_that_fails_stops_the_work_and_a_path_out_of_the_repository_is_refused() {
    let space = repository("worktrees.setup = 'echo no registry; exit 4'");
    let id = add_isolated(
        &space,
        "touch \"$RELEVO_DIR/ran\"",
        &words("--max-attempts 1"),
    );
    space.exits(1, &["run"]);
    assert_eq!(space.stands(&id), "failed setup_failed");
    assert_has(&space.message(&id), &["no registry"]);
    assert!(!space.root.join("ran").exists());

    space.write("relevo.toml", "[worktrees]\ncopy = '../keys'");
    let doctor = space.relevo(&["doctor"]);
    assert_has(&doctor.out, &["`../keys` in [worktrees]", "relevo.toml:1"]);
}

#[test]
fn a_submodule_is_checked_out() {
    let space = repository("");
    space.shell("git init -q ../library && cd ../library && echo code > lib.txt && git add -A && git -c user.name=t -c user.email=t@t commit -qm lib");
    space.shell("git -c protocol.file.allow=always submodule -q add ../library vendor && git commit -qm vendor");

    let id = add_isolated(&space, "cp vendor/lib.txt seen.txt", &[]);
    space.ok(&["run"]);
    assert_eq!(on_branch(&space, &id, "seen.txt"), "code");

    let id = add_isolated(
        &space,
        "echo lost > vendor/new.txt",
        &words("--max-attempts 1"),
    );
    space.exits(1, &["run"]);
    assert_has(&space.message(&id), &["the submodule vendor has changes"]);
}

#[test]
fn a_card_starts_from_the_work_before_it_or_from_its_base() {
    let space = repository("");
    space.shell("git checkout -qb release && echo released > app.txt && git commit -qam release && git checkout -q main");

    let first = add_isolated(&space, "echo first >> app.txt", &words("--base release"));
    let between = space.add("true", &["--after", &first]);
    let last = add_isolated(
        &space,
        "echo $RELEVO_BRANCH $RELEVO_OWN_BRANCH > names.txt",
        &["--after", &between],
    );
    space.ok(&["run"]);

    assert_eq!(on_branch(&space, &last, "app.txt"), "released\nfirst");
    let names = format!(
        "{} {}",
        text(&space.card(&first)["branch"]),
        text(&space.card(&last)["branch"])
    );
    assert_eq!(on_branch(&space, &last, "names.txt"), names);
    assert_eq!(space.read("app.txt"), "old\n");
}

#[test]
fn an_input_is_seen_as_the_owner_has_it_and_is_not_committed() {
    let space = repository("");
    space.write("app.txt", "edited\n");
    space.write("plan.md", "untracked\n");
    space.write("../outside.md", "outside\n");

    let inputs =
        words("--input app.txt --input plan.md --input ../outside.md --output build/seen.txt");
    let id = add_isolated(&space, "cat $RELEVO_INPUTS > build/seen.txt", &inputs);
    space.ok(&["run"]);

    // Git ignores `build`, and the output reaches the branch all the same.
    assert_eq!(
        on_branch(&space, &id, "build/seen.txt"),
        "edited\nuntracked\noutside"
    );
    assert_eq!(on_branch(&space, &id, "app.txt"), "old");
    assert_has_none(&files_on_branch(&space, &id), &["plan.md"]);
}

#[test]
fn later_steps_read_what_a_worktree_wrote_and_the_owners_files_stay() {
    let space = repository("");
    space.write(
        "flows/night.md",
        r#"---
steps:
  fix:  { run: 'echo fixed > app.txt; echo new > parts/a.txt', isolation: worktree, outputs: [app.txt, parts/] }
  pack: { run: 'cp "$RELEVO_INPUT" release.txt', inputs: app.txt, outputs: release.txt, derives_from: app.txt }
  copy: { each: 'parts/*.txt', run: 'cp "$RELEVO_ITEM" "$RELEVO_OUTPUT"', outputs: 'copies/{{item.name}}' }
  stale: { run: 'cp app.txt stale.txt', inputs: app.txt, max_attempts: 1 }
---"#,
    );
    space.exits(1, &["run", "night"]);

    assert_eq!(space.read("release.txt"), "fixed\n");
    assert_eq!(space.read("copies/a.txt"), "new\n");
    assert_eq!(space.read("app.txt"), "old\n");
    assert_has(
        &space.message("1/stale"),
        &["would read your version", "$RELEVO_INPUT"],
    );
    assert!(!space.root.join("stale.txt").exists());
    assert_eq!(space.json(&["replay", "1/pack"])["same"], true);
}

#[test]
fn secrets_and_links_that_lead_out_stay_out_even_of_the_works_own_commits() {
    let space = repository("secrets.KEY = { file = '../key' }");
    space.write("../key", "a-very-secret-value");
    let run = "echo $KEY > key.txt; touch named-$KEY; ln -s /etc out; echo good > good.txt; git add -A; git commit -qm all";
    let id = add_isolated(&space, run, &words("--secret KEY"));
    space.ok(&["run"]);

    assert_has(&files_on_branch(&space, &id), &["good.txt"]);
    let history = git(
        &space,
        &format!("log --patch {}", text(&space.card(&id)["branch"])),
    );
    assert_has_none(&history, &["a-very-secret-value", "/etc"]);
    assert_has(
        &space.ok(&["show", &id]),
        &["left out of the commit: key.txt"],
    );
}

#[test]
fn an_output_that_cannot_reach_the_branch_fails_the_attempt() {
    let space = repository("");
    let outside = add_isolated(
        &space,
        "echo x > $RELEVO_OUTPUT",
        &words("--output ../x.txt --max-attempts 1"),
    );
    let nested = add_isolated(
        &space,
        "git init -q sub; echo x > sub/x.txt",
        &words("--output sub/x.txt --max-attempts 1"),
    );
    space.exits(1, &["run"]);
    for id in [outside, nested] {
        assert_eq!(space.stands(&id), "failed not_committed");
    }
}

#[test]
fn the_branch_holds_what_the_check_passed() {
    let space = repository("");
    let formatter = "echo formatted > app.txt; echo noise > coverage.txt";
    let formatted = add_isolated(&space, "echo raw > app.txt", &["--check", formatter]);
    let restless = add_isolated(
        &space,
        "true",
        &["--check", "echo more >> app.txt", "--max-attempts", "1"],
    );
    space.exits(1, &["run"]);

    assert_eq!(on_branch(&space, &formatted, "app.txt"), "formatted");
    assert_has_none(&files_on_branch(&space, &formatted), &["coverage.txt"]);
    assert_has(&space.message(&restless), &["app.txt changes each time"]);
}

#[test]
fn a_persons_approval_is_refused_while_the_tree_differs_from_the_commit() {
    let space = repository("");
    let id = add_isolated(&space, "echo new > app.txt", &words("--review human"));
    space.relevo(&["run"]);

    space.write(".relevo/worktrees/1/app.txt", "tampered\n");
    assert_has(
        &space.exits(3, &["approve", &id]).err,
        &["app.txt has changed since card 1 submitted"],
    );
    space.write(".relevo/worktrees/1/app.txt", "new\n");
    space.ok(&["approve", &id]);
    assert_eq!(space.stands(&id), "done");
}

#[test]
fn a_reviewer_gets_the_diff_and_voids_its_approval_by_changing_the_tree() {
    let space = with_agents(
        r#"case $prompt in
        Judge*) echo "$prompt" | grep -q '+new' || exit 1
                [ $RELEVO_CARD != 2 ] || echo meddled > app.txt
                relevo approve 1;;
        *) echo new > app.txt; relevo complete;;
        esac"#,
    );
    space.ok(&words(
        "add t --agent coder --review judge --isolation worktree --backoff 0s",
    ));
    space.ok(&["run"]);

    assert_has(
        text(&space.events("failed")[0]["reason"]["message"]),
        &["app.txt changed during the review"],
    );
    assert_eq!(space.card("1")["attempts"], 2);
    assert_eq!(on_branch(&space, "1", "app.txt"), "new");
}

#[test]
fn children_stay_isolated_and_their_parent_brings_their_work_together() {
    let space = with_agents(
        r#"case $RELEVO_CARD.$RELEVO_ATTEMPT in
        1.1) echo plan > plan.md
             ! relevo add sly --agent coder --merge main
             for name in a b; do relevo add $name --agent coder --output $name.txt; done;;
        1.*) relevo complete;;
        *) cp plan.md $RELEVO_OUTPUT;;
        esac"#,
    );
    space.ok(&words(
        "add t --agent coder --isolation worktree --wake all",
    ));
    space.ok(&["run"]);

    assert_has(
        &files_on_branch(&space, "1"),
        &["a.txt", "b.txt", "plan.md"],
    );
    assert_eq!(git(&space, "status --porcelain"), "");
    assert_eq!(space.lines(&["events", "--kind", "created"]).len(), 3);
}

#[test]
fn a_stale_lock_or_another_cards_tree_does_not_spoil_an_attempt() {
    let space = repository("");
    space.shell("git worktree add -q -b relevo/1-abcdef/work .relevo/worktrees/1 && echo theirs > .relevo/worktrees/1/theirs.txt");
    let run = "echo $RELEVO_ATTEMPT >> tries.txt; touch $(git rev-parse --git-dir)/index.lock; [ $RELEVO_ATTEMPT = 2 ]";
    let id = add_isolated(&space, run, &[]);
    space.ok(&["run"]);

    assert_eq!(on_branch(&space, &id, "tries.txt"), "1\n2");
    assert_has_none(&files_on_branch(&space, &id), &["theirs.txt"]);
    assert_eq!(
        space.read(".relevo/worktrees/1-earlier-1/theirs.txt"),
        "theirs\n"
    );
}

#[test]
fn a_card_that_gets_a_lost_cards_number_after_a_restore_gets_none_of_its_work() {
    let space = repository("");
    space.ok(&["backup", "../board.tar"]);
    add_isolated(&space, "echo x > lost.txt", &[]);
    space.ok(&["run"]);
    let lost = text(&space.card("1")["branch"]).to_owned();
    space.ok(&["restore", "../board.tar", "--force"]);

    add_isolated(&space, "echo x > new.txt", &[]);
    space.ok(&["run"]);
    assert_has_none(&files_on_branch(&space, "1"), &["lost.txt"]);
    assert_has_none(&git(&space, &format!("ls-tree {lost}")), &["new.txt"]);
}

#[test]
fn a_replay_starts_from_the_recorded_commit_with_its_setup() {
    let space = repository("worktrees.setup = 'touch ready'");
    let run = "test -e ready || exit 9; grep -qx new app.txt";
    let id = add_isolated(&space, run, &words("--max-attempts 1"));
    space.exits(1, &["run"]);
    space.shell("echo new > app.txt && git commit -qam new");

    let report: serde_json::Value =
        serde_json::from_str(&space.relevo(&["replay", &id, "--json"]).out).unwrap();
    assert_eq!(
        (&report["same"], &report["differences"]),
        (&json!(true), &json!([]))
    );
    assert_eq!(
        report["now"]["reason"]["message"],
        report["then"]["reason"]["message"]
    );
}

#[test]
fn changes_shows_the_diff_of_a_cards_branch() {
    let space = repository("");
    let id = add_isolated(
        &space,
        "echo new > app.txt; git commit -qam own; echo more > more.txt",
        &[],
    );
    space.ok(&["run"]);
    assert_has(
        &space.ok(&["changes", &id]),
        &["changed  app.txt", "added    more.txt", "-old", "+new"],
    );
}
