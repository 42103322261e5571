use relevo_core::internal::*;
use serde_json::{Value, json};

use crate::board::*;

fn is_valid(fields: Value) -> bool {
    validate(&spec(fields)).is_ok()
}

#[test]
fn each_limit_admits_its_size_and_refuses_one_more() {
    for (field, limit) in [
        ("title", 4096),
        ("key", 4096),
        ("body", 1 << 20),
        ("run", 120 << 10),
    ] {
        assert_eq!(
            [limit, limit + 1].map(|size| is_valid(json!({field: "x".repeat(size)}))),
            [true, false],
            "{field}"
        );
    }
    assert_eq!(
        [100_000, 100_001].map(|count| is_valid(json!({"after": vec![1; count]}))),
        [true, false]
    );
    let claim = |count, lease| {
        Board::new()
            .send(Command::Claim {
                queue: "q".into(),
                tags: Vec::new(),
                count,
                lease,
            })
            .is_ok()
    };
    assert_eq!(
        [
            claim(16_384, LEASE),
            claim(16_385, LEASE),
            claim(1, Span::default())
        ],
        [true, false, false]
    );
}

#[test]
fn fields_that_could_never_work_are_refused() {
    let wrong = json!([
        {"body": "a", "body_file": "b"}, {"key": "12"}, {"max_attempts": 0}, {"timeout": "0s"}, {"budget": 0}, {"isolation": "vm"},
        {"run": "a", "agent": "b"}, {"run": " "}, {"run": "a\0"}, {"labels": [" "]}, {"queue": "a\nb"},
        {"env": {"": "a"}}, {"env": {"A=": "a"}}, {"env": {"A": "\0"}}, {"env": {"RELEVO_TOKEN": "a"}},
    ]);
    wrong
        .as_array()
        .unwrap()
        .iter()
        .for_each(|fields| assert!(!is_valid(fields.clone()), "{fields}"));
    assert!(is_valid(
        json!({"body_file": "b", "budget": 0.5, "isolation": "worktree", "env": {"A": "a", "RELEVO_ITEM": "a"}})
    ));
}

#[test]
fn a_long_cycle_is_named_by_its_ends() {
    let card = |number: u32| json!({"key": format!("k{number}"), "after": [format!("k{}", (number + 1) % 50)]});
    let error = Board::new()
        .add_all(&(0..50).map(card).collect::<Vec<_>>(), None)
        .unwrap_err();
    assert!(
        error.message().contains("k19 -> (11 more) -> k31"),
        "{error}"
    );
}
