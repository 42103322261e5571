//! What the record keeps, who may read it, and how it goes: by `gc` or by `erase`.

use std::fs;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::http::Api;

use crate::support::{Space, assert_has, assert_has_none, column, items, text, until, words};
use crate::undo::{add_doing, changes, have_done, vault};

/// Whether any file in the store holds this text.
fn store_holds(space: &Space, text: &str) -> bool {
    let files = WalkDir::new(space.root.join(".relevo"))
        .into_iter()
        .flatten();
    let mut contents = files.filter_map(|file| fs::read(file.path()).ok());
    contents.any(|content| String::from_utf8_lossy(&content).contains(text))
}

#[test]
fn keys_and_ignored_files_are_not_kept_and_are_named() {
    let space =
        vault("secrets.KEY = { file = 'key.txt' }\nrecord.ignore = ['*.tmp', 'notes/private/']");
    space.write("key.txt", "hunter2-hunter2");
    space.write("copy.md", "the key is hunter2-hunter2");
    space.write("notes/private/a.md", "for nobody");
    space.shell("mkdir ../elsewhere; ln -s ../elsewhere linked; ln -s notes near");
    let id = have_done(
        &space,
        "echo x > a.tmp; echo x > node_modules/out",
        "--output node_modules/out",
    );
    assert_has(
        &space.ok(&["show", &id]),
        &["no copy of 1 file, such as copy.md"],
    );
    // A declared output is recorded wherever it is.
    assert_eq!(changes(&space, &id), ["added node_modules/out output"]);
    let not_kept = space.lines(&words("changes --not-kept"));
    let paths = [
        "a.tmp",
        "copy.md",
        "key.txt",
        "linked",
        "node_modules",
        "notes/private",
    ];
    assert_eq!(column(&not_kept, "path"), json!(paths));
    assert!(!store_holds(&space, "hunter2") && !store_holds(&space, "for nobody"));
    assert!(store_holds(&space, "recipes\n1"));
}

#[test]
fn only_the_owner_reads_a_file_that_no_card_declared() {
    let space = vault("");
    let id = have_done(
        &space,
        "rm notes/diary.md; echo public > out.md",
        "--output out.md",
    );
    let reader = space.ok(&words("tokens create reader --role read"));
    let _server = space.serve();
    let url = text(&space.server_notice().unwrap()["url"]).to_owned();
    let owner = space.read(".relevo/token");
    let ask = |token: &str, line: &str| {
        space.relevo(
            &[
                &["--server", &url, "--token", token.trim()],
                &words(line)[..],
            ]
            .concat(),
        )
    };

    let seen = ask(&reader, &format!("changes {id} --diff")).out;
    assert_has(
        &seen,
        &["+public", "deleted  notes/diary.md", "not yours to read"],
    );
    assert_has_none(&seen, &["-diary"]);
    assert_eq!(ask(&reader, "cat notes/diary.md").status, 2);
    assert_eq!(ask(&reader, &format!("undo {id}")).status, 3);
    assert_has(&ask(&owner, "cat notes/diary.md").out, &["diary\n1"]);

    let hash = blake3::hash(space.read("notes/plans.md").as_bytes());
    let status_for = |token: &str| {
        let api = Api::of(&space).with(token.trim());
        api.status(&format!("GET /v1/contents/{hash}"), Value::Null)
    };
    assert_eq!((status_for(&reader), status_for(&owner)), (404, 200));
}

#[test]
fn many_inputs_are_kept_beside_the_log_and_every_reader_gets_them_all() {
    let space = Space::new();
    for number in 0..300 {
        space.write(
            &format!("notes/note-number-{number}.md"),
            format!("{number}"),
        );
    }
    let id = space.add(
        "cat notes/* > all.txt",
        &["--input", "notes/", "--output", "all.txt"],
    );
    space.ok(&["run"]);
    assert_eq!(items(&space.events("started")[0]["inputs"]).len(), 300);
    assert_has(
        &space.ok(&["lineage", "all.txt"]),
        &["from notes/note-number-299.md"],
    );
    assert_has_none(&space.read(".relevo/events.redb"), &["note-number-299"]);
    assert!(!space.root.join(".relevo/attempts/1.1/card.json").exists());
    space.shell("rm notes/*");
    space.ok(&["replay", &id]);
}

