//! Cards that wait for a signal or a person, and deadlines.

use serde_json::json;

use crate::support::{GATE, Space, assert_has, until, words};

const ORDER: &str = r#"---
steps:
  first: { run: 'true', hold: true }
  paid: { wait_for: paid, after: first }
  ship: { run: 'echo "$AMOUNT" > shipped', after: paid, env: { AMOUNT: '{{steps.paid.result.amount}}' } }
---
"#;

#[test]
fn a_step_waits_for_its_signal_without_a_slot_and_an_early_signal_is_kept() {
    for is_early in [true, false] {
        let space = Space::new();
        space.write("relevo.toml", "concurrency = 1");
        space.write("flows/order.md", ORDER);
        let _server = space.serve();
        space.ok(&words("run order --detach"));
        until("the run has its steps", || {
            space.card("1")["state"] == "waiting"
        });
        assert_has(&space.exits(2, &words("signal 1 payed")).err, &["paid"]);
        let signal = || space.ok(&["signal", "1", "paid", "--data", r#"{"amount": 40}"#]);
        if is_early {
            signal();
        }
        space.ok(&words("release 2"));
        if !is_early {
            space.wait_until("2", "done");
            assert_has(&space.ok(&words("why 3")), &["relevo signal 1 paid"]);
            space.wait_until(&space.add("true", &[]), "done");
            signal();
        }
        space.wait_until("1", "done");
        assert_eq!(space.read("shipped"), "40\n");
    }
}

#[test]
fn a_deadline_fails_a_run_and_stops_its_work_or_only_raises_an_alert() {
    let space = Space::new();
    space.write(
        "flows/slow.md",
        "---\ndeadline: 2s\nsteps:\n  never: { wait_for: nothing }\n---\n",
    );
    let _server = space.serve();
    space.ok(&words("run slow --detach"));
    until("the run has its steps", || {
        space.card("1")["state"] == "waiting"
    });
    let running = space.add(GATE, &["--deadline", "2s"]);
    let late = space.add(GATE, &["--deadline", "1s", "--on-deadline", "alert"]);
    for id in ["1", &running] {
        space.wait_until(id, "failed deadline");
    }
    assert_eq!(space.card("2")["state"], "cancelled");
    until("the alert is raised", || {
        space.ok(&["alerts"]).contains("has passed its deadline")
    });
    space.write("go", "");
    space.wait_until(&late, "done");
    assert_eq!(space.card(&running)["attempts"], 1);
}

#[test]
fn a_persons_task_is_verified_like_any_other_work() {
    let space = Space::new();
    let _server = space.serve();
    space.ok(&[
        "add",
        "Sign the lease",
        "--person",
        "--output",
        "lease.pdf",
        "--backoff",
        "1ms",
    ]);
    space.wait_until("1", "blocked question");
    space.ok(&words("done 1"));
    until("they are asked again", || {
        space.ok(&words("why 1")).contains("not done yet")
    });

    space.write("lease.pdf", "signed");
    space.ok(&["done", "1", "Signed and sent"]);
    space.wait_until("1", "done");
    assert_eq!(space.card("1")["summary"], json!("Signed and sent"));
}

#[test]
fn a_card_does_not_start_once_its_deadline_has_passed() {
    let space = Space::new();
    let _server = space.serve();
    space.wait_until(
        &space.add("touch ran", &["--deadline", "2020-01-01"]),
        "failed deadline",
    );
    assert_eq!(space.card("1")["attempts"], 0);
}
