//! The index of a log that is long enough for whole eras of it to be passed over.

use relevo_core::internal::Source;
use relevo_core::{Actor, CardSpec, Engine};

/// With each round, the index gains one checkpoint.
const FILLERS_A_ROUND: usize = 32_768;
/// Enough for one era that has ended, and for the start of the next.
const ROUNDS: usize = 17;

#[test]
fn a_file_is_found_in_every_part_of_an_era_and_only_where_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::create(folder.path()).unwrap();
    let actor = Actor::user("test");
    let mut named_at = Vec::new();
    for round in 0..ROUNDS {
        let mut writer = CardSpec::titled("writes");
        writer.outputs.push(format!("out/{round}.md"));
        engine.add(&actor, writer).unwrap();
        named_at.push(engine.log().head().unwrap().seq());
        engine
            .add_all(&actor, vec![CardSpec::titled("filler"); FILLERS_A_ROUND])
            .unwrap();
    }

    let rounds_found = |path: &str| -> Vec<_> {
        let stretches = engine.stretches_naming(&[path]);
        let is_found = |round: &usize| {
            stretches
                .iter()
                .any(|stretch| stretch.contains(&named_at[*round]))
        };
        (0..ROUNDS).filter(is_found).collect()
    };
    for round in 0..ROUNDS {
        assert_eq!(rounds_found(&format!("out/{round}.md")), [round]);
    }
    assert_eq!(rounds_found("out/*.md").len(), ROUNDS);
    assert!(rounds_found("other.md").is_empty());
}
