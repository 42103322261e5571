//! What a power cut could do to the files beside the log.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::needs;
use crate::other_disks::traced;
use crate::support::{GATE, Space, until};

/// From the real system calls: at each sync of the log, whatever has been put in place must be
/// durable already.
#[test]
#[ignore = "needs strace"]
fn recorded_files_outputs_and_memory_are_synced_before_the_log_is() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.write("in.md", "text");
    let work = "relevo memory save decision 'Keep it'
        relevo memory save question 'One?'
        relevo memory save question 'Two?'
        cp in.md out.md; echo more >> out.md";
    space.add(work, &["--input", "in.md", "--output", "out.md"]);
    let trace = "trace=fsync,fdatasync,rename,renameat,renameat2,mkdir,mkdirat";
    let ran = traced(&space, &["-y", "-e", trace], &["run"]);
    assert_eq!(ran.status, 0, "{ran:?}");

    let must_last = |path: &str| path.contains("/.memory") || path.contains("/blobs");
    let mut synced: BTreeSet<&str> = BTreeSet::new();
    let mut unsynced_folders = BTreeSet::new();
    let mut renames = 0;
    let mut output_synced_before_log = false;
    let calls = space.read("../calls");
    for call in calls.lines() {
        if call.contains("= -1") || call.contains("resumed") {
            continue;
        }
        // strace puts a path in quotes, and the file behind a descriptor in angle brackets.
        let paths: Vec<_> = call.split('"').skip(1).step_by(2).collect();
        let open_file = call.split(['<', '>']).nth(1).unwrap_or_default();

        if let Some(target) = paths.last()
            && must_last(target)
        {
            // A `mkdir` has one path, and a `rename` two.
            if paths.len() > 1 {
                assert!(synced.contains(paths[0]), "put in place unsynced: {call}");
                renames += 1;
            }
            let (folder, _) = target.rsplit_once('/').unwrap();
            unsynced_folders.insert(folder);
        } else if open_file.ends_with("events.redb") || open_file.ends_with("/journal") {
            assert_eq!(unsynced_folders, BTreeSet::new(), "at {call}");
            output_synced_before_log |= synced.iter().any(|path| path.ends_with("/out.md"));
        } else if call.contains("sync(") {
            synced.insert(open_file);
            unsynced_folders.remove(open_file);
        }
    }
    assert!(renames >= 8, "{calls}");
    assert!(output_synced_before_log, "{calls}");
}

#[test]
fn a_lost_or_torn_exit_record_means_a_rerun_and_never_a_wrong_result() {
    let damages: [fn(String) -> String; 3] = [
        |record| record[..record.len() - 9].to_owned(),
        |record| record.replace(r#""status":7"#, r#""status":0"#),
        |record| "\0".repeat(record.len()),
    ];
    for damage in damages {
        let space = Space::new();
        space.add(
            &format!("echo $RELEVO_ATTEMPT >> ran; {GATE}; [ $(wc -l < ran) = 2 ] || exit 7"),
            &[],
        );
        let server = space.serve();
        space.awaited("ran");
        server.end_by(Signal::KILL);
        space.write("go", "");
        let record = ".relevo/attempts/1.1/work.record";
        until("the keeper has recorded the exit", || {
            space.read(record).contains(r#""status":7"#)
        });
        space.write(record, damage(space.read(record)));
        space.ok(&["run"]);
        assert_eq!(space.read("ran"), "1\n2\n");
        assert_eq!(
            space.story("1"),
            "created claimed rescued claimed completed"
        );
    }
}

#[test]
fn a_torn_recorded_file_is_never_served_and_is_mended_when_next_seen() {
    let space = Space::new();
    space.write("in.md", "whole");
    space.add("true", &["--input", "in.md"]);
    space.ok(&["run"]);
    let hash = blake3::hash(b"whole").to_string();
    space.write(&format!(".relevo/blobs/{}/{hash}", &hash[..2]), "who\0\0");
    space.exits(2, &["cat", "in.md"]);
    space.add("true", &["--input", "in.md"]);
    space.ok(&["run"]);
    assert_eq!(space.ok(&["cat", "in.md"]), "whole");
}

#[test]
#[ignore = "needs strace"]
fn a_command_that_only_reads_syncs_nothing() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.ok(&["add", "first"]);
    let syncs_of = |command: &[&str]| {
        let ran = traced(&space, &["-e", "trace=fsync,fdatasync"], command);
        assert_eq!(ran.status, 0, "{ran:?}");
        space.read("../calls").matches("sync(").count()
    };

    assert_eq!(syncs_of(&["show", "1"]), 0);
    assert_eq!(syncs_of(&["export"]), 0);
    assert!(syncs_of(&["add", "second"]) > 0);
}
