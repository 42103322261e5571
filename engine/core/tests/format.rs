//! Format 1 is frozen: what `fixtures/format-1` holds must open whole for ever. Never change those files; add to them.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use relevo_core::internal::{Answer, Command, Request};
use relevo_core::{Actor, CardSpec, Change, Engine};
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/format-1")
        .join(name)
}

fn lines(name: &str) -> Vec<Value> {
    fs::read_to_string(fixture(name))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Later versions may add fields.
#[track_caller]
fn assert_keeps(old: &[Value], new: &[Value]) {
    assert_eq!(old.len(), new.len());
    for (old, new) in old.iter().zip(new) {
        old.as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&new[name], value, "`{name}` of {old}"));
    }
}

#[test]
fn every_kind_of_event_has_its_golden_bytes() {
    let mut kinds = BTreeSet::new();
    for golden in lines("golden.jsonl") {
        let (bytes, config) = (
            const_hex::decode(golden["hex"].as_str().unwrap()).unwrap(),
            bincode::config::standard(),
        );
        let (change, length): (Change, _) = bincode::decode_from_slice(&bytes, config).unwrap();
        assert_eq!(
            (json!(change), length),
            (golden["change"].clone(), bytes.len())
        );
        assert_eq!(
            bincode::encode_to_vec(&change, config).unwrap(),
            bytes,
            "{golden}"
        );
        kinds.insert(change.kind());
    }
    assert_eq!(kinds, Change::KINDS.iter().copied().collect());
}

/// It was left as by a crash, with its last commits in the journal.
#[test]
fn the_frozen_store_opens_whole_and_can_be_worked_on() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture("store")).unwrap().flatten() {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let (engine, mut events, about) = (
        Engine::open(folder.path()).unwrap(),
        Vec::new(),
        lines("about.json").remove(0),
    );
    let collect = |event| {
        events.push(json!(event));
        ControlFlow::Continue(())
    };
    engine.log().scan(0, collect).unwrap();
    assert_keeps(&lines("events.jsonl"), &events);
    assert_eq!(engine.log().verify().unwrap().hash(), about["head"]);
    let cards = lines("cards.jsonl");
    assert_keeps(
        &cards,
        &(1..=cards.len() as u32)
            .map(|id| json!(engine.card(id).unwrap()))
            .collect::<Vec<_>>(),
    );

    let again = Request::new(
        &Actor::user("ana"),
        Command::add(vec![CardSpec::titled("again")], None).unwrap(),
    );
    assert_eq!(
        engine.submit(Request {
            id: Some("1".into()),
            ..again
        }),
        Ok(Answer::Added(vec![1], 1))
    );
    engine
        .complete(&about["token"].as_str().unwrap().parse().unwrap(), None)
        .unwrap();
}
