//! Disks that answer as those of a Mac or a network share do. `strace` gives the answers.

use serde_json::json;

use crate::needs;
use crate::support::{Ran, Space, assert_has, assert_has_none};

/// Runs a command under `strace` with these options. The calls are written to `../calls`.
pub fn traced(space: &Space, options: &[&str], args: &[&str]) -> Ran {
    let mut strace = space.tool("strace");
    strace.args(["-fq", "-o", "../calls"]).args(options);
    strace.arg(&space.program).args(args);
    Ran::of(&mut strace)
}

#[test]
#[ignore = "needs strace"]
fn the_log_survives_any_answer_about_its_holes() {
    needs::programs(&["strace"]);
    let space = Space::new();
    space.import(vec![json!({"title": "card"}); 2000]);
    let log = space.root.join(".relevo/events.redb");
    for answer in ["error=ENXIO", "error=EINVAL", "retval=1000000000"] {
        let inject = format!("inject=lseek:{answer}");
        let options = ["-e", &inject, "-P", log.to_str().unwrap()];
        let ran = traced(&space, &options, &["add", "one more"]);
        assert_eq!(ran.status, 0, "{ran:?}");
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
            let options = ["-e", "trace=fsync,fdatasync", "-e", &inject];
            let ran = traced(&space, &options, args);
            assert_eq!(ran.status, 0, "{refusal} {args:?}: {}", ran.err);
            assert!(
                !ran.err.contains("cannot"),
                "{refusal} {args:?}: {}",
                ran.err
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
    assert_eq!(add("EOPNOTSUPP").status, 0);

    let calls = space.read("../calls");
    assert_has(&calls, &["fdatasync("]);
    assert_eq!(
        calls.matches("fsync(").count(),
        calls.matches("fdatasync(").count()
    );

    assert_eq!(add("EIO").status, 5);
    assert_has_none(&space.read("../calls"), &["fsync("]);
}
