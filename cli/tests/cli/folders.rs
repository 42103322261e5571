//! What people do to a workspace's folder: they clean it with git, copy it, rename it, and move it
//! to another disk.

use std::fs;
use std::path::Path;
use std::process::Command;

use relevo_test_postgres::Postgres;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    GATE, SYSTEM_PATH, Space, assert_has, assert_has_none, is_alive, succeed, text, until,
};

const OUTSIDE_STORE: &str = "store.dir = '~/state'\n";

/// Runs git in this folder. It must succeed.
#[track_caller]
fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=t", "-c", "user.email=t@example.invalid"]);
    git.args(args).current_dir(folder);
    git.env_clear().env("PATH", SYSTEM_PATH);
    succeed(&mut git).out.trim().to_owned()
}

/// The top of the repository is the workspace itself, or the folder above it.
fn repository_top(space: &Space, is_subfolder: bool) -> &Path {
    if is_subfolder {
        space.root.parent().unwrap()
    } else {
        &space.root
    }
}

fn make_repository(folder: &Path) {
    git(folder, &["init"]);
    fs::write(folder.join("README"), "read me\n").unwrap();
    git(folder, &["add", "README"]);
    git(folder, &["commit", "-m", "start"]);
}

/// The same user, in the folder `name` beside the workspace.
fn beside(space: &Space, name: &str) -> Space {
    let mut other = Space::bare("unused");
    other.root = space.root.with_file_name(name);
    other.env = space.env.clone();
    other
}

fn copied(space: &Space, name: &str) -> Space {
    let copy = beside(space, name);
    // Its status is not looked at: some systems' `cp` complains of the socket, and copies the rest.
    let mut cp = Command::new("cp");
    cp.arg("-a").arg(&space.root).arg(&copy.root);
    cp.output().unwrap();
    copy
}

fn renamed(space: &Space, name: &str) -> Space {
    let new = beside(space, name);
    fs::rename(&space.root, &new.root).unwrap();
    new
}

/// As `mv` does it.
fn moved_to_another_disk(space: &Space) -> Space {
    let new = copied(space, "far");
    fs::remove_dir_all(&space.root).unwrap();
    new
}

/// A folder with these settings, and no store yet.
fn space_with(settings: &str) -> Space {
    let space = Space::bare("vault");
    space.write("relevo.toml", settings);
    space
}

/// Adds a card that counts its runs, waits at the gate and then runs `rest`. Returns once it waits,
/// with no server up.
fn leave_running(space: &Space, rest: &str, more: &[&str]) -> String {
    let server = space.serve();
    let run = format!("echo $$ >> runs; {GATE}; {rest}");
    let id = space.add(&run, &[&["--max-attempts", "1"], more].concat());
    space.awaited("runs");
    server.end_by(Signal::TERM);
    id
}

/// Lets the card of [`leave_running`] end while no engine is up to collect its result.
fn finish_uncollected(space: &Space, id: &str) {
    space.write("go", "");
    let record = format!(".relevo/attempts/{id}.1/work.record");
    until("its end is recorded", || {
        space.read(&record).contains("ended")
    });
}

/// Makes an attempt and its store look as an older version left them, which noted no folders.
fn forget_folders(space: &Space, id: &str) {
    let file = format!(".relevo/attempts/{id}.1/plan.json");
    let mut stored: Value = serde_json::from_str(&space.read(&file)).unwrap();
    for field in ["folder", "workspace"] {
        stored.as_object_mut().unwrap().remove(field).unwrap();
    }
    space.write(&file, stored.to_string());
    fs::remove_file(space.root.join(".relevo/workspace.json")).unwrap();
}

#[test]
fn the_board_survives_cleaning_and_stashing_and_git_does_not_see_it() {
    for settings in ["# none", "store.dir = 'data/st[a]te'"] {
        for is_subfolder in [false, true] {
            let space = space_with(settings);
            let top = repository_top(&space, is_subfolder);
            // The store is older than the repository.
            space.ok(&["add", "precious"]);
            make_repository(top);
            space.ok(&["list"]);
            git(top, &["add", "-A"]);
            let staged = git(top, &["status", "--porcelain"]);
            assert_has_none(&staged, &[".relevo", "data"]);
            git(top, &["reset"]);

            git(top, &["stash", "--all"]);
            assert!(!space.root.join("relevo.toml").exists());
            assert_has(&space.ok(&["list"]), &["precious"]);
            git(top, &["clean", "-fdx"]);
            assert_has(&space.ok(&["list"]), &["precious"]);
        }
    }
}

#[test]
fn a_gitignore_that_lets_every_folder_in_does_not_bring_the_store_into_git() {
    let space = Space::bare("vault");
    make_repository(&space.root);
    space.write(".gitignore", "*\n!*/\n!*.md");
    space.ok(&["init"]);
    space.ok(&["add", "precious"]);
    git(&space.root, &["add", "-A"]);
    assert_has_none(&git(&space.root, &["status", "--porcelain"]), &[".relevo"]);

    git(&space.root, &["clean", "-fdx"]);
    assert_has(&space.ok(&["list"]), &["precious"]);
}