#[test]
fn gc_keeps_what_an_undo_needs_and_a_backup_holds_it() {
    let space = vault("retention.done = '0s'");
    space.write("notes/kept.md", "never changed");
    have_done(&space, "rm notes/recipes.md", "");
    let failed = add_doing(&space, "rm notes/diary.md; false", "--max-attempts 1");
    space.exits(1, &["run"]);
    space.ok(&["gc"]);
    assert!(!store_holds(&space, "recipes\n1"));
    assert_has(&space.exits(1, &["undo", "1"]).out, &["past its retention"]);
    have_done(&space, "rm notes/kept.md", "");
    space.ok(&["undo", "3"]);
    assert_eq!(space.read("notes/kept.md"), "never changed");

    space.ok(&words("backup ../board.tar"));
    fs::remove_dir_all(space.root.join(".relevo")).unwrap();
    space.ok(&words("restore ../board.tar"));
    space.ok(&["undo", &failed]);
    assert_has(&space.read("notes/diary.md"), &["diary"]);
}

#[test]
fn a_record_that_is_lost_while_its_attempt_runs_is_told_of_and_undoes_nothing() {
    let space = vault("");
    let _server = space.serve();
    let id = add_doing(
        &space,
        "echo > began; until [ -e ../go ]; do sleep 0.02; done",
        "",
    );
    space.awaited("began");
    space.shell("for file in .relevo/record/*.ledger*; do echo damage >> $file; done; touch ../go");
    space.ok(&["wait", &id]);
    assert_has(&space.ok(&["alerts"]), &["was deleted or damaged"]);
    assert_has(
        &space.exits(0, &["undo", &id]).err,
        &["nothing to take back"],
    );
}

#[test]
fn erase_asks_first_and_removes_every_version_for_good() {
    let space = vault("");
    space.write("passport.md", "number 111");
    space.write(
        "agent.sh",
        "echo \"number $((111 * 2))\" > passport.md; echo \"said $((111 * 3))\"; relevo complete",
    );
    let id = have_done(&space, "", "");
    let head = text(&space.json(&["verify"])["head"]).to_owned();
    assert_has(
        &space.exits(3, &words("erase passport.md")).err,
        &["2 recorded files", "--yes"],
    );
    assert!(store_holds(&space, "number 111"));

    space.ok(&words("erase passport.md --yes"));
    space.write("agent.sh", "relevo complete");
    have_done(&space, "", "");
    assert!(!store_holds(&space, "number 111") && !store_holds(&space, "number 222"));
    assert_eq!(space.read("passport.md"), "number 222\n");
    assert_has(
        &space.ok(&words("lineage passport.md")),
        &[&blake3::hash(b"number 111").to_hex()[..12]],
    );

    assert!(store_holds(&space, "said 333"));
    space.ok(&["erase", "--card", &id, "--yes"]);
    assert!(!store_holds(&space, "said 333"));
    assert_eq!(space.events("erased").len(), 2);
    assert_has(&space.ok(&["verify", "--head", &head]), &["is part of it"]);
}

#[test]
fn a_noted_head_shows_that_history_was_replaced() {
    let space = Space::new();
    space.add("true", &[]);
    space.ok(&words("backup ../early.tar"));
    space.add("echo evidence", &[]);
    let noted = text(&space.json(&["verify"])["head"]).to_uppercase();
    space.add("true", &[]);
    assert_eq!(space.json(&["verify", "--head", &noted])["noted_at"], 2);

    space.ok(&words("restore ../early.tar --force"));
    space.add("echo something else", &[]);
    assert_has(
        &space.exits(1, &["verify", "--head", &noted]).err,
        &["is no part of it"],
    );
    space.exits(2, &words("verify --head abc"));
}

