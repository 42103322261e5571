//! Backups, restores and moves that are killed, and a crash that costs the journal.
//!
//! `strace` kills a command just before the first call of one kind, then before the second, and so
//! on to its end. The kinds are those that rename and remove. `RELEVO_KILL_AT=openat,pwrite64`
//! tries others.

use std::fs;
use std::path::Path;
use std::process::Command;

use relevo_core::Engine;
use relevo_test_postgres::Postgres;
use rustix::process::Signal;

use crate::needs;
use crate::other_disks::traced;
use crate::support::{Ran, Space, assert_has, succeed, text};

const CALLS: &str = "rename,renameat,renameat2,unlink,unlinkat";

/// A board with one finished card. Its title, log and output are this word.
fn board(word: &str) -> Space {
    let space = Space::new();
    let run = format!("echo {word} | tee out.md");
    space.ok(&["add", word, "--run", &run, "--output", "out.md"]);
    space.ok(&["run"]);
    space
}

/// The word of the board that is there, which all of its parts must agree on.
#[track_caller]
fn whole_board(space: &Space) -> String {
    let title = text(&space.card("1")["title"]).to_owned();
    assert_eq!(space.ok(&["logs", "1"]), title);
    assert_eq!(space.ok(&["cat", "out.md"]), title);
    title
}

/// Makes `to` a copy of `from`, in place of whatever was there.
fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    succeed(Command::new("cp").arg("-a").args([from, to]));
}

/// Kills a command at each point in turn.
///
/// Each time, the workspace is first put back as it is now, and `prepare` is called. After the
/// kill, `check` is called with the number of kills so far.
fn kill_everywhere(space: &Space, args: &[&str], prepare: impl Fn(), check: impl Fn(usize)) {
    let original = space.root.with_file_name("original");
    copy_folder(&space.root, &original);
    let calls = std::env::var("RELEVO_KILL_AT").unwrap_or(CALLS.into());
    let mut kills = 0;
    for call in calls.split(',') {
        for number in 1.. {
            copy_folder(&original, &space.root);
            prepare();
            // With `?`, a call that this processor lacks is no error.
            let trace = format!("trace=?{call}");
            let inject = format!("inject=?{call}:signal=KILL:when={number}");
            let ran = traced(space, &["-e", &trace, "-e", &inject], args);
            if ran.status == 0 {
                break;
            }
            assert_eq!(ran.status, Ran::KILLED, "{ran:?}");
            println!("killed at {call} {number}");
            kills += 1;
            check(kills);
        }
    }
    assert!(kills > 0, "the command was never killed");
}

/// The entries under this folder whose names start with any of these.
fn entries(folder: &Path, prefixes: &[&str]) -> Vec<String> {
    walkdir::WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
        .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect()
}

#[track_caller]
fn assert_no_litter(space: &Space) {
    assert_eq!(
        entries(&space.root, &[".relevo-", ".tmp", "moving"]),
        [""; 0]
    );
}

#[test]
#[ignore = "needs strace"]
fn a_killed_backup_spares_the_last_one_and_the_next_clears_up() {
    needs::programs(&["strace"]);
    let space = board("kept");
    let backup = ["backup", "backups/nightly.tar"];
    fs::create_dir(space.root.join("backups")).unwrap();
    space.ok(&backup);
    let other = Space::new();
    let file = space.root.join("backups/nightly.tar");

    let check = |_kills| {
        other.ok(&["restore", file.to_str().unwrap(), "--force"]);
        space.ok(&["backup", "backups/other.tar"]);
        assert_eq!(space.count_in("backups"), 2);
        assert_no_litter(&space);
    };
    kill_everywhere(&space, &backup, || {}, check);
    assert_eq!(whole_board(&space), "kept");
    assert_eq!(whole_board(&other), "kept");
}

#[test]
#[ignore = "needs strace"]
fn a_killed_restore_leaves_the_old_board_or_the_new_and_can_be_run_again() {
    needs::programs(&["strace"]);
    let source = board("new");
    source.ok(&["backup", "saved.tar"]);
    let file = source.root.join("saved.tar");
    let restore = ["restore", file.to_str().unwrap(), "--force"];
    let space = board("old");
    space.write(".relevo/not-the-boards", "kept");

    let check = |kills: usize| {
        // Every other time, the restore is run again before anything else has looked at the board.
        if kills.is_multiple_of(2) || whole_board(&space) == "old" {
            space.ok(&restore);
        }
        assert_eq!(whole_board(&space), "new");
        assert_no_litter(&space);
        assert_eq!(space.read(".relevo/not-the-boards"), "kept");

        // The old board is set aside whole.
        let store = space.root.join(".relevo");
        let aside = store.join(entries(&store, &["replaced-"]).iter().min().unwrap());
        let old = Engine::open(&aside).unwrap();
        assert_eq!(old.card(1).unwrap().fields.title, "old");
        assert!(aside.join("attempts/1.1").exists());
    };
    kill_everywhere(&space, &restore, || {}, check);
}