#[test]
fn a_server_notices_a_new_repository_and_outlives_a_card_that_cleans_it() {
    let space = Space::new();
    let _server = space.serve();
    make_repository(&space.root);
    until("it has noticed", || {
        space.root.join(".relevo/.git/HEAD").exists()
    });
    let id = space.add("git clean -fdx", &[]);
    space.wait_until(&id, "done");
}

#[test]
fn a_copy_leaves_the_originals_process_alone_and_runs_the_card_itself() {
    for notes_folders in [true, false] {
        let space = Space::new();
        let id = leave_running(&space, "true", &[]);
        if !notes_folders {
            forget_folders(&space, &id);
        }
        let copy = copied(&space, "copy");
        copy.write("go", "");
        copy.ok(&["run"]);
        assert_eq!(copy.read("runs").lines().count(), 2);
        assert!(is_alive(space.awaited("runs").parse().unwrap()));

        space.write("go", "");
        space.ok(&["run"]);
        assert_eq!(space.stands(&id), "done");
        assert_eq!(space.read("runs").lines().count(), 1);
    }
}

#[test]
fn a_copy_runs_no_check_in_the_original() {
    let space = Space::new();
    let id = leave_running(&space, "true", &["--check", "echo >> checks"]);
    finish_uncollected(&space, &id);
    let copy = copied(&space, "copy");
    copy.ok(&["run"]);
    assert_eq!(copy.read("checks"), "\n");
    assert_eq!(space.read("checks"), "");
}

#[test]
fn a_copy_takes_neither_the_port_nor_the_notices_of_the_originals_server() {
    let space = Space::new();
    let _server = space.serve();
    let copy = copied(&space, "copy");
    copy.ok(&["add", "only here"]);
    for file in [".relevo/server.json", ".relevo/holder.json", ".relevo/port"] {
        assert!(space.root.join(file).exists(), "{file}");
        assert!(!copy.root.join(file).exists(), "{file}");
    }
    assert!(space.lines(&["list"]).is_empty());
}

#[test]
fn a_copy_is_kept_off_an_outside_store_until_it_has_its_own() {
    let space = space_with(OUTSIDE_STORE);
    space.ok(&["add", "first"]);
    let copy = copied(&space, "copy");
    assert_has(
        &copy.relevo(&["add", "stray"]).err,
        &["belongs to", "vault"],
    );

    let _server = space.serve();
    assert_has(
        &copy.relevo(&["add", "stray"]).err,
        &["belongs to", "vault"],
    );

    copy.write("relevo.toml", "# the default store");
    copy.ok(&["add", "its own"]);
    assert_eq!(copy.lines(&["list"]).len(), 1);
    assert_eq!(space.lines(&["list"]).len(), 1);
}

