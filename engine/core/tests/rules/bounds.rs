//! The limits on sizes, and the fields that are refused on any board.

use relevo_core::Span;
use relevo_core::internal::{Command, validate};
use serde_json::{Value, json};

use crate::board::{Board, LEASE, assert_mentions, spec};

fn is_valid(fields: Value) -> bool {
    validate(&spec(fields)).is_ok()
}

fn can_claim(count: usize, lease: Span) -> bool {
    let claim = Command::Claim {
        flows: Vec::new(),
        queue: "q".into(),
        tags: Vec::new(),
        count,
        lease,
    };
    Board::new().send(claim).is_ok()
}

#[test]
fn each_limit_admits_its_size_and_refuses_one_more() {
    let limits = [
        ("title", 4096),
        ("key", 4096),
        ("body", 1 << 20),
        ("run", 120 << 10),
    ];
    for (field, limit) in limits {
        assert!(is_valid(json!({field: "x".repeat(limit)})), "{field}");
        assert!(!is_valid(json!({field: "x".repeat(limit + 1)})), "{field}");
    }

    assert!(is_valid(json!({"after": vec![1; 100_000]})));
    assert!(!is_valid(json!({"after": vec![1; 100_001]})));

    assert!(can_claim(16_384, LEASE));
    assert!(!can_claim(16_385, LEASE));
    assert!(!can_claim(1, Span::default()));
}

#[test]
fn fields_that_could_never_work_are_refused() {
    let wrong = [
        json!({"body": "a", "body_file": "b"}),
        json!({"key": "12"}),
        json!({"max_attempts": 0}),
        json!({"timeout": "0s"}),
        json!({"budget": 0}),
        json!({"isolation": "vm"}),
        json!({"run": "a", "agent": "b"}),
        json!({"run": " "}),
        json!({"run": "a\0"}),
        json!({"labels": [" "]}),
        json!({"queue": "a\nb"}),
        json!({"env": {"": "a"}}),
        json!({"env": {"A=": "a"}}),
        json!({"env": {"A": "\0"}}),
        json!({"env": {"RELEVO_TOKEN": "a"}}),
    ];
    for fields in wrong {
        assert!(!is_valid(fields.clone()), "{fields}");
    }
    let right = json!({
        "body_file": "b",
        "budget": 0.5,
        "isolation": "worktree",
        "env": {"A": "a", "RELEVO_ITEM": "a"},
    });
    assert!(is_valid(right));
}

#[test]
fn a_long_cycle_is_named_by_its_ends() {
    let link = |number: u32| {
        let next = (number + 1) % 50;
        json!({"key": format!("k{number}"), "after": [format!("k{next}")]})
    };
    let cycle = (0..50).map(link).collect();
    let error = Board::new().try_add(None, cycle).unwrap_err();
    assert_mentions(&error, "k19 -> (11 more) -> k31");
}
