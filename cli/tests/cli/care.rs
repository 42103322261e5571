//! Backups, salvage and cleaning up.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Space, assert_has, text, until};

#[test]
fn a_backup_of_a_busy_server_restores_whole_and_never_over_a_board_unasked() {
    let space = Space::new();
    space.add("echo said; echo kept > a.md", &["--output", "a.md"]);
    let server = space.serve();
    space.ok(&["wait", "1"]);
    space.ok(&["add", "for a person"]);
    let token = space.claim(&[]);
    space.import(vec![json!({"title": "t", "run": "true"}); 300]);
    let backup = space.json(&["backup", "../b.tar"]);
    assert_has(
        &space.exits(2, &["backup", "a.md"]).err,
        &["is not a backup"],
    );
    assert_has(
        &space.exits(3, &["restore", "../b.tar", "--force"]).err,
        &["stop the server"],
    );

    space.ok(&["run"]);
    drop(server);
    assert_has(&space.exits(3, &["restore", "../b.tar"]).err, &["--force"]);

    // The backup is whole in another workspace.
    let other = Space::new();
    let file = text(&backup["file"]);
    let whole = fs::read(file).unwrap();
    other.write("cut.tar", &whole[..whole.len() - 1536]);
    assert_has(&other.exits(2, &["restore", "cut.tar"]).err, &["cut short"]);

    other.ok(&["restore", file]);
    assert_eq!(other.json(&["verify"])["head"], backup["head"]);
    assert_eq!(other.ok(&["cat", "a.md"]), "kept");
    assert_eq!(other.ok(&["logs", "1"]), "said");
    assert_eq!(other.card("1"), space.card("1"));

    other.ok(&["run"]);
    assert_eq!(other.json(&["board"])["counts"]["done"], 301);

    // With `--force` the old board is set aside, and the tokens of its attempts end.
    let restored = space.json(&["restore", file, "--force"]);
    let set_aside = std::path::Path::new(text(&restored["replaced"]));
    assert!(set_aside.join("events.redb").exists());
    space.exits(3, &["complete", "--token", &token]);
}

#[test]
fn verify_names_the_first_damaged_frame_and_what_precedes_it_is_salvaged() {
    let space = Space::new();
    for batch in 0..3 {
        space
            .import((0..1000).map(|n| json!({"title": format!("batch {batch} card {n} of many")})));
    }
    let first_card = space.card("1");
    let log = space.root.join(".relevo/events.redb");
    let mut bytes = fs::read(&log).unwrap();
    // The file may hold stale copies of a page too, so every copy of each title is damaged.
    for title in [b"batch 1 card 900", b"batch 2 card 999"] {
        while let Some(at) = bytes.windows(title.len()).position(|part| part == title) {
            bytes[at] ^= 1;
        }
    }
    // The second time, the file's header is destroyed as well.
    for wrecked in [0, 4096] {
        bytes[..wrecked].fill(0xff);
        fs::write(&log, &bytes).unwrap();
        assert_has(
            &space.exits(5, &["verify"]).err,
            &[
                "events 1 to 1000 are sound",
                "begins at event 1001",
                "backup --salvage",
            ],
        );
    }

    space.ok(&["backup", "--salvage", "saved.tar"]);
    space.ok(&["restore", "saved.tar", "--force"]);
    assert_eq!(space.json(&["verify"])["events"], 1000);
    assert_eq!(space.card("1"), first_card);
}

#[test]
fn gc_removes_what_is_past_its_retention_and_only_what_the_engine_made() {
    let space = Space::new();
    space.write("../project/src/main.rs", "precious");
    space.write("../project/plan.json", "{}");
    let project = space.root.with_file_name("project");
    space.write("shared.md", "read by both");
    space.add(
        &format!(
            "echo one; echo a > a.md; ln -s {} \"$RELEVO_ATTEMPT_DIR/link\"",
            project.display()
        ),
        &["--input", "shared.md", "--output", "a.md"],
    );
    space.add(
        "echo two; false",
        &["--input", "shared.md", "--max-attempts", "1"],
    );
    space.exits(1, &["run"]);
    // Links in the store lead to a folder that looks like an attempt's. None may be followed.
    for link in [".relevo/attempts/1.2", ".relevo/blobs/00"] {
        symlink(&project, space.root.join(link)).unwrap();
    }
    assert_eq!(
        space.json(&["gc"]),
        json!({"worktrees": 0, "logs": 0, "files": 0, "bytes": 0})
    );

    space.write("relevo.toml", "retention.done = '0s'");
    let planned = space.json(&["gc", "--dry-run"]);
    let events = space.lines(&["events", "--card", "1"]);
    assert_eq!(planned["logs"], 1);
    assert_eq!(planned["files"], 1);
    assert_eq!(space.ok(&["logs", "1"]), "one");

    let _server = space.serve();
    until("the server has cleaned up", || {
        !space.events("collected").is_empty()
    });
    assert_eq!(space.ok(&["logs", "1"]), "");
    assert_eq!(space.ok(&["logs", "2"]), "two");
    assert_eq!(space.ok(&["cat", "shared.md"]), "read by both");
    assert_has(&space.exits(2, &["cat", "a.md"]).err, &["only the hash"]);
    assert_eq!(space.read("../project/src/main.rs"), "precious");
    assert_eq!(space.read("a.md"), "a\n");
    assert_eq!(space.lines(&["events", "--card", "1"]), events);
}

#[test]
fn a_flipped_bit_in_any_pages_header_gives_a_refusal_or_the_right_board_and_a_snapshot_is_rebuilt()
{
    let space = Space::new();
    space.import(vec![json!({"title": "card"}); 600]);
    let right = space.ok(&["board", "--json"]);
    let store = space.root.join(".relevo");
    let intact = BTreeMap::from(
        ["events.redb", "cache.redb", "head"]
            .map(|name| (name, fs::read(store.join(name)).unwrap())),
    );

    for victim in ["events.redb", "cache.redb"] {
        for (at, bit) in header_bits(&intact[victim]) {
            for (name, bytes) in &intact {
                fs::write(store.join(name), bytes).unwrap();
            }
            let mut damaged = intact[victim].clone();
            damaged[at] ^= bit;
            fs::write(store.join(victim), damaged).unwrap();

            let ran = space.relevo(&["board", "--json"]);
            let is_refused = ran.status == 5;
            let is_right = ran.status == 0 && ran.out.trim_end() == right;
            assert!(is_refused || is_right, "{victim} at {at}: {ran:?}");
            if victim == "cache.redb" {
                assert_eq!(space.ok(&["board", "--json"]), right);
            }
        }
    }
}

/// Four bits in the header of each leaf and branch page of a redb file, each as an offset and a
/// mask.
fn header_bits(file: &[u8]) -> Vec<(usize, u8)> {
    const PAGE: usize = 4096;
    let mut bits = Vec::new();
    for page in (PAGE..file.len()).step_by(PAGE) {
        let is_leaf_or_branch = matches!(file[page], 1 | 2);
        if is_leaf_or_branch {
            bits.extend([(page + 2, 16), (page + 2, 1), (page + 3, 1), (page + 5, 16)]);
        }
    }
    assert!(!bits.is_empty(), "the file has no such page");
    bits
}