#[test]
fn a_backup_put_in_the_place_of_a_renamed_original_is_a_copy() {
    let space = space_with(OUTSIDE_STORE);
    space.ok(&["add", "first"]);
    let original = renamed(&space, "vault (original)");
    let restored = copied(&original, "vault");
    assert_has(
        &restored.relevo(&["list"]).err,
        &["belongs to", "vault (original)"],
    );
    assert_has(&original.ok(&["list"]), &["first"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_does_not_join_a_board_in_postgres_unasked() {
    let database = Postgres::start();
    let url = database.url();
    let space = space_with(&format!("store.url = '{url}'"));
    space.ok(&["add", "first"]);
    let copy = copied(&space, "copy");
    assert_has(&copy.relevo(&["add", "stray"]).err, &["is a copy of"]);

    fs::remove_dir_all(copy.root.join(".relevo")).unwrap();
    assert_eq!(copy.lines(&["list"]).len(), 1);
    assert_eq!(renamed(&space, "new").lines(&["list"]).len(), 1);
}

/// Leaves a failed card whose worktree has one commit, and which adds another each time that it is
/// retried.
fn leave_worktree(space: &Space, top: &Path, dir: &str) -> String {
    make_repository(top);
    let run = "echo $RELEVO_ATTEMPT >> work; git add -A; test $RELEVO_ATTEMPT != 1";
    let id = space.add(
        run,
        &[
            "--isolation",
            "worktree",
            "--dir",
            dir,
            "--max-attempts",
            "1",
        ],
    );
    space.exits(1, &["run"]);
    id
}

#[test]
fn a_copy_commits_nothing_to_the_originals_worktree_or_branch() {
    for is_subfolder in [false, true] {
        let space = Space::new();
        let top = repository_top(&space, is_subfolder);
        let id = leave_worktree(&space, top, if is_subfolder { ".." } else { "." });
        let tree = format!(".relevo/worktrees/{id}");
        let head = git(&space.root.join(&tree), &["rev-parse", "HEAD"]);

        let copy = copied(&space, "copy");
        copy.ok(&["retry", &id]);
        copy.ok(&["run"]);
        assert_eq!(git(&copy.root.join(&tree), &["rev-parse", "HEAD~"]), head);
        assert_eq!(git(&space.root.join(&tree), &["rev-parse", "HEAD"]), head);
        assert_eq!(git(&space.root.join(&tree), &["status", "--porcelain"]), "");
    }
}

#[test]
fn worktrees_follow_a_rename() {
    for is_subfolder in [false, true] {
        let space = Space::new();
        let id = leave_worktree(&space, repository_top(&space, is_subfolder), ".");
        let new = renamed(&space, "new");
        new.ok(&["retry", &id]);
        assert_has_none(&git(&new.root, &["worktree", "list"]), &["prunable"]);
        new.ok(&["run"]);
        let tree = new.root.join(format!(".relevo/worktrees/{id}"));
        assert_eq!(git(&tree, &["rev-list", "--count", "HEAD"]), "3");
        assert!(!space.root.exists());
    }
}

#[test]
fn a_server_whose_workspace_is_renamed_stops_and_says_why_and_the_attempt_goes_on() {
    for store in ["", OUTSIDE_STORE] {
        let channel = "[channels.phone]\nkind = 'command'\ncommand = 'cat >> told'";
        let space = space_with(&format!("{store}{channel}"));
        let mut server = space.serve();
        let program = space.program.display();
        let run = format!(
            "echo >> runs; {GATE}; echo done > out/result; '{program}' complete --summary whole"
        );
        let id = space.add(&run, &["--output", "out/result", "--max-attempts", "1"]);
        space.awaited("runs");

        let new = renamed(&space, "new");
        new.ok(&["add", "meanwhile", "--run", "true"]);
        assert_eq!(server.wait(), Some(5));
        assert_has(
            &new.read("told"),
            &["was moved from", new.root.to_str().unwrap()],
        );

        new.write("go", "");
        new.ok(&["run"]);
        assert_eq!(new.card(&id)["summary"], "whole");
        assert_eq!(new.read("runs"), "\n");
        assert!(!space.root.exists());
    }
}

#[test]
fn a_server_whose_workspace_goes_to_another_disk_says_so_and_the_attempt_starts_again() {
    let space = Space::bare("vault");
    let channel = "[channels.phone]\nkind = 'command'\ncommand = 'cat >> ~/told'";
    space.write("relevo.toml", channel);
    let id = leave_running(&space, "true", &[]);
    let mut server = space.serve();
    let new = copied(&space, "far");
    // In one step, since the server writes in it.
    fs::remove_dir_all(renamed(&space, "deleted").root).unwrap();
    assert_eq!(server.wait(), Some(5));
    assert_has(&new.read("../home/told"), &["moved"]);

    new.write("go", "");
    new.ok(&["run"]);
    assert_eq!(new.stands(&id), "done");
    assert!(!space.root.exists());
}

#[test]
fn finished_work_is_collected_wherever_the_workspace_has_gone() {
    let ways: [fn(&Space) -> Space; 2] = [|space| renamed(space, "new"), moved_to_another_disk];
    for way in ways {
        for notes_folders in [true, false] {
            let space = Space::new();
            let more = ["--output", "result", "--check", "echo >> checks"];
            let id = leave_running(&space, "echo done > result", &more);
            finish_uncollected(&space, &id);
            if !notes_folders {
                forget_folders(&space, &id);
            }
            let new = way(&space);
            new.ok(&["run"]);
            assert_eq!(new.stands(&id), "done");
            assert_eq!(new.read("runs").lines().count(), 1);
            assert_eq!(new.read("checks"), "\n");
            assert!(!space.root.exists());
        }
    }
}

#[test]
fn an_old_output_does_not_become_fresh_by_a_move_to_another_disk() {
    let space = Space::new();
    space.write("result", "from last week\n");
    let id = leave_running(&space, "true", &["--output", "result"]);
    finish_uncollected(&space, &id);
    let new = moved_to_another_disk(&space);
    new.exits(1, &["run"]);
    assert_eq!(new.stands(&id), "failed output_stale");
}

#[test]
fn an_outside_store_follows_its_workspace_to_another_disk() {
    let space = space_with(OUTSIDE_STORE);
    space.ok(&["add", "first"]);
    let new = moved_to_another_disk(&space);
    assert_has(&new.ok(&["list"]), &["first"]);

    let copy = copied(&new, "vault");
    assert_has(&copy.relevo(&["list"]).err, &["belongs to", "far"]);
}

#[test]
fn the_service_of_a_former_folder_is_removed_and_the_originals_is_not() {
    let mut space = Space::new();
    let tools = space.root.with_file_name("tools");
    fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink("/usr/bin/true", tools.join("systemctl")).unwrap();
    space.set_var("PATH", tools.to_str().unwrap());
    let installed = space.json(&["service", "--manager", "systemd", "install"]);
    let unit = Path::new(text(&installed["files"][0]));

    copied(&space, "copy").ok(&["service", "--manager", "systemd", "install"]);
    assert!(unit.exists());

    renamed(&space, "new").ok(&["service", "--manager", "systemd", "install"]);
    assert!(!unit.exists());
}
