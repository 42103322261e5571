//! Backups, salvage and cleaning up.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

#[test]
fn a_backup_of_a_busy_server_restores_whole_and_never_over_a_board_unasked() {
    let space = Space::new();
    space.add("echo said; echo kept > a.md", &["--output", "a.md"]);
    let server = space.serve();
    space.ok(&["wait", "1"]);
    space.ok(&["add", "for a person"]);
    let token = space.json(&["claim"])["token"].as_str().unwrap().to_owned();
    space.write(
        "cards.jsonl",
        "{\"title\": \"t\", \"run\": \"true\"}\n".repeat(300),
    );
    space.ok(&["import", "cards.jsonl"]);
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

    let (other, file) = (Space::new(), backup["file"].as_str().unwrap());
    let whole = fs::read(file).unwrap();
    other.write("cut.tar", &whole[..whole.len() - 1536]);
    assert_has(&other.exits(2, &["restore", "cut.tar"]).err, &["cut short"]);
    other.ok(&["restore", file]);
    assert_eq!(other.json(&["verify"])["head"], backup["head"]);
    assert_eq!(
        [other.ok(&["cat", "a.md"]), other.ok(&["logs", "1"])],
        ["kept", "said"]
    );
    assert_eq!(other.card("1"), space.card("1"));
    other.ok(&["run"]);
    assert_eq!(other.json(&["board"])["counts"]["done"], 301);

    let replaced = space.json(&["restore", file, "--force"])["replaced"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(std::path::Path::new(&replaced).join("events.redb").exists());
    space.exits(3, &["complete", "--token", &token]);
}

#[test]
fn verify_names_the_first_damaged_frame_and_what_precedes_it_is_salvaged() {
    let space = Space::new();
    for batch in 0..3 {
        space.write(
            "cards.jsonl",
            (0..1000)
                .map(|n| {
                    json!({"title": format!("batch {batch} card {n} of many")}).to_string() + "\n"
                })
                .collect::<String>(),
        );
        space.ok(&["import", "cards.jsonl"]);
    }
    let (first, path) = (space.card("1"), space.root.join(".relevo/events.redb"));
    let mut bytes = fs::read(&path).unwrap();
    for title in [b"batch 1 card 900", b"batch 2 card 999"] {
        while let Some(at) = bytes
            .windows(title.len())
            .position(|window| window == title)
        {
            bytes[at] ^= 1;
        }
    }
    for wrecked in [0, 4096] {
        bytes[..wrecked].fill(0xff);
        fs::write(&path, &bytes).unwrap();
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
    assert_eq!(
        (space.json(&["verify"])["events"].as_u64(), space.card("1")),
        (Some(1000), first)
    );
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
    [".relevo/attempts/1.2", ".relevo/blobs/00"]
        .iter()
        .for_each(|link| symlink(&project, space.root.join(link)).unwrap());
    assert_eq!(
        space.json(&["gc"]),
        json!({"logs": 0, "files": 0, "bytes": 0})
    );

    space.write("relevo.toml", "retention.done = '0s'");
    let (planned, events) = (
        space.json(&["gc", "--dry-run"]),
        space.lines(&["events", "--card", "1"]),
    );
    assert_eq!(
        (
            json!([planned["logs"], planned["files"]]),
            space.ok(&["logs", "1"])
        ),
        (json!([1, 1]), "one".to_owned())
    );
    let _server = space.serve();
    until("the server has cleaned up", || {
        !space.lines(&["events", "--kind", "collected"]).is_empty()
    });
    assert_eq!(
        [
            space.ok(&["logs", "1"]),
            space.ok(&["logs", "2"]),
            space.ok(&["cat", "shared.md"])
        ],
        ["", "two", "read by both"]
    );
    assert_has(&space.exits(2, &["cat", "a.md"]).err, &["only the hash"]);
    assert_eq!(
        [space.read("../project/src/main.rs"), space.read("a.md")],
        ["precious", "a\n"]
    );
    assert_eq!(space.lines(&["events", "--card", "1"]), events);
}

#[test]
fn a_flipped_bit_in_any_pages_header_gives_a_refusal_or_the_right_board_and_a_snapshot_is_rebuilt()
{
    let whole = Space::new();
    whole.write("cards.jsonl", "{\"title\": \"card\"}\n".repeat(600));
    whole.ok(&["import", "cards.jsonl"]);
    let right = whole.ok(&["board", "--json"]);
    let files =
        ["events.redb", "cache.redb", "head"].map(|name| whole.root.join(".relevo").join(name));
    let files = files.map(|path| (std::fs::read(&path).unwrap(), path));
    for (bytes, path) in &files[..2] {
        let pages = (4096..bytes.len())
            .step_by(4096)
            .filter(|&page| matches!(bytes[page], 1 | 2));
        for (at, bit) in
            pages.flat_map(|page| [(page + 2, 16), (page + 2, 1), (page + 3, 1), (page + 5, 16)])
        {
            files
                .iter()
                .for_each(|(intact, path)| std::fs::write(path, intact).unwrap());
            std::fs::write(
                path,
                [&bytes[..at], &[bytes[at] ^ bit], &bytes[at + 1..]].concat(),
            )
            .unwrap();
            let output = whole.command(&["board", "--json"]).output().unwrap();
            assert!(
                output.status.code() == Some(5)
                    || (output.status.success()
                        && output.stdout.trim_ascii_end() == right.as_bytes()),
                "{path:?} at {at}: {output:?}"
            );
            if path.ends_with("cache.redb") {
                assert_eq!(whole.ok(&["board", "--json"]), right);
            }
        }
    }
}