#[test]
fn each_change_to_a_definition_is_an_event_with_its_diff_and_without_its_secrets() {
    let space = Space::new();
    let profile = |key: &str| {
        format!(
            "---\nmcpServers:\n  mail: {{ command: mail, env: {{ MAIL_TOKEN: {key} }}, args: [--api-key, '{key}', 'https://me:{key}@example.org'] }}\n---\nWork."
        )
    };
    space.write(
        "relevo.toml",
        "secrets.KEY = 'first-value'\nhooks.before_close = 'true'",
    );
    space.write("agents/writer.md", profile("token-number-one"));
    space.write(
        "skills/tidy/SKILL.md",
        "---\ndescription: Tidies.\n---\nTidy.",
    );
    space.write("flows/nightly.md", "---\nrun: 'true'\n---\n");
    space.ok(&words("run nightly"));

    space.write(
        "flows/nightly.md",
        "---\nrun: 'false'\nmax_attempts: 1\n---\n",
    );
    space.shell("git init -q . && git add flows && git -c user.name=Owner -c user.email=o@example.org commit -qm edit");
    let _server = space.serve();
    space.write(
        "relevo.toml",
        "# was first-value\nsecrets.KEY = 'second-value'",
    );
    space.write("agents/writer.md", profile("token-number-two"));
    space.write("skills/tidy/run.sh", "echo tidy");
    until("all four are noticed", || {
        space.events("definition_changed").len() == 4
    });
    space.ok(&words("tokens create laptop --role read"));
    space.exits(1, &words("run nightly"));

    let told = space.ok(&words("changes 2 --before"));
    let parts = [
        "flows/nightly.md, by Owner (commit",
        "+run: 'false'",
        "-before_close",
        "+KEY = \"[redacted ",
        "MAIL_TOKEN: [redacted ",
        "+echo tidy",
        "token issued: laptop",
    ];
    assert_has(&told, &parts);
    for secret in ["first-value", "second-value", "token-number"] {
        assert!(!store_holds(&space, secret), "{secret}");
    }

    fs::remove_file(space.root.join("flows/nightly.md")).unwrap();
    until("that is noticed too", || {
        space
            .ok(&words("events --file flows/nightly.md"))
            .contains("is gone")
    });
    assert_has_none(&space.ok(&words("changes 2 --before")), &["is gone"]);
}

#[test]
fn an_agent_that_may_edit_a_profile_is_named_as_its_author() {
    let space = vault("");
    have_done(
        &space,
        "echo 'Be brief.' >> agents/work.md",
        "--writes agents/",
    );
    assert_has(
        text(&space.events("definition_changed")[0]["author"]),
        &["agent:work (card 1)"],
    );
}

/// The rest of `/dev` is never recorded.
#[cfg(target_os = "linux")]
#[test]
fn a_folder_in_dev_shm_is_recorded_like_any_other() {
    let space = vault("");
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let note = folder.path().join("note.md");
    fs::write(&note, "keep me").unwrap();

    let flags = format!("--writes {}", folder.path().display());
    let id = have_done(&space, &format!("rm {}", note.display()), &flags);

    assert_eq!(
        changes(&space, &id),
        [format!("deleted {} during", note.display())]
    );
    space.ok(&["undo", &id]);
    assert_eq!(fs::read_to_string(&note).unwrap(), "keep me");
}

#[test]
fn a_recorded_folder_that_holds_the_workspace_keeps_to_its_rules_and_its_paths() {
    let space = vault("record.ignore = ['notes/private/']");
    space.write("notes/private/a.md", "for nobody");
    space.write("notes/old.md", "to be erased");
    let work = "rm notes/diary.md; echo more >> notes/private/a.md";

    let id = have_done(&space, work, "--writes ..");

    assert_eq!(changes(&space, &id), ["deleted notes/diary.md during"]);
    assert!(!store_holds(&space, "for nobody"));
    let not_kept = space.lines(&words("changes --not-kept"));
    assert_eq!(column(&not_kept, "path"), json!(["notes/private"]));

    assert!(store_holds(&space, "to be erased"));
    space.ok(&words("erase notes/old.md --yes"));
    have_done(&space, "true", "--writes ..");
    assert!(!store_holds(&space, "to be erased"));
}