#[test]
#[ignore = "needs strace"]
fn a_first_restore_that_is_killed_at_a_rename_can_be_run_again_without_force() {
    needs::programs(&["strace"]);
    let source = board("new");
    source.ok(&["backup", "saved.tar"]);
    let file = source.root.join("saved.tar");
    let restore = ["restore", file.to_str().unwrap()];
    for number in 1.. {
        let space = Space::new();
        let inject = format!("inject=/^rename:signal=KILL:when={number}");
        if traced(&space, &["-e", &inject], &restore).status == 0 {
            assert!(number > 1);
            assert_has(
                &space.exits(3, &restore).err,
                &["same events as the backup"],
            );
            break;
        }
        space.ok(&restore);
        assert_eq!(whole_board(&space), "new");
        assert_no_litter(&space);
        assert_eq!(entries(&space.root, &["replaced-"]), [""; 0]);
    }
}

/// A board whose settings name this database, but which has not moved yet. Also returns the
/// setting.
fn board_with_url(database: &Postgres) -> (Space, String) {
    let space = board("kept");
    space.ok(&["tokens", "create", "box", "--role", "read"]);
    let setting = format!("store.url = '{}'", database.url());
    space.write("relevo.toml", &setting);
    (space, setting)
}

fn sql(database: &Postgres, statements: &str) {
    database.client().batch_execute(statements).unwrap();
}

/// If the board in the database is open, the one on disk must refuse changes.
///
/// It also ends the lease of the killed process, which each rerun would otherwise wait out.
#[track_caller]
fn assert_one_copy_is_open_at_most(space: &Space, database: &Postgres, setting: &str) {
    let expire = "UPDATE relevo_head SET lease = '-infinity' RETURNING closed";
    // There is no table if the move was killed before it made one.
    let rows = database.client().query(expire, &[]).unwrap_or_default();
    if rows.first().is_some_and(|row| !row.get::<_, bool>(0)) {
        space.write("relevo.toml", "# no database");
        space.exits(5, &["add", "to a second copy"]);
        space.write("relevo.toml", setting);
    }
}

const DROP_TABLES: &str =
    "DROP TABLE IF EXISTS relevo_head, relevo_frames, relevo_files, relevo_keys";

#[test]
#[ignore = "needs PostgreSQL and strace"]
fn a_killed_move_to_postgres_is_finished_by_running_it_again() {
    needs::programs(&["strace"]);
    let database = Postgres::start();
    let (space, setting) = board_with_url(&database);
    let command = ["store", "move", "postgres"];

    let check = |_kills| {
        assert_one_copy_is_open_at_most(&space, &database, &setting);
        space.ok(&command);
        assert_eq!(whole_board(&space), "kept");
        assert_no_litter(&space);
        assert_eq!(entries(&space.root, &["moved-", "events.redb"]).len(), 2);
    };
    kill_everywhere(&space, &command, || sql(&database, DROP_TABLES), check);
}

#[test]
#[ignore = "needs PostgreSQL and strace"]
fn a_killed_move_to_redb_is_finished_by_running_it_again() {
    let database = Postgres::start();
    needs::programs(&["strace"]);
    let (space, setting) = board_with_url(&database);
    space.ok(&["store", "move", "postgres"]);
    space.ok(&["add", "claimed"]);
    let claim = space.json(&["claim", "--lease", "1h"]);
    let command = ["store", "move", "redb"];
    let reopen = || {
        sql(
            &database,
            "UPDATE relevo_head SET closed = false, lease = '-infinity'",
        )
    };
    kill_everywhere(&space, &command, reopen, |kill| {
        assert_one_copy_is_open_at_most(&space, &database, &setting);
        if kill == 1 {
            sql(
                &database,
                "UPDATE relevo_head SET lease = clock_timestamp() + interval '2 s'",
            );
        }
        space.ok(&command);
        let closed = database
            .client()
            .query_one("SELECT closed FROM relevo_head", &[]);
        assert!(closed.unwrap().get::<_, bool>(0));
        space.write("relevo.toml", "# no database");
        assert_eq!(whole_board(&space), "kept");
        space.ok(&["complete", "--token", text(&claim["token"])]);
        assert_no_litter(&space);
    });
}

#[test]
fn a_crash_and_the_loss_of_journal_and_head_give_a_refusal_and_a_way_forward() {
    let space = Space::new();
    let server = space.serve();
    for _ in 0..25 {
        space.ok(&["add", "card"]);
    }
    server.end_by(Signal::KILL);
    let store = space.root.join(".relevo");
    let journal = fs::read(store.join("journal")).unwrap();
    for name in ["journal", "head"] {
        fs::remove_file(store.join(name)).unwrap();
    }
    for command in ["list", "verify"] {
        assert_has(
            &space.exits(5, &[command]).err,
            &["its journal is gone", "backup --salvage"],
        );
    }
    space.ok(&["backup", "--salvage", "saved.tar"]);

    fs::write(store.join("journal"), journal).unwrap();
    assert_eq!(space.lines(&["list"]).len(), 25);

    space.ok(&["restore", "saved.tar", "--force"]);
    assert!((1..25).contains(&space.lines(&["list"]).len()));
}
