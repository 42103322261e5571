//! What a power cut could do to the files beside the log.

use std::collections::BTreeSet;
use std::process::Command;

use rustix::process::Signal;

use crate::needs;
use crate::support::*;

/// From the real system calls: at each sync of the log, whatever has been put in place must be durable already.
#[test]
#[ignore = "needs strace"]
fn recorded_files_outputs_and_memory_are_synced_before_the_log_is() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.write("in.md", "text");
    space.add("relevo memory save decision 'Keep it'; relevo memory save question 'One?'; relevo memory save question 'Two?'; cp in.md out.md; echo more >> out.md", &["--input", "in.md", "--output", "out.md"]);
    let mut traced = Command::new("strace");
    traced
        .args([
            "-fqy",
            "-o",
            "../calls",
            "-e",
            "trace=fsync,fdatasync,rename,renameat,renameat2,mkdir,mkdirat",
        ])
        .arg(&space.program)
        .arg("run");
    assert!(
        traced
            .current_dir(&space.root)
            .env_clear()
            .envs(space.env.clone())
            .output()
            .unwrap()
            .status
            .success()
    );

    let is_lasting = |path: &str| path.contains("/.memory") || path.contains("/blobs");
    let (mut synced, mut unsynced_folders, mut placed, mut output_synced) =
        (BTreeSet::new(), BTreeSet::new(), 0, false);
    let calls = space.read("../calls");
    for call in calls
        .lines()
        .filter(|call| !call.contains("= -1") && !call.contains("resumed"))
    {
        let (named, open) = (
            call.split('"').skip(1).step_by(2).collect::<Vec<_>>(),
            call.split(['<', '>']).nth(1).unwrap_or_default(),
        );
        if let Some(target) = named.last().filter(|path| is_lasting(path)) {
            assert!(
                named.len() == 1 || synced.contains(named[0]),
                "it was not synced before it was put in place: {call}"
            );
            unsynced_folders.insert(target.rsplit_once('/').unwrap().0);
            placed += named.len() - 1;
        } else if open.ends_with("events.redb") || open.ends_with("/journal") {
            assert_eq!(unsynced_folders, BTreeSet::new(), "at {call}");
            output_synced |= synced.iter().any(|path: &&str| path.ends_with("/out.md"));
        } else if call.contains("sync(") {
            synced.insert(open);
            unsynced_folders.remove(open);
        }
    }
    assert!(placed >= 8 && output_synced, "{calls}");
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
        assert_eq!(
            (space.read("ran").as_str(), space.story("1").as_str()),
            ("1\n2\n", "created claimed rescued claimed completed")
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
