//! Disks that answer as those of a Mac or a network share do. `strace` gives the answers.

use std::process::{Command, Output};

use crate::needs;
use crate::support::{Space, assert_has};

/// Runs a command under `strace` with these options. The calls are written to `../calls`.
pub fn traced(space: &Space, options: &[&str], args: &[&str]) -> Output {
    Command::new("strace")
        .args(["-fq", "-o", "../calls"])
        .args(options)
        .arg(&space.program)
        .args(args)
        .current_dir(&space.root)
        .env_clear()
        .envs(space.env.clone())
        .output()
        .unwrap()
}

#[test]
#[ignore = "needs strace"]
fn the_log_survives_any_answer_about_its_holes() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.write("cards.jsonl", "{\"title\": \"card\"}\n".repeat(2000));
    space.ok(&["import", "cards.jsonl"]);
    let log = space.root.join(".relevo/events.redb");
    for answer in ["error=ENXIO", "error=EINVAL", "retval=1000000000"] {
        let inject = format!("inject=lseek:{answer}");
        let options = ["-e", &inject, "-P", log.to_str().unwrap()];
        let output = traced(&space, &options, &["add", "one more"]);
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(space.json(&["verify"])["events"], 2003);
}

#[test]
#[ignore = "needs strace"]
fn everything_works_on_a_disk_that_refuses_to_sync() {
    needs::programs(&["strace"]);
    let work = "relevo memory save decision 'Keep it' && echo made > out.md";
    for refusal in ["EOPNOTSUPP", "EINVAL", "ENOTTY"] {
        let space = Space::bare("vault");
        let inject = format!("inject=fsync,fdatasync:error={refusal}");
        for args in [
            &["init"][..],
            &["add", "card", "--run", work, "--output", "out.md"],
            &["run"],
            &["tokens", "create", "box", "--role", "read"],
            &["export", "--to", "events.csv"],
            &["backup", "../saved.tar"],
            &["restore", "../saved.tar", "--force"],
            &["rebuild"],
        ] {
            let output = traced(
                &space,
                &["-e", "trace=fsync,fdatasync", "-e", &inject],
                args,
            );
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.success() && !said.contains("cannot"),
                "{refusal} {args:?}: {said}"
            );
        }
        assert_eq!(space.ok(&["cat", "out.md"]), "made");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_refused_sync_falls_back_to_fsync_and_a_failed_one_fails() {
    needs::programs(&["strace"]);
    let space = Space::new();
    let log = space.root.join(".relevo/events.redb");
    let add = |error: &str| {
        let inject = format!("inject=fdatasync:error={error}");
        let options = [
            "-e",
            "trace=fsync,fdatasync",
            "-e",
            &inject,
            "-P",
            log.to_str().unwrap(),
        ];
        traced(&space, &options, &["add", "card"])
    };
    assert!(add("EOPNOTSUPP").status.success());
    let calls = space.read("../calls");
    assert_has(&calls, &["fdatasync("]);
    assert_eq!(
        calls.matches("fsync(").count(),
        calls.matches("fdatasync(").count()
    );

    assert_eq!(add("EIO").status.code(), Some(5));
    assert!(!space.read("../calls").contains("fsync("));
}
