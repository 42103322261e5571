//! An import adds all of its cards or none.

use relevo_host::operations::cards;
use serde_json::json;

use crate::rig::{Rig, assert_mistake, request};

#[test]
fn a_bad_import_is_refused_with_its_place_and_cause_and_adds_nothing() {
    let cycle = r#"{"title": "t", "key": "a", "after": "b"}
        {"title": "t", "key": "b", "after": "a"}"#;
    let cases = [
        (
            r#"{"title": "t", "prioriy": 1}"#,
            "did you mean `priority`?",
        ),
        (r#"{"title": "t", "after": "nope"}"#, "`nope`, and no card"),
        (
            r#"{"title": "t", "timeout": "5 parsecs"}"#,
            "`5 parsecs` is not a duration",
        ),
        (r#"{"title": "t", "run": "x""#, "EOF while parsing"),
        (r#"{"title": "t", "run": "a", "run": "b"}"#, "given twice"),
        (r#"{"run": "x"}"#, "needs a `title`"),
        (r#"{"title": "t", "key": "good"}"#, "two different cards"),
        (r#"{"title": "t", "secrets": "TOKEN"}"#, "no secret `TOKEN`"),
        (cycle, "a -> b -> a"),
    ];
    let rig = Rig::new();
    let good = json!({"title": "fine", "key": "good"});
    for (bad, cause) in cases {
        let lines = format!("{good}\n\n{bad}\n");
        let query = request(json!({"name": "cards.jsonl"}));
        let Err(error) = cards::import(rig.board(), &rig.owner, query, lines.as_bytes()) else {
            panic!("it took {bad}");
        };
        assert_mistake(&error, "cards.jsonl:3", &[cause]);
    }
    rig.assert_no_events();
}
