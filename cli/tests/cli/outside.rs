//! Workers that the engine does not start.

use crate::support::{Space, assert_has, text, until, words};

#[test]
fn every_verb_works_with_and_without_a_server() {
    for serving in [false, true] {
        let space = Space::new();
        let _server = serving.then(|| space.serve());
        for _ in 0..4 {
            space.ok(&["add", "job", "--queue", "q", "--max-attempts", "1"]);
        }
        space.exits(4, &["claim"]);
        let claims = space.lines(&["claim", "--queue", "q", "--count", "9", "--worker", "año 1"]);

        let endings = ["complete --summary ok", "skip none", "fail no", "ask how?"];
        for (claim, ending) in claims.iter().zip(endings) {
            let token = text(&claim["token"]);
            // The ending is sent twice, as a worker would that lost the first answer.
            for line in ["heartbeat", "milestone half --tool saw", ending, ending] {
                space.ok(&words(&format!("{line} --token {token}")));
            }
        }
        assert_eq!(
            ["1", "2", "3", "4"].map(|id| space.stands(id)),
            ["done", "done", "failed worker_failed", "blocked question"]
        );
        assert_eq!(space.story("1"), "created claimed milestone completed");
        assert_eq!(
            space.lines(&["events", "--actor", "worker:año 1"]).len(),
            12
        );
    }
}

#[test]
fn an_expired_lease_is_rescued_by_whoever_holds_the_store_and_counts_toward_the_cap() {
    for serving in [false, true] {
        let space = Space::new();
        let _server = serving.then(|| space.serve());
        space.ok(&["add", "job", "--max-attempts", "2"]);
        space.claim(&["--lease", "200ms"]);
        space.claim(&["--lease", "200ms", "--wait", "100s"]);
        space.exits(1, &["wait", "1"]);
        assert_eq!(space.stands("1"), "failed lease_expired");
        assert_eq!(
            space.story("1"),
            "created claimed rescued claimed rescued failed"
        );
    }
}

#[test]
fn attempt_one_reporting_after_attempt_two_has_finished_is_refused_and_changes_nothing() {
    let space = Space::new();
    space.ok(&["add", "job"]);
    space.ok(&["add", "bystander", "--queue", "other"]);
    let stale = space.claim(&["--lease", "100ms"]);
    space.ok(&["complete", "--token", &space.claim(&["--wait", "100s"])]);

    let before = space.ok(&["verify"]);
    for line in [
        "complete",
        "fail x",
        "milestone x",
        "heartbeat",
        "add child",
        "cancel 2",
        "pause",
    ] {
        let refusal = space.exits(3, &words(&format!("{line} --token {stale}")));
        assert_has(&refusal.err, &["attempt 1 of card 1 is over"]);
    }
    space.exits(3, &["cancel", "2", "--token", "garbage"]);
    assert_eq!(space.ok(&["verify"]), before);
}

#[test]
fn an_outside_worker_is_verified_like_any_other() {
    let space = Space::new();
    space.write("out.md", "old\n");
    space.ok(&["add", "skipped", "--when", "false"]);
    space.ok(&["add", "blocked", "--input", "none.md"]);
    // With no server up, the check's own call must be served by the command that is running it.
    space.ok(&[
        "add",
        "job",
        "--output",
        "out.md",
        "--check",
        "relevo board && grep -q good out.md",
        "--backoff",
        "0s",
    ]);
    assert_has(
        &space
            .exits(1, &["complete", "--token", &space.claim(&[])])
            .err,
        &["out.md is left from before"],
    );

    for (content, status) in [("bad\n", 1), ("good\n", 0)] {
        let token = space.claim(&[]);
        space.write("out.md", content);
        space.exits(status, &["complete", "--token", &token]);
    }
    assert_eq!(space.card("1")["outcome"], "skipped");
    assert_eq!(space.stands("2"), "blocked input_missing");
    assert_eq!(space.card("3")["outputs"][0]["bytes"], 5);
}

#[test]
fn an_output_named_afterwards_must_be_newer_than_the_claim() {
    let space = Space::new();
    space.write("old.md", "old\n");
    space.ok(&["add", "job", "--backoff", "0s", "--at", "200ms"]);
    space.exits(
        1,
        &[
            "complete",
            "--output",
            "old.md",
            "--token",
            &space.claim(&["--wait", "100s"]),
        ],
    );
    let token = space.claim(&[]);
    space.write("new.md", "new\n");
    space.ok(&["complete", "--output", "new.md", "--token", &token]);
}

#[test]
fn heartbeats_do_not_outlast_a_timeout() {
    let space = Space::new();
    space.ok(&["add", "job", "--timeout", "200ms", "--max-attempts", "1"]);
    let token = space.claim(&[]);
    until("a heartbeat is refused", || {
        space.relevo(&["heartbeat", "--token", &token]).status == 3
    });
    assert_eq!(space.stands("1"), "failed timeout");
}
